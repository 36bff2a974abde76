#include "base/random.h"
#include "tests/support/testing.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

/* The first outputs of the reference xoshiro256++ from this state. */
static void bits_match_the_published_generator(void **state) {
    (void)state;
    random_stream stream = {{1, 2, 3, 4}};
    assert_true(random_bits(&stream) == 41943041);
    assert_true(random_bits(&stream) == 58720359);
    assert_true(random_bits(&stream) == 3588806011781223);
}

static void each_seed_chain_and_purpose_has_its_own_stream(void **state) {
    (void)state;
    uint64_t firsts[64];
    for (unsigned i = 0; i < 64; i++) {
        random_stream stream = random_seeded(i % 4, i / 4 % 4, (random_purpose)(i / 16));
        firsts[i] = random_bits(&stream);
        for (unsigned j = 0; j < i; j++)
            assert_true(firsts[i] != firsts[j]);
    }
}

/* The bins reach past the ziggurat's base, so they test its wedges and its tail. */
static void normal_draws_fill_bins_as_the_cdf_says(void **state) {
    (void)state;
    enum { DRAWS = 4000000, BINS = 86 };
    double counts[BINS] = {0};
    random_stream stream = random_seeded(1, 0, RANDOM_DATA);
    for (int i = 0; i < DRAWS; i++)
        counts[(int)fmin(fmax(random_normal(&stream) * 10 + BINS / 2.0, 0), BINS - 1)]++;
    double statistic = 0, below = 0;
    for (int bin = 0; bin < BINS; bin++) {
        double up_to = bin == BINS - 1 ? 1 : gsl_cdf_ugaussian_P((bin + 1 - BINS / 2.0) / 10);
        double expected = DRAWS * (up_to - below);
        statistic += pow(counts[bin] - expected, 2) / expected;
        below = up_to;
    }
    assert_true(gsl_cdf_chisq_Q(statistic, BINS - 1) > 1e-4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bits_match_the_published_generator),
        cmocka_unit_test(each_seed_chain_and_purpose_has_its_own_stream),
        cmocka_unit_test(normal_draws_fill_bins_as_the_cdf_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
