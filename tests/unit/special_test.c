/* Values and slopes are tested against mpmath through the compiler. This tests the promise that
 * lets a special run on either side of a branch: any arguments at all give an answer. */
#include "compiler/backend/special/special.h"
#include "tests/support/testing.h"

#include <float.h>
#include <gsl/gsl_errno.h>
#include <math.h>

static const char *const names[] = {
#define SPECIAL(name, arity) #name,
#define RANDOM(name, arity) #name,
#include "compiler/backend/special/specials.def"
};

static const double awkward[] = {NAN, INFINITY, -INFINITY, DBL_MAX, -DBL_MAX, DBL_MIN, 5e-324,
                                 0,   -0.0,     1,         2,       3,        -1,      -2.5,
                                 0.5, 1e-9,     700,       1e9,     1e18,     -1e18,   1e150};

static void test_awkward_arguments_give_a_repeatable_answer(void **state) {
    (void)state;
    random_stream choices = random_seeded(1, 0, RANDOM_DATA);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const special_info *special = special_find(names[i]);
        assert_non_null(special);
        for (int round = 0; round < 400; round++) {
            double x[SPECIAL_MAX_ARITY];
            for (int k = 0; k < special->arity; k++)
                x[k] = awkward[random_bits(&choices) % (sizeof awkward / sizeof *awkward)];
            random_stream one = choices, two = choices;
            double first = special->pure ? special->pure(x) : special->random(&one, x);
            double second = special->pure ? special->pure(x) : special->random(&two, x);
            assert_true(first == second || (isnan(first) && isnan(second)));
        }
    }
}

static void test_arguments_outside_the_domain_give_nan(void **state) {
    (void)state;
    random_stream stream = random_seeded(1, 0, RANDOM_DATA);
    assert_true(isnan(special_log_gamma_below((double[]){-1, 2, 0})));
    assert_true(isnan(special_log_beta_below((double[]){1, 0, 0.5, 0})));
    assert_true(isnan(special_polygamma((double[]){0, -3})));
    assert_true(isnan(special_lambert_w0((double[]){-1})));
    assert_true(isnan(special_poisson_draw(&stream, (double[]){-1})));
    assert_true(isnan(special_hypergeometric_draw(&stream, (double[]){9, 4, 4})));
}

static void test_an_unknown_name_is_not_found(void **state) {
    (void)state;
    assert_null(special_find("exp"));
}

int main(void) {
    gsl_set_error_handler_off();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_awkward_arguments_give_a_repeatable_answer),
        cmocka_unit_test(test_arguments_outside_the_domain_give_nan),
        cmocka_unit_test(test_an_unknown_name_is_not_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
