/* Left-looking factorisation, in which a supernode updates a column by one dense product (Ng and
 * Peyton, 1993). The columns of a supernode end in the same rows, so they line up at their ends.
 * A vector load may run past an end, into cells whose products are then ignored or meet a zero.
 *
 * A sampler factors one small pattern thousands of times, often a chain or a tree, where a library
 * would spend most of its time calling the BLAS on tiny blocks. */
#include "runtime/sparse/factor.h"

#include <math.h>
#include <string.h>

enum { STRIP = 4 * VECTOR_LANES };

size_t factor_cell_count(const factor_plan *plan) {
    return factor_diagonal_place(plan) + plan->count + STRIP;
}

size_t factor_scratch_count(const factor_plan *plan) {
    return 3 * (plan->count + STRIP);
}

/* Sets the sums to the ends of the update's columns, times the scales. */
static inline void combine_columns(const int *ends, const double *cells, column_update update,
                                   const double *scales, double *sums) {
    const double *shifted = cells - update.length;
    int done = 0;
    for (; update.length - done > 2 * VECTOR_LANES; done += STRIP) {
        lanes a = {0}, b = {0}, c = {0}, d = {0};
        for (int k = 0; k < update.width; k++) {
            const double *column = shifted + ends[k] + done;
            a += scales[k] * LANES(column, 0);
            b += scales[k] * LANES(column, VECTOR_LANES);
            c += scales[k] * LANES(column, 2 * VECTOR_LANES);
            d += scales[k] * LANES(column, 3 * VECTOR_LANES);
        }
        LANES(sums, done) = a;
        LANES(sums, done + VECTOR_LANES) = b;
        LANES(sums, done + 2 * VECTOR_LANES) = c;
        LANES(sums, done + 3 * VECTOR_LANES) = d;
    }
    if (done >= update.length)
        return;
    lanes a = {0}, b = {0};
    for (int k = 0; k < update.width; k++) {
        const double *column = shifted + ends[k] + done;
        a += scales[k] * LANES(column, 0);
        b += scales[k] * LANES(column, VECTOR_LANES);
    }
    LANES(sums, done) = a;
    LANES(sums, done + VECTOR_LANES) = b;
}

/* Adds the update to the column, which is spread out by row, and returns its part of the pivot. */
static inline double apply_update(const factor_plan *plan, const double *cells,
                                  const double *pivots, column_update update, double *spread,
                                  double *scales, double *sums) {
    const int *ends = plan->starts + update.first + 1;
    const int *rows = plan->rows + ends[0] - update.length;
    if (update.width == 1) {
        const double *column = cells + ends[0] - update.length;
        double scale = column[-1] * pivots[update.first];
        for (int i = 0; i < update.length; i++)
            spread[rows[i]] += scale * column[i];
        return scale * column[-1];
    }
    double taken = 0;
    for (int k = 0; k < update.width; k++) {
        double entry = cells[ends[k] - update.length - 1];
        scales[k] = entry * pivots[update.first + k];
        taken += scales[k] * entry;
    }
    combine_columns(ends, cells, update, scales, sums);
    for (int i = 0; i < update.length; i++)
        spread[rows[i]] += sums[i];
    return taken;
}

VECTORISED void factor_compute(const factor_plan *plan, double *cells, double least_share,
                               double *pivots, double *scratch) {
    const double *diagonal = cells + factor_diagonal_place(plan);
    double *spread = memset(scratch, 0, plan->count * sizeof *scratch);
    double *scales = spread + plan->count + STRIP, *sums = scales + plan->count + STRIP;
    for (size_t column = 0; column < plan->count; column++) {
        double pivot = diagonal[column], least = least_share * fabs(pivot);
        for (int at = plan->update_starts[column]; at < plan->update_starts[column + 1]; at++)
            pivot -= apply_update(plan, cells, pivots, plan->updates[at], spread, scales, sums);
        if (__builtin_expect(fabs(pivot) <= least, false))
            pivot = least > 0 ? -least : -1;
        pivots[column] = pivot;
        double inverse = 1 / pivot;
        for (int at = plan->starts[column]; at < plan->starts[column + 1]; at++) {
            cells[at] = (cells[at] - spread[plan->rows[at]]) * inverse;
            spread[plan->rows[at]] = 0;
        }
    }
}

/* The entries of the vector in the rows of a block's first column, and zeros after them. */
static inline int gather_block(const factor_plan *plan, supernode block, const double *vector,
                               double *gathered) {
    const int *rows = plan->rows + plan->starts[block.first];
    int length = plan->starts[block.first + 1] - plan->starts[block.first];
    gathered[0] = vector[block.first];
    for (int i = 0; i < length; i++)
        gathered[1 + i] = vector[rows[i]];
    LANES(gathered, 1 + length) = (lanes){0};
    return length;
}

/* The block's triangle is solved first, and the rows below it then take one dense product. */
static inline void solve_block_lower(const factor_plan *plan, const double *cells, supernode block,
                                     double *vector, double *sums) {
    double *own = vector + block.first;
    const int *starts = plan->starts + block.first;
    for (int k = 0; k + 1 < block.width; k++) {
        const double *column = cells + starts[k] - (k + 1);
        double value = own[k];
        int i = k + 1;
        for (; (block.width - i) % VECTOR_LANES; i++)
            own[i] -= value * column[i];
        for (; i < block.width; i += VECTOR_LANES)
            LANES(own, i) -= value * LANES(column, i);
    }
    int length = starts[block.width] - starts[block.width - 1];
    combine_columns(starts + 1, cells, (column_update){block.first, block.width, length}, own,
                    sums);
    const int *rows = plan->rows + starts[block.width - 1];
    for (int i = 0; i < length; i++)
        vector[rows[i]] -= sums[i];
}

VECTORISED void factor_solve_lower(const factor_plan *plan, const double *cells, double *vector,
                                   double *scratch) {
    int column = 0;
    for (const supernode *block = plan->blocks;; column += block++->width) {
        for (; column < block->first; column++) {
            double value = vector[column];
            for (int at = plan->starts[column]; at < plan->starts[column + 1]; at++)
                vector[plan->rows[at]] -= value * cells[at];
        }
        if (block->width == 0)
            return;
        solve_block_lower(plan, cells, *block, vector, scratch);
    }
}

/* The newest values are read last and one at a time, as a vector load would wait for them. */
static inline void solve_block_upper(const factor_plan *plan, const double *cells, supernode block,
                                     double *vector, double *gathered) {
    int end = 1 + gather_block(plan, block, vector, gathered);
    for (int k = block.width; k-- > 0;) {
        const double *column = cells + plan->starts[block.first + k] - (k + 1);
        int settled = MIN(k + 1 + VECTOR_LANES, block.width), i = settled;
        lanes a = {0}, b = {0};
        for (; i + VECTOR_LANES < end; i += 2 * VECTOR_LANES) {
            a += LANES(column, i) * LANES(gathered, i);
            b += LANES(column, i + VECTOR_LANES) * LANES(gathered, i + VECTOR_LANES);
        }
        if (i < end)
            a += LANES(column, i) * LANES(gathered, i);
        a += b;
        double value = gathered[k] - LANES_SUM(a);
        for (i = settled; --i > k;)
            value -= column[i] * gathered[i];
        vector[block.first + k] = gathered[k] = value;
    }
}

VECTORISED void factor_solve_upper(const factor_plan *plan, const double *cells, double *vector,
                                   double *scratch) {
    const supernode *block = plan->blocks;
    while (block->width)
        block++;
    for (;; block--) {
        int low = block == plan->blocks ? 0 : block[-1].first + block[-1].width;
        for (int column = block->first; column-- > low;) {
            double value = vector[column];
            for (int at = plan->starts[column + 1]; at-- > plan->starts[column];)
                value -= cells[at] * vector[plan->rows[at]];
            vector[column] = value;
        }
        if (block == plan->blocks)
            return;
        solve_block_upper(plan, cells, block[-1], vector, scratch);
    }
}

void factor_multiply_upper(const factor_plan *plan, const double *cells, double *vector) {
    for (size_t column = 0; column < plan->count; column++) {
        double value = vector[column];
        for (int at = plan->starts[column]; at < plan->starts[column + 1]; at++)
            value += cells[at] * vector[plan->rows[at]];
        vector[column] = value;
    }
}
