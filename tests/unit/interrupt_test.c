/* Models that would run for years, which end only if the interrupt reaches them. */
#include "base/job.h"
#include "mcmcc.h"
#include "tests/support/scratch.h"
#include "tests/support/testing.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

/* Each changes the real s, and may read the real x. */
static const char *const ENDLESS[] = {
    "while (s > -2) s = sin(s + x);",
    "for (i in 1:1000000000000000) s = sin(s + x);",
    "for (i in 1:1000000000000000) s += sin(i * x);",
    "for (i in 1:9000) for (j in 1:9000) for (k in 1:9000) for (l in 1:9000) s += sin(l + k * x);",
    "s = doubling(60, x);",
};

static const char FUNCTIONS[] = "functions { real doubling(int n, real x) { return n < 1 ? x : "
                                "doubling(n - 1, sin(x)) + doubling(n - 1, cos(x)); } }";

static void *raise_soon(void *interrupt) {
    usleep(30000);
    mc_interrupt_set(interrupt, true);
    return NULL;
}

typedef enum { IN_OPENING, IN_DENSITY, IN_FIT, IN_OPTIMUM } place;

static bool work(mc_model *model, place place, mc_failure **error) {
    double position = 0.5, lp, gradient;
    mc_fit_options options = mc_fit_defaults();
    options.save = false;
    if (place == IN_DENSITY)
        return mc_model_log_density(model, &position, &lp, &lp, &gradient, error);
    if (place == IN_OPTIMUM)
        return mc_model_optimize(model, NULL, 0, error);
    return mc_fit_run(model, &options, error);
}

static void expect_interrupt(const char *blocks, const char *loop, place place,
                             const char *engine) {
    char statements[256], text[1024];
    (void)snprintf(statements, sizeof statements, "real s = 0; %s", loop);
    int length = snprintf(text, sizeof text, "%s", FUNCTIONS);
    (void)snprintf(text + length, sizeof text - length, blocks, statements);
    mc_interrupt *interrupt = mc_interrupt_new();
    mc_model_options options = {.path = scratch_write("endless.stan", text),
                                .engine = engine,
                                .use = place == IN_OPTIMUM ? MC_USE_MODE : MC_USE_FIT,
                                .listener.interrupt = interrupt};
    mc_failure *error = NULL;
    mc_model *model = place == IN_OPENING ? NULL : mc_model_open(&options, &error);
    if (error)
        fail_msg("%s", mc_failure_message(error));
    pthread_t raiser;
    assert_int_equal(pthread_create(&raiser, NULL, raise_soon, interrupt), 0);
    assert_false(model ? work(model, place, &error) : mc_model_open(&options, &error) != NULL);
    pthread_join(raiser, NULL);
    if (!mc_failure_is_interrupt(error))
        fail_msg("%s\n%s", text, mc_failure_message(error));
    mc_failure_free(error);
    mc_model_free(model);
    mc_interrupt_free(interrupt);
}

static void opening_stops(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(ENDLESS); i++)
        expect_interrupt("transformed data { real x = 0.5; %s } parameters { real p; } "
                         "model { p ~ normal(s, 1); }",
                         ENDLESS[i], IN_OPENING, NULL);
    expect_interrupt("parameters { real p; } model { real x = 0.5; %s p ~ normal(s, 1); }",
                     ENDLESS[1], IN_OPENING, NULL);
}

static void densities_stop_in_both_engines(void **state) {
    (void)state;
    const char *blocks = "parameters { real x; } model { %s target += s; }";
    for (size_t i = 0; i < COUNT_OF(ENDLESS); i++) {
        expect_interrupt(blocks, ENDLESS[i], IN_DENSITY, "native");
        for (place p = IN_DENSITY; p <= IN_OPTIMUM; p++)
            expect_interrupt(blocks, ENDLESS[i], p, "evaluator");
    }
}

static void generated_quantities_stop(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(ENDLESS); i++)
        expect_interrupt("parameters { real x; } model { x ~ normal(0, 1); } "
                         "generated quantities { %s }",
                         ENDLESS[i], IN_FIT, "evaluator");
}

static void a_model_works_again_once_it_is_lowered(void **state) {
    (void)state;
    mc_interrupt *interrupt = mc_interrupt_new();
    mc_model_options options = {.path = scratch_write("m.model", "priors { x ~ normal(0, 1); }"),
                                .listener.interrupt = interrupt};
    mc_model *model = mc_model_open(&options, NULL);
    mc_interrupt_set(interrupt, true);
    assert_null(mc_model_open(&options, NULL));
    assert_false(work(model, IN_FIT, NULL));
    assert_false(work(model, IN_DENSITY, NULL));
    mc_interrupt_set(interrupt, false);
    assert_true(work(model, IN_DENSITY, NULL));
    mc_model_free(model);
    mc_interrupt_free(interrupt);
}

typedef struct {
    mc_interrupt *interrupt;
    int reports, endings;
} reading;

static void raise_while_reading(void *context, const char *file, double share) {
    reading *seen = context;
    assert_true(!file || (share > 0 && share < 0.5));
    seen->reports += file != NULL;
    seen->endings += file == NULL;
    mc_interrupt_set(seen->interrupt, true);
}

static void reading_a_table_stops(void **state) {
    (void)state;
    const char *paths[] = {scratch_write("long.csv", "y,a,b,c,d,e,f,g\n"), NULL};
    FILE *file = fopen(paths[0], "ae");
    assert_non_null(file);
    for (int row = 0; row < 300000; row++)
        (void)fputs("1,,,,,,,\n", file);
    assert_int_equal(fclose(file), 0);
    reading seen = {mc_interrupt_new(), 0, 0};
    mc_model_options options = {
        .path = scratch_write("m.model", "data { column real y; } priors { x ~ normal(0, 1); }"),
        .data = {.paths = paths, .threads = 1}, /* Each further one would read further ahead. */
        .listener = {
            .context = &seen, .interrupt = seen.interrupt, .show_reading = raise_while_reading}};
    mc_failure *error = NULL;
    assert_null(mc_model_open(&options, &error));
    assert_true(mc_failure_is_interrupt(error));
    assert_true(seen.reports == 1 && seen.endings == 1);
    mc_failure_free(error);
    mc_interrupt_free(seen.interrupt);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(opening_stops),
        cmocka_unit_test(reading_a_table_stops),
        cmocka_unit_test(densities_stop_in_both_engines),
        cmocka_unit_test(generated_quantities_stop),
        cmocka_unit_test(a_model_works_again_once_it_is_lowered),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
