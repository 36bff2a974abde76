/* Sparse factors of random patterns, against products with the dense matrix. */
#include "base/random.h"
#include "runtime/sparse/factor.h"
#include "tests/support/testing.h"

#include <gsl/gsl_linalg.h>
#include <math.h>
#include <string.h>

typedef struct {
    job *job;
    size_t count;
    double *dense, *cells, *pivots, *scratch;
    const factor_plan *plan;
} factored;

typedef double entry_chance(size_t row, size_t column, size_t count);

/* The diagonal dominates, with either sign if the matrix may be indefinite. */
static factored factored_new(size_t count, entry_chance *chance, bool may_be_indefinite,
                             random_stream *random) {
    job *job = job_new();
    factored f = {job, count, .dense = JOB_ARRAY(job, double, count *count)};
    int *starts = JOB_ARRAY(job, int, count + 1), *rows = JOB_ARRAY(job, int, count *count);
    for (size_t column = 0, next = 0; column < count; starts[++column] = (int)next)
        for (size_t row = column + 1; row < count; row++)
            if (random_uniform(random) < chance(row, column, count)) {
                rows[next++] = (int)row;
                f.dense[row * count + column] = f.dense[column * count + row] =
                    random_normal(random);
            }
    for (size_t k = 0; k < count; k++) {
        double total = 0.5;
        for (size_t i = 0; i < count; i++)
            total += fabs(f.dense[k * count + i]);
        f.dense[k * count + k] = may_be_indefinite && random_below(random, 5) == 0 ? -total : total;
    }
    f.plan = factor_plan_new(job, job, (sparse_pattern){count, starts, rows}, INFINITY);
    f.cells = JOB_ARRAY(job, double, factor_cell_count(f.plan));
    f.pivots = JOB_ARRAY(job, double, count);
    f.scratch = JOB_ARRAY(job, double, factor_scratch_count(f.plan));
    for (size_t k = 0; k < count * count; k++)
        if (f.dense[k] != 0)
            f.cells[factor_place(f.plan, f.plan->ranks[k / count], f.plan->ranks[k % count])] =
                f.dense[k];
    factor_compute(f.plan, f.cells, 1e-14, f.pivots, f.scratch);
    return f;
}

static void check_solves(const factored *f, random_stream *random) {
    size_t count = f->count;
    double *given = JOB_ARRAY(f->job, double, count);
    random_fill_normal(random, given, count);
    double *solved = job_copy(f->job, given, count, sizeof *given);
    factor_solve_lower(f->plan, f->cells, solved, f->scratch);
    for (size_t k = 0; k < count; k++)
        solved[k] /= f->pivots[k];
    const double *halfway = job_copy(f->job, solved, count, sizeof *given);
    factor_solve_upper(f->plan, f->cells, solved, f->scratch);
    for (size_t row = 0; row < count; row++) {
        double product = 0;
        for (size_t column = 0; column < count; column++)
            product += f->dense[row * count + column] * solved[f->plan->ranks[column]];
        assert_near(product, given[f->plan->ranks[row]], 1e-11);
    }
    factor_multiply_upper(f->plan, f->cells, solved);
    for (size_t k = 0; k < count; k++)
        assert_near(solved[k], halfway[k], 1e-11);
}

/* It overwrites the dense matrix. */
static void check_determinant(const factored *f) {
    gsl_matrix_view matrix = gsl_matrix_view_array(f->dense, f->count, f->count);
    gsl_permutation order = {f->count, JOB_ARRAY(f->job, size_t, f->count)};
    int sign;
    gsl_linalg_LU_decomp(&matrix.matrix, &order, &sign);
    double total = 0;
    for (size_t k = 0; k < f->count; k++)
        total += log(fabs(f->pivots[k]));
    assert_near(total, gsl_linalg_LU_lndet(&matrix.matrix), 1e-9);
}

static double scattered(size_t row, size_t column, size_t count) {
    (void)row, (void)column;
    return 3 / (double)count;
}

static double banded(size_t row, size_t column, size_t count) {
    return row - column <= 1 + count % 13 || row + 2 >= count;
}

static double grid(size_t row, size_t column, size_t count) {
    return row - column == 1 || row - column == (size_t)sqrt((double)count);
}

static double crossed(size_t row, size_t column, size_t count) {
    return 2 * column < count && 2 * row >= count ? 0.2 : 0;
}

static void factors_solve_and_give_the_determinant(void **state) {
    (void)state;
    entry_chance *const patterns[] = {scattered, banded, grid, crossed};
    random_stream random = random_seeded(1, 0, RANDOM_DATA);
    for (size_t count = 1; count < 700; count += 1 + count / 2)
        for (size_t k = 0; k < 2 * COUNT_OF(patterns); k++) {
            factored f = factored_new(count, patterns[k / 2], k % 2, &random);
            check_solves(&f, &random);
            check_determinant(&f);
            job_free(f.job);
        }
}

static void a_singular_matrix_has_a_small_negative_pivot(void **state) {
    (void)state;
    job *job = job_new();
    const factor_plan *plan =
        factor_plan_new(job, job, (sparse_pattern){2, (int[]){0, 1, 1}, (int[]){1}}, INFINITY);
    double *cells = JOB_ARRAY(job, double, factor_cell_count(plan)), pivots[2];
    vector_fill(cells, 3, 4);
    factor_compute(plan, cells, 1e-10, pivots, JOB_ARRAY(job, double, factor_scratch_count(plan)));
    assert_near(pivots[0], 4, 0);
    assert_near(pivots[1], -4e-10, 1e-20);
    job_free(job);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(factors_solve_and_give_the_determinant),
        cmocka_unit_test(a_singular_matrix_has_a_small_negative_pivot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
