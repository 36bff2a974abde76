/* What this machine can hold. The system may promise memory that it does not have and end the
 * process once it is used, so a request far too large is refused before it is made. */
#pragma once

#include <stdint.h>

/* How many numbers would fill the memory. */
int64_t capacity_of_memory(void);

/* The most numbers in one container: a quarter of the memory, since every chain has its own. */
int64_t capacity_of_container(void);
