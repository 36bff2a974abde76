#include "runtime/comparison/folds.h"

#include "base/printable.h"
#include "runtime/data/labels.h"

static size_t *filled(job *job, size_t count, size_t value) {
    size_t *values = JOB_ARRAY(job, size_t, count + 1);
    for (size_t i = 0; i < count; i++)
        values[i] = value;
    return values;
}

static partition partition_new(job *job, const loo_fit *subject, size_t fold_count) {
    size_t count = subject->source.unit_count;
    return (partition){count, fold_count, .case_of = filled(job, count, NO_CASE),
                       .fold_of = filled(job, count, NO_REFIT)};
}

partition folds_of_cases(job *job, const loo_fit *subject, const size_t *cases, size_t count) {
    partition made = partition_new(job, subject, count);
    for (size_t f = 0; f < count; f++) {
        made.case_of[subject->case_units[cases[f]]] = cases[f];
        made.fold_of[subject->case_units[cases[f]]] = f;
    }
    return made;
}

/* A fold for each of so many things. The folds' sizes differ by at most one. */
static size_t *deal(job *job, const loo_fit *subject, size_t count, const char *noun,
                    size_t fold_count, uint64_t seed) {
    if (fold_count > count)
        job_fail(job, "%s: error: --kfold %zu needs as many %ss, but there are only %s",
                 subject->estimate.name, fold_count, noun, printable_count(job, count));
    size_t *folds = JOB_ARRAY(job, size_t, count);
    random_stream random = random_seeded(seed, 0, RANDOM_DATA);
    for (size_t i = 0; i < count; i++) {
        size_t other = random_below(&random, i + 1);
        folds[i] = folds[other];
        folds[other] = i % fold_count;
    }
    return folds;
}

partition folds_at_random(job *job, loo_fit *subject, size_t fold_count, uint64_t seed) {
    partition made = partition_new(job, subject, fold_count);
    const size_t *folds = deal(job, subject, subject->shared_count, "row", fold_count, seed);
    loo_begin_cases(job, subject, subject->units, subject->shared_count);
    for (size_t row = 0; row < subject->shared_count; row++) {
        made.case_of[subject->units[row]] = row;
        made.fold_of[subject->units[row]] = folds[row];
    }
    return made;
}

partition folds_of_groups(job *job, loo_fit *subject, const char *const *labels, size_t fold_count,
                          uint64_t seed) {
    label_dictionary groups = {0};
    for (size_t row = 0; row < subject->shared_count; row++)
        labels_add(job, &groups, labels[subject->units[row]]);
    labels_sort(job, &groups, DECIMAL_UNSTATED);
    size_t count = groups.labels.count;
    if (count < 2)
        job_fail(job, "%s: error: --by needs two groups or more, but every row is in %s",
                 subject->estimate.name, labels_list(job, (label_set){1, groups.labels.items}));
    const size_t *folds = fold_count ? deal(job, subject, count, "group", fold_count, seed) : NULL;
    partition made = partition_new(job, subject, fold_count ? fold_count : count);
    made.takes_whole_rows = true;
    for (size_t unit = 0; unit < made.unit_count; unit++) {
        int64_t group = labels[unit] ? labels_find(&groups, labels[unit]) : -1;
        if (group >= 0)
            made.fold_of[unit] = folds ? folds[group] : (size_t)group;
    }
    size_t *firsts = JOB_ARRAY(job, size_t, count);
    for (size_t row = subject->shared_count; row-- > 0;) {
        size_t unit = subject->units[row];
        firsts[made.case_of[unit] = (size_t)labels_find(&groups, labels[unit])] = unit;
    }
    loo_begin_cases(job, subject, firsts, count);
    subject->labels = groups.labels.items;
    return made;
}

partition folds_of_future(job *job, loo_fit *subject, size_t count) {
    if (count >= subject->shared_count)
        job_fail(job, "%s: error: --future %zu leaves nothing to fit, since there are only %s",
                 subject->estimate.name, count,
                 printable_amount(job, subject->shared_count, "row"));
    partition made = partition_new(job, subject, count);
    made.takes_whole_rows = made.blanks_later_folds = true;
    const size_t *last = subject->units + subject->shared_count - count;
    loo_begin_cases(job, subject, last, count);
    for (size_t f = 0; f < count; f++)
        made.case_of[last[f]] = f;
    for (size_t unit = last[0]; unit < made.unit_count; unit++)
        made.fold_of[unit] =
            made.case_of[unit] == NO_CASE ? made.fold_of[unit - 1] : made.case_of[unit];
    return made;
}

fold_contents folds_take(job *job, const partition *all, size_t number, size_t only_case) {
    int64_t *cases = JOB_ARRAY(job, int64_t, all->unit_count + 1);
    size_t *successors = JOB_ZEROED_BLOCK(job, size_t, all->unit_count + 1);
    fold_contents made = {.fold = {cases, .takes_whole_rows = all->takes_whole_rows}};
    for (size_t unit = 0; unit < all->unit_count; unit++) {
        size_t own = all->fold_of[unit], scored = all->case_of[unit];
        if (own == number || (all->blanks_later_folds && own != NO_REFIT && own > number))
            cases[unit] = UNIT_BLANK;
        if (own != number || scored == NO_CASE || (only_case != NO_CASE && scored != only_case))
            continue;
        if (!successors[scored]) {
            LIST_PUSH(job, made.cases, scored);
            successors[scored] = made.cases.count;
        }
        cases[unit] = (int64_t)successors[scored];
        LIST_PUSH(job, made.case_of_row, successors[scored] - 1);
    }
    job_block_free(job, successors);
    made.fold.case_count = made.cases.count;
    return made;
}
