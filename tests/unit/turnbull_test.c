/* Turnbull's estimate, where it has a closed form. */
#include "runtime/report/turnbull.h"
#include "tests/support/testing.h"

#include <math.h>

static void require_shares(const censored_value *values, size_t count, const double wanted[5]) {
    job *job = job_new();
    const double *shares = turnbull_shares(job, values, count, 0, 4, 4);
    for (size_t step = 0; step <= 4; step++)
        assert_true(fabs(shares[step] - wanted[step]) < 0.01);
    job_free(job);
}

static void right_censoring_gives_kaplan_and_meiers_curve(void **state) {
    (void)state;
    const censored_value values[] = {
        {0.5, 0.5, 0}, {1.2, INFINITY, 0}, {2.5, 2.5, 0}, {3.5, 3.5, 0}};
    require_shares(values, COUNT_OF(values), (double[]){1, 0.75, 0.75, 0.375, 0});
}

static void mass_goes_where_intervals_overlap(void **state) {
    (void)state;
    const censored_value values[] = {
        {-INFINITY, 1.9, 0}, {1.1, 2.5, 0}, {1.5, 1.6, 0}, {3.2, 3.8, 0}};
    require_shares(values, COUNT_OF(values), (double[]){1, 1, 0.25, 0.25, 0});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(right_censoring_gives_kaplan_and_meiers_curve),
        cmocka_unit_test(mass_goes_where_intervals_overlap)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
