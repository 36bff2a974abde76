/* Tests and parts of file paths. */
#pragma once

#include "base/job.h"

/* Whether the file exists and, with every link followed, lies within the folder. */
bool path_is_inside(const char *path, const char *folder);
/* Letter case is ignored. The ending starts with its dot. */
bool path_has_ending(const char *path, const char *ending);
/* A # in the pattern stands for a whole number. */
bool path_matches(const char *path, const char *pattern);
/* What follows the last slash, or the whole path. */
const char *path_name(const char *path);
/* The last part, with no ending: "runs/m.fit/" gives "m". */
const char *path_stem(job *job, const char *path);
