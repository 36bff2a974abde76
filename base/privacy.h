/* Who may read a result: nobody who could not read every one of its inputs. */
#pragma once

#include "base/list.h"

#include <sys/stat.h>

/* An input, or a folder above one, that keeps some users out. */
typedef struct {
    const char *folder; /* NULL for a file. A result inside this folder is already behind it. */
    bool admits_group;
    gid_t group;
} privacy_barrier;

/* A zeroed one keeps nobody out. */
typedef LIST(privacy_barrier) privacy;

/* Adds the input at a path, where "-" is standard input. A path with nothing there adds nothing. */
void privacy_add(job *job, privacy *limits, const char *path);
void privacy_join(job *job, privacy *limits, privacy others);

/* The permission bits that the existing file or folder at this path must not have. */
mode_t privacy_denied(privacy limits, const char *path);
/* Takes those bits away. Returns zero, or an errno. */
int privacy_enforce(privacy limits, const char *path);
