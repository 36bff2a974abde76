/* The pointwise likelihood and the other tables of a fit, against formulas. */
#include "interfaces/api/fit.h"
#include "tests/support/scratch.h"
#include "tests/support/testing.h"

#include <math.h>

enum { ROWS = 7, DRAWS = 40 };

static const double x[ROWS] = {1, 2, 3, -1, 0.5, 4, 2}, y[ROWS] = {2, 1, 4, -2, 0.25, 3, 5};
static const double k[ROWS] = {0, 1, 1, 0, 2, 0, 3};
static const char table[] =
    "x,y,k,b\n1,2,0,1\n2,1,1,\n3,4,1,2\n-1,-2,0,1\n0.5,0.25,2,\n4,3,0,1\n2,5,3,0\n";

#define STAN_START "data { int N; vector[N] x, y; array[N] int k; } parameters { real m; } "
#define MODEL_START                                                                                \
    "data { column real x; column real y; column int k; }"                                         \
    "priors { m ~ normal(0, 1); "

typedef struct {
    job *job;
    mc_fit *fit;
    pointwise found;
    double m[DRAWS];
} trial;

static trial fit_text(const char *text) {
    mc_model_options options = {
        .text = text, .data.paths = (const char *[]){scratch_write("d.csv", table), NULL}};
    mc_model *model = mc_model_open(&options, NULL);
    assert_non_null(model);
    mc_fit_options settings = mc_fit_defaults();
    settings.chains = 2;
    settings.warmup = settings.draws = DRAWS / 2;
    trial t = {.job = job_new(), .fit = mc_fit_run(model, &settings, NULL)};
    mc_model_free(model);
    assert_non_null(t.fit);
    mc_fit_copy_column(t.fit, 0, t.m);
    return t;
}

static void finish(const trial *t) {
    job_free(t->job);
    mc_fit_free(t->fit);
}

static void find_pointwise(void *argument) {
    trial *t = argument;
    t->found = fit_log_likelihood(t->job, t->fit);
}

static const double *all_of(const trial *t, quantity *table) {
    double *values = JOB_BLOCK(t->job, double, table->width * table->draw_count);
    quantity_fill(t->job, table, 0, 1, table->draw_count, values);
    return values;
}

static double normal(double value, double mean) {
    return -0.5 * (value - mean) * (value - mean) - 0.5 * log(2 * M_PI);
}

static double line(double m, size_t i) {
    return normal(y[i], m * x[i]);
}

static double line_and_count(double m, size_t i) {
    return line(m, i) + k[i] * m - exp(m) - lgamma(k[i] + 1);
}

static double mixture(double m, size_t i) {
    return log(0.3 * exp(normal(y[i], m)) + 0.7 * exp(normal(y[i], 0)));
}

static double weighted(double m, size_t i) {
    return k[i] * line(m, i);
}

static double lagged(double m, size_t i) {
    return i ? normal(y[i], m * y[i - 1]) : 0;
}

static double constant(double m, size_t i) {
    return m + (double)i;
}

static void rows_have_their_own_terms(void **state) {
    (void)state;
    static const struct {
        const char *text;
        double (*formula)(double m, size_t row);
    } cases[] = {
        {MODEL_START "} likelihood { y ~ normal(m * x, 1); k ~ poisson_log(m); }", line_and_count},
        {MODEL_START "z[size(y)] ~ bernoulli(0.3); } likelihood { y ~ normal(z * m, 1); }",
         mixture},
        {STAN_START "model { y ~ normal_id_glm(to_matrix(x), 0, [m]', 1); }", line},
        {STAN_START "model { for (n in 1:N) y[N + 1 - n] ~ normal(m * x[N + 1 - n], 1); }", line},
        {STAN_START "model { y[2:] ~ normal(m * y[:N - 1], 1); }", lagged},
        {STAN_START "model { (y + 0) ~ normal(m * x, 1); }", line},
        {STAN_START "model { for (n in 1:N) target += k[n] * normal_lpdf(y[n] | m * x[n], 1); }",
         weighted},
        {STAN_START "model { vector[2] v; m ~ std_normal(); for (n in 1:N) {"
                    "for (j in 1:2) v[j] = normal_lpdf(y[n] | m * (2 - j), 1);"
                    "target += log_mix(0.3, v[1], v[2]); } }",
         mixture},
        {STAN_START "model { m ~ std_normal(); } generated quantities {"
                    "vector[N] log_lik = m + linspaced_vector(N, 0, N - 1); }",
         constant},
    };
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        trial t = fit_text(cases[c].text);
        assert_true(job_run(t.job, find_pointwise, &t));
        assert_int_equal(t.found.table->width, ROWS);
        const double *values = all_of(&t, t.found.table);
        for (size_t i = 0; i < (size_t)ROWS * DRAWS; i++)
            assert_near(values[i], cases[c].formula(t.m[i / ROWS], i % ROWS), 1e-11);
        assert_int_equal(t.found.is_empty != NULL, cases[c].formula == lagged);
        finish(&t);
    }
}

static void terms_of_no_one_row_are_refused(void **state) {
    (void)state;
    static const char *const texts[] = {
        STAN_START "model { y ~ normal(m, 1); target += -dot_self(x - m); }",
        STAN_START "model { y ~ normal(m, 1); target += N * normal_lccdf(-9 | m, 1); }",
        STAN_START "model { real s = 0; for (n in 1:N) { s += y[n]; s ~ normal(m, 9);"
                   "y[n] ~ normal(m, 1); } }",
    };
    for (size_t c = 0; c < COUNT_OF(texts); c++) {
        trial t = fit_text(texts[c]);
        assert_false(job_run(t.job, find_pointwise, &t));
        assert_contains(job_error(t.job), "cannot be split by row");
        finish(&t);
    }
}

static uint64_t fingerprint_of(const char *text) {
    trial t = fit_text(text);
    assert_true(job_run(t.job, find_pointwise, &t));
    finish(&t);
    return t.found.fingerprint + t.found.transforms;
}

static void only_the_same_observations_share_a_fingerprint(void **state) {
    (void)state;
    uint64_t plain = fingerprint_of(STAN_START "model { y ~ normal(m, 1); }");
    assert_true(plain == fingerprint_of(MODEL_START "} likelihood { y ~ cauchy(m * x, 1); }"));
    assert_true(plain != fingerprint_of(STAN_START "model { x ~ normal(m, 1); }"));
    assert_true(plain != fingerprint_of(STAN_START "model { y[2:] ~ normal(m, 1); }"));
    assert_true(plain != fingerprint_of(STAN_START "model { exp(y) ~ normal(m, 99); }"));
}

static void blanks_and_censoring_are_marked(void **state) {
    (void)state;
    trial t = fit_text("data { column real x; column real b; } priors { m ~ normal(0, 1); }"
                       "likelihood { b ~ left_censored(normal(m, 1), x > 3); }");
    assert_true(job_run(t.job, find_pointwise, &t));
    const outcome *b = fit_outcomes(t.job, t.fit).items;
    for (size_t i = 0; i < ROWS; i++) {
        assert_int_equal(t.found.is_empty[i], i == 1 || i == 4);
        assert_int_equal(isnan(b->observed[i]) != 0, i == 1 || i == 4);
        assert_int_equal(b->censoring[i].least<b->censoring[i].most, x[i]> 3);
    }
    assert_near(all_of(&t, t.found.table)[5], log(0.5 * erfc((t.m[0] - 1) / M_SQRT2)), 1e-12);
    finish(&t);
}

static void the_prior_is_told_from_the_likelihood(void **state) {
    (void)state;
    trial t = fit_text("data { int N; vector[N] y; } parameters { real m, u, flat, child; } model {"
                       "m ~ normal(N, 1); u ~ normal(m, 1); child ~ normal(flat, 1);"
                       "y ~ normal(flat + 0 * u, 1); }");
    density_parts split = fit_density_parts(t.job, t.fit, true);
    assert_int_equal(split.parts.count, 4);
    for (size_t i = 0; i < split.parts.count; i++) {
        assert_int_equal(split.parts.items[i].is_top_level, i == 0);
        assert_int_equal(split.parts.items[i].is_likelihood, i == 3);
    }
    assert_near(all_of(&t, split.table)[0], normal(t.m[0], ROWS), 1e-12);
    prior_draws prior = fit_prior_draws(t.job, t.fit, 2500, 1);
    assert_null(prior.refusals[1]);
    assert_contains(prior.refusals[2], "improper");
    assert_contains(prior.refusals[3], "depends on 'flat'");
    const double *values = all_of(&t, prior.table);
    double mean = 0;
    for (size_t i = 0; i < 2500; i++)
        mean += values[4 * i + 1] / 2500;
    assert_near(mean, ROWS, 4 * sqrt(2.0 / 2500));
    assert_true(isnan(values[2]));
    finish(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_have_their_own_terms),
        cmocka_unit_test(terms_of_no_one_row_are_refused),
        cmocka_unit_test(only_the_same_observations_share_a_fingerprint),
        cmocka_unit_test(blanks_and_censoring_are_marked),
        cmocka_unit_test(the_prior_is_told_from_the_likelihood),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
