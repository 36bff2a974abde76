/* What the compiler takes each element of the position for, and which become hyperparameters. */
#include "runtime/marginal/partition.h"
#include "tests/support/compiling.h"
#include "tests/support/testing.h"

#include <string.h>

static const char letters[] = {
    [ELEMENT_LATENT] = 'l',      [ELEMENT_PLAIN_LATENT] = 'p', [ELEMENT_OFFSET] = 'O',
    [ELEMENT_COEFFICIENT] = 'C', [ELEMENT_SCALE] = 'S',        [ELEMENT_ANGLE] = 'A',
    [ELEMENT_THRESHOLD] = 'T',
};

static test_model *open_model(const char *blocks) {
    job *job = job_new();
    const char *data = "{\"y\": [0.3, -1, 2, 0.8, 1.4, -0.2], \"k\": [1, 0, 4, 2, 2, 7]}";
    test_model *m = compiling_require(
        "a.stan", job_format(job, "data { vector[6] y; array[6] int k; } %s", blocks), data);
    job_free(job);
    return m;
}

/* The expectation has a letter for each element. */
static void expect_kinds(const char *expected, const char *blocks) {
    test_model *m = open_model(blocks);
    const element_kind *kinds = m->model->classify(m->job, m->model);
    char *found = JOB_ARRAY(m->job, char, m->model->dimension + 1);
    for (size_t i = 0; i < m->model->dimension; i++)
        found[i] = letters[kinds[i]];
    if (strcmp(found, expected) != 0)
        fail_msg("%s, and not %s, for %s", found, expected, blocks);
    compiling_close(m);
}

#define HIERARCHY "parameters { real mu; real<lower=0> tau; vector[6] x; }"

static void a_scale_is_found_in_every_spelling(void **state) {
    (void)state;
    expect_kinds("pSpppppp", HIERARCHY "model { x ~ normal(mu, tau); y ~ normal(x, 1); }");
    expect_kinds("pSpppppp", HIERARCHY "model { x ~ std_normal(); y ~ normal(mu + tau * x, 1); }");
    expect_kinds("pSpppppp", HIERARCHY "model { for (i in 1:6) x[i] ~ normal(mu, tau); }");
    expect_kinds("pSpppppp",
                 HIERARCHY "model { target += 3 * log(tau) - tau * dot_self(x - mu) / 2; }");
    expect_kinds("Spppppp",
                 "parameters { real v; vector[6] x; } model { x ~ normal(0, exp(v / 2)); }");
    expect_kinds("pSpppppp",
                 "parameters { real mu; real<lower=0> tau; vector<offset=mu, multiplier=tau>[6] x;"
                 "} model { y ~ normal(x, 1); }");
}

static void a_correlation_is_a_scale_and_its_neighbours_are_not(void **state) {
    (void)state;
    expect_kinds("ppSSSpppppp",
                 "parameters { vector[2] b; vector<lower=0>[2] tau; cholesky_factor_corr[2] L;"
                 "matrix[2, 3] z; } model { to_vector(z) ~ std_normal();"
                 "y ~ normal(b[1] + b[2] * y + to_vector(diag_pre_multiply(tau, L) * z), 1); }");
    expect_kinds("pppSSSpppppp",
                 "parameters { vector[3] b; cholesky_factor_corr[3] L; array[2] vector[3] u; }"
                 "model { u ~ multi_normal_cholesky(b, L); }");
}

static void other_families_have_latent_values_that_are_not_plain(void **state) {
    (void)state;
    expect_kinds("lSllllll", HIERARCHY "model { x ~ logistic(mu, tau); y ~ normal(x, 1); }");
    expect_kinds("pSllllll", HIERARCHY "model { x ~ normal(mu, tau); k ~ poisson_log(x); }");
    expect_kinds("Sllllll", "parameters { real<lower=0> shape; vector<lower=0>[6] rate; }"
                            "model { rate ~ gamma(shape, shape); k ~ poisson(rate); }");
}

static void a_slope_is_a_coefficient_only_on_a_latent_predictor(void **state) {
    (void)state;
    expect_kinds("pCpppppp", "parameters { real a; real b; vector[6] x; }"
                             "model { x ~ std_normal(); y ~ normal(a + b * x, 1); }");
    expect_kinds("pp",
                 "parameters { real a; real b; } model { y ~ normal(a + b * to_vector(k), 1); }");
}

static void a_curved_offset_is_held_only_in_a_large_predictor(void **state) {
    (void)state;
    expect_kinds("OOlllllllllll", "parameters { ordered[2] c; vector[11] x; }"
                                  "model { for (i in 1:11) 2 ~ ordered_logistic(x[i], c); }");
    expect_kinds("llllllll", "parameters { ordered[2] c; vector[6] x; }"
                             "model { for (i in 1:6) 2 ~ ordered_logistic(x[i], c); }");
    expect_kinds("lppppppppppp", "parameters { real<lower=0> c; vector[11] x; }"
                                 "model { target += -c - dot_self(x); }");
}

static void a_correlation_factor_is_told_from_its_neighbours(void **state) {
    (void)state;
    expect_kinds("pSpppppp",
                 "parameters { real a; cholesky_factor_corr[2] L; array[3] vector[2] u; }"
                 "model { u ~ multi_normal_cholesky([a, a]', L); }");
}

static void angles_and_thresholds_are_found(void **state) {
    (void)state;
    expect_kinds("A", "parameters { real a; } model { y ~ von_mises(a, 2); }");
    expect_kinds("T", "parameters { real cut; } model { y ~ normal(floor(cut), 1); }");
    expect_kinds("Tp", "parameters { real cut; real rise; }"
                       "model { for (i in 1:6) y[i] ~ normal(i < cut ? 0 : rise, 1); }");
}

static void what_does_not_reach_the_density_is_ignored(void **state) {
    (void)state;
    expect_kinds("p", "parameters { real a; } model { y ~ normal(a, 1); }"
                      "generated quantities { real wave = sin(a); int is_high = a > 1; }");
    expect_kinds("p", "parameters { real a; } transformed parameters { real wave = sin(a); }"
                      "model { y ~ normal(a, 1); }");
    /* The library's own branches join smoothly. */
    expect_kinds("l", "parameters { real a; } model { k ~ binomial_logit(9, a); }");
}

static void local_scales_are_hyperparameters_while_they_are_few(void **state) {
    (void)state;
    for (int count = MOST_HYPERPARAMETERS - 1; count <= MOST_HYPERPARAMETERS; count++) {
        job *job = job_new();
        test_model *m = open_model(
            job_format(job,
                       "parameters { vector<lower=0>[%d] local; real<lower=0> tau; vector[%d] b; }"
                       "model { b ~ normal(0, tau * local); }",
                       count, count));
        const partition *made = partition_new(job, m->model);
        bool are_few = count < MOST_HYPERPARAMETERS;
        assert_int_equal(made->hyper_count, are_few ? count + 1 : 1);
        assert_int_equal(made->hyper_count + made->latent_count, m->model->dimension);
        assert_int_equal(made->hypers[0], count);
        assert_int_equal(made->has_latent_scales, !are_few);
        /* Either way, no climb may follow a scale down its funnel. */
        for (size_t i = 0; i < m->model->dimension; i++)
            assert_int_equal(made->is_held[i], i <= (size_t)count);
        compiling_close(m);
        job_free(job);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scale_is_found_in_every_spelling),
        cmocka_unit_test(a_correlation_is_a_scale_and_its_neighbours_are_not),
        cmocka_unit_test(other_families_have_latent_values_that_are_not_plain),
        cmocka_unit_test(a_slope_is_a_coefficient_only_on_a_latent_predictor),
        cmocka_unit_test(a_curved_offset_is_held_only_in_a_large_predictor),
        cmocka_unit_test(a_correlation_factor_is_told_from_its_neighbours),
        cmocka_unit_test(angles_and_thresholds_are_found),
        cmocka_unit_test(what_does_not_reach_the_density_is_ignored),
        cmocka_unit_test(local_scales_are_hyperparameters_while_they_are_few),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
