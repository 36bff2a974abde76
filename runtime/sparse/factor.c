/* Left-looking factorisation, in which a supernode updates a column by one dense product (Ng and
 * Peyton, 1993). The columns of a supernode end in the same rows, so they line up at their ends.
 * Short columns update the later ones directly instead, which has less overhead. A vector load may
 * run past an end, into cells whose products are then ignored or meet a zero.
 *
 * A sampler factors one small pattern thousands of times, often a chain or a tree, where a library
 * would spend most of its time calling the BLAS on tiny blocks. */
#include "runtime/sparse/factor.h"

#include <lapacke.h>
#include <math.h>
#include <string.h>

enum { STRIP = 4 * VECTOR_LANES };

size_t factor_cell_count(const factor_plan *plan) {
    return factor_diagonal_place(plan) + plan->count + STRIP;
}

size_t factor_scratch_count(const factor_plan *plan) {
    size_t width = plan->count - plan->dense_start;
    return 3 * (plan->count + STRIP) + width * width;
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

typedef struct {
    const factor_plan *plan;
    double *cells, *pivots;
    double least_share;
    double *spread, *scales, *sums;
} factoring;

static inline void take_updates(const factoring *f, size_t column, const column_update *first,
                                const column_update *end) {
    const factor_plan *plan = f->plan;
    if (first == end)
        return;
    for (const column_update *update = first; update < end; update++)
        f->pivots[column] -=
            apply_update(plan, f->cells, f->pivots, *update, f->spread, f->scales, f->sums);
    for (int at = plan->starts[column]; at < plan->starts[column + 1]; at++) {
        f->cells[at] -= f->spread[plan->rows[at]];
        f->spread[plan->rows[at]] = 0;
    }
}

/* Returns the pivot's inverse. */
static inline double settle_pivot(const factoring *f, size_t column) {
    double least = f->least_share * fabs(f->cells[factor_diagonal_place(f->plan) + column]);
    if (__builtin_expect(fabs(f->pivots[column]) <= least, false))
        f->pivots[column] = least > 0 ? -least : -1;
    return 1 / f->pivots[column];
}

static inline void finish_column(const factoring *f, size_t column) {
    double inverse = settle_pivot(f, column);
    for (int at = f->plan->starts[column]; at < f->plan->starts[column + 1]; at++)
        f->cells[at] *= inverse;
}

/* Returns the next column's targets. */
static inline const int *finish_short_column(const factoring *f, size_t column,
                                             const int *targets) {
    double inverse = settle_pivot(f, column), *cells = f->cells;
    for (int a = f->plan->starts[column], end = f->plan->starts[column + 1]; a < end; a++) {
        double entry = cells[a], scaled = entry * inverse;
        f->pivots[f->plan->rows[a]] -= scaled * entry;
        cells[a] = scaled;
        for (int b = a + 1; b < end; b++)
            cells[*targets++] -= scaled * cells[b];
    }
    return targets;
}

/* Returns false, and changes nothing, unless those columns are clearly positive definite. */
static bool finish_dense_end(const factoring *f, double *square) {
    const factor_plan *plan = f->plan;
    size_t first = plan->dense_start, width = plan->count - first;
    const double *diagonal = f->cells + factor_diagonal_place(plan) + first;
    for (size_t k = 0; k < width; k++) {
        square[k * width + k] = f->pivots[first + k];
        memcpy(square + k * width + k + 1, f->cells + plan->starts[first + k],
               (width - k - 1) * sizeof *square);
    }
    bool is_positive =
        LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', (int)width, square, (int)width) == 0;
    for (size_t k = 0; k < width && is_positive; k++)
        is_positive = square[k * width + k] > sqrt(f->least_share * fabs(diagonal[k]));
    for (size_t k = 0; k < width && is_positive; k++) {
        const double *from = square + k * width + k;
        double *to = f->cells + plan->starts[first + k], inverse = 1 / *from;
        f->pivots[first + k] = *from * *from;
        for (size_t i = 1; i < width - k; i++)
            to[i - 1] = from[i] * inverse;
    }
    return is_positive;
}

VECTORISED void factor_compute(const factor_plan *plan, double *cells, double least_share,
                               double *pivots, double *scratch) {
    size_t count = plan->count, stride = count + STRIP, first = plan->dense_start;
    factoring f = {
        plan, cells, pivots, least_share, scratch, scratch + stride, scratch + 2 * stride};
    memset(f.spread, 0, count * sizeof *scratch);
    memcpy(pivots, cells + factor_diagonal_place(plan), count * sizeof *pivots);
    const int *targets = plan->targets;
    for (size_t column = 0; column < count; column++) {
        take_updates(&f, column, plan->updates + plan->update_starts[column],
                     plan->updates + plan->update_starts[column + 1]);
        if (plan->is_short[column])
            targets = finish_short_column(&f, column, targets);
        else if (column < first)
            finish_column(&f, column);
    }
    if (first == count || finish_dense_end(&f, scratch + 3 * stride))
        return;
    for (size_t column = first; column < count; column++) {
        column_update own = {(int)first, (int)(column - first), (int)(count - column - 1)};
        take_updates(&f, column, &own, &own + (own.width > 0));
        finish_column(&f, column);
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

/* Along a chain each value waits for the last, so both solves pass that one on in a register. */
VECTORISED void factor_solve_lower(const factor_plan *plan, const double *cells, double *vector,
                                   double *scratch) {
    int column = 0;
    for (const supernode *block = plan->blocks;; column += block++->width) {
        double carried = 0;
        for (; column < block->first; column++) {
            double value = vector[column] -= carried;
            int at = plan->starts[column], end = plan->starts[column + 1];
            carried = at < end && plan->rows[at] == column + 1 ? value * cells[at++] : 0;
            for (; at < end; at++)
                vector[plan->rows[at]] -= value * cells[at];
        }
        if (block->width == 0)
            return;
        vector[column] -= carried;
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
        double latest = block->width ? vector[block->first] : 0;
        for (int column = block->first; column-- > low;) {
            double value = vector[column];
            int first = plan->starts[column], at = plan->starts[column + 1];
            while (--at > first)
                value -= cells[at] * vector[plan->rows[at]];
            if (at == first && plan->rows[at] == column + 1)
                value -= cells[at] * latest;
            else if (at == first)
                value -= cells[at] * vector[plan->rows[at]];
            vector[column] = latest = value;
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
