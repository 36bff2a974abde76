/* A file of the rows of all chains, which is quick to write by rows and to read by columns. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

typedef struct {
    size_t width, chain_count;
    size_t block_rows, strip_width;
} tiling;

/* Version 0.1.0 kept whole rows together, and its files still resume. */
tiling tiling_new(size_t width, size_t chain_count, bool has_whole_rows);
/* The size of a file with so many rows in each chain. */
off_t tiling_bytes(const tiling *tiling, size_t length);

/* Where a part of the rows goes: each value at values[row * row_step + field * field_step]. One of
 * the steps is 1. */
typedef struct {
    size_t first_field, field_count;
    double *values;
    size_t row_step, field_step;
} row_target;

/* From rows in memory, which are `width` apart and begin at the first field. */
void tiles_scatter(const row_target *to, const double *from, size_t rows, size_t width);

/* These take one chain's rows from the index up to the end, and return zero or an errno. What
 * cannot be read is NaN. */
int tiles_read(const tiling *tiling, int file, size_t chain, size_t index, size_t end,
               const row_target *to);
int tiles_write(const tiling *tiling, int file, size_t chain, size_t index, size_t end,
                const double *rows);
