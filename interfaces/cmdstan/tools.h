/* What the tools of the folder share. Each runs in a job, and reaches mcmcc only through its C API.
 */
#pragma once

#include "base/document.h"
#include "base/text.h"
#include "mcmcc.h"

/* The version of Stan whose language, arguments and files these are. */
#define STAN_MAJOR "2"
#define STAN_MINOR "39"
#define STAN_PATCH "0"
#define STAN_VERSION STAN_MAJOR "." STAN_MINOR "." STAN_PATCH

#define NO_CPP "mcmcc compiles no C++"

typedef struct {
    job *job;
    const char *const *words; /* Its arguments, and then NULL. */
    mc_failure *error;        /* For each call of the C API. */
    name_list inputs;         /* The paths of the files that it reads. */
    int status;
} tool;

/* Fails with the error of the last call, unless that worked. */
void tool_require(tool *tool, bool has_worked);
/* These do the same for a handle, which is then freed with the job. */
mc_model *tool_own_model(tool *tool, mc_model *model);
mc_fit *tool_own_fit(tool *tool, mc_fit *fit);

/* It prints each warning. */
mc_listener tool_listener(void);
/* Fails if the path leads to one of the inputs. */
void tool_spare_inputs(tool *tool, const char *path);
/* Makes a file that is about to be written as private as the inputs. It leaves a link or a device.
 */
void tool_restrict(tool *tool, const char *path);
/* Writes a file in place, as CmdStan does. */
void tool_write(tool *tool, const char *path, const char *text);
/* Writes a file that takes the place of any old one whole. */
void tool_replace(tool *tool, const char *path, const char *bytes, size_t length,
                  bool is_executable);
/* Writes a script that runs a tool with these words, which are shell text, and then the script's
 * own. The comment is one line, or NULL. */
void tool_write_script(tool *tool, const char *path, const char *words, const char *comment);

/* The items between commas, without the spaces around them. */
name_list tool_split(job *job, const char *list);
/* NaN unless all of the text is a finite number. */
double tool_number(const char *text);
/* With so many significant digits, and NaN with no sign. */
const char *tool_figure(job *job, double value, int digits);

void tool_install(tool *tool);
void tool_stanc(tool *tool);
void tool_make(tool *tool);
void tool_model(tool *tool);
void tool_stansummary(tool *tool);
void tool_diagnose(tool *tool);
