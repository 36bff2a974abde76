#include "runtime/predict/simulation.h"

#include "base/printable.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Both steps as one function, whose last value is 1 if the second was rejected. */
typedef struct {
    draw_function function;
    const draw_function *steps[2];
    bool is_strict; /* That rejection is then a failure, so that it can be explained. */
} both_steps;

typedef struct {
    const both_steps *code;
    draw_workspace *steps[2];
    double *row;
    size_t last;
} both_workspace;

static void workspace_free(draw_workspace *held) {
    both_workspace *work = (both_workspace *)held;
    for (size_t i = 0; i < COUNT_OF(work->steps); i++)
        work->code->steps[i]->workspace_free(work->steps[i]);
    free(work->row);
    free(work);
}

static draw_workspace *workspace_new(const draw_function *function) {
    both_workspace *work = calloc(1, sizeof *work);
    if (!work)
        return NULL;
    const both_steps *code = work->code = (const both_steps *)function;
    for (size_t i = 0; i < COUNT_OF(work->steps); i++)
        work->steps[i] = code->steps[i]->workspace_new(code->steps[i]);
    work->row = calloc(1, code->steps[0]->width * sizeof(double) + JOB_BLOCK_SLACK);
    if (work->steps[0] && work->steps[1] && work->row)
        return (draw_workspace *)work;
    workspace_free((draw_workspace *)work);
    return NULL;
}

static run_status run(draw_workspace *held, double *row, uint64_t draw_key, random_stream *random,
                      double *values) {
    both_workspace *work = (both_workspace *)held;
    const draw_function *prior = work->code->steps[0], *completion = work->code->steps[1];
    /* Predictions from these draws, with the same seed, must not use the same numbers again. */
    *random = random_seeded(random_bits(random), 0, RANDOM_SAMPLER);
    run_status status = prior->run(work->steps[work->last = 0], row, draw_key, random, work->row);
    if (status != RUN_OK)
        return status;
    status = completion->run(work->steps[work->last = 1], work->row, draw_key, random, values);
    values[completion->width] = status == RUN_REJECT;
    if (status != RUN_REJECT || work->code->is_strict)
        return status;
    for (size_t i = 0; i < completion->width; i++)
        values[i] = i < prior->width ? work->row[i] : NAN;
    return RUN_OK;
}

static const char *explain(job *job, draw_workspace *held) {
    const both_workspace *work = (both_workspace *)held;
    return work->code->steps[work->last]->explain(job, work->steps[work->last]);
}

static const model *with_outcomes(job *job, const simulation *request) {
    model *whole = job_copy(job, request->model, 1, sizeof *whole);
    LIST(model_variable) variables = {0};
    for (size_t i = 0; i < whole->variable_count; i++)
        LIST_PUSH(job, variables, whole->variables[i]);
    for (size_t i = 0; i < request->outcomes.count; i++) {
        const outcome *each = &request->outcomes.items[i];
        if (each->refusal)
            continue;
        LIST_PUSH(job, variables,
                  ((model_variable){.name = each->name,
                                    .role = ROLE_GENERATED,
                                    .is_integer = each->is_integer,
                                    .shape = each->shape,
                                    .offset = whole->output_count + each->offset,
                                    .declared = each->where,
                                    .lower = -INFINITY,
                                    .upper = INFINITY}));
    }
    whole->variables = variables.items;
    whole->variable_count = variables.count;
    whole->output_count = request->completion->width;
    return whole;
}

typedef struct {
    job *job;
    quantity *table;
    size_t draw;
    double *values;
} retrial;

static void try_again(void *argument) {
    const retrial *r = argument;
    quantity_fill(r->job, r->table, r->draw, 1, 1, r->values);
}

static void report_rejections(retrial *r, both_steps *code, size_t count) {
    code->is_strict = true;
    if (count == r->table->draw_count)
        try_again(r);
    if (job_run(r->job, try_again, r))
        return;
    const char *cause = job_error(r->job), *word = strstr(cause, "error:");
    job_warn(r->job,
             "warning: in %s of %s the prior is too extreme to draw from, so their outcomes are "
             "nan. The first is:\n%.*snote:%s",
             printable_count(r->job, count), printable_amount(r->job, r->table->draw_count, "draw"),
             word ? (int)(word - cause) : 0, cause, word ? word + strlen("error:") : cause);
}

draws *simulation_run(job *job, const simulation *request) {
    size_t width = request->completion->width + 1, total = request->chains * request->length;
    both_steps *code = JOB_NEW(job, both_steps);
    *code = (both_steps){{width, NULL, workspace_new, workspace_free, run, explain},
                         .steps = {request->prior, request->completion}};
    quantity *table = JOB_NEW(job, quantity);
    *table = (quantity){.width = width,
                        .draw_count = total,
                        .threads = request->threads,
                        .seed = request->seed,
                        .function = &code->function,
                        .row_size = request->prior->width};
    draws *kept = draws_new(job, with_outcomes(job, request), request->chains, NULL);
    draws_resize(kept, request->length);
    size_t block_size = quantity_block_size(table), rejections = 0;
    retrial first = {job, table, 0, JOB_BLOCK(job, double, block_size *width)};
    for (size_t start = 0; start < total; start += block_size) {
        size_t count = MIN(block_size, total - start);
        quantity_fill(job, table, start, 1, count, first.values);
        for (size_t i = 0, draw = start; i < count; i++, draw++) {
            const double *row = first.values + i * width;
            if (row[width - 1] != 0 && rejections++ == 0)
                first.draw = draw;
            draws_store(kept, draw / request->length, draw % request->length,
                        (double[STAT_COUNT]){[STAT_ACCEPT] = 1}, row);
        }
    }
    if (rejections)
        report_rejections(&first, code, rejections);
    job_block_free(job, first.values);
    return kept;
}
