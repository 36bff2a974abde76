#include "base/privacy.h"

#include "base/path.h"
#include "base/platform/platform.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Under an access control list, the group's bits are a limit on named users, and do not admit the
 * group itself. A pipe is its owner's alone, which suits data whose source we cannot see. */
static void add_barrier(job *job, privacy *limits, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return;
    bool is_folder = S_ISDIR(status.st_mode);
    bool admits_group = status.st_mode & (is_folder ? S_IXGRP : S_IRGRP);
    if (admits_group && status.st_mode & (is_folder ? S_IXOTH : S_IROTH))
        return;
    bool has_list = platform_has_access_list(path);
    LIST_PUSH(job, *limits,
              (privacy_barrier){is_folder ? job_format(job, "%s", path) : NULL,
                                admits_group && !has_list, status.st_gid});
}

void privacy_add(job *job, privacy *limits, const char *path) {
    char real[PATH_MAX];
    path = strcmp(path, "-") == 0 ? "/dev/stdin" : path;
    if (!realpath(path, real)) {
        add_barrier(job, limits, path);
        return;
    }
    for (char *end = real + strlen(real); end > real; end = strrchr(real, '/')) {
        *end = '\0';
        add_barrier(job, limits, real);
    }
}

void privacy_join(job *job, privacy *limits, privacy others) {
    for (size_t i = 0; i < others.count; i++)
        LIST_PUSH(job, *limits, others.items[i]);
}

mode_t privacy_denied(privacy limits, const char *path) {
    struct stat status;
    bool is_known = stat(path, &status) == 0;
    mode_t denied = 0;
    for (size_t i = 0; i < limits.count; i++) {
        privacy_barrier barrier = limits.items[i];
        if (barrier.folder && path_is_inside(path, barrier.folder))
            continue;
        bool admits_group = barrier.admits_group && is_known && status.st_gid == barrier.group;
        denied |= S_IRWXO | (admits_group ? 0 : S_IRWXG);
    }
    return denied;
}

int privacy_enforce(privacy limits, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    mode_t mode = status.st_mode & ALLPERMS, allowed = mode & ~privacy_denied(limits, path);
    return allowed == mode || chmod(path, allowed) == 0 ? 0 : errno;
}
