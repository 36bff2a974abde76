#include "compiler/backend/special/special.h"
#include "runtime/chain/metric_matrix.h"
#include "runtime/tempering/ladder.h"
#include "runtime/tempering/mixture.h"
#include "tests/support/testing.h"
#include "tests/support/toy_model.h"

#include <gsl/gsl_randist.h>
#include <math.h>

enum { DATA_SETS = 150 };

/* A rate with a gamma(2, 1) prior and one count, and an x with a normal(0.4, 1) prior. */
typedef struct {
    double count, reading;
    int degree;       /* The reading is normal(x^degree, 0.3), so 2 gives two modes. */
    double jacobians; /* How many times the rate's Jacobian is counted. */
} experiment;

static run_status experiment_density(const toy_model *toy, const double *x, double *lp,
                                     double *gradient) {
    const experiment *given = toy->data;
    double power = 1 + given->count + given->jacobians;
    double miss = (given->reading - pow(x[1], given->degree)) / 0.3;
    *lp = power * x[0] - 2 * exp(x[0]) - 0.5 * (x[1] - 0.4) * (x[1] - 0.4) - 0.5 * miss * miss;
    gradient[0] = power - 2 * exp(x[0]);
    gradient[1] = 0.4 - x[1] + miss / 0.3 * given->degree * pow(x[1], given->degree - 1);
    return RUN_OK;
}

/* The toy's first element is the log of a positive parameter. */
static toy_model *experiment_model(job *job, const experiment *given) {
    toy_model *toy = toy_model_new(job, 2, experiment_density);
    model_variable *variables = JOB_ARRAY(job, model_variable, 3);
    variables[0] = (model_variable){.name = "log_rate", .upper = INFINITY, .position_count = 1};
    variables[1] = (model_variable){.name = "x",
                                    .offset = 1,
                                    .lower = -INFINITY,
                                    .upper = INFINITY,
                                    .position_offset = 1,
                                    .position_count = 1};
    variables[2] = toy->variables[1];
    toy->model.variables = variables;
    toy->model.variable_count = 3;
    toy->data = given;
    return toy;
}

static double share_below(const draws *draws, size_t column, double value) {
    double below = 0;
    for (size_t i = 0; i < draws->length; i++)
        below += draws_value(draws, 0, i, STAT_COUNT + column) < value;
    return (below + 0.5) / (double)(draws->length + 1);
}

/* Simulation-based calibration (Talts and others, 2018): the ranks of true values among the draws
 * are uniform. Returns the worst z score of their mean and of their spread. */
static double miscalibration(sampling_options options, double jacobians) {
    random_stream random = random_seeded(1, 0, RANDOM_DATA);
    double sums[2][2] = {{0}};
    options.chains = 1;
    for (options.seed = 0; options.seed < DATA_SETS; options.seed++) {
        double truth[2] = {random_log_gamma(&random, 2), 0.4 + random_normal(&random)};
        experiment given = {.count = special_poisson_draw(&random, (double[]){exp(truth[0])}),
                            .degree = options.sampler == SAMPLER_TEMPERING ? 2 : 1,
                            .jacobians = jacobians};
        given.reading = pow(truth[1], given.degree) + 0.3 * random_normal(&random);
        job *job = job_new();
        sampling_result result = sampling_run(job, &experiment_model(job, &given)->model, &options);
        for (size_t k = 0; k < 2; k++) {
            double offset = share_below(result.draws, k, truth[k]) - 0.5;
            sums[k][0] += offset * sqrt(12);
            sums[k][1] += (offset * offset - 1.0 / 12) * sqrt(180);
        }
        job_free(job);
    }
    double worst = 0;
    for (size_t k = 0; k < 4; k++)
        worst = fmax(worst, fabs(sums[k / 2][k % 2]) / sqrt(DATA_SETS));
    return worst;
}

static sampling_options options_of(sampler_kind sampler, proposal_kind proposal) {
    sampling_options options = toy_options(0);
    bool is_walk = sampler == SAMPLER_METROPOLIS || sampler == SAMPLER_BARKER;
    options.sampler = sampler;
    options.proposal = proposal;
    options.thin = is_walk ? 25 : 2;
    options.draws = 50 * options.thin;
    return options;
}

/* A step of the log of a positive value has its Jacobian as its Hastings term, so a model with no
 * Jacobian gives a multiplicative walk the acceptance ratio that it would have without that term.
 */
static void expect_calibrated_only_with_the_jacobian(sampling_options options) {
    assert_near(miscalibration(options, 1), 0, 3.5);
    assert_true(miscalibration(options, 0) > 4.5);
}

static void walks_are_calibrated(void **state) {
    (void)state;
    for (sampler_kind sampler = SAMPLER_METROPOLIS; sampler <= SAMPLER_BARKER; sampler++)
        for (proposal_kind proposal = 0; proposal <= PROPOSAL_MULTIPLICATIVE; proposal++)
            expect_calibrated_only_with_the_jacobian(options_of(sampler, proposal));
    sampling_options options = options_of(SAMPLER_METROPOLIS, PROPOSAL_MULTIPLICATIVE);
    options.avoids_blocks = true;
    expect_calibrated_only_with_the_jacobian(options);
}

static void hmc_and_tempering_are_calibrated(void **state) {
    (void)state;
    expect_calibrated_only_with_the_jacobian(options_of(SAMPLER_HMC, 0));
    expect_calibrated_only_with_the_jacobian(options_of(SAMPLER_TEMPERING, 0));
}

/* 0.3 of normal(-6, 1) and 0.7 of normal(6, 0.5). */
static run_status peaks_density(const toy_model *toy, const double *x, double *lp,
                                double *gradient) {
    (void)toy;
    double left = 0.3 * gsl_ran_gaussian_pdf(*x + 6, 1);
    double right = 0.7 * gsl_ran_gaussian_pdf(*x - 6, 0.5);
    *lp = log(left + right);
    *gradient = (left * (-6 - *x) + right * (6 - *x) * 4) / (left + right);
    return RUN_OK;
}

static const metric *metric_of_width(job *job, double width) {
    return metric_of_covariance(job, (double[VECTOR_LANES]){width * width}, 1);
}

static void expect_the_peaks_weighed(job *job, mode_list modes, const double *powers,
                                     size_t count) {
    enum { BATCHES = 40, LENGTH = 500 };
    static const double origin[VECTOR_LANES] = {1}, widths[VECTOR_LANES] = {7};
    chain *chain = chain_new(job, &toy_model_new(job, 1, peaks_density)->model, 1, 0, 10);
    chain->here->position[0] = 6;
    assert_true(chain_evaluate(chain, chain->here));
    whitened_view *view = view_new(job, chain, metric_of_width(job, 1), origin, 1, 1);
    view->widths = widths;
    ladder *ladder = ladder_new(job, view, modes);
    ladder_set_powers(ladder, powers, count);
    chain->kernel =
        (kernel){.metric = view->metric, .step = 0.3, .max_depth = 10, .context = ladder};
    /* The share on the left, and the right peak's share of the mean square from its centre. */
    double sums[2] = {0}, squares[2] = {0}, exact[2] = {0.3, 0.7 * 0.25};
    for (int batch = 0; batch < BATCHES; batch++) {
        double means[2] = {0};
        for (int i = 0; i < LENGTH; i++) {
            count ? ladder_move(chain) : mixture_move(chain, modes, ladder->shares);
            double x = chain->here->position[0];
            means[x > 0] += (x > 0 ? (x - 6) * (x - 6) : 1) / LENGTH;
        }
        for (int k = 0; k < 2; k++) {
            sums[k] += means[k] - exact[k];
            squares[k] += (means[k] - exact[k]) * (means[k] - exact[k]);
        }
    }
    for (int k = 0; k < 2; k++)
        assert_near(sums[k], 0, 3.5 * sqrt(squares[k] - sums[k] * sums[k] / BATCHES));
    assert_true(count == 0 || ladder->round_trips > 100);
}

static void swaps_alone_weigh_the_modes(void **state) {
    static const double powers[] = {0, 0.02, 0.1, 0.4, 1};
    expect_the_peaks_weighed(*state, (mode_list){0}, powers, COUNT_OF(powers));
}

static void jumps_alone_weigh_the_modes_from_a_poor_mixture(void **state) {
    static const double centres[3][VECTOR_LANES] = {{-5}, {5.6}, {6.5}};
    mode modes[] = {{centres[0], .shape = metric_of_width(*state, 2), .log_mass = 1},
                    {centres[1], .shape = metric_of_width(*state, 0.2)},
                    {centres[2], .shape = metric_of_width(*state, 1)}};
    mode_list list = {modes, COUNT_OF(modes), COUNT_OF(modes)};
    mixture_weigh(list);
    expect_the_peaks_weighed(*state, list, NULL, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(walks_are_calibrated),
        cmocka_unit_test(hmc_and_tempering_are_calibrated),
        TOY_TEST(swaps_alone_weigh_the_modes),
        TOY_TEST(jumps_alone_weigh_the_modes_from_a_poor_mixture),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
