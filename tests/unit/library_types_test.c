/* Every definition in the library parses, and every one with concrete types passes the checker.
 * Generic ones must pass for at least one choice of argument types. Each states its facts. */
#include "compiler/analysis/functions.h"
#include "compiler/check/check.h"
#include "compiler/library/library.h"
#include "tests/support/testing.h"

#include <stdio.h>
#include <string.h>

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
    const ast_function *function = library_parse(trial->job, trial->entry);
    /* A process is checked only in priors, where the tests of processes put it. */
    if (fact_find(function->facts, FACT_PROCESS))
        return;
    size_t count = function->parameters.count;
    ast_type *types = JOB_ARRAY(trial->job, ast_type, count);
    for (size_t i = 0; i < count; i++) {
        /* A template is checked only with a distribution, which the tests of wrappers give it. */
        if (function->parameters.items[i]->type.base == TYPE_DISTRIBUTION)
            return;
        types[i] = sample_for(function->parameters.items[i]->type, trial->sample);
    }
    (void)check_resolve_in(trial->job, check_new(trial->job), function->name, types, count,
                           function->where);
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

static size_t missing(const ast_function *function, bool is_stated, const char *what) {
    if (!is_stated)
        (void)printf("%s must state %s\n", function->name, what);
    return !is_stated;
}

static bool defines(job *job, const char *prefix, const ast_function *density, const char *part) {
    return library_facts(job_format(job, "%s%s_%s", prefix, function_stem(job, density), part));
}

static size_t missing_of_family(job *job, const ast_function *f) {
    const struct {
        const char *word;
        bool is_there;
    } facts[] = {{"bounds", defines(job, "_", f, "lower") || defines(job, "_", f, "upper") ||
                                defines(job, "_", f, "support")},
                 {"tails", defines(job, "", f, "lcdf") && defines(job, "", f, "lccdf")},
                 {"rng", defines(job, "", f, "rng")},
                 {"mean", defines(job, "_", f, "mean")},
                 {"location_scale", fact_find(f->facts, FACT_LOCATION_SCALE)},
                 {"pymc", fact_find(f->facts, FACT_PYMC)}};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        count += missing(f, facts[i].is_there != fact_has_word(f->facts, FACT_LACKS, facts[i].word),
                         job_format(job, "its %s, or else that it @lacks them", facts[i].word));
    location_scale_form form = function_location_scale(f->facts);
    bool is_in_range =
        form.location && form.scale && MAX(form.location, form.scale) < f->parameters.count;
    return count + missing(f, is_in_range || !fact_find(f->facts, FACT_LOCATION_SCALE),
                           "the numbers of its location and scale");
}

static size_t missing_of_wrapper(job *job, const ast_function *f) {
    bool is_drawn = defines(job, "", f, "rng") && defines(job, "", f, "mean");
    bool is_spelt = fact_find(f->facts, FACT_PYMC);
    return missing(f, defines(job, "", f, "lpdf") && defines(job, "", f, "lpmf"),
                   "both densities") +
           missing(f, is_drawn || fact_find(f->facts, FACT_DRAWS_INNER), "its rng and mean") +
           missing(f, is_spelt || fact_has_word(f->facts, FACT_LACKS, "pymc"), "its PyMC spelling");
}

static bool is_number(ast_type type) {
    return ast_is_scalar(type) || (type.base == TYPE_COMPLEX && type.depth == 0);
}

static size_t missing_of(job *job, const ast_function *f) {
    if (f->name[0] == '_')
        return fact_find(f->facts, FACT_WRAPPER) ? missing_of_wrapper(job, f) : 0;
    bool has_rows = f->result.base != TYPE_VOID && !is_number(f->result), is_generic = false;
    for (size_t i = 0; i < f->parameters.count; i++) {
        has_rows |= !is_number(f->parameters.items[i]->type);
        is_generic |= f->parameters.items[i]->type.base >= TYPE_AUTO;
    }
    bool states_rows = false;
    for (const char *const *use = (const char *[]){"apart", "summed", "pooled", "ordered", NULL};
         *use; use++)
        states_rows |= fact_has_word(f->facts, FACT_ROWS, *use);
    size_t count = missing(f, !has_rows || states_rows, "how it treats @rows");
    if (!function_ends_in(f, SUFFIX_DENSITY))
        return count;
    const char *ranks = fact_find(f->facts, FACT_RANKS);
    count += missing(f, ranks ? strlen(ranks) == f->parameters.count : !is_generic, "its @ranks");
    /* A regression form has the facts of its plain distribution. */
    if (fact_find(f->facts, FACT_REGRESSION))
        return count + missing(f, fact_find(f->facts, FACT_PYMC), "its @pymc spelling");
    return count + missing_of_family(job, f);
}

static void every_definition_states_its_facts(void **state) {
    (void)state;
    job *job = job_new();
    size_t count = 0;
    for (size_t i = 0; i < library_entry_count; i++)
        count += missing_of(job, library_parse(job, &library_entries[i]));
    job_free(job);
    assert_int_equal(count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_definition_checks),
                                       cmocka_unit_test(every_definition_states_its_facts),
                                       cmocka_unit_test(names_are_found_with_all_their_overloads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
