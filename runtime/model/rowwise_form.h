/* The rowwise form of a model, which the compiler has proved. The log density is
 *
 *     rest(position)  +  sum over rows of f_i(predictors_i)
 *
 * Each of a row's few predictors is affine in the inputs, which are functions of the position that
 * all rows share. A scale, say, is an input and a predictor by itself. The form is the whole
 * density: where the model's checks refuse a row, its term is minus infinity. */
#pragma once

#include "runtime/model/model.h"

/* Rows are handled in blocks, and every array of a block has this length. */
enum { ROW_BLOCK = 64 };
enum { ROW_MOST_PREDICTORS = 8, ROW_MOST_INPUTS = 160 };
enum { ROW_MOST_MONOMIALS = (ROW_MOST_PREDICTORS + 1) * (ROW_MOST_PREDICTORS + 2) / 2 };

#define ROW_EACH(row) for (size_t row = 0; row < ROW_BLOCK; row++)

/* The number of the monomial v_k v_l, for k <= l. Here v_0 is 1, and v_(k + 1) is the distance of
 * predictor k from where the expansion was made. */
static inline size_t row_monomial(size_t k, size_t l) {
    return l * (l + 1) / 2 + k;
}

typedef struct {
    size_t count;
    const size_t *inputs; /* Those that it reads. */
} row_predictor;

/* Rows whose terms differ only in their data. */
typedef struct {
    size_t row_count, predictor_count;
    row_predictor predictors[ROW_MOST_PREDICTORS];
} row_loop;

/* For each row, the predictor is the offset plus the sum of each coefficient times its input. */
typedef struct {
    const double *offsets, *const *coefficients;
} row_coefficients;

typedef struct {
    double of[ROW_MOST_PREDICTORS][ROW_BLOCK];
} row_values;

/* A remainder falls as the cube of the distance, but rounding does not, and nor does a jump. */
static inline double row_bound_share(double reach) {
    return fmax(reach * reach * reach, 1.0 / 256);
}

/* Each term's Taylor polynomial of the second order. */
typedef struct {
    uint64_t monomials; /* The set of those that have coefficients. */
    double coefficients[ROW_MOST_MONOMIALS][ROW_BLOCK];
    /* Wherever each predictor is within a share s <= 1 of its radius, the model accepts the row,
     * and the term is within row_bound_share(s) times this of the polynomial. It may be infinite.
     */
    double bounds[ROW_BLOCK];
} row_expansion;

/* One thread's block of rows. */
typedef struct row_block row_block;

struct rowwise_form {
    /* Its position is the model's and then a weight for each input. Its log density is the rest
     * plus the weighted sum of the inputs, so its gradient ends with the inputs. */
    const model *rest;
    size_t input_count;
    const row_loop *loops;
    size_t loop_count;
    size_t row_count; /* Of all the loops. */

    row_block *(*block_new)(job *job, const rowwise_form *form);
    /* Makes these rows of a loop the block's, and returns each predictor's coefficients. A row may
     * be repeated. */
    const row_coefficients *(*load)(row_block *block, size_t loop, const int64_t *rows);
    /* The result of each lasts until its next call. With no radii there are no bounds. */
    const double *(*evaluate)(row_block *block, const row_values *predictors);
    const row_expansion *(*expand)(row_block *block, const row_values *predictors,
                                   const row_values *radii);
};
