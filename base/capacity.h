/* What this process can hold. The system may promise memory that it does not have and end the
 * process once it is used, so a request far too large is refused before it is made. */
#pragma once

#include "base/job.h"

#include <stdint.h>

/* How many numbers would fill the memory: the machine's, or less under a control group's limit or
 * a ulimit. It reads a few small files. */
int64_t capacity_of_memory(void);

/* The most numbers in one container: a quarter of the memory, since every chain has its own. */
int64_t capacity_of_container(void);

/* Whether so many numbers are within that. It is quick for a few million. */
bool capacity_holds(int64_t count);

/* Whether the job's last failure was a lack of memory. Code that falls back on another way after a
 * failure must not do so after this one, or results would depend on the machine. */
bool capacity_was_short(const job *job);
