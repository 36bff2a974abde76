#include "runtime/predict/simulation.h"

#include "base/printable.h"
#include "runtime/predict/thinning.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* How a draw went. */
enum { DRAW_PLAIN, DRAW_REPEATED, DRAW_INCOMPLETE, DRAW_KIND_COUNT };

/* All the steps as one function, whose last value is one of those. */
typedef struct {
    draw_function function;
    const draw_function *const *steps;
    int explained; /* A draw of this kind is a failure, so that it can be explained. */
} all_steps;

typedef struct {
    const all_steps *code;
    draw_workspace *steps[SIMULATION_STEP_COUNT];
    double *row;
    simulation_step last;
    bool is_exhausted;
} steps_workspace;

static void workspace_free(draw_workspace *held) {
    steps_workspace *work = (steps_workspace *)held;
    for (size_t i = 0; i < SIMULATION_STEP_COUNT; i++)
        if (work->steps[i])
            work->code->steps[i]->workspace_free(work->steps[i]);
    free(work->row);
    free(work);
}

static draw_workspace *workspace_new(const draw_function *function) {
    steps_workspace *work = calloc(1, sizeof *work);
    if (!work)
        return NULL;
    const all_steps *code = work->code = (const all_steps *)function;
    bool is_whole = (work->row = calloc(1, function->width * sizeof(double) + JOB_BLOCK_SLACK));
    for (size_t i = 0; is_whole && i < SIMULATION_STEP_COUNT; i++)
        if (code->steps[i])
            is_whole = (work->steps[i] = code->steps[i]->workspace_new(code->steps[i]));
    if (is_whole)
        return (draw_workspace *)work;
    workspace_free((draw_workspace *)work);
    return NULL;
}

/* Stops at the first step that fails. The workspace's row then has what the earlier ones gave. */
static run_status try_once(steps_workspace *work, random_stream *random, double *values) {
    size_t width = work->code->function.width - 1;
    for (size_t i = 0; i < width; i++)
        values[i] = NAN;
    run_status status = RUN_OK;
    for (simulation_step step = 0; status == RUN_OK && step < SIMULATION_STEP_COUNT; step++) {
        if (!work->steps[step])
            continue;
        memcpy(work->row, values, width * sizeof *values);
        status = work->code->steps[work->last = step]->run(work->steps[step], work->row,
                                                           random_bits(random), random, values);
    }
    return status;
}

static run_status run(draw_workspace *held, double *row, uint64_t draw_key, random_stream *random,
                      double *values) {
    (void)row, (void)draw_key;
    steps_workspace *work = (steps_workspace *)held;
    size_t width = work->code->function.width - 1;
    /* Predictions from these draws, with the same seed, must not use the same numbers again. */
    *random = random_seeded(random_bits(random), 0, RANDOM_SAMPLER);
    for (int tries = 1;; tries++) {
        run_status status = try_once(work, random, values);
        int kind = status == RUN_OK ? tries > 1 : DRAW_INCOMPLETE;
        if (status == RUN_REJECT && work->last != SIMULATION_GENERATED)
            kind = DRAW_REPEATED;
        values[width] = kind;
        if (status == RUN_OK || status == RUN_FATAL || work->last == SIMULATION_PRIOR ||
            kind == work->code->explained)
            return status;
        if (kind == DRAW_INCOMPLETE) {
            memcpy(values, work->row, width * sizeof *values);
            return RUN_OK;
        }
        if ((work->is_exhausted = tries == DRAW_MOST_TRIES))
            return status;
    }
}

static const char *explain(job *job, draw_workspace *held) {
    const steps_workspace *work = (steps_workspace *)held;
    const char *cause = work->code->steps[work->last]->explain(job, work->steps[work->last]);
    return work->is_exhausted ? job_format(job, "%s\n" DRAW_EXHAUSTED, cause, DRAW_MOST_TRIES)
                              : cause;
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
    whole->output_count = request->steps[SIMULATION_OUTCOMES]->width;
    return whole;
}

typedef struct {
    job *job;
    quantity *table;
    size_t draw, count; /* The first draw of its kind, and how many there are. */
    double *values;
} retrial;

static void try_again(void *argument) {
    const retrial *r = argument;
    quantity_fill(r->job, r->table, r->draw, 1, 1, r->values);
}

/* Returns "12 of 4,000 draws". */
static const char *report(retrial *r, const char *level, const char *what) {
    job *job = r->job;
    const char *share = job_format(job, "%s of %s", printable_count(job, r->count),
                                   printable_amount(job, r->table->draw_count, "draw"));
    if (job_run(job, try_again, r))
        return share;
    const char *cause = job_error(job), *word = strstr(cause, "error:");
    job_warn(job, "%s: %s %s. The first is:\n%.*snote:%s", level, share, what,
             word ? (int)(word - cause) : 0, cause, word ? word + strlen("error:") : cause);
    return share;
}

static void report_incomplete(retrial *r, verdict *verdict) {
    if (r->count == r->table->draw_count)
        try_again(r);
    const char *share = report(r, "warning", "could not be completed");
    verdict->line = "Not trusted: some of these draws from the prior are undefined.";
    LIST_PUSH(r->job, verdict->problems,
              ((problem){.cause = "undefined",
                         .message = job_format(r->job,
                                               "In %s the prior is too extreme to draw from, so "
                                               "their outcomes or generated quantities are nan.",
                                               share),
                         .advice = "Narrow the priors, or bound the parameters."}));
}

draws *simulation_run(job *job, const simulation *request, verdict *verdict) {
    size_t width = request->steps[SIMULATION_OUTCOMES]->width + 1;
    thinning thin = thinning_choose(job, request->rows, thinning_width(request->outcomes),
                                    request->chains, request->length, "the simulation has");
    size_t total = request->chains * thin.length;
    all_steps *code = JOB_NEW(job, all_steps);
    *code = (all_steps){{width, NULL, workspace_new, workspace_free, run, explain},
                        .steps = job_copy(job, request->steps, 1, sizeof request->steps)};
    quantity *table = JOB_NEW(job, quantity);
    *table = (quantity){.width = width,
                        .draw_count = total,
                        .threads = request->threads,
                        .seed = request->seed,
                        .function = &code->function};
    draws *kept = draws_new(job, with_outcomes(job, request), request->chains, NULL);
    draws_resize(kept, thin.length);
    size_t block_size = quantity_block_size(table);
    double *block = JOB_BLOCK(job, double, block_size *width);
    retrial kinds[DRAW_KIND_COUNT] = {0};
    for (size_t chain = 0; chain < request->chains; chain++)
        for (size_t index = 0; index < thin.length; index += block_size) {
            size_t draw = chain * request->length + index * thin.step;
            size_t count = MIN(block_size, thin.length - index);
            quantity_fill(job, table, draw, thin.step, count, block);
            for (size_t i = 0; i < count; i++, draw += thin.step) {
                const double *row = block + i * width;
                retrial *kind = &kinds[(size_t)row[width - 1]];
                *kind =
                    (retrial){job, table, kind->count ? kind->draw : draw, kind->count + 1, block};
                draws_store(kept, chain, index + i, (double[STAT_COUNT]){[STAT_ACCEPT] = 1}, row);
            }
        }
    verdict->line = "These are independent draws from the prior. No data were fitted.";
    if (kinds[code->explained = DRAW_REPEATED].count)
        report(&kinds[DRAW_REPEATED], "note", "were rejected by the model, and made again");
    if (kinds[code->explained = DRAW_INCOMPLETE].count)
        report_incomplete(&kinds[DRAW_INCOMPLETE], verdict);
    job_block_free(job, block);
    return kept;
}
