#include "compiler/forms/predict/query.h"
#include "compiler/pipeline/passes.h"

#include "compiler/backend/engine/engine.h"
#include "compiler/forms/predict/centres.h"
#include "compiler/forms/predict/noise.h"
#include "compiler/ir/cost.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In all the calls. Optimising costs about as much as the first, and building native code as the
 * second. */
#define OPERATIONS_TO_OPTIMISE 1e5
#define OPERATIONS_TO_BUILD 2e8
/* A guess at how often a series is drawn before it settles. */
#define USUAL_PASSES 20

typedef struct {
    draw_function function;
    const ir_program *plain, *optimised;
    engine *engine;
    bool retries, iterates;
    const size_t *state_ends;
    size_t state_count, state_variable_count;
    span state_place;
} runnable;

struct draw_workspace {
    const runnable *code;
    machine *machine;
    void *arguments[QUERY_DRAW_KEY + 1];
    uint64_t draw_key[1 + JOB_BLOCK_SLACK / sizeof(uint64_t)];
    random_stream start; /* Of the last call. */
    bool is_unsettled;
};

query query_begin_with(const model_info *info, const ir_argument *arguments, size_t count) {
    lowering *l = function_begin(info->unit, NULL, PURPOSE_OUTPUT, "from_draw", arguments, count);
    l->frame->slots = JOB_ARRAY(l->job, const value *, info->unit->slot_count + 1);
    return (query){.info = info,
                   .l = l,
                   .reads = JOB_ARRAY(l->job, bool, info->unit->model->variables.count + 1)};
}

query query_begin_wide(const model_info *info, size_t row_width, size_t width, size_t call_count) {
    const ir_argument arguments[] = {{"row", IR_REAL, IR_INPUT, (int64_t)row_width},
                                     {"values", IR_REAL, IR_OUTPUT, (int64_t)width},
                                     {"before", IR_REAL, IR_INPUT, -1},
                                     {"after", IR_REAL, IR_OUTPUT, -1},
                                     {"draw_key", IR_INT, IR_INPUT, 1}};
    query begun = query_begin_with(info, arguments, COUNT_OF(arguments));
    begun.l->row = ir_argument_buffer(&begun.l->b, QUERY_ROW);
    begun.values = ir_argument_buffer(&begun.l->b, QUERY_VALUES);
    begun.width = width;
    begun.call_count = call_count;
    return begun;
}

query query_begin(const model_info *info, size_t width, size_t call_count) {
    return query_begin_wide(info, info->unit->model->output_count, width, call_count);
}

void query_fill(const query *query, double value) {
    ir_builder *b = &query->l->b;
    ir_store(b, query->values, ir_begin_for(b, ir_int(b, (int64_t)query->width)),
             ir_real(b, value));
    ir_end(b);
}

void query_note_read(const query *query, const ast_variable *parameter) {
    const global *g = model_info_global(query->info, parameter);
    for (size_t i = 0; i < value_members(query->l, g->shape).count; i++)
        query->reads[g->first_part + i] = true;
}

void query_bind(const query *query, const bool *needs) {
    lowering *l = query->l;
    for (ast_block block = BLOCK_DATA; block <= BLOCK_PRIORS; block++) {
        for (size_t i = 0; i < l->unit->declared[block].count; i++) {
            const ast_variable *variable = l->unit->declared[block].items[i];
            const global *g = model_info_global(query->info, variable);
            if (!needs[variable->slot] || l->frame->slots[variable->slot])
                continue;
            if (g->absence)
                job_fail(l->job, "%s", g->absence);
            if (g->imputed)
                function_bind(l, variable, saved_impute(l, variable));
            else if (variable->role == VARIABLE_PARAMETER)
                lower_declaration(l, variable);
            if (g->imputed || variable->role == VARIABLE_PARAMETER)
                query_note_read(query, g->imputed ? g->imputed : variable);
        }
    }
}

void query_bind_copy(const query *query, const ast_variable *variable, const value *shape,
                     const value *values) {
    const value *copy = value_new(query->l, shape, IR_FILL_NONE, variable->name);
    value_store(query->l, copy, values);
    function_bind(query->l, variable, copy);
}

/* This spares a small slice a look at every variable of the program. */
static bool may_need_binding(const query *query, const slice *slice) {
    ast_variables needed = slice->index ? slice_index_needed(slice->index) : (ast_variables){0};
    for (size_t i = 0; i < needed.count; i++) {
        const ast_variable *variable = needed.items[i];
        const global *g = model_info_global(query->info, variable);
        if (!query->l->frame->slots[variable->slot] &&
            (g->absence || g->imputed || variable->role == VARIABLE_PARAMETER))
            return true;
    }
    return !slice->index;
}

/* Several slices may need a process at the new rows, and they must all see one draw of it. */
static bool is_drawn_already(const lowering *l, const ast_statement *s) {
    const ast_variable *v = s->kind == STATEMENT_DECLARE ? s->variable : NULL;
    return v && v->process && v->value && function_is_call(v->value, SUFFIX_RNG) &&
           l->frame->slots[v->slot];
}

void query_lower(const query *query, const slice *slice,
                 bool (*intercept)(lowering *, const ast_statement *), void *context) {
    lowering *l = query->l;
    if (may_need_binding(query, slice))
        query_bind(query, slice->needs);
    l->intercept = intercept;
    l->context = context;
    for (size_t i = 0; i < slice->statements.count; i++) {
        if (!is_drawn_already(l, slice->statements.items[i]))
            lower_statement(l, slice->statements.items[i]);
        centres_clear_process(query, slice->statements.items[i]);
    }
    l->intercept = NULL;
}

static void workspace_free(draw_workspace *work) {
    if (!work)
        return;
    machine_free(work->machine);
    free(work->arguments[QUERY_BEFORE]);
    free(work->arguments[QUERY_AFTER]);
    free(work);
}

static draw_workspace *workspace_new(const draw_function *function) {
    draw_workspace *work = calloc(1, sizeof *work);
    if (!work)
        return NULL;
    work->code = (const runnable *)function;
    work->machine = machine_new(work->code->engine);
    for (size_t i = QUERY_BEFORE; i <= QUERY_AFTER; i++)
        work->arguments[i] = calloc(1, work->code->state_count * sizeof(double) + JOB_BLOCK_SLACK);
    if (!work->machine || !work->arguments[QUERY_BEFORE] || !work->arguments[QUERY_AFTER]) {
        workspace_free(work);
        return NULL;
    }
    machine_set_muted(work->machine, true);
    return work;
}

/* The least place, within its own variable, of an element that the last pass changed. */
static size_t first_change(const draw_workspace *work) {
    const uint64_t *before = work->arguments[QUERY_BEFORE], *after = work->arguments[QUERY_AFTER];
    size_t least = SIZE_MAX;
    for (size_t v = 0, start = 0; v < work->code->state_variable_count;
         start = work->code->state_ends[v++]) {
        size_t i = start;
        while (i < work->code->state_ends[v] && !memcmp(&before[i], &after[i], sizeof *after))
            i++;
        least = i < work->code->state_ends[v] ? MIN(least, i - start) : least;
    }
    return least;
}

/* A variable that reads itself has been drawn in the right order if the same random numbers give
 * the same values again when it starts from those values. Where each element reads only earlier
 * ones, a pass for each variable settles one more of them. Values that read one another in a
 * cycle may converge too, but their first elements go on changing. */
static run_status try_once(draw_workspace *work, random_stream *random) {
    const runnable *code = work->code;
    double *before = work->arguments[QUERY_BEFORE], *after = work->arguments[QUERY_AFTER];
    for (size_t i = 0; i < code->state_count; i++)
        before[i] = NAN;
    work->start = *random;
    run_status status = machine_call(work->machine, 0, work->arguments);
    for (size_t pass = 1; status == RUN_OK && code->state_count; pass++) {
        memcpy(before, after, code->state_count * sizeof *before);
        *random = work->start;
        status = machine_call(work->machine, 0, work->arguments);
        size_t changed = status == RUN_OK ? first_change(work) : 0;
        if (changed == SIZE_MAX)
            return RUN_OK;
        work->is_unsettled =
            !code->iterates || (status == RUN_OK && changed < pass / code->state_variable_count);
        if (work->is_unsettled)
            return RUN_FATAL;
    }
    /* The values that it rejected may not have been final, so this says nothing of the model. */
    return code->iterates && status == RUN_REJECT ? RUN_UNDEFINED : status;
}

static run_status run(draw_workspace *work, double *row, uint64_t draw_key, random_stream *random,
                      double *values) {
    work->arguments[QUERY_DRAW_KEY] = work->draw_key;
    work->draw_key[0] = draw_key;
    work->arguments[QUERY_ROW] = row;
    work->arguments[QUERY_VALUES] = values;
    work->is_unsettled = false;
    machine_set_random(work->machine, random);
    run_status status = try_once(work, random);
    for (int tries = 1; status == RUN_REJECT && work->code->retries && tries < DRAW_MOST_TRIES;
         tries++) {
        work->draw_key[0]++;
        status = try_once(work, random);
    }
    return status;
}

static const char *explain(job *job, draw_workspace *work) {
    const runnable *code = work->code;
    if (work->is_unsettled)
        return span_message(job, code->state_place, "error",
                            "this cannot be drawn, because it reads values that are drawn later\n"
                            "Write it as a loop in which each value depends on earlier ones.");
    machine *plain = machine_in_job(
        job, engine_new(job, lower_with_callbacks(job, code->plain, code->optimised)));
    random_stream random = work->start;
    machine_set_random(plain, &random);
    machine_set_muted(plain, true);
    run_status status = machine_call(plain, 0, work->arguments);
    span where;
    const char *cause = machine_failure(status == RUN_OK ? work->machine : plain, &where);
    if (code->retries && status == RUN_REJECT)
        cause = job_format(job, "%s\n" DRAW_EXHAUSTED, cause, DRAW_MOST_TRIES);
    return span_message(job, where, "error", cause);
}

const draw_function *query_finish(const query *query) {
    lowering *l = query->l;
    function_end(l, false);
    ir_entry *entry = l->assembly->program.entries.items;
    if (query->is_random && !query->has_own_streams)
        entry->function = noise_draw_ahead(l->job, entry->function);
    runnable *made = JOB_NEW(l->job, runnable);
    *made = (runnable){
        .function = {query->width, query->reads, workspace_new, workspace_free, run, explain},
        .plain = &l->assembly->program,
        .retries = query->retries,
        .iterates = query->iterates && query->state_count,
        .state_ends = query->state_ends.items,
        .state_variable_count = query->state_ends.count,
        .state_count = query->state_count,
        .state_place = query->state_place,
    };
    double work = ir_function_cost(made->plain, entry->function) * (double)query->call_count;
    work *= made->iterates ? fmin((double)query->state_count, USUAL_PASSES) : 1;
    pass_session session = {.skipped = query->info->original.skipped_passes,
                            .skips_rows = query->skips_rows,
                            .is_hot = !query->is_random && query->call_count > 1 &&
                                      work > OPERATIONS_TO_OPTIMISE};
    made->optimised = passes_run(l->job, made->plain, &session);
    made->engine = engine_new(l->job, made->optimised);
    engine_choice choice = query->info->original.engine_choice;
    if (choice == ENGINE_NATIVE || (choice == ENGINE_AUTO && work > OPERATIONS_TO_BUILD))
        engine_start_native(made->engine);
    if (choice == ENGINE_NATIVE)
        engine_await_native(made->engine);
    return &made->function;
}
