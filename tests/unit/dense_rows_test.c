/* The precision and the gradient of a form with dense rows, against sums over its rows. */
#include "runtime/sparse/assembly.h"
#include "runtime/sparse/unknowns.h"
#include "tests/support/testing.h"

/* There are rows for several batches. The last unknown is in every row, as an intercept is. */
enum { UNKNOWNS = 90, WIDTH = UNKNOWNS + 1, ROWS = 150, SQUARES = 40, ENTRIES = ROWS * WIDTH };

typedef struct {
    latent_form form;
    double factors[ENTRIES + 1];
    double rows[ROWS][WIDTH], curvatures[ROWS], slopes[ROWS];
} dense_example;

/* The rows have any length, and come in no order. The first few are squared, and the rest are
 * predictors, whose parabolas open either way. */
static dense_example *example_new(job *job) {
    dense_example *e = JOB_NEW(job, dense_example);
    random_stream random = random_seeded(1, 0, RANDOM_START);
    latent_entry *entries = JOB_ARRAY(job, latent_entry, ENTRIES);
    latent_product *squares = JOB_ARRAY(job, latent_product, SQUARES);
    size_t *starts = JOB_ARRAY(job, size_t, ROWS + 1), count = 0;
    e->factors[LATENT_UNIT_FACTOR] = 1;
    for (int r = 0; r < ROWS; starts[++r] = count) {
        size_t length = random_below(&random, UNKNOWNS);
        for (int k = 0; k < WIDTH; k++)
            if ((size_t)k < length || k >= UNKNOWNS - 1) {
                entries[count] = (latent_entry){k, (int32_t)count + 1, 0.5};
                e->factors[++count] = random_normal(&random);
                e->rows[r][k] = 0.5 * e->factors[count];
            }
        e->curvatures[r] = random_normal(&random) - 0.5;
        e->slopes[r] = r < SQUARES ? 0 : random_normal(&random);
        if (r < SQUARES)
            squares[r] = (latent_product){r, r, LATENT_UNIT_FACTOR, e->curvatures[r] / 2};
    }
    e->form = (latent_form){.unknown_count = UNKNOWNS,
                            .rows = {SQUARES, starts, entries},
                            .products = squares,
                            .product_count = SQUARES,
                            .predictors = {ROWS - SQUARES, starts + SQUARES, entries},
                            .factor_count = count + 1};
    return e;
}

static double second_derivative(const dense_example *e, int i, int j) {
    double sum = 0;
    for (int r = 0; r < ROWS; r++)
        sum += e->curvatures[r] * e->rows[r][i] * e->rows[r][j];
    return sum;
}

static void expect_sums(const dense_example *e, const assembly *sums, const assembly_values *values,
                        job *job) {
    const factor_plan *plan = sums->plan;
    double *cells = vectors_new(job, 1, factor_cell_count(plan)), linear[WIDTH];
    assembly_add_up(sums, values, cells, linear);
    for (int i = 0; i < UNKNOWNS; i++) {
        double slope = second_derivative(e, i, UNKNOWNS);
        for (int r = 0; r < ROWS; r++)
            slope += e->slopes[r] * e->rows[r][i];
        assert_true(fabs(linear[plan->ranks[i]] - slope) < 1e-11);
        for (int j = 0; j <= i; j++) {
            double exact = second_derivative(e, i, j);
            assert_true(exact == 0 ||
                        fabs(cells[factor_place(plan, plan->ranks[i], plan->ranks[j])] + exact) <
                            1e-11);
        }
    }
}

static void the_precision_is_the_sum_over_the_rows(void **state) {
    (void)state;
    job *job = job_new();
    const dense_example *e = example_new(job);
    const assembly *sums = assembly_new(job, &e->form, 1e9);
    assert_true(sums->dense.rows.count > 100);
    assembly_values values = assembly_values_new(job, sums);
    for (size_t k = 0; k < e->form.factor_count; k++)
        values.weights[k] = e->factors[k];
    for (int r = SQUARES; r < ROWS; r++) {
        values.curvatures[r - SQUARES] = e->curvatures[r];
        values.slopes[r - SQUARES] = e->slopes[r];
    }
    expect_sums(e, sums, &values, job);
    expect_sums(e, assembly_freeze(job, sums, &values), &values, job);
    job_free(job);
}

static void the_gradient_is_the_sum_over_the_rows(void **state) {
    (void)state;
    job *job = job_new();
    const dense_example *e = example_new(job);
    double unknowns[WIDTH], gradient[WIDTH], exact[WIDTH] = {0};
    for (int k = 0; k < WIDTH; k++)
        unknowns[k] = k < UNKNOWNS ? sin(k) : 1;
    for (int r = 0; r < ROWS; r++) {
        double slope = e->slopes[r];
        for (int k = 0; k < WIDTH && r < SQUARES; k++)
            slope += e->curvatures[r] * e->rows[r][k] * unknowns[k];
        for (int k = 0; k < UNKNOWNS; k++)
            exact[k] += slope * e->rows[r][k];
    }
    unknowns_gradient(&e->form, e->factors, unknowns, e->slopes + SQUARES, gradient);
    for (int k = 0; k < UNKNOWNS; k++)
        assert_true(fabs(gradient[k] - exact[k]) < 1e-11);
    job_free(job);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_precision_is_the_sum_over_the_rows),
        cmocka_unit_test(the_gradient_is_the_sum_over_the_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
