#include "tests/support/testing.h"
#include "tests/support/toy_model.h"

#include "runtime/diagnostics/diagnostics.h"
#include "runtime/diagnostics/ranks.h"
#include "runtime/draws/stan_csv.h"

#include <float.h>
#include <gsl/gsl_cdf.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { COUNT = 3000, WIDTH = 20 };

static const model_variable vector = {.name = "x", .shape = {.rank = 1, .extents = {WIDTH}}};
static const model vector_model = {
    .output_count = WIDTH, .variables = &vector, .variable_count = 1};

static void ordering_survives_ties_clusters_and_wide_ranges(void **state) {
    (void)state;
    random_stream random = random_seeded(1, 0, RANDOM_DATA);
    static double values[COUNT];
    static order_entry entries[COUNT], scratch[COUNT];
    for (int trial = 0; trial < 40; trial++) {
        size_t count = 1 + random_bits(&random) % COUNT;
        for (size_t i = 0; i < count; i++) {
            double z = random_normal(&random);
            const double kinds[] = {z, round(z), exp(150 * z), (z > 0) + 1e-14 * z, z * 1e-320};
            values[i] = kinds[trial % COUNT_OF(kinds)];
        }
        order_values(values, count, entries, scratch);
        bool is_seen[COUNT] = {false};
        for (size_t i = 0; i < count; i++) {
            assert_false(is_seen[entries[i].index]);
            is_seen[entries[i].index] = true;
            assert_true(i == 0 || values[entries[i - 1].index] <= values[entries[i].index]);
        }
    }
}

/* By the definition, with each rank counted out. Long columns are checked at some places only. */
static void expect_scores(ranks *ranks, const double *table, const double *values, double *scores) {
    size_t count = ranks->count;
    ranks_score(ranks, table, scores);
    for (size_t rank = 1; rank < count; rank++)
        assert_true(ranks_value(ranks, rank - 1) <= ranks_value(ranks, rank));
    for (size_t i = 0; i < count; i += 1 + count / 200) {
        size_t below = 0, equal = 0;
        for (size_t k = 0; k < count; k++) {
            below += values[k] < values[i];
            equal += values[k] == values[i];
        }
        double rank = (double)below + (double)(equal + 1) / 2;
        assert_int_equal(ranks_count_below(ranks, values[i]), below);
        assert_near(scores[i], gsl_cdf_ugaussian_Pinv((rank - 0.375) / ((double)count + 0.25)),
                    1e-9);
    }
}

static void ranks_are_exact_with_every_width_of_register(void **state) {
    static const size_t counts[] = {2, 62, 64, 256, 258, 1000, 4000, 4096, 6000, 16384, 16386};
    enum { KINDS = 7 };
    random_stream random = random_seeded(3, 0, RANDOM_DATA);
    for (size_t c = 0; c < COUNT_OF(counts); c++) {
        size_t count = counts[c];
        ranks *ranks = ranks_new(*state, count);
        const double *table = ranks_score_table(*state, count);
        double *values = JOB_ARRAY(*state, double, 3 * count);
        double *distances = values + count, *scores = distances + count;
        for (size_t trial = 0; trial < 3 * (size_t)KINDS; trial++) {
            double repeated = 0;
            for (size_t i = 0; i < count; i++) {
                double z = random_normal(&random);
                repeated = random_uniform(&random) < 0.3 ? repeated : z;
                const double kinds[KINDS] = {
                    z,          repeated,  round(z),           exp(8 * repeated),
                    z * 1e-320, (double)i, (z > 0) + 1e-14 * z};
                values[i] = kinds[trial % KINDS];
            }
            ranks->most_lanes = trial / KINDS * 8;
            ranks_find(ranks, values, count, order_range(values, count));
            expect_scores(ranks, table, values, scores);
            double median = ranks_quantile(ranks, 0.5);
            ranks_fold(ranks, distances);
            assert_near(distances[0], fabs(values[0] - median), 1e-15 * (1 + distances[0]));
            expect_scores(ranks, table, distances, scores);
        }
    }
}

/* Each column is an autoregression, whose ESS is known. */
static void extend(draws *draws, size_t length, double correlation, random_stream *random) {
    size_t first = draws->length;
    draws_resize(draws, length);
    for (size_t c = 0; c < draws->chain_count; c++)
        for (size_t i = first; i < length; i++) {
            double row[WIDTH], stats[STAT_COUNT] = {0};
            for (size_t k = 0; k < WIDTH; k++)
                row[k] = random_normal(random) +
                         (i ? correlation * draws_value(draws, c, i - 1, STAT_COUNT + k) : 0);
            draws_store(draws, c, i, stats, row);
        }
}

static void assess_growing_draws(void *job) {
    random_stream random = random_seeded(2, 0, RANDOM_DATA);
    draws *draws = draws_new(job, &vector_model, 4, NULL);
    diagnostics *alone = diagnostics_new(job, draws, 0.89, 1);
    extend(draws, 100, 0.6, &random);
    assert_false(diagnostics_assess(alone)->is_good);

    extend(draws, 2000, 0.6, &random);
    const assessment *found = diagnostics_assess(alone);
    const assessment *threaded = diagnostics_assess(diagnostics_new(job, draws, 0.89, 3));
    assert_true(found->is_good);
    double mean_ess = 0;
    for (size_t k = 0; k < WIDTH; k++) {
        mean_ess += found->columns[k].ess_bulk / WIDTH;
        assert_near(threaded->columns[k].mcse_sd, found->columns[k].mcse_sd, 0);
    }
    assert_near(mean_ess, 8000 * (1 - 0.6) / (1 + 0.6), 120);
}

static void write_and_read(void *job) {
    const double edges[WIDTH] = {-0.0,    1e5,     1e15,         999999999999999, -3,        0.1,
                                 DBL_MAX, DBL_MIN, DBL_TRUE_MIN, INFINITY,        -INFINITY, NAN};
    random_stream random = random_seeded(3, 0, RANDOM_DATA);
    draws *written = draws_new(job, &vector_model, 1, NULL);
    extend(written, 500, 0, &random);
    draws_store(written, 0, 0, edges, edges);

    char folder[] = "/tmp/mcmcc-test-XXXXXX";
    assert_non_null(mkdtemp(folder));
    const char *path = job_format(job, "%s/chain.csv", folder);
    atomic_bool stop = false;
    stan_csv_header header = {.model_name = "m", .thin = 1, .stop = &stop};
    assert_int_equal(stan_csv_write(job, written, &header, &path, 1), 0);
    const draws *read = stan_csv_read(job, &path, 1, 2);
    unlink(path);
    rmdir(folder);
    toy_expect_same_draws(read, written);
}

static void run_in_job(void (*work)(void *)) {
    job *job = job_new();
    if (!job_run(job, work, job))
        fail_msg("%s", job_error(job));
    job_free(job);
}

static void more_draws_are_assessed_again_on_any_threads(void **state) {
    (void)state;
    run_in_job(assess_growing_draws);
}

static void csv_values_read_back_to_the_same_bits(void **state) {
    (void)state;
    run_in_job(write_and_read);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordering_survives_ties_clusters_and_wide_ranges),
        TOY_TEST(ranks_are_exact_with_every_width_of_register),
        cmocka_unit_test(more_draws_are_assessed_again_on_any_threads),
        cmocka_unit_test(csv_values_read_back_to_the_same_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
