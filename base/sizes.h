#pragma once

#include <stddef.h>

/* Into ascending order. */
void sizes_sort(size_t *sizes, size_t count);
