/* Every definition in the library parses, and every one with concrete types passes the checker.
 * Generic ones must pass for at least one choice of argument types. */
#include "compiler/check/check.h"
#include "compiler/check/library.h"
#include "grammar/parse.h"
#include "tests/support/testing.h"

#include <stdio.h>

static const ast_type samples[] = {{.base = TYPE_VECTOR},
                                   {.base = TYPE_INT, .depth = 1},
                                   {.base = TYPE_REAL, .depth = 1},
                                   {.base = TYPE_MATRIX},
                                   {.base = TYPE_REAL},
                                   {.base = TYPE_VECTOR, .depth = 1},
                                   {.base = TYPE_ROW_VECTOR}};

typedef struct {
    job *job;
    const library_entry *entry;
    size_t sample;
} trial;

static ast_type sample_for(ast_type type, size_t sample) {
    if (type.base < TYPE_AUTO)
        return type;
    ast_type chosen = samples[sample];
    bool is_flat = ast_rank(chosen) == 1;
    if (type.base == TYPE_INTS)
        chosen = samples[1];
    else if ((type.base == TYPE_LIST && chosen.depth == 0))
        chosen = samples[2];
    else if ((type.base == TYPE_VECTORS && chosen.base != TYPE_VECTOR) ||
             ((type.base == TYPE_SEQUENCE || type.base == TYPE_REALS) && !is_flat) ||
             (type.base == TYPE_CONTAINER && ast_rank(chosen) == 0))
        chosen = samples[0];
    chosen.depth += type.depth;
    return chosen;
}

static void check_entry(void *argument) {
    const trial *trial = argument;
    const ast_function *function = parse_definition(trial->job, library_text(trial->entry));
    size_t count = function->parameters.count;
    ast_type *types = JOB_ARRAY(trial->job, ast_type, count);
    for (size_t i = 0; i < count; i++)
        types[i] = sample_for(function->parameters.items[i]->type, trial->sample);
    (void)check_resolve(check_new(trial->job), function->name, types, count, function->where);
}

static void every_definition_checks(void **state) {
    (void)state;
    size_t failures = 0;
    for (size_t i = 0; i < library_entry_count; i++) {
        trial trial = {job_new(), &library_entries[i], 0};
        const char *first_error = NULL;
        for (; trial.sample < COUNT_OF(samples) && !job_run(trial.job, check_entry, &trial);
             trial.sample++)
            first_error =
                first_error ? first_error : job_format(trial.job, "%s", job_error(trial.job));
        if (trial.sample == COUNT_OF(samples)) {
            (void)printf("[%s] %s\n", library_name(trial.job, trial.entry), first_error);
            failures++;
        }
        job_free(trial.job);
    }
    assert_int_equal(failures, 0);
}

static void names_are_found_with_all_their_overloads(void **state) {
    (void)state;
    job *job = job_new();
    for (size_t i = 0, count = 0; i < library_entry_count; i += count) {
        assert_ptr_equal(library_find(library_name(job, &library_entries[i]), &count),
                         &library_entries[i]);
        assert_true(count > 0);
    }
    size_t count = 0;
    (void)library_find("normal_l", &count);
    assert_int_equal(count, 0);
    job_free(job);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_definition_checks),
                                       cmocka_unit_test(names_are_found_with_all_their_overloads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
