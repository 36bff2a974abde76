/* The part of the Linux layer that is tested by itself. */
#pragma once

#include <stdint.h>

/* The least limit, in bytes, of the control groups that a file such as /proc/self/cgroup lists and
 * of those above them, which are mounted under root. */
int64_t linux_group_memory(const char *listing, const char *root);
