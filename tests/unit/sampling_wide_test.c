#include "runtime/chain/hierarchy.h"
#include "runtime/chain/term_jacobian.h"
#include "tests/support/testing.h"
#include "tests/support/toy_model.h"

#include <math.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* The last element is the log scale. Each other is located at the difference of two earlier ones,
 * but the first is at the sum of all, and has no term once the branching element is positive. */
typedef struct {
    size_t branching, listings;
} network;

static size_t parent_of(size_t element, size_t which) {
    return which ? element * 7919 % (element / 2) : element / 2;
}

static const location_scale *list_network(workspace *work, const double *x, const double *direction,
                                          size_t *count) {
    location_scale *terms;
    const toy_model *toy = toy_of(work, &terms);
    network *net = (network *)toy->data;
    size_t last = toy->model.dimension - 1;
    double log_scale = x[last], sum = 0;
    *count = 0;
    if (direction)
        return NULL;
    net->listings++;
    for (size_t i = 2; i < last; i++) {
        terms[(*count)++] =
            (location_scale){x[i], x[parent_of(i, 0)] - x[parent_of(i, 1)], log_scale};
        sum += x[i];
    }
    if (!net->branching || x[net->branching] <= 0)
        terms[(*count)++] = (location_scale){x[0], sum, log_scale};
    return terms;
}

static chain *network_chain(job *job, size_t dimension, network *net) {
    toy_model *toy = toy_model_new(job, dimension, toy_standard_normal);
    toy->data = net;
    toy->model.list_location_scales = list_network;
    return chain_new(job, &toy->model, 1, 0, 1);
}

static void a_large_hierarchy_is_found_in_few_listings(void **state) {
    enum { DIMENSION = 40000 };
    network net = {0};
    centring map = hierarchy_find(*state, network_chain(*state, DIMENSION, &net));
    assert_in_range(net.listings, 1, 1000);
    assert_int_equal(map.link_count, DIMENSION - 3);
    for (const centring_link *link = map.links; link < map.links + map.link_count; link++) {
        assert_int_equal(link->location.input_count, 2);
        for (size_t which = 0; which < 2; which++) {
            affine_input input = link->location.inputs[1 - which];
            assert_int_equal(input.element, parent_of(link->element, which));
            assert_near(input.weight, which ? -1 : 1, 1e-9);
        }
        assert_int_equal(link->log_scale.input_count, 1);
        assert_int_equal(link->log_scale.inputs[0].element, DIMENSION - 1);
        assert_near(link->log_scale.inputs[0].weight, 1, 1e-9);
    }
}

static void an_element_that_changes_the_terms_costs_few_slopes(void **state) {
    enum { DIMENSION = 1000 };
    network net = {.branching = 700};
    term_jacobian found = term_jacobian_find(*state, network_chain(*state, DIMENSION, &net));
    size_t seen = 0;
    for (size_t i = 2; i < DIMENSION - 1; i++)
        seen += found.appearances[i];
    assert_int_equal(found.appearances[net.branching], 0);
    assert_in_range(seen, 0.8 * DIMENSION, DIMENSION);
}

static bool is_resident(double *value) {
    unsigned char flags = 0;
    assert_int_equal(mincore((char *)value - (size_t)value % (size_t)getpagesize(), 1, &flags), 0);
    return flags & 1;
}

static void spare_points_take_memory_only_while_in_use(void **state) {
    const toy_model *toy = toy_model_new(*state, 100000, toy_standard_normal);
    chain *chain = chain_new(*state, &toy->model, 1, 0, 10);
    double *spare = chain->points[20].momentum;
    assert_false(is_resident(spare));
    *spare = *chain->here->momentum = 1;
    assert_true(is_resident(spare));
    chain_rest(chain);
    assert_false(is_resident(spare));
    assert_near(*chain->here->momentum, 1, 0);
}

/* In this program every disk is full. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int statvfs(const char *path, struct statvfs *disk) {
    (void)path;
    *disk = (struct statvfs){.f_frsize = 4096, .f_blocks = 1};
    return 0;
}

static void sampling_does_not_go_on_to_fill_the_disk(void **state) {
    sampling_options options = toy_options(1);
    options.sampler = SAMPLER_HMC;
    options.steps = 1;
    options.step_size = 0.5;
    sampling_result result =
        sampling_run(*state, &toy_model_new(*state, 600, toy_standard_normal)->model, &options);
    assert_int_equal(result.draws->length, 1000);
    assert_false(diagnostics_assess(result.diagnostics)->has_mixed);
    assert_true(toy_has_note(&result, "the disk has no room"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TOY_TEST(a_large_hierarchy_is_found_in_few_listings),
        TOY_TEST(an_element_that_changes_the_terms_costs_few_slopes),
        TOY_TEST(spare_points_take_memory_only_while_in_use),
        TOY_TEST(sampling_does_not_go_on_to_fill_the_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
