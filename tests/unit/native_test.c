/* Building and caching native code, and carrying on when that cannot be done. */
#include "compiler/backend/native/cache.h"
#include "tests/support/engines.h"
#include "tests/support/testing.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Multiplies its argument by a number, and by a second that is held as data. */
static engine *scaling(job *job, double factor) {
    ir_argument argument = {"x", IR_REAL, IR_OUTPUT, 2};
    ir_builder b = ir_begin_function(job, "scale", &argument, 1);
    double *ones = JOB_BLOCK(job, double, 2);
    ones[0] = ones[1] = 1;
    ir_node *data = ir_data_buffer(&b, ir_data_new(job, IR_REAL, ones, 2, "ones"));
    ir_node *x = ir_argument_buffer(&b, 0), *i = ir_begin_for(&b, ir_int(&b, 2));
    ir_node *product = ir_binary(&b, IR_MUL, ir_load(&b, x, i), ir_load(&b, data, i));
    ir_store(&b, x, i, ir_binary(&b, IR_MUL, product, ir_real(&b, factor)));
    ir_end(&b);
    const ir_function *function = ir_end_function(&b);
    return engine_new(job, engines_program(job, &function, 1));
}

/* Asks for native code and checks the answer. Returns the problem, or NULL. */
static const char *run(job *lasting, double factor) {
    job *job = job_new();
    engine *engine = scaling(job, factor);
    engine_start_native(engine);
    const char *problem = engine_await_native(engine);
    double x[] = {1, 2};
    assert_int_equal(machine_call(engines_machine(job, engine), 0, (void *[]){x}), RUN_OK);
    assert_near(x[1], 2 * factor, 0);
    problem = problem ? job_format(lasting, "%s", problem) : NULL;
    job_free(job);
    return problem;
}

static const char *in_home(job *job, const char *name) {
    return job_format(job, "%s/%s", getenv("XDG_CACHE_HOME"), name);
}

static size_t find(job *job, const char *pattern, const char **first) {
    glob_t found;
    size_t count = glob(in_home(job, pattern), 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    if (first && count)
        *first = job_format(job, "%s", found.gl_pathv[0]);
    globfree(&found);
    return count;
}

static void write_file(const char *path, const char *mode, const char *contents) {
    FILE *file = fopen(path, mode);
    assert_non_null(file);
    fputs(contents, file);
    fclose(file);
}

static void restore_path(void *path) {
    setenv("PATH", path, true);
}

/* Leaves only this script, or nothing, to be found as the compiler. */
static void replace_compiler(job *job, const char *script) {
    const char *path = getenv("PATH"), *compiler = in_home(job, "cc");
    job_defer(job, restore_path, job_format(job, "%s", path));
    if (script) {
        write_file(compiler, "w", job_format(job, "#!/bin/sh\nPATH='%s'\n%s\n", path, script));
        chmod(compiler, S_IRWXU);
    }
    setenv("PATH", in_home(job, ""), true);
}

static void count_builds(job *job) {
    replace_compiler(job, "touch \"$0.$$\"; exec cc \"$@\"");
}

static void other_data_reuse_the_cached_code(void **state) {
    count_builds(*state);
    assert_null(run(*state, 0.123));
    assert_null(run(*state, 4.567));
    assert_int_equal(find(*state, "cc.*", NULL), 1);
    assert_int_equal(find(*state, "mcmcc/*", NULL), 1);
    struct stat status;
    stat(in_home(*state, "mcmcc"), &status);
    assert_int_equal(status.st_mode & 0777, 0700);
}

static void a_damaged_entry_is_built_again(void **state) {
    count_builds(*state);
    const char *entry = "";
    assert_null(run(*state, 3));
    assert_int_equal(find(*state, "mcmcc/*", &entry), 1);
    assert_int_equal(truncate(entry, 5000), 0);
    assert_null(run(*state, 3));
    write_file(entry, "r+", "damage");
    assert_null(run(*state, 3));
    assert_null(run(*state, 3));
    assert_int_equal(find(*state, "cc.*", NULL), 3);
}

static void two_builds_may_race(void **state) {
    engine *engines[] = {scaling(*state, 3), scaling(*state, 3)};
    for (size_t i = 0; i < COUNT_OF(engines); i++)
        engine_start_native(engines[i]);
    for (size_t i = 0; i < COUNT_OF(engines); i++)
        assert_null(engine_await_native(engines[i]));
    assert_int_equal(find(*state, "mcmcc/*", NULL), 1);
}

static void the_cache_stays_bounded(void **state) {
    const char *folder = cache_folder(*state);
    for (int i = 0; i < CACHE_MOST_ENTRIES + 5; i++)
        write_file(job_format(*state, "%s/old%d.so", folder, i), "w", "");
    assert_null(run(*state, 3));
    assert_int_equal(find(*state, "mcmcc/*", NULL), CACHE_MOST_ENTRIES);
    assert_int_equal(find(*state, "mcmcc/old*", NULL), CACHE_MOST_ENTRIES - 1);
}

static void no_compiler_is_a_reason(void **state) {
    replace_compiler(*state, NULL);
    assert_contains(run(*state, 3), "no C compiler");
}

static void a_failing_compiler_is_quoted(void **state) {
    replace_compiler(*state, "echo 'cc: error: out of order' >&2; exit 1");
    assert_contains(run(*state, 3), "failed: error: out of order");
    assert_int_equal(find(*state, "mcmcc/*", NULL), 0);
}

static void an_unusable_cache_is_a_reason(void **state) {
    chmod(cache_folder(*state), 0777);
    assert_contains(run(*state, 3), "other users");
    write_file(in_home(*state, "file"), "w", "");
    setenv("XDG_CACHE_HOME", in_home(*state, "file"), true);
    assert_contains(run(*state, 3), "cannot be written");
}

static void freeing_the_job_stops_the_build(void **state) {
    replace_compiler(*state, "touch \"$TMPDIR/started\"; sleep 20; touch \"$0.finished\"");
    job *job = job_new();
    engine_start_native(scaling(job, 3));
    while (!find(*state, "mcmcc/*/started", NULL))
        usleep(1000);
    job_free(job);
    assert_int_equal(find(*state, "mcmcc/*", NULL) + find(*state, "cc.*", NULL), 0);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, engines_set_up, engines_tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(other_data_reuse_the_cached_code),
        TEST(a_damaged_entry_is_built_again),
        TEST(two_builds_may_race),
        TEST(the_cache_stays_bounded),
        TEST(no_compiler_is_a_reason),
        TEST(a_failing_compiler_is_quoted),
        TEST(an_unusable_cache_is_a_reason),
        TEST(freeing_the_job_stops_the_build),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
