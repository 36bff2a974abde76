/* What this process can hold. The system may promise memory that it does not have and end the
 * process once it is used, so a request far too large is refused before it is made. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How many numbers would fill the memory: the machine's, or less under a control group's limit or
 * a ulimit. It reads a few small files. */
int64_t capacity_of_memory(void);

/* The most numbers in one container: a quarter of the memory, since every chain has its own. */
int64_t capacity_of_container(void);

/* Whether so many numbers are within that. It is quick for a few million. */
bool capacity_holds(int64_t count);

/* The least limit, in bytes, of the control groups that a file such as /proc/self/cgroup lists and
 * of those above them, which are mounted under root. */
int64_t capacity_of_groups(const char *listing, const char *root);
