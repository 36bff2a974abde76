#include "tests/support/testing.h"
#include "tests/support/toy_model.h"

#include <gsl/gsl_sf_psi.h>
#include <math.h>

/* The logs of gamma variables, with shapes 1, 2 and so on. */
static run_status log_gammas(const toy_model *toy, const double *x, double *lp, double *gradient) {
    for (size_t i = 0; i < toy->model.dimension; i++) {
        *lp += (double)(i + 1) * x[i] - exp(x[i]);
        gradient[i] = (double)(i + 1) - exp(x[i]);
    }
    return RUN_OK;
}

static double wild_scale(size_t element) {
    return pow(10, (double)(element % 9) - 4);
}

/* Every pair has the correlation that the data give; the scales run from 1e-4 to 1e4, and each mean
 * is 30 scales from zero. */
static run_status correlated(const toy_model *toy, const double *x, double *lp, double *gradient) {
    size_t count = toy->model.dimension;
    double correlation = *(const double *)toy->data, sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += gradient[i] = x[i] / wild_scale(i) - 30;
    double shared = correlation * sum / (1 + (double)(count - 1) * correlation);
    for (size_t i = 0; i < count; i++) {
        double slope = (gradient[i] - shared) / (1 - correlation);
        *lp -= 0.5 * gradient[i] * slope;
        gradient[i] = -slope / wild_scale(i);
    }
    return RUN_OK;
}

/* x is normal(0, 1), and y is normal(x^2, 0.3). */
static run_status banana(const toy_model *toy, const double *x, double *lp, double *gradient) {
    (void)toy;
    double across = (x[1] - x[0] * x[0]) / 0.3;
    *lp = -0.5 * (x[0] * x[0] + across * across);
    gradient[0] = -x[0] + 2 * x[0] * across / 0.3;
    gradient[1] = -across / 0.3;
    return RUN_OK;
}

/* Narrow peaks at -1 and 1; the data give the log of the first one's relative weight. */
static run_status two_peaks(const toy_model *toy, const double *x, double *lp, double *gradient) {
    double offset = x[0] - copysign(1, x[0]);
    *lp = -1e4 * offset * offset + (x[0] < 0 ? *(const double *)toy->data : 0);
    gradient[0] = -2e4 * offset;
    return RUN_OK;
}

static const assessment *assess(const sampling_result *result) {
    return diagnostics_assess(result->diagnostics);
}

static void skewed_moments_match_under_each_sampler(void **state) {
    toy_model *toy = toy_model_new(*state, 3, log_gammas);
    for (int variant = 0; variant < 3; variant++) {
        sampling_options options = toy_options(1);
        options.draws = 20000;
        options.sampler = variant == 0 ? SAMPLER_AUTO : SAMPLER_NUTS;
        options.step_size = variant == 2 ? 0.5 : 0;
        sampling_result result = sampling_run(*state, &toy->model, &options);
        for (size_t i = 0; i < 3; i++)
            toy_expect_moments(&result, i, gsl_sf_psi_int((int)i + 1),
                               sqrt(gsl_sf_psi_1_int((int)i + 1)));
    }
}

static void a_normal_costs_few_gradients_for_its_mean_and_variance(void **state) {
    toy_model *toy = toy_model_new(*state, 10, toy_standard_normal);
    sampling_options options = toy_options(2);
    sampling_result result = sampling_run(*state, &toy->model, &options);
    assert_true(assess(&result)->is_good);
    assert_int_equal(result.draws->length, 1000);
    assert_int_equal(result.note_count, 0);
    assert_true(assess(&result)->least_ess / (double)result.gradient_count > 0.25);
    for (size_t i = 0; i < 10; i++)
        toy_expect_moments(&result, i, 0, 1);
}

static void the_metric_fits_the_correlation_and_the_dimension(void **state) {
    static const struct {
        size_t dimension;
        double correlation;
        const char *metric;
    } cases[] = {{5, 0.999, "dense"}, {300, 0.9, "low-rank"}, {300, 0, "diagonal"}};
    for (size_t k = 0; k < COUNT_OF(cases); k++) {
        toy_model *toy = toy_model_new(*state, cases[k].dimension, correlated);
        toy->data = &cases[k].correlation;
        sampling_options options = toy_options(3);
        sampling_result result = sampling_run(*state, &toy->model, &options);
        assert_string_equal(result.metric, cases[k].metric);
        assert_true(assess(&result)->is_good);
        assert_true(assess(&result)->least_ess / (double)result.gradient_count > 0.02);
        for (size_t i = 0; i < cases[k].dimension; i++) {
            toy_expect_moments(&result, i, 30 * wild_scale(i), wild_scale(i));
            assert_near(log(sqrt(result.draws->chains[0].inverse_metric[i]) / wild_scale(i)), 0,
                        0.7);
        }
    }
}

static void draws_do_not_depend_on_threads(void **state) {
    toy_model *toy = toy_model_new(*state, 2, banana);
    sampling_options options = toy_options(4);
    sampling_result serial = sampling_run(*state, &toy->model, &options);
    options.threads = 3;
    sampling_result threaded = sampling_run(*state, &toy->model, &options);
    assert_int_equal(serial.gradient_count, threaded.gradient_count);
    toy_expect_same_draws(serial.draws, threaded.draws);
}

static void steps_are_split_where_they_would_diverge(void **state) {
    toy_model *toy = toy_model_new(*state, 2, banana);
    sampling_options options = toy_options(5);
    options.target_accept = 0.6;
    sampling_result result = sampling_run(*state, &toy->model, &options);
    assert_false(toy_has_note(&result, "discarded"));
    assert_true(assess(&result)->is_good);
    toy_expect_moments(&result, 0, 0, 1);
    toy_expect_moments(&result, 1, 1, sqrt(2.09));

    options.sampler = SAMPLER_NUTS;
    result = sampling_run(*state, &toy->model, &options);
    assert_int_equal(result.note_count, 0);
    assert_true(assess(&result)->divergences > 0);
}

/* A standard normal with a ripple above 2 that is too fine for the step, and too low to diverge. */
static run_status rippled(const toy_model *toy, const double *x, double *lp, double *gradient) {
    toy_standard_normal(toy, x, lp, gradient);
    if (x[0] > 2) {
        *lp += 0.5 * (cos(12 * (x[0] - 2)) - 1);
        gradient[0] -= 6 * sin(12 * (x[0] - 2));
    }
    return RUN_OK;
}

static void a_tight_region_gets_its_share(void **state) {
    toy_model *toy = toy_model_new(*state, 1, rippled);
    double moments[3] = {0};
    for (int k = -8000; k < 8000; k++) {
        double x = k / 1000.0, lp = 0, slope;
        rippled(toy, &x, &lp, &slope);
        for (int power = 0; power < 3; power++)
            moments[power] += exp(lp) * pow(x, power);
    }
    double mean = moments[1] / moments[0];
    sampling_options options = toy_options(1);
    options.draws = 100000;
    sampling_result result = sampling_run(*state, &toy->model, &options);
    assert_true(assess(&result)->is_good);
    toy_expect_moments(&result, 0, mean, sqrt(moments[2] / moments[0] - mean * mean));
}

/* The valley tightens without limit along its arms, so too long a step cuts them off. */
static void a_curved_valley_keeps_its_spread(void **state) {
    toy_model *toy = toy_model_new(*state, 2, banana);
    for (uint64_t seed = 0; seed < 8; seed++) {
        sampling_options options = toy_options(seed);
        sampling_result result = sampling_run(*state, &toy->model, &options);
        assert_true(assess(&result)->is_good);
        toy_expect_moments(&result, 1, 1, sqrt(2.09));
    }
}

static void thinning_hides_no_divergence(void **state) {
    toy_model *toy = toy_model_new(*state, 2, banana);
    sampling_options options = toy_options(5);
    options.sampler = SAMPLER_NUTS;
    options.draws = 1000;
    options.target_accept = 0.5;
    options.thin = 1000;
    sampling_result result = sampling_run(*state, &toy->model, &options);
    assert_int_equal(result.draws->length, 1);
    assert_true(assess(&result)->divergences >= 3);
}

static void slow_mixing_brings_more_draws_unless_they_are_given(void **state) {
    toy_model *toy = toy_model_new(*state, 2, toy_standard_normal);
    sampling_options options = toy_options(6);
    options.max_depth = 1;
    options.step_size = 0.3;
    sampling_result result = sampling_run(*state, &toy->model, &options);
    assert_true(result.draws->length > 1000);
    assert_true(toy_has_note(&result, "more draws"));
    assert_true(assess(&result)->has_mixed);
    options.draws = 1000;
    assert_int_equal(sampling_run(*state, &toy->model, &options).draws->length, 1000);
}

static void only_a_negligible_mode_is_abandoned(void **state) {
    toy_model *toy = toy_model_new(*state, 1, two_peaks);
    sampling_options options = toy_options(7);
    options.chains = 12;
    toy->data = &(double){-3};
    sampling_result result = sampling_run(*state, &toy->model, &options);
    assert_false(toy_has_note(&result, "restarted"));
    assert_true(assess(&result)->columns[0].sd > 0.3);

    toy->data = &(double){-100};
    result = sampling_run(*state, &toy->model, &options);
    toy_expect_moments(&result, 0, 1, sqrt(0.5e-4));
}

static void given_lengths_are_exact(void **state) {
    toy_model *toy = toy_model_new(*state, 3, log_gammas);
    static const long lengths[] = {0, 1, 3, 7, 20, 100, 250, 1001};
    for (size_t k = 0; k < COUNT_OF(lengths); k++) {
        sampling_progress progress[2] = {0};
        sampling_options options = toy_options(8);
        options.chains = 1 + (int)k % 2;
        options.warmup = lengths[k];
        options.draws = 1 + lengths[k];
        options.thin = 3;
        options.save_warmup = true;
        options.progress = progress;
        sampling_result result = sampling_run(*state, &toy->model, &options);
        assert_int_equal(result.draws->chains[0].warmup_iterations, lengths[k]);
        assert_int_equal(result.warmup->length, (lengths[k] + 2) / 3);
        assert_int_equal(result.draws->length, (lengths[k] + 3) / 3);
        assert_int_equal(progress[0].phase, PHASE_SAMPLING);
        assert_int_equal(progress[0].done, options.draws);
    }
}

static void a_given_start_is_used(void **state) {
    toy_model *toy = toy_model_new(*state, 2, toy_standard_normal);
    sampling_options options = toy_options(9);
    options.initial = (double[]){7, NAN};
    options.warmup = 0;
    options.draws = options.max_depth = 1;
    options.step_size = 1e-6;
    const draws *draws = sampling_run(*state, &toy->model, &options).draws;
    assert_near(draws_value(draws, 3, 0, STAT_COUNT), 7, 1e-4);
    assert_near(draws_value(draws, 3, 0, STAT_COUNT + 1), 0, 2.001);
}

static void a_model_without_parameters_draws_its_outputs(void **state) {
    toy_model *toy = toy_model_new(*state, 0, toy_standard_normal);
    sampling_options options = toy_options(10);
    sampling_result result = sampling_run(*state, &toy->model, &options);
    assert_true(assess(&result)->is_good);
    toy_expect_moments(&result, 0, 0, 1);
}

typedef struct {
    job *job;
    const toy_model *toy;
} doomed_run;

static void run_doomed(void *context) {
    const doomed_run *run = context;
    sampling_options options = toy_options(11);
    options.threads = 2;
    sampling_run(run->job, &run->toy->model, &options);
}

static const char *error_of(job *job, const toy_model *toy) {
    assert_false(job_run(job, run_doomed, &(doomed_run){job, toy}));
    return job_error(job);
}

/* Fails with the status in the data beyond 2.5; a rejection holds everywhere. */
static run_status failing(const toy_model *toy, const double *x, double *lp, double *gradient) {
    run_status status = *(const run_status *)toy->data;
    return status == RUN_REJECT || x[0] > 2.5 ? status : toy_standard_normal(toy, x, lp, gradient);
}

static void failures_carry_the_models_explanation(void **state) {
    toy_model *toy = toy_model_new(*state, 1, failing);
    toy->data = &(run_status){RUN_REJECT};
    assert_contains(error_of(*state, toy), "explanation\nNone of 100 random starting points");
    toy->data = &(run_status){RUN_FATAL};
    assert_string_equal(error_of(*state, toy), "the toy's explanation");
    toy->density = toy_standard_normal;
    toy->output_status = RUN_FATAL;
    assert_string_equal(error_of(*state, toy), "the toy's explanation");
}

static void a_rejected_output_is_nan_with_a_warning(void **state) {
    toy_model *toy = toy_model_new(*state, 1, toy_standard_normal);
    toy->output_status = RUN_REJECT;
    sampling_options options = toy_options(12);
    sampling_result result = sampling_run(*state, &toy->model, &options);
    toy_expect_moments(&result, 0, 0, 1);
    assert_int_equal(assess(&result)->columns[1].kind, COLUMN_NOT_FINITE);
    assert_contains(job_warning(*state, 0), "the toy's explanation");
}

static run_status flat(const toy_model *toy, const double *x, double *lp, double *gradient) {
    (void)toy;
    *lp = -0.5 * x[0] * x[0];
    gradient[0] = -x[0];
    return RUN_OK;
}

static void an_improper_posterior_ends_untrusted(void **state) {
    toy_model *toy = toy_model_new(*state, 2, flat);
    sampling_options options = toy_options(13);
    options.max_depth = 6;
    sampling_result result = sampling_run(*state, &toy->model, &options);
    assert_false(assess(&result)->is_good);
}

typedef struct {
    atomic_bool stop;
    long calls_left;
} countdown;

static run_status interrupting(const toy_model *toy, const double *x, double *lp,
                               double *gradient) {
    countdown *countdown = (void *)toy->data;
    if (--countdown->calls_left == 0)
        countdown->stop = true;
    return toy_standard_normal(toy, x, lp, gradient);
}

static void an_interrupt_keeps_whole_rows_only(void **state) {
    toy_model *toy = toy_model_new(*state, 2, interrupting);
    size_t most_rows = 0;
    for (long calls = 1; calls < 6000; calls *= 2) {
        countdown countdown = {.calls_left = calls};
        toy->data = &countdown;
        sampling_options options = toy_options(14);
        options.stop = &countdown.stop;
        options.save_warmup = true;
        sampling_result result = sampling_run(*state, &toy->model, &options);
        assert_true(result.is_interrupted);
        assert_true(countdown.calls_left > -20);
        most_rows = MAX(most_rows, result.draws->length);
        for (size_t i = 0; i < result.draws->length; i++) {
            double row[STAT_COUNT + 3], *x = row + STAT_COUNT;
            draws_read_row(result.draws, 3, i, row);
            assert_near(row[STAT_LP], -0.5 * (x[0] * x[0] + x[1] * x[1]), 1e-12);
        }
    }
    assert_in_range(most_rows, 1, 999);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TOY_TEST(skewed_moments_match_under_each_sampler),
        TOY_TEST(a_normal_costs_few_gradients_for_its_mean_and_variance),
        TOY_TEST(the_metric_fits_the_correlation_and_the_dimension),
        TOY_TEST(draws_do_not_depend_on_threads),
        TOY_TEST(steps_are_split_where_they_would_diverge),
        TOY_TEST(a_tight_region_gets_its_share),
        TOY_TEST(a_curved_valley_keeps_its_spread),
        TOY_TEST(thinning_hides_no_divergence),
        TOY_TEST(slow_mixing_brings_more_draws_unless_they_are_given),
        TOY_TEST(only_a_negligible_mode_is_abandoned),
        TOY_TEST(given_lengths_are_exact),
        TOY_TEST(a_given_start_is_used),
        TOY_TEST(a_model_without_parameters_draws_its_outputs),
        TOY_TEST(failures_carry_the_models_explanation),
        TOY_TEST(a_rejected_output_is_nan_with_a_warning),
        TOY_TEST(an_improper_posterior_ends_untrusted),
        TOY_TEST(an_interrupt_keeps_whole_rows_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
