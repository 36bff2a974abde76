/* A file that holds a command's result. It is written under a hidden name beside its place and then
 * renamed, so that it appears whole or not at all. Unless it is committed, it goes with the job. */
#pragma once

#include "base/privacy.h"

typedef struct output_file output_file;

/* Fails now if the place cannot be used; only force lets it replace a file. With no path, takes the
 * first free one of the default name, such as "m.nc", then "m-2.nc" and so on. It is as private as
 * its inputs. */
output_file *output_file_new(job *job, const char *path, const char *default_name, bool force,
                             privacy inputs);

void output_file_write(output_file *file, const void *bytes, size_t length);
/* The hidden file, for a library that writes by name. */
const char *output_file_staged(output_file *file);
/* Fails with a message that names the place and the cause. */
_Noreturn void output_file_fail(const output_file *file, const char *cause);

/* Moves the file into place, and returns its path. */
const char *output_file_commit(output_file *file);

/* The last part of a path with its ending replaced: "runs/m.fit/" and ".nc" give "m.nc". */
const char *output_file_name_after(job *job, const char *path, const char *ending);
