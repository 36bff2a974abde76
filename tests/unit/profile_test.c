/* Piecewise exponential densities, against the distributions that they can hold exactly. */
#include "runtime/marginal/profile.h"
#include "tests/support/testing.h"
#include "tests/support/toy_model.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_randist.h>
#include <math.h>

static void uneven_pieces_make_a_double_exponential(void **state) {
    static const double places[] = {-40, -3, -0.5, 0, 0.25, 7, 40};
    double log_heights[COUNT_OF(places)];
    /* The heights themselves would overflow. */
    for (size_t k = 0; k < COUNT_OF(places); k++)
        log_heights[k] = 2000 - fabs(places[k]);
    profile made = profile_new(*state, places, log_heights, COUNT_OF(places));
    assert_near(made.log_total, 2000 + M_LN2, 1e-11);
    for (int step = -32; step <= 32; step++) {
        double at = step / 4.0, share = gsl_cdf_laplace_P(at, 1);
        assert_near(profile_log_density(&made, at), log(gsl_ran_laplace_pdf(at, 1)), 1e-11);
        assert_near(profile_share_below(&made, at), share, 1e-12);
        assert_near(profile_quantile(&made, share), at, 1e-9);
    }
}

static void there_is_no_mass_beyond_the_places(void **state) {
    static const double places[] = {2, 3, 6}, log_heights[] = {-7, -7, -7};
    profile made = profile_new(*state, places, log_heights, COUNT_OF(places));
    assert_near(profile_log_density(&made, 2), log(0.25), 1e-14);
    assert_near(profile_log_density(&made, 6), log(0.25), 1e-14);
    assert_true(profile_log_density(&made, nextafter(2, 0)) == -INFINITY);
    assert_true(profile_log_density(&made, nextafter(6, 7)) == -INFINITY);
    assert_true(profile_log_density(&made, NAN) == -INFINITY);
    assert_near(profile_share_below(&made, -INFINITY), 0, 1e-14);
    assert_near(profile_share_below(&made, INFINITY), 1, 1e-14);
    assert_near(profile_quantile(&made, 0), 2, 1e-14);
    assert_near(profile_quantile(&made, 0.5), 4, 1e-14);
    assert_near(profile_quantile(&made, 1), 6, 1e-14);
    assert_int_equal(profile_piece(&made, -5), 0);
    assert_int_equal(profile_piece(&made, 3), 1);
    assert_int_equal(profile_piece(&made, 50), 1);
}

static void a_steep_piece_does_not_overflow(void **state) {
    static const double places[] = {-1, 0, 1}, log_heights[] = {-1e4, 0, -1e4};
    profile made = profile_new(*state, places, log_heights, COUNT_OF(places));
    for (int tenths = 1; tenths < 10; tenths++) {
        double at = gsl_cdf_laplace_Pinv(tenths / 10.0, 1e-4);
        assert_near(profile_quantile(&made, tenths / 10.0), at, 1e-14);
        assert_near(profile_share_below(&made, at), tenths / 10.0, 1e-11);
    }
}

static void a_fine_grid_has_the_moments_of_a_normal(void **state) {
    enum { COUNT = 321 };
    double places[COUNT], log_heights[COUNT];
    for (size_t k = 0; k < COUNT; k++) {
        places[k] = -13 + 0.1 * (double)k;
        log_heights[k] = -0.5 * pow((places[k] - 3) / 2, 2);
    }
    profile made = profile_new(*state, places, log_heights, COUNT);
    assert_near(profile_moment(&made, -INFINITY, INFINITY, 0, 1), 3, 1e-4);
    assert_near(profile_moment(&made, -INFINITY, INFINITY, 3, 2), 4, 1e-4);
    /* This limit lies inside a piece. */
    assert_near(profile_moment(&made, 5.03, INFINITY, 3, 1), 4 * gsl_ran_gaussian_pdf(2.03, 2),
                1e-4);
    assert_near(profile_moment(&made, 30, 40, 0, 2), 0, 1e-14);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TOY_TEST(uneven_pieces_make_a_double_exponential),
        TOY_TEST(there_is_no_mass_beyond_the_places),
        TOY_TEST(a_steep_piece_does_not_overflow),
        TOY_TEST(a_fine_grid_has_the_moments_of_a_normal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
