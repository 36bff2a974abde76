/* The extents of a variable, and their labels. */
#pragma once

#include <stddef.h>

enum { SHAPE_MAX_RANK = 8 };

/* The levels of a factor or the headers of a matrix: one label for each index. */
typedef struct {
    size_t count;
    const char *const *labels;
} label_set;

typedef struct {
    int rank;
    size_t extents[SHAPE_MAX_RANK];
    const label_set *labels[SHAPE_MAX_RANK]; /* NULL for a dimension that is only numbered. */
    const char *names[SHAPE_MAX_RANK];       /* Of the data that give the labels, or NULL. */
} shape;

static inline size_t shape_size(const shape *shape) {
    size_t size = 1;
    for (int d = 0; d < shape->rank; d++)
        size *= shape->extents[d];
    return size;
}
