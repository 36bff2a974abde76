/* Draws, one at a time and in batches, against their distribution functions. */
#include "compiler/backend/machine/machine_state.h"
#include "compiler/forms/predict/batches.h"
#include "tests/support/testing.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_errno.h>
#include <math.h>

/* The count is no multiple of a vector or of a block. */
enum { COUNT = 1003, ROUNDS = 200, BINS = 40 };

typedef struct {
    const char *name;
    double x[2];
} dist;

static const dist distributions[] = {
    {"normal_draw", {0}},
    {"uniform_draw", {0}},
    {"log_gamma_draw", {1e-6}},
    {"log_gamma_draw", {0.3}},
    {"log_gamma_draw", {1}},
    {"log_gamma_draw", {2.5}},
    {"log_gamma_draw", {400}},
    {"log_gamma_draw", {1e14}},
    {"poisson_draw", {1e-3}},
    {"poisson_draw", {0.7}},
    {"poisson_draw", {9.99}},
    {"poisson_draw", {10}},
    {"poisson_draw", {49.9}},
    {"poisson_draw", {50}},
    {"poisson_draw", {3000}},
    {"poisson_draw", {1e12}},
    {"poisson_draw", {1e18}},
    {"binomial_draw", {1, 0.3}},
    {"binomial_draw", {7, 0.9}},
    {"binomial_draw", {20, 0.5}},
    {"binomial_draw", {99, 0.5}},
    {"binomial_draw", {120, 0.55}},
    {"binomial_draw", {5000, 0.999}},
    {"binomial_draw", {5000, 0.2}},
    {"binomial_draw", {1e18, 3e-18}},
    {"binomial_draw", {1e18, 7e-17}},
    {"binomial_draw", {1e15, 0.7}},
};

static bool is(const dist *of, const char *name) {
    return special_find(of->name) == special_find(name);
}

/* At the extremes, each is its limit to far within what the test can see. */
static double cdf(const dist *of, double y) {
    double a = of->x[0], p = is(of, "binomial_draw") ? of->x[1] : 0, mean = p > 0 ? a * p : a;
    if (is(of, "normal_draw"))
        return gsl_cdf_ugaussian_P(y);
    if (is(of, "uniform_draw"))
        return y;
    if (mean > 1e11)
        return gsl_cdf_ugaussian_P(((is(of, "log_gamma_draw") ? exp(y) : y) - mean) /
                                   sqrt(mean * (1 - p)));
    if (is(of, "log_gamma_draw"))
        return y < -40 ? exp(a * y) / tgamma(a + 1) : gsl_cdf_gamma_P(exp(y), a, 1);
    if (y < 0)
        return 0;
    return p < 1e-15 ? gsl_cdf_poisson_P((unsigned)y, mean)
                     : gsl_cdf_binomial_P((unsigned)y, p, (unsigned)a);
}

static void draw_batch(const char *name, int width, random_stream *stream, double *first,
                       double *second, double *draws) {
    const special_info *special = special_find(name);
    machine machine = {.routines = lanes_routines_up_to(width), .random = stream};
    kernel_operand operands[4] = {{.reals = draws}, {.reals = first}, {.reals = second}};
    operands[1 + special->arity].integer = COUNT;
    assert_int_equal(batches_kernel(special)->run(&machine, operands), RUN_OK);
}

/* A width of zero draws them one at a time. */
static void draw(const dist *of, int width, random_stream *stream, double *draws) {
    double first[COUNT], second[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        first[i] = of->x[0];
        second[i] = of->x[1];
        draws[i] = width ? NAN : special_find(of->name)->random(stream, of->x);
    }
    if (width)
        draw_batch(of->name, width, stream, first, second, draws);
}

/* The bins are evenly spaced between the extremes of a first sample, so they resolve the tails. */
static double fit_probability(const dist *of, int width, random_stream *stream) {
    double draws[COUNT], low = INFINITY, high = -INFINITY, counts[BINS + 1] = {0};
    draw(of, width, stream, draws);
    for (size_t i = 0; i < COUNT; i++) {
        low = fmin(low, draws[i]);
        high = fmax(high, draws[i]);
    }
    bool is_count = is(of, "poisson_draw") || is(of, "binomial_draw");
    double step = is_count ? ceil((high - low + 1) / BINS) : (high - low) / BINS;
    for (int round = 0; round < ROUNDS; round++) {
        draw(of, width, stream, draws);
        for (size_t i = 0; i < COUNT; i++) {
            assert_true(is_count ? draws[i] == floor(draws[i]) : isfinite(draws[i]));
            counts[(int)fmin(fmax(ceil((draws[i] - low) / step), 0), BINS)]++;
        }
    }
    double statistic = 0, freedom = -1, below = 0, seen = 0, total = ROUNDS * COUNT;
    for (int bin = 0; bin <= BINS; bin++) {
        double up_to = bin == BINS ? 1 : cdf(of, low + bin * step);
        double expected = total * (up_to - below);
        seen += counts[bin];
        if (bin < BINS && (expected < 10 || total * (1 - up_to) < 10))
            continue;
        statistic += pow(seen - expected, 2) / expected;
        freedom++;
        below = up_to;
        seen = 0;
    }
    assert_true(freedom >= 1);
    return gsl_cdf_chisq_Q(statistic, freedom);
}

static void draws_fill_bins_as_the_cdf_says(void **state) {
    (void)state;
    random_stream stream = random_seeded(1, 0, RANDOM_DATA);
    for (const dist *of = distributions; of < distributions + COUNT_OF(distributions); of++) {
        for (int width = 0; width <= LANES; width += LANES) {
            double probability = fit_probability(of, width, &stream);
            if (!(probability > 1e-4))
                fail_msg("%s(%g, %g), width %d: %g", of->name, of->x[0], of->x[1], width,
                         probability);
        }
    }
}

static void every_width_gives_the_same_draws(void **state) {
    (void)state;
    for (const dist *of = distributions; of < distributions + COUNT_OF(distributions); of++) {
        double widest[COUNT], narrow[COUNT];
        random_stream start = random_seeded(2, 0, RANDOM_DATA), stream = start;
        draw(of, LANES, &stream, widest);
        for (int width = 2; width < LANES; width *= 2) {
            stream = start;
            draw(of, width, &stream, narrow);
            for (size_t i = 0; i < COUNT; i++)
                assert_near(narrow[i], widest[i], 1e-13 * (1 + fabs(widest[i])));
        }
    }
}

static void awkward_arguments_give_what_single_draws_give(void **state) {
    (void)state;
    const double firsts[] = {NAN, INFINITY, -INFINITY, -1, 0, 1, 30, 1e6, 1e18};
    const double seconds[] = {NAN, -0.1, 0, 5e-324, 0.5, 1, 1.1};
    const char *const names[] = {"log_gamma_draw", "poisson_draw", "binomial_draw"};
    random_stream stream = random_seeded(3, 0, RANDOM_DATA);
    double first[COUNT], second[COUNT], draws[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        first[i] = firsts[i % COUNT_OF(firsts)];
        second[i] = seconds[i % COUNT_OF(seconds)];
    }
    for (size_t k = 0; k < COUNT_OF(names); k++) {
        draw_batch(names[k], LANES, &stream, first, second, draws);
        for (size_t i = 0; i < COUNT; i++) {
            double one = special_find(names[k])->random(&stream, (double[]){first[i], second[i]});
            assert_int_equal(!isnan(one), !isnan(draws[i]));
            if (!isnan(one) && (first[i] == 0 || (k == 2 && second[i] != 0.5)))
                assert_true(draws[i] == one);
        }
    }
}

int main(void) {
    gsl_set_error_handler_off();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(draws_fill_bins_as_the_cdf_says),
        cmocka_unit_test(every_width_gives_the_same_draws),
        cmocka_unit_test(awkward_arguments_give_what_single_draws_give),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
