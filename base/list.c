#include "base/list.h"

#include <string.h>

void *list_grow(job *job, const void *items, size_t *capacity, size_t item_size) {
    size_t larger = *capacity ? 2 * *capacity : 4;
    void *grown = job_alloc(job, larger, item_size);
    if (*capacity)
        memcpy(grown, items, *capacity * item_size);
    *capacity = larger;
    return grown;
}
