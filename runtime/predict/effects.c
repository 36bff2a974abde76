/* Each of these runs one or two other functions of a draw, and combines their results. */
#include "runtime/predict/effects.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    draw_function function;
    const draw_function *parts[2]; /* An average has only the first. */
    const row_groups *groups;
    size_t row_count;
    size_t offset; /* Of the second part's values, if they are laid over the first's. */
} effect;

typedef struct {
    const effect *code;
    draw_workspace *inner[2];
    size_t running; /* The part that ran last. */
    double *values; /* Of the first part. */
} effect_workspace;

static void workspace_free(draw_workspace *held) {
    effect_workspace *work = (effect_workspace *)held;
    for (size_t i = 0; i < COUNT_OF(work->inner); i++)
        if (work->inner[i])
            work->code->parts[i]->workspace_free(work->inner[i]);
    free(work->values);
    free(work);
}

static draw_workspace *workspace_new(const draw_function *function) {
    effect_workspace *work = calloc(1, sizeof *work);
    if (!work)
        return NULL;
    const effect *code = work->code = (const effect *)function;
    work->values = calloc(1, code->parts[0]->width * sizeof(double) + JOB_BLOCK_SLACK);
    bool is_whole = work->values;
    for (size_t i = 0; is_whole && i < COUNT_OF(work->inner) && code->parts[i]; i++) {
        work->inner[i] = code->parts[i]->workspace_new(code->parts[i]);
        is_whole = work->inner[i];
    }
    if (is_whole)
        return (draw_workspace *)work;
    workspace_free((draw_workspace *)work);
    return NULL;
}

static const char *explain(job *job, draw_workspace *held) {
    const effect_workspace *work = (effect_workspace *)held;
    return work->code->parts[work->running]->explain(job, work->inner[work->running]);
}

static run_status run_part(effect_workspace *work, size_t part, double *row, uint64_t draw_key,
                           random_stream *random, double *values) {
    work->running = part;
    return work->code->parts[part]->run(work->inner[part], row, draw_key, random, values);
}

static run_status subtract(draw_workspace *held, double *row, uint64_t draw_key,
                           random_stream *random, double *values) {
    effect_workspace *work = (effect_workspace *)held;
    random_stream same = *random;
    run_status status = run_part(work, 0, row, draw_key, &same, work->values);
    if (status == RUN_OK)
        status = run_part(work, 1, row, draw_key, random, values);
    for (size_t i = 0; status == RUN_OK && i < work->code->function.width; i++)
        values[i] -= work->values[i];
    return status;
}

static effect *pair_new(job *job, const draw_function *first, const draw_function *second,
                        size_t variable_count) {
    bool *reads = JOB_ARRAY(job, bool, variable_count + 1);
    for (size_t i = 0; i < variable_count; i++)
        reads[i] = first->reads[i] || second->reads[i];
    return JOB_KEEP(job,
                    (effect){{first->width, reads, workspace_new, workspace_free, NULL, explain},
                             .parts = {first, second}});
}

const draw_function *effects_subtract(job *job, const draw_function *first,
                                      const draw_function *second, size_t variable_count) {
    effect *made = pair_new(job, first, second, variable_count);
    made->function.run = subtract;
    return &made->function;
}

static run_status overlay(draw_workspace *held, double *row, uint64_t draw_key,
                          random_stream *random, double *values) {
    effect_workspace *work = (effect_workspace *)held;
    run_status status = run_part(work, 0, row, draw_key, random, values);
    if (status == RUN_OK)
        status = run_part(work, 1, row, draw_key, random, work->values);
    if (status == RUN_OK)
        memcpy(values + work->code->offset, work->values,
               work->code->parts[1]->width * sizeof *values);
    return status;
}

const draw_function *effects_overlay(job *job, const draw_function *whole,
                                     const draw_function *part, size_t offset,
                                     size_t variable_count) {
    effect *made = pair_new(job, whole, part, variable_count);
    made->function.run = overlay;
    made->offset = offset;
    return &made->function;
}

/* Separate sums let the additions overlap. */
static double weighted_sum(const double *values, const size_t *rows, const double *weights,
                           size_t count) {
    enum { SUMS = 4 };
    double sums[SUMS] = {0};
    size_t i = 0;
    for (; i + SUMS <= count; i += SUMS)
        for (size_t k = 0; k < SUMS; k++)
            sums[k] += weights[i + k] * values[rows[i + k]];
    for (; i < count; i++)
        sums[0] += weights[i] * values[rows[i]];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static double group_mean(const row_groups *groups, size_t group, const double *values) {
    size_t first = groups->starts[group], count = groups->starts[group + 1] - first;
    const size_t *rows = groups->rows + first;
    const double *weights = groups->weights + first;
    double sum = count ? weighted_sum(values, rows, weights, count) : NAN, total = 0;
    if (!isnan(sum))
        return sum;
    sum = 0;
    for (size_t i = 0; i < count; i++) {
        if (isnan(values[rows[i]]))
            continue;
        sum += weights[i] * values[rows[i]];
        total += weights[i];
    }
    return total > 0 ? sum / total : NAN;
}

/* The outcomes' elements lie one after another, each with a value for every row. */
static run_status average(draw_workspace *held, double *row, uint64_t draw_key,
                          random_stream *random, double *values) {
    effect_workspace *work = (effect_workspace *)held;
    const effect *code = work->code;
    size_t count = code->groups->count;
    run_status status = run_part(work, 0, row, draw_key, random, work->values);
    for (size_t i = 0; status == RUN_OK && i < code->function.width; i++)
        values[i] = group_mean(code->groups, i % count, work->values + i / count * code->row_count);
    return status;
}

const draw_function *effects_average(job *job, const draw_function *function,
                                     outcome_list *outcomes, const row_groups *groups) {
    size_t row_count = outcomes->items[0].shape.extents[0];
    for (outcome *each = outcomes->items; each < outcomes->items + outcomes->count; each++) {
        each->shape.extents[0] = groups->count;
        each->shape.labels[0] = NULL;
        each->offset = each->offset / row_count * groups->count;
        each->is_integer = false;
        each->observed = NULL;
    }
    effect made = {{function->width / row_count * groups->count, function->reads, workspace_new,
                    workspace_free, average, explain},
                   {function},
                   groups,
                   .row_count = row_count};
    return &JOB_KEEP(job, made)->function;
}
