/* A folder that stands for CmdStan. Its programs, and the executables that it makes of models, are
 * shell scripts that run this command as `mcmcc --as TOOL ARGUMENT...`. */
#pragma once

#include <stdbool.h>

#define CMDSTAN_TOOL_FLAG "--as"

/* Each prints its own result or error, and returns an exit status. */

int cmdstan_install(const char *folder, bool as_json);
/* The words are the tool's name and its arguments, and then NULL. */
int cmdstan_run_tool(const char *const *words);
