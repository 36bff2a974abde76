/* A row's polynomial is in its predictors, which are affine in the inputs, so the polynomials add
 * up to a quadratic in the inputs: a weighted Gram matrix, made a block at a time while the block
 * is in the cache. Over an ellipsoid with factor L, a predictor with coefficients a moves by at
 * most |L' a|, which is its radius. */
#include "runtime/subsampling/row_sums.h"

#include "base/vector.h"

#include <string.h>

/* Less may be rounding error. */
#define LEAST_CURVATURE 1e-12

struct row_reader {
    const rowwise_form *form;
    row_block *block;
    /* The block in hand. Its last row fills any places that are left, with no weight. */
    size_t loop, start, count;
    int64_t rows[ROW_BLOCK];
    double weights[ROW_BLOCK];
    const row_coefficients *coefficients;
    row_values centres, places, radii;
};

quadratic quadratic_new(job *job, size_t count) {
    size_t stride = vector_stride(count);
    double *vectors = vectors_new(job, 2 + count, stride);
    return (quadratic){count, stride, vectors, 0, vectors + stride, vectors + 2 * stride};
}

VECTORISED double quadratic_at(const quadratic *q, const double *inputs, double *slopes) {
    double move[ROW_MOST_INPUTS], change = 0;
    for (size_t i = 0; i < q->count; i++)
        move[i] = inputs[i] - q->centre[i];
    vector_fill(move + q->count, q->stride - q->count, 0);
    for (size_t i = 0; i < q->count; i++) {
        double turn = vector_dot(q->curvatures + i * q->stride, move, q->stride);
        change += move[i] * (q->slopes[i] + turn / 2);
        if (slopes)
            slopes[i] = q->slopes[i] + turn;
    }
    return q->value + change;
}

double row_region_reach(const rowwise_form *form, row_region region, const double *inputs) {
    double own[ROW_MOST_INPUTS], most = 0;
    for (size_t loop = 0; loop < form->loop_count; loop++)
        for (size_t k = 0; k < form->loops[loop].predictor_count; k++) {
            const row_predictor *p = &form->loops[loop].predictors[k];
            for (size_t j = 0; j < p->count; j++)
                own[j] = inputs[p->inputs[j]];
            double square = student_t_whiten(&region.ellipsoids[loop][k], own, own);
            most = isnan(square) ? INFINITY : fmax(most, square);
        }
    return sqrt(most);
}

row_reader *row_reader_new(job *job, const rowwise_form *form) {
    row_reader *reader = JOB_NEW(job, row_reader);
    reader->form = form;
    reader->block = form->block_new(job, form);
    return reader;
}

static inline const row_loop *loop_of(const row_reader *reader) {
    return &reader->form->loops[reader->loop];
}

static inline int64_t row_at(row_set set, size_t place) {
    return set.rows ? set.rows[place] : (int64_t)place;
}

/* Loads the rows from that place on, as far as they are of one loop. */
static bool load(row_reader *reader, row_set set, size_t start) {
    if (start == set.count)
        return false;
    int64_t first = 0;
    for (reader->loop = 0; row_at(set, start) - first >= (int64_t)loop_of(reader)->row_count;
         reader->loop++)
        first += (int64_t)loop_of(reader)->row_count;
    size_t count = MIN(ROW_BLOCK, set.count - start);
    while (row_at(set, start + count - 1) - first >= (int64_t)loop_of(reader)->row_count)
        count--;
    ROW_EACH (r) {
        size_t place = start + MIN(r, count - 1);
        reader->rows[r] = row_at(set, place) - first;
        reader->weights[r] = r >= count ? 0 : set.weights ? set.weights[place] : 1;
    }
    reader->start = start;
    reader->count = count;
    reader->coefficients = reader->form->load(reader->block, reader->loop, reader->rows);
    return true;
}

#define EACH_BLOCK(reader, set)                                                                    \
    for (size_t start = 0; load(reader, set, start); start += (reader)->count)

static inline void add_scaled(double *restrict sums, double scale, const double *restrict x) {
    ROW_EACH (r)
        sums[r] += scale * x[r];
}

static inline double dot(const double *a, const double *b) {
    double sums[WIDE_LANES] = {0};
    _Pragma("GCC unroll 8") for (size_t r = 0; r < ROW_BLOCK; r += WIDE_LANES) FOR_WIDE_LANES (lane)
        sums[lane] += a[r + lane] * b[r + lane];
    return vector_sum_wide(sums);
}

WIDELY_VECTORISED static void predict(const row_reader *reader, const double *inputs,
                                      row_values *values) {
    for (size_t k = 0; k < loop_of(reader)->predictor_count; k++) {
        const row_predictor *p = &loop_of(reader)->predictors[k];
        memcpy(values->of[k], reader->coefficients[k].offsets, sizeof values->of[k]);
        for (size_t j = 0; j < p->count; j++)
            add_scaled(values->of[k], inputs[p->inputs[j]],
                       reader->coefficients[k].coefficients[j]);
    }
}

WIDELY_VECTORISED static void measure_radii(row_reader *reader, row_region region) {
    for (size_t k = 0; k < loop_of(reader)->predictor_count; k++) {
        const student_t *shape = &region.ellipsoids[reader->loop][k];
        double squares[ROW_BLOCK] = {0};
        for (size_t j = 0; j < shape->count; j++) {
            double along[ROW_BLOCK] = {0};
            for (size_t i = j; i < shape->count; i++)
                add_scaled(along, shape->factor[i * shape->count + j],
                           reader->coefficients[k].coefficients[i]);
            ROW_EACH (r)
                squares[r] += along[r] * along[r];
        }
        ROW_EACH (r)
            reader->radii.of[k][r] = sqrt(squares[r]);
    }
}

double row_sums_add_terms(row_reader *reader, row_set set, const double *inputs) {
    double total = 0;
    EACH_BLOCK (reader, set) {
        predict(reader, inputs, &reader->places);
        total += dot(reader->weights, reader->form->evaluate(reader->block, &reader->places));
        if (!isfinite(total))
            return -INFINITY;
    }
    return total;
}

/* Adds the second derivatives of the weighted product of two predictors. */
static inline void add_gram(const row_reader *reader, size_t k, size_t l, const double *weights,
                            quadratic *sum) {
    const row_predictor *a = &loop_of(reader)->predictors[k], *b = &loop_of(reader)->predictors[l];
    for (size_t i = 0; i < a->count; i++) {
        double scaled[ROW_BLOCK];
        const double *column = reader->coefficients[k].coefficients[i];
        ROW_EACH (r)
            scaled[r] = weights[r] * column[r];
        for (size_t j = 0; j < (k == l ? i + 1 : b->count); j++) {
            double entry = dot(scaled, reader->coefficients[l].coefficients[j]);
            entry *= k == l && j < i ? 2 : 1;
            sum->curvatures[a->inputs[i] * sum->stride + b->inputs[j]] += entry;
            sum->curvatures[b->inputs[j] * sum->stride + a->inputs[i]] += entry;
        }
    }
}

/* A row with no weight may have coefficients that are not finite. */
WIDELY_VECTORISED static void add_expansion(const row_reader *reader, const row_expansion *e,
                                            quadratic *sum) {
    for (size_t l = 0; l <= loop_of(reader)->predictor_count; l++)
        for (size_t k = 0; k <= l; k++) {
            if (!(e->monomials >> row_monomial(k, l) & 1))
                continue;
            double weights[ROW_BLOCK];
            ROW_EACH (r) {
                double weighted = reader->weights[r] * e->coefficients[row_monomial(k, l)][r];
                weights[r] = reader->weights[r] == 0 ? 0 : weighted;
            }
            if (l == 0) {
                ROW_EACH (r)
                    sum->value += weights[r];
            } else if (k == 0) {
                const row_predictor *p = &loop_of(reader)->predictors[l - 1];
                for (size_t j = 0; j < p->count; j++)
                    sum->slopes[p->inputs[j]] +=
                        dot(weights, reader->coefficients[l - 1].coefficients[j]);
            } else {
                add_gram(reader, k - 1, l - 1, weights, sum);
            }
        }
}

void row_sums_add_polynomials(row_reader *reader, row_set set, quadratic *sum) {
    EACH_BLOCK (reader, set) {
        predict(reader, sum->centre, &reader->centres);
        add_expansion(reader, reader->form->expand(reader->block, &reader->centres, NULL), sum);
    }
}

bool row_sums_add_bounded(row_reader *reader, row_region region, double limit, size_t most_left_out,
                          quadratic *sum, double *bounds) {
    row_set all = {.count = reader->form->row_count};
    size_t left_out = 0;
    EACH_BLOCK (reader, all) {
        predict(reader, sum->centre, &reader->centres);
        measure_radii(reader, region);
        const row_expansion *e =
            reader->form->expand(reader->block, &reader->centres, &reader->radii);
        for (size_t r = 0; r < reader->count; r++) {
            bounds[start + r] = e->bounds[r];
            reader->weights[r] = e->bounds[r] <= limit;
            left_out += reader->weights[r] == 0;
        }
        if (left_out > most_left_out)
            return false;
        add_expansion(reader, e, sum);
    }
    return true;
}

/* Adds the sign times each term's excess over its polynomial, up to a constant. */
WIDELY_VECTORISED static void add_remainders(row_reader *reader, const row_expansion *e,
                                             const double *inputs, double sign, double *sums) {
    predict(reader, inputs, &reader->places);
    double remainders[ROW_BLOCK];
    memcpy(remainders, reader->form->evaluate(reader->block, &reader->places), sizeof remainders);
    for (size_t l = 0; l < loop_of(reader)->predictor_count; l++) {
        double *moves = reader->places.of[l];
        /* A predictor that is not finite, as past the last cutpoint, has no part in its row. */
        ROW_EACH (r) {
            double move = moves[r] - reader->centres.of[l][r];
            moves[r] = isnan(move) ? 0 : move;
        }
        for (size_t k = 0; k <= l + 1; k++) {
            const double *coefficients = e->coefficients[row_monomial(k, l + 1)];
            if (e->monomials >> row_monomial(k, l + 1) & 1)
                ROW_EACH (r)
                    remainders[r] -=
                        coefficients[r] * moves[r] * (k ? reader->places.of[k - 1][r] : 1);
        }
    }
    add_scaled(sums, sign, remainders);
}

void row_sums_find_excesses(row_reader *reader, row_set set, const double *centre,
                            const double *from, const double *to, double *excesses) {
    EACH_BLOCK (reader, set) {
        predict(reader, centre, &reader->centres);
        const row_expansion *e = reader->form->expand(reader->block, &reader->centres, NULL);
        double sums[ROW_BLOCK] = {0};
        add_remainders(reader, e, to, 1, sums);
        add_remainders(reader, e, from, -1, sums);
        memcpy(excesses + start, sums, reader->count * sizeof *sums);
    }
}

bool row_sums_any_curves_up(row_reader *reader, row_set set, const double *inputs) {
    EACH_BLOCK (reader, set) {
        const row_loop *loop = loop_of(reader);
        predict(reader, inputs, &reader->centres);
        const row_expansion *e = reader->form->expand(reader->block, &reader->centres, NULL);
        size_t widest = 0;
        for (size_t k = 0; k < loop->predictor_count; k++)
            widest = MAX(widest, loop->predictors[k].count);
        for (size_t k = 0; k < loop->predictor_count; k++) {
            size_t square = row_monomial(k + 1, k + 1);
            if (loop->predictors[k].count == widest && e->monomials >> square & 1)
                ROW_EACH (r)
                    if (e->coefficients[square][r] > LEAST_CURVATURE)
                        return true;
        }
    }
    return false;
}
