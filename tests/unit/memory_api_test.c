/* A model's text and data from memory, and another sampler's positions, through the public API. */
#include "mcmcc.h"
#include "tests/support/testing.h"

#include <math.h>

static mc_model *open_text(const char *text, const char *language, mc_failure **error) {
    mc_data_array y = {.name = "y", .rank = 1, .shape = (size_t[]){2}, .values = (double[]){1, 3}};
    return mc_model_open(
        &(mc_model_options){.text = text,
                            .language = language,
                            .data.in_memory = &(mc_data){.arrays = &y, .array_count = 1},
                            .data.in_memory_count = 1},
        error);
}

static double density_at(const char *text, const char *language, double position) {
    mc_model *model = open_text(text, language, NULL);
    assert_non_null(model);
    double lp, gradient;
    assert_true(mc_model_log_density_gradient(model, &position, &lp, &gradient, NULL));
    mc_model_free(model);
    return lp;
}

static void text_is_stan_unless_it_needs_an_addition(void **state) {
    (void)state;
    const char *plain = "parameters { real a; } model { target += 1 / 2; }";
    assert_true(density_at(plain, NULL, 0) == 0);
    assert_true(density_at(plain, "model", 0) == 0.5);
    const char *extended = "parameters { real a; } model { half = 1 / 2; target += half; }";
    assert_true(density_at(extended, NULL, 0) == 0.5);
    mc_failure *error = NULL;
    assert_null(open_text(extended, "stan", &error));
    assert_contains(mc_failure_message(error), "model.stan:1:");
    mc_failure_free(error);
}

static void a_rejected_point_is_no_error(void **state) {
    (void)state;
    const char *text = "parameters { real s; } model { 0 ~ normal(0, s); }";
    assert_true(density_at(text, NULL, -1) == -INFINITY);
    assert_true(fabs(density_at(text, NULL, 1) + 0.5 * log(2 * M_PI)) < 1e-14);
}

static void positions_become_a_fit(void **state) {
    (void)state;
    mc_model *model =
        open_text("data { int N; vector[N] y; } parameters { real<lower=0> s; }"
                  "model { y ~ normal(0, s); } generated quantities { real t = s * sum(y); }",
                  NULL, NULL);
    mc_fit_options options = mc_fit_defaults();
    options.chains = options.draws = 2;
    double positions[] = {0, 1, -1, 0.5}, values[4];
    mc_fit *fit = mc_fit_adopt(model, positions, &options, NULL);
    assert_int_equal(mc_fit_column_count(fit), 2);
    assert_string_equal(mc_fit_column_name(fit, 1), "t");
    mc_fit_copy_column(fit, 1, values);
    for (size_t i = 0; i < 4; i++)
        assert_true(fabs(values[i] - 4 * exp(positions[i])) < 1e-13);
    assert_false(mc_fit_is_trusted(fit));
    mc_fit_free(fit);

    mc_failure *error = NULL;
    positions[2] = NAN;
    assert_null(mc_fit_adopt(model, positions, &options, &error));
    assert_contains(mc_failure_message(error), "draw 1 of chain 2");
    mc_failure_free(error);
    mc_model_free(model);
}

/* With mu ~ normal(0, 1) and y ~ normal(mu, 1), each y given the other is normal, with half the
 * other as its mean and a variance of 1.5. */
static void leaving_one_out_matches_the_closed_form(void **state) {
    (void)state;
    mc_model *model = open_text("data { column real y; } priors { mu ~ normal(0, 1); }"
                                "likelihood { y ~ normal(mu, 1); }",
                                NULL, NULL);
    mc_fit_options options = mc_fit_defaults();
    mc_fit *fit = mc_fit_run(model, &options, NULL);
    assert_true(mc_fit_is_finished(fit));
    mc_result *result = mc_fit_loo(&fit, NULL, 1, 0, NULL);
    const mc_loo_estimate *estimate = mc_result_loo(result, 0);
    assert_int_equal(estimate->row_count, 2);
    assert_true(fabs(estimate->row_elpd[0] + 0.5 * log(3 * M_PI) + 0.25 / 3) < 0.03);
    assert_true(fabs(estimate->elpd - estimate->row_elpd[0] - estimate->row_elpd[1]) < 1e-12);
    assert_null(mc_result_loo(result, 1));
    mc_result_free(result);
    mc_fit_free(fit);
    mc_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(leaving_one_out_matches_the_closed_form),
                                       cmocka_unit_test(text_is_stan_unless_it_needs_an_addition),
                                       cmocka_unit_test(a_rejected_point_is_no_error),
                                       cmocka_unit_test(positions_become_a_fit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
