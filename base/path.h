/* Questions about paths. */
#pragma once

#include <stdbool.h>

/* Whether the file exists and, with every link followed, lies within the folder. */
bool path_is_inside(const char *path, const char *folder);
