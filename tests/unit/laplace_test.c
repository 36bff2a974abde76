/* Laplace's approximation, against marginal densities that are known in closed form. Each model has
 * one scale, with a flat prior on its logarithm. */
#include "runtime/marginal/laplace.h"
#include "tests/support/compiling.h"
#include "tests/support/testing.h"

#include <gsl/gsl_randist.h>

enum { ROWS = 8, MOST_ELEMENTS = 16 };
static const double observed[ROWS] = {3, 0, 5, 2, 9, 4, 4, 1};

#define DATA "{\"y\": [3, 0, 5, 2, 9, 4, 4, 1]}"
#define HEAD "data { array[8] int y; } parameters { real log_scale; vector[8] x; "
#define GROUPS                                                                                     \
    HEAD "real mu; } model { mu ~ normal(0, 5); x ~ normal(mu, exp(log_scale));"                   \
         "y ~ normal(x, 2); }"
#define WALK                                                                                       \
    HEAD "} model { x[1] ~ normal(0, 5); x[2:] ~ normal(x[:7], exp(log_scale));"                   \
         "y ~ normal(x, 2); }"
#define COUNTS                                                                                     \
    HEAD "} model { exp(x) ~ gamma(exp(log_scale), 0.5); target += sum(x); y ~ poisson_log(x); }"

typedef struct {
    test_model *m;
    partition *partition;
    chain *chain;
    laplace_space *space;
    laplace *fit;
    latent_point origin;
} approximation;

static approximation approximation_open(const char *program) {
    test_model *m = compiling_require("a.stan", program, DATA);
    approximation a = {m, partition_new(m->job, m->model),
                       .chain = chain_new(m->job, m->model, 1, 0, 1)};
    a.origin = (latent_point){vectors_new(m->job, 1, a.chain->stride),
                              vectors_new(m->job, 1, a.chain->stride)};
    for (size_t i = 0; i < m->model->dimension; i++)
        a.origin.widths[i] = 1;
    assert_true(chain_evaluate(a.chain, a.chain->here));
    assert_true(partition_plan(m->job, a.partition, a.chain, NULL, 1e9));
    assert_int_equal(a.partition->hyper_count, 1);
    assert_int_equal(a.partition->hypers[0], 0);
    a.space = laplace_space_new(m->job, a.partition, a.chain);
    a.fit = laplace_new(m->job, a.space);
    return a;
}

static double log_marginal(const approximation *a, double log_scale) {
    assert_true(laplace_fit(a->space, a->fit, &log_scale, a->origin));
    assert_true(a->fit->is_sound);
    return laplace_log_mass(a->fit) + 0.5 * (double)a->partition->latent_count * log(2 * M_PI);
}

/* Kalman's filter, for a level that takes steps of one variance and is seen with another. */
static double filtered(double step_variance, double noise_variance) {
    double mean = 0, variance = 25, total = 0;
    for (size_t t = 0; t < ROWS; t++) {
        double spread = variance + noise_variance, gain = variance / spread;
        total += log(gsl_ran_gaussian_pdf(observed[t] - mean, sqrt(spread)));
        mean += gain * (observed[t] - mean);
        variance = gain * noise_variance + step_variance;
    }
    return total;
}

static void a_normal_hierarchy_is_exact_from_its_neck_to_its_mouth(void **state) {
    (void)state;
    approximation a = approximation_open(GROUPS);
    assert_true(a.partition->is_normal);
    /* One difference serves for the mean, and one for all the effects. */
    assert_int_equal(a.partition->colour_count, 2);
    for (int log_scale = -9; log_scale <= 9; log_scale += 3)
        assert_near(log_marginal(&a, log_scale), filtered(0, 4 + exp(2 * log_scale)), 1e-6);
    compiling_close(a.m);
}

static void a_random_walk_is_exact_and_its_factor_is_sparse(void **state) {
    (void)state;
    approximation a = approximation_open(WALK);
    assert_true(a.partition->is_normal);
    assert_int_equal(a.partition->plan->starts[ROWS], ROWS - 1);
    assert_in_range(a.partition->colour_count, 2, 3);
    for (int log_scale = -9; log_scale <= 9; log_scale += 3)
        assert_near(log_marginal(&a, log_scale), filtered(exp(2 * log_scale), 4), 1e-6);
    compiling_close(a.m);
}

/* Laplace's method turns the gamma function of the posterior into Stirling's formula. */
static void gamma_effects_give_stirlings_formula(void **state) {
    (void)state;
    approximation a = approximation_open(COUNTS);
    assert_false(a.partition->is_normal);
    assert_int_equal(a.partition->colour_count, a.partition->assembly ? 0 : 1);
    for (int log_scale = 0; log_scale <= 4; log_scale += 2) {
        double found = log_marginal(&a, log_scale), shape = exp(log_scale), expected = 0;
        for (size_t i = 0; i < ROWS; i++) {
            double after = shape + observed[i];
            expected += shape * log(0.5) - lgamma(shape) - lgamma(observed[i] + 1) +
                        after * (log(after / 1.5) - 1) + 0.5 * log(2 * M_PI / after);
            assert_near(a.fit->mode.position[1 + i], log(after / 1.5), 1e-3);
        }
        assert_near(found, expected, 0.03);
    }
    compiling_close(a.m);
}

static void whitened_normal_values_are_standard_normal(void **state) {
    (void)state;
    static const char *const programs[] = {GROUPS, WALK};
    for (size_t p = 0; p < COUNT_OF(programs); p++) {
        approximation a = approximation_open(programs[p]);
        double whitened[MOST_ELEMENTS], back[MOST_ELEMENTS], pulled[MOST_ELEMENTS], squares = 0;
        point *here = a.chain->here;
        log_marginal(&a, -1.5);
        for (size_t k = 0; k < a.partition->latent_count; k++) {
            whitened[k] = random_normal(&a.chain->random);
            squares += whitened[k] * whitened[k];
        }
        laplace_colour(a.space, a.fit, whitened, here->position);
        assert_true(here->position[0] == -1.5 && chain_evaluate(a.chain, here));
        assert_near(here->lp, a.fit->lp - squares / 2, 1e-9);
        laplace_whiten(a.space, a.fit, here->position, back);
        laplace_pull_back(a.space, a.fit, here->gradient, pulled);
        for (size_t k = 0; k < a.partition->latent_count; k++) {
            assert_near(back[k], whitened[k], 1e-12);
            assert_near(pulled[k], -whitened[k], 1e-9);
        }
        assert_near(laplace_misfit(a.space, a.fit, &a.chain->random), 0, 1e-9);
        compiling_close(a.m);
    }
}

/* A long move is reversible only if the way back gets the same fit. */
static void a_fit_does_not_depend_on_the_fits_before_it(void **state) {
    (void)state;
    approximation a = approximation_open(COUNTS);
    laplace *first = laplace_new(a.m->job, a.space);
    double before = log_marginal(&a, 1);
    laplace_copy(a.space, first, a.fit);
    log_marginal(&a, 5);
    assert_true(log_marginal(&a, 1) == before);
    assert_memory_equal(first->mode.position, a.fit->mode.position, (1 + ROWS) * sizeof(double));
    assert_memory_equal(first->spreads, a.fit->spreads, ROWS * sizeof(double));
    compiling_close(a.m);
}

static void a_saddle_has_no_mass(void **state) {
    (void)state;
    approximation a = approximation_open(
        HEAD "} model { x ~ normal(0, exp(log_scale)); target += square(x[3]); }");
    assert_true(isfinite(log_marginal(&a, -1)));
    assert_true(laplace_fit(a.space, a.fit, &(double){1}, a.origin));
    assert_true(laplace_log_mass(a.fit) == -INFINITY);
    compiling_close(a.m);
}

static void a_plan_that_would_cost_too_much_is_refused(void **state) {
    (void)state;
    approximation a = approximation_open(GROUPS);
    double cost = partition_cost(a.partition, a.m->model);
    job *job = a.m->job;
    assert_true(partition_plan(job, partition_new(job, a.m->model), a.chain, NULL, cost));
    assert_false(partition_plan(job, partition_new(job, a.m->model), a.chain, NULL, cost - 1));
    compiling_close(a.m);
}

static size_t count_hyperparameters(const char *likelihood) {
    job *job = job_new();
    test_model *m = compiling_require(
        "a.stan",
        job_format(
            job,
            "parameters { real<lower=0> tau; real<lower=0, upper=1> p; vector[30] z; }"
            "model { z ~ std_normal(); for (i in 1:30) { real x = logit(p) + tau * z[i]; %s } }",
            likelihood),
        NULL);
    size_t count = partition_new(m->job, m->model)->hyper_count;
    compiling_close(m);
    job_free(job);
    return count;
}

static void a_curved_offset_is_held_only_for_a_log_concave_form(void **state) {
    (void)state;
    assert_int_equal(count_hyperparameters("i % 2 ~ bernoulli_logit(x);"), 2);
    assert_int_equal(
        count_hyperparameters("target += log_sum_exp(binomial_logit_lpmf(0 | 5, x), -1);"), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_normal_hierarchy_is_exact_from_its_neck_to_its_mouth),
        cmocka_unit_test(a_random_walk_is_exact_and_its_factor_is_sparse),
        cmocka_unit_test(gamma_effects_give_stirlings_formula),
        cmocka_unit_test(whitened_normal_values_are_standard_normal),
        cmocka_unit_test(a_fit_does_not_depend_on_the_fits_before_it),
        cmocka_unit_test(a_saddle_has_no_mass),
        cmocka_unit_test(a_curved_offset_is_held_only_for_a_log_concave_form),
        cmocka_unit_test(a_plan_that_would_cost_too_much_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
