/* Fails each allocation of a small job in turn, the libraries' and libc's included. The job must
 * end in an error or give its usual result. MCMCC_ALLOCATION_STRIDE=1 leaves none out. */
#include "base/job.h"
#include "mcmcc.h"
#include "tests/support/scratch.h"
#include "tests/support/testing.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#ifdef __SANITIZE_ADDRESS__
#define REAL(name) __interceptor_##name
/* The sanitizer itself aborts if an allocation fails as it starts a thread. */
#define IS_SPARED() (gettid() != getpid())
enum { USUAL_TRIALS = 25 };
#else
#define REAL(name) __libc_##name
#define IS_SPARED() false
enum { USUAL_TRIALS = 80 };
#endif

/* These run before a sanitizer has started. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined"), visibility("default")))

void *REAL(malloc)(size_t size);
void *REAL(calloc)(size_t count, size_t size);
void *REAL(realloc)(void *memory, size_t size);
void *REAL(memalign)(size_t alignment, size_t size);

/* The allocations are numbered from one; those from the first to the last of these fail. */
// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables)
static atomic_long allocation_count, first_failure, last_failure;

__attribute__((no_sanitize("address", "undefined"))) static bool is_refused(void) {
    long number = ++allocation_count;
    if (number < first_failure || number > last_failure || IS_SPARED())
        return false;
    errno = ENOMEM;
    return true;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
UNCHECKED void *malloc(size_t size) {
    return is_refused() ? NULL : REAL(malloc)(size);
}

UNCHECKED void *calloc(size_t count, size_t size) {
    return is_refused() ? NULL : REAL(calloc)(count, size);
}

UNCHECKED void *realloc(void *memory, size_t size) {
    return is_refused() ? NULL : REAL(realloc)(memory, size);
}

UNCHECKED void *aligned_alloc(size_t alignment, size_t size) {
    return is_refused() ? NULL : REAL(memalign)(alignment, size);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

/* These lose a few bytes of their own when an allocation fails. */
UNCHECKED const char *__lsan_default_suppressions(void) {
    return "leak:json_object_object_add_ex\nleak:_nl_\nleak:gconv\nleak:gsl_matrix_alloc\n"
           "leak:gsl_vector_alloc\n";
}

/* The quick way to read the stack stops at our malloc, short of those names. */
UNCHECKED const char *__asan_default_options(void) {
    return "fast_unwind_on_malloc=0:malloc_context_size=8";
}

/* Returns a hash of its result, or stores an error. */
typedef uint64_t task(const void *context, mc_failure **error);

static uint64_t hash_of(const char *text) {
    return text ? XXH3_64bits(text, strlen(text)) : 0;
}

static void fail_each_allocation(task *run, const void *context) {
    mc_failure *error = NULL;
    run(context, &error); /* Libraries set themselves up in the first call. */
    allocation_count = 0;
    uint64_t usual = run(context, &error);
    if (error)
        fail_msg("%s", mc_failure_message(error));
    long total = allocation_count, errors = 0, trials = 0;
    const char *setting = getenv("MCMCC_ALLOCATION_STRIDE");
    long stride = setting ? strtol(setting, NULL, 10) : total / USUAL_TRIALS + 1;
    for (long number = 1; number <= total; number += stride) {
        for (int lasts = 0; lasts < 2; lasts++, trials++) {
            allocation_count = 0;
            first_failure = number;
            last_failure = lasts ? INT64_MAX : number;
            uint64_t result = run(context, &error);
            last_failure = 0;
            if (!error && result != usual)
                fail_msg("failing allocation %ld changed the result", number);
            if (error && !strstr(mc_failure_message(error), "memory"))
                fail_msg("failing allocation %ld gave: %s", number, mc_failure_message(error));
            errors += error != NULL;
            mc_failure_free(error);
            error = NULL;
        }
    }
    print_message("%ld allocations, %ld trials, %ld errors\n", total, trials, errors);
    assert_true(errors > trials / 4);
}

typedef struct {
    const char *model, *sampler;
    bool saves;
    mc_use use;
    bool is_marginal;
} example;

static const char *const DATA[] = {"rows.csv", "more.json", NULL};

static void write_data(void) {
    scratch_write(DATA[0], "Title\ng;y\nBodø;1,5\nb;2,5\nb;\nc;-1\n");
    scratch_write(DATA[1], "{\"scale\": [2, 0.5]}");
}

static uint64_t fit(const void *context, mc_failure **error) {
    const example *example = context;
    mc_model_options opening = {.path = example->model,
                                .data.paths = DATA,
                                .engine = "evaluator",
                                .use = example->use,
                                .marginal = example->is_marginal};
    mc_model *model = mc_model_open(&opening, error);
    uint64_t hash = 0;
    if (model && example->use == MC_USE_MODE) {
        mc_result *result = mc_model_optimize(model, NULL, 0, error);
        hash = result ? hash_of(mc_result_text(result)) : 0;
        mc_result_free(result);
    } else if (model) {
        mc_fit_options options = mc_fit_defaults();
        options.chains = options.threads = 2;
        options.draws = 10;
        options.warmup = 60;
        options.max_depth = example->sampler ? options.max_depth : 3;
        options.seed = 1;
        options.sampler = example->sampler;
        options.save = options.force = example->saves;
        options.out = example->saves ? "saved.fit" : NULL;
        mc_fit *made = mc_fit_run(model, &options, error);
        if (made && mc_fit_summary(made, 0, error) && mc_fit_summary(made, MC_SHOW_JSON, error)) {
            double values[20];
            mc_fit_copy_column(made, mc_fit_column_count(made) - 1, values);
            hash = XXH3_64bits(values, sizeof values);
        }
        mc_fit_free(made);
    }
    mc_model_free(model);
    return hash;
}

#define DECLARATIONS "data { factor g; column real y; vector[2] scale; } "

static const char *hierarchy(void) {
    return scratch_write("hierarchy.model",
                         DECLARATIONS "priors { s ~ half_normal(scale[1]); a[g] ~ normal(0, s); } "
                                      "likelihood { y ~ normal(a[g], 1); } "
                                      "generated quantities { next = normal_rng(a[1], 1); }");
}

static void a_saved_fit(void **state) {
    (void)state;
    write_data();
    fail_each_allocation(fit, &(example){hierarchy(), .saves = true});
}

static void other_samplers_and_a_mode(void **state) {
    (void)state;
    write_data();
    const char *model = scratch_write("discrete.model", DECLARATIONS
                                      "priors { k ~ bernoulli(0.5); m[2] ~ normal(0, scale); } "
                                      "likelihood { y ~ normal(m[k + 1], 1); }");
    fail_each_allocation(fit, &(example){model, .sampler = NULL});
    fail_each_allocation(fit, &(example){model, .sampler = "gibbs"});
    fail_each_allocation(fit, &(example){hierarchy(), .sampler = "metropolis"});
    model = scratch_write("mode.model", DECLARATIONS "priors { m ~ normal(0, 1); } "
                                                     "likelihood { y ~ normal(m, 1); }");
    fail_each_allocation(fit, &(example){model, .use = MC_USE_MODE});
    model = scratch_write("marginal.model",
                          DECLARATIONS "priors { s ~ half_normal(1); m ~ normal(0, 1); } "
                                       "likelihood { y ~ normal(m, s); }");
    fail_each_allocation(fit, &(example){model, .use = MC_USE_MODE, .is_marginal = true});
}

static uint64_t reopen(const void *context, mc_failure **error) {
    mc_fit *opened = mc_fit_open((const char *[]){context, NULL}, 0, (mc_listener){0}, error);
    uint64_t hash = opened ? hash_of(mc_fit_summary(opened, MC_SHOW_JSON, error)) : 0;
    mc_fit_free(opened);
    return hash;
}

static void opening_a_fit(void **state) {
    (void)state;
    write_data();
    fit(&(example){hierarchy(), .saves = true}, NULL);
    fail_each_allocation(reopen, "saved.fit");
}

static uint64_t open_arrays(const void *context, mc_failure **error) {
    mc_fit *opened = mc_fit_open_arrays(context, 2, 0, (mc_listener){0}, error);
    mc_result *result = opened ? mc_fit_loo(&opened, NULL, 1, 0, error) : NULL;
    uint64_t hash = result ? hash_of(mc_result_text(result)) : 0;
    mc_result_free(result);
    mc_fit_free(opened);
    return hash;
}

static void opening_arrays(void **state) {
    (void)state;
    double values[2 * 50 * 2];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = (double)(i * i % 211) / 211;
    mc_dimension dimensions[] = {
        {"chain", .size = 2}, {"draw", .size = 50}, {"g", 2, .labels = (const char *[]){"a", "b"}}};
    mc_filled_array arrays[] = {
        {{"posterior", "m", MC_VALUE_REAL, 3, dimensions}, values, NULL},
        {{"log_likelihood", "y", MC_VALUE_REAL, 3, dimensions}, values, NULL}};
    fail_each_allocation(open_arrays, arrays);
    arrays[1].values = NULL;
    mc_failure *error = NULL;
    assert_null(mc_fit_open_arrays(arrays, 2, 0, (mc_listener){0}, &error));
    assert_contains(mc_failure_message(error), "array 2 lacks its values");
    mc_failure_free(error);
}

/* A failure must not pass for a reason to leave a section out. */
static uint64_t make_report(const void *context, mc_failure **error) {
    mc_fit *opened = mc_fit_open((const char *[]){context, NULL}, 0, (mc_listener){0}, error);
    mc_result *result = opened ? mc_fit_report(opened, &(mc_report_options){0}, 0, error) : NULL;
    uint64_t hash = result ? hash_of(mc_result_page(result)) : 0;
    mc_result_free(result);
    mc_fit_free(opened);
    return hash;
}

static void a_report(void **state) {
    (void)state;
    write_data();
    /* If libc cannot load its locale, other letters are spelt out as bytes. */
    scratch_write(DATA[0], "g,y\na,1.5\nb,2.5\nb,\nc,-1\n");
    fit(&(example){hierarchy(), .saves = true}, NULL);
    fail_each_allocation(make_report, "saved.fit");
}

static uint64_t differentiate(const void *context, mc_failure **error) {
    mc_model_options options = {.path = context, .engine = "evaluator", .use = MC_USE_DENSITY};
    mc_model *model = mc_model_open(&options, error);
    double position = 0.5, results[3] = {0};
    if (model)
        mc_model_log_density(model, &position, &results[0], &results[1], &results[2], error);
    mc_model_free(model);
    return XXH3_64bits(results, sizeof results);
}

static void solvers(void **state) {
    (void)state;
    fail_each_allocation(
        differentiate,
        scratch_write("solvers.stan",
                      "functions { vector rate(real t, vector y, real k) { return -k * y; } "
                      "vector gap(vector y, real k) { return y .* y - k; } } "
                      "parameters { real k; } model { "
                      "target += ode_bdf(rate, [1]', 0, {1}, k)[1, 1]; "
                      "target += solve_powell(gap, [1]', k) + solve_newton(gap, [1]', k); "
                      "target += eigenvalues_sym([[2, k], [k, 1]]); }"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_report),
        cmocka_unit_test(a_saved_fit),
        cmocka_unit_test(other_samplers_and_a_mode),
        cmocka_unit_test(opening_a_fit),
        cmocka_unit_test(opening_arrays),
        cmocka_unit_test(solvers),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
