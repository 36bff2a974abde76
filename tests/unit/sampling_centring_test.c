#include "runtime/chain/hierarchy.h"
#include "tests/support/testing.h"
#include "tests/support/toy_model.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

enum { GROUPS = 8, MEAN = GROUPS, LOG_SCALE, DIMENSION };

/* The mean is normal(0, 2) and the log scale normal(0, 1.5). Each effect is normal about the mean,
 * or in a walk about the effect after it, and is observed with normal noise. */
typedef struct {
    bool is_walk;
    double noise, observed[GROUPS];
} groups;

static size_t parent_of(const groups *data, size_t effect) {
    return data->is_walk ? effect + 1 : MEAN;
}

static run_status hierarchical(const toy_model *toy, const double *x, double *lp,
                               double *gradient) {
    const groups *data = toy->data;
    double scale = exp(x[LOG_SCALE]);
    *lp = -x[MEAN] * x[MEAN] / 8 - x[LOG_SCALE] * x[LOG_SCALE] / 4.5;
    gradient[MEAN] = -x[MEAN] / 4;
    gradient[LOG_SCALE] = -x[LOG_SCALE] / 2.25;
    for (size_t i = 0; i < GROUPS; i++) {
        double z = (x[i] - x[parent_of(data, i)]) / scale;
        double error = (x[i] - data->observed[i]) / data->noise;
        *lp -= 0.5 * (z * z + error * error) + x[LOG_SCALE];
        gradient[i] -= z / scale + error / data->noise;
        gradient[parent_of(data, i)] += z / scale;
        gradient[LOG_SCALE] += z * z - 1;
    }
    return RUN_OK;
}

static const location_scale *list_terms(workspace *work, const double *x, const double *direction,
                                        size_t *count) {
    location_scale *terms;
    const groups *data = toy_of(work, &terms)->data;
    for (size_t i = 0; i < GROUPS; i++)
        terms[i] = (location_scale){x[i], x[parent_of(data, i)], x[LOG_SCALE]};
    *count = direction ? 0 : GROUPS;
    return terms;
}

static toy_model *groups_model(job *job, const groups *data) {
    toy_model *toy = toy_model_new(job, DIMENSION, hierarchical);
    toy->data = data;
    toy->model.list_location_scales = list_terms;
    return toy;
}

static void the_map_inverts_and_its_gradient_matches_differences(void **state) {
    groups data = {.is_walk = true, .noise = 1};
    const toy_model *toy = groups_model(*state, &data);
    chain *chain = chain_new(*state, &toy->model, 1, 0, 3);
    centring map = hierarchy_find(*state, chain);
    assert_int_equal(map.link_count, GROUPS);
    centring_link *links = job_copy(*state, map.links, GROUPS, sizeof *links);
    for (size_t k = 0; k < GROUPS; k++) {
        assert_int_equal(links[k].element, GROUPS - 1 - k);
        links[k].precision = 0.4 * (double)k;
        links[k].pull = random_normal(&chain->random);
    }
    map.links = links;

    point *at = chain->here;
    double *scratch = chain->centring_scratch, *pulled = chain->scratch[0];
    for (size_t i = 0; i < DIMENSION; i++)
        at->coordinates[i] = random_normal(&chain->random);
    double log_jacobian = centring_apply(&map, at->coordinates, at->position, scratch);
    assert_true(chain_evaluate(chain, at));
    centring_pull_back(&map, scratch, at->gradient, pulled);
    assert_near(centring_invert(&map, at->position, at->offset, scratch), log_jacobian, 1e-12);
    centring_pull_back(&map, scratch, at->gradient, at->force);
    for (size_t i = 0; i < DIMENSION; i++) {
        assert_near(at->offset[i], at->coordinates[i], 1e-12);
        assert_near(at->force[i], pulled[i], 1e-10);
        double difference = 0;
        for (int side = -1; side <= 1; side += 2) {
            at->coordinates[i] = at->offset[i] + side * 1e-6;
            difference += side * centring_apply(&map, at->coordinates, at->position, scratch);
            assert_true(chain_evaluate(chain, at));
            difference += side * at->lp;
        }
        at->coordinates[i] = at->offset[i];
        assert_near(pulled[i], difference / 2e-6, 1e-6);
    }
}

static const location_scale *list_ring(workspace *work, const double *x, const double *direction,
                                       size_t *count) {
    location_scale *terms = (location_scale *)list_terms(work, x, direction, count);
    terms[GROUPS - 1].location = x[0];
    return terms;
}

static void a_cycle_loses_one_link(void **state) {
    toy_model *toy = groups_model(*state, &(groups){.is_walk = true});
    toy->model.list_location_scales = list_ring;
    centring map = hierarchy_find(*state, chain_new(*state, &toy->model, 1, 0, 3));
    assert_int_equal(map.link_count, GROUPS - 1);
}

static void a_funnel_written_the_centred_way_is_sampled_exactly(void **state) {
    for (uint64_t seed = 0; seed < 6; seed++) {
        const toy_model *toy = groups_model(*state, &(groups){seed % 2, .noise = INFINITY});
        sampling_options options = toy_options(seed);
        sampling_result result = sampling_run(*state, &toy->model, &options);
        assert_true(diagnostics_assess(result.diagnostics)->is_good);
        assert_true(toy_has_note(&result, "non-centred form, and reported as written: x."));
        toy_expect_moments(&result, LOG_SCALE, 0, 1.5);
        toy_expect_moments(&result, MEAN, 0, 2);

        double row[STAT_COUNT + DIMENSION + 1];
        draws_read_row(result.draws, 1, 5, row);
        double lp = 0, gradient[DIMENSION] = {0};
        hierarchical(toy, row + STAT_COUNT, &lp, gradient);
        assert_near(row[STAT_LP], lp, 0);
    }
}

static void groups_with_much_data_stay_centred(void **state) {
    groups data = {.noise = 0.05, .observed = {-3, -2, -1, 0, 1, 2, 3, 4}};
    sampling_options options = toy_options(1);
    sampling_result result = sampling_run(*state, &groups_model(*state, &data)->model, &options);
    assert_true(diagnostics_assess(result.diagnostics)->is_good);
    assert_false(toy_has_note(&result, "non-centred"));
}

enum { SIMULATIONS = 120, BINS = 6 };

static void simulate(random_stream *random, groups *data, double *truth) {
    truth[MEAN] = 2 * random_normal(random);
    truth[LOG_SCALE] = 1.5 * random_normal(random);
    for (size_t i = GROUPS; i-- > 0;) {
        truth[i] = truth[parent_of(data, i)] + exp(truth[LOG_SCALE]) * random_normal(random);
        data->observed[i] = truth[i] + data->noise * random_normal(random);
    }
}

static size_t rank_bin(const draws *draws, size_t column, double truth) {
    size_t below = 0;
    for (size_t c = 0; c < draws->chain_count; c++)
        for (size_t i = 0; i < draws->length; i++)
            below += draws_value(draws, c, i, STAT_COUNT + column) < truth;
    return below * BINS / (draws->chain_count * draws->length + 1);
}

/* Simulation-based calibration (Talts and others, 2018) of the whole default pipeline: among the
 * draws, the rank of the value that made the data is uniform. */
static void ranks_of_true_values_are_uniform(void **state) {
    (void)state;
    static const size_t columns[] = {0, MEAN, LOG_SCALE};
    double counts[COUNT_OF(columns)][BINS] = {{0}}, truth[DIMENSION];
    random_stream random = random_seeded(1, 0, RANDOM_DATA);
    int trusted = 0;
    for (uint64_t seed = 0; seed < SIMULATIONS; seed++) {
        job *job = job_new();
        groups data = {.is_walk = seed % 4 == 0, .noise = 1};
        simulate(&random, &data, truth);
        sampling_options options = toy_options(seed);
        sampling_result result = sampling_run(job, &groups_model(job, &data)->model, &options);
        trusted += diagnostics_assess(result.diagnostics)->is_good;
        for (size_t k = 0; k < COUNT_OF(columns); k++)
            counts[k][rank_bin(result.draws, columns[k], truth[columns[k]])]++;
        job_free(job);
    }
    assert_in_range(trusted, SIMULATIONS - 2, SIMULATIONS);
    for (size_t k = 0; k < COUNT_OF(columns); k++) {
        double statistic = 0, expected = (double)SIMULATIONS / BINS;
        for (size_t bin = 0; bin < BINS; bin++)
            statistic += pow(counts[k][bin] - expected, 2) / expected;
        assert_true(gsl_cdf_chisq_Q(statistic, BINS - 1) > 1e-3);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TOY_TEST(the_map_inverts_and_its_gradient_matches_differences),
        TOY_TEST(a_cycle_loses_one_link),
        TOY_TEST(a_funnel_written_the_centred_way_is_sampled_exactly),
        TOY_TEST(groups_with_much_data_stay_centred),
        cmocka_unit_test(ranks_of_true_values_are_uniform),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
