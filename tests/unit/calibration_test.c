/* Calibration passes a right sampler, and catches one that has lost the Jacobian. */
#include "interfaces/api/model.h"
#include "tests/support/testing.h"

static mc_result *calibrate(bool has_jacobian) {
    mc_data_array y = {.name = "y", .rank = 1, .shape = (size_t[]){2}, .values = (double[]){1, 3}};
    mc_model *model = mc_model_open(
        &(mc_model_options){.text = "data { column real y; } priors { rate ~ gamma(3, 1); }"
                                    "likelihood { y ~ exponential(rate); }",
                            .data.in_memory = &(mc_data){.arrays = &y, .array_count = 1},
                            .data.in_memory_count = 1,
                            .use = MC_USE_SIMULATE},
        NULL);
    assert_non_null(model);
    /* An optimiser's density is the sampler's without the Jacobian. */
    ((compile_options *)model->compile)->is_objective = !has_jacobian;
    mc_fit_options options = mc_fit_defaults();
    options.seed = 1;
    options.sampler = "nuts";
    mc_result *result =
        mc_model_calibrate(model, &options, &(mc_calibrate_options){.fits = 150}, 0, NULL);
    assert_non_null(result);
    mc_model_free(model);
    return result;
}

static void a_right_sampler_passes(void **state) {
    (void)state;
    mc_result *result = calibrate(true);
    assert_true(mc_result_is_trusted(result));
    mc_result_free(result);
}

static void a_missing_jacobian_is_caught(void **state) {
    (void)state;
    mc_result *result = calibrate(false);
    assert_false(mc_result_is_trusted(result));
    assert_contains(mc_result_text(result), "too low");
    mc_result_free(result);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_right_sampler_passes),
        cmocka_unit_test(a_missing_jacobian_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
