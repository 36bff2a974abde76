#include "base/sizes.h"

#include <stdlib.h>

static int compare(const void *first, const void *second) {
    size_t a = *(const size_t *)first, b = *(const size_t *)second;
    return (a > b) - (a < b);
}

void sizes_sort(size_t *sizes, size_t count) {
    if (count > 1)
        qsort(sizes, count, sizeof *sizes, compare);
}
