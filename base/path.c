#include "base/path.h"

#include <libgen.h>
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

bool path_has_ending(const char *path, const char *ending) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, ending) == 0;
}

bool path_matches(const char *path, const char *pattern) {
    for (size_t length; *pattern; pattern++, path += length)
        if (!(length = *pattern == '#' ? strspn(path, "0123456789") : *path == *pattern))
            return false;
    return !*path;
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_stem(job *job, const char *path) {
    const char *name = basename(job_format(job, "%s", path)), *dot = strrchr(name, '.');
    return job_string(job, name, dot && dot > name ? (size_t)(dot - name) : strlen(name));
}
