#include "base/path.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

bool path_is_inside(const char *path, const char *folder) {
    char inner[PATH_MAX], outer[PATH_MAX];
    if (!realpath(path, inner) || !realpath(folder, outer))
        return false;
    size_t length = strlen(outer);
    return strncmp(inner, outer, length) == 0 && (inner[length] == '/' || length == 1);
}
