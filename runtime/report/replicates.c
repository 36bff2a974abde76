#include "runtime/report/replicates.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

enum { MOST_OUTCOMES = 4, MOST_ELEMENTS = 10000, LEAST_RESAMPLED = 100 };
enum { MOST_REPLICATES = 400, LEAST_REPLICATES = 100, MOST_NUMBERS = 20000000 };

static bool is_usable(const outcome *outcome, const double *row, size_t element, bool with_blanks) {
    const censored_value *ends = outcome->censoring;
    bool is_blank = ends ? !isfinite(ends[element].least) && !isfinite(ends[element].most)
                         : outcome->observed && isnan(outcome->observed[element]);
    is_blank |= outcome->weights && !(outcome->weights[element] > 0);
    return !isnan(row[outcome->offset + element]) && (with_blanks || !is_blank);
}

static check begin_check(job *job, const outcome *outcome, const double *row, bool with_blanks) {
    check made = {.outcome = outcome};
    size_t size = shape_size(&outcome->shape);
    for (size_t element = 0; element < size; element++)
        made.usable += is_usable(outcome, row, element, with_blanks);
    size_t wanted = MIN(made.usable, MOST_ELEMENTS);
    made.elements = JOB_ARRAY(job, size_t, wanted);
    made.observed = outcome->observed ? JOB_ARRAY(job, double, wanted) : NULL;
    made.censoring = outcome->censoring ? JOB_ARRAY(job, censored_value, wanted) : NULL;
    made.weights = outcome->weights ? JOB_ARRAY(job, double, wanted) : NULL;
    /* Random thinning, unlike taking every nth row, cannot alias with a pattern in the data. */
    random_stream random = random_seeded(1, 0, RANDOM_OUTPUT);
    for (size_t element = 0, left = made.usable; element < size; element++) {
        if (!is_usable(outcome, row, element, with_blanks) ||
            random_uniform(&random) * (double)left-- >= (double)(wanted - made.count))
            continue;
        if (made.observed)
            made.observed[made.count] = outcome->observed[element];
        if (made.observed && outcome->censoring) {
            censored_value ends = made.censoring[made.count] = outcome->censoring[element];
            if (isfinite(ends.least) || isfinite(ends.most))
                made.observed[made.count] = isfinite(ends.least) ? ends.least : ends.most;
        }
        if (made.weights)
            made.weights[made.count] = outcome->weights[element];
        made.elements[made.count++] = element;
    }
    return made;
}

check_list replicates_match(job *job, quantity *table, check_list checks) {
    size_t width = table->width;
    size_t count = MIN(MAX(MOST_NUMBERS / MAX(width, 1), LEAST_REPLICATES), MOST_REPLICATES);
    count = MIN(count, table->draw_count);
    check_list made = {0};
    LIST_PUSH_ALL(job, made, checks.items, checks.count);
    for (check *one = made.items; one < made.items + made.count; one++) {
        one->replicates = JOB_BLOCK(job, double, one->count *count);
        one->replicate_count = count;
    }
    size_t block = MIN(quantity_block_size(table), count), step = table->draw_count / count;
    double *rows = JOB_BLOCK(job, double, block *width);
    for (size_t first = 0; first < count; first += block) {
        size_t taken = MIN(block, count - first);
        quantity_fill(job, table, first * step, step, taken, rows);
        for (check *one = made.items; one < made.items + made.count; one++)
            for (size_t r = 0; r < taken; r++)
                for (size_t i = 0; i < one->count; i++)
                    one->replicates[(first + r) * one->count + i] =
                        rows[r * width + one->outcome->offset + one->elements[i]];
    }
    job_block_free(job, rows);
    return made;
}

check_list replicates_draw(job *job, quantity *table, outcome_list outcomes, bool with_blanks) {
    double *row = JOB_BLOCK(job, double, table->width + 1);
    quantity_fill(job, table, 0, 1, 1, row);
    check_list checks = {0};
    for (size_t k = 0; k < outcomes.count && checks.count < MOST_OUTCOMES; k++) {
        if (outcomes.items[k].refusal)
            continue;
        check made = begin_check(job, &outcomes.items[k], row, with_blanks);
        if (made.count)
            LIST_PUSH(job, checks, made);
    }
    job_block_free(job, row);
    return replicates_match(job, table, checks);
}

/* Systematic sampling, at evenly spaced points of the weights' running total. */
check replicates_resample(job *job, const check *weighted) {
    check made = *weighted;
    if (!weighted->weights)
        return made;
    made.count = MAX(weighted->count, LEAST_RESAMPLED);
    made.weights = NULL;
    made.elements = JOB_ARRAY(job, size_t, made.count);
    made.observed = made.observed ? JOB_ARRAY(job, double, made.count) : NULL;
    made.censoring = made.censoring ? JOB_ARRAY(job, censored_value, made.count) : NULL;
    made.replicates = JOB_BLOCK(job, double, made.count *made.replicate_count);
    double total = gsl_stats_mean(weighted->weights, 1, weighted->count) * (double)weighted->count;
    double passed = weighted->weights[0];
    for (size_t i = 0, from = 0; i < made.count; i++) {
        while (from + 1 < weighted->count &&
               passed < total * ((double)i + 0.5) / (double)made.count)
            passed += weighted->weights[++from];
        made.elements[i] = weighted->elements[from];
        if (made.observed)
            made.observed[i] = weighted->observed[from];
        if (made.censoring)
            made.censoring[i] = weighted->censoring[from];
        for (size_t r = 0; r < made.replicate_count; r++)
            made.replicates[r * made.count + i] = replicates_at(weighted, r, from);
    }
    return made;
}

bool replicates_are_binary(const check *check) {
    return check->outcome->is_integer &&
           gsl_stats_max(check->replicates, 1, check->count * check->replicate_count) <= 1;
}

double replicates_rank(const check *check, size_t element, double value, random_stream *random) {
    size_t below = 0, ties = 0;
    for (size_t r = 0; r < check->replicate_count; r++) {
        below += replicates_at(check, r, element) < value;
        ties += replicates_at(check, r, element) == value;
    }
    return ((double)(below + random_below(random, ties + 1)) + 0.5) /
           (double)(check->replicate_count + 1);
}

/* With none beyond it, the value stays at its limit, which is already surprising. */
double *replicates_complete(job *job, const check *check) {
    double *values = job_copy(job, check->observed, check->count, sizeof *values);
    for (size_t i = 0; i < check->count; i++)
        for (size_t r = 0; replicates_is_censored(check, i) && r < check->replicate_count; r++) {
            double drawn = replicates_at(check, (i + r) % check->replicate_count, i);
            if (drawn >= check->censoring[i].least && drawn <= check->censoring[i].most) {
                values[i] = drawn;
                break;
            }
        }
    return values;
}

double *replicates_means(job *job, const check *check) {
    double *means = JOB_ARRAY(job, double, check->count);
    for (size_t r = 0; r < check->replicate_count; r++)
        for (size_t i = 0; i < check->count; i++)
            means[i] += replicates_at(check, r, i) / (double)check->replicate_count;
    return means;
}
