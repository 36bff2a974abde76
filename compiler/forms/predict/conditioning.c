/* The unknowns of a block of rows are drawn from their prior again and again, as the proposals of
 * an independence sampler whose weight is the density of the measurements. Each proposal renews the
 * state with probability mean(w) / max(w), so after n of them it is exact but for a chance of
 * (1 - mean(w) / max(w))^n. The sampler runs until the weights add up to many times the largest,
 * and then as long again, because the proposal that ends the first run tends to be a heavy one.
 *
 * A proposal that the model rejects has no weight. Each predicted outcome has a sampler of its own,
 * since none may read its own value. They share their random numbers, so those with equal weights
 * are drawn jointly. */
#include "compiler/forms/predict/conditioning.h"

#include "compiler/forms/predict/pieces.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SUMS, SUPPLIED };
enum { FEWEST_PROPOSALS = 128, MOST_ROWS_PROPOSED = 1 << 24, WEIGHTS_NEEDED = 10 };

typedef struct {
    const query *query;
    const new_rows *rows;
    const drawn *current;
    const value *sums;
} weighing;

static void weigh_piece(lowering *l, density_piece *p, void *context) {
    const weighing *w = context;
    const value *sums = p->companions[SUMS], *supplied = p->companions[SUPPLIED];
    ir_node *first[SHAPE_MAX_RANK];
    for (int d = 0; d < sums->rank; d++)
        first[d] = ir_int(&l->b, 0);
    if (supplied)
        ir_begin_if(&l->b, drawing_is_flagged(l, supplied, w->current->variable));
    ir_node *density = piece_density(l, p);
    value_put(l, sums, first, ir_binary(&l->b, IR_ADD, value_element(l, sums, first), density));
    value_end_loops(l, supplied != NULL);
}

static bool weigh_term(lowering *l, const ast_statement *statement) {
    weighing *w = l->context;
    const term *term = term_find(&w->current->distributions, statement);
    if (!term)
        return false;
    const ast_expression *outcome = term->call->operands.items[0];
    density_piece whole = {.call = term->call, .count = term->call->operands.count};
    whole.companions[SUMS] = density_locate(l, outcome, w->sums);
    if (w->current->keeps)
        whole.companions[SUPPLIED] = density_locate(l, outcome, w->current->keeps);
    pieces_visit(l, whole, NULL, weigh_piece, w);
    return true;
}

void conditioning_weigh(const query *query, const new_rows *rows, size_t offset) {
    const model_info *info = query->info;
    lowering *l = query->l;
    ir_builder *b = &l->b;
    for (size_t i = 0; i < rows->measured.count; i++) {
        drawn d = rows->measured.items[i];
        const ast_variable *original = model_info_original(info, d.variable);
        value *shape = value_shape(l, clones_shape(l, &rows->clones, original));
        shape->type = IR_REAL;
        d.keeps = new_rows_of_block(query, rows, original, rows->supplied[original->slot]);
        weighing w = {query, rows, &d, value_new(l, shape, IR_FILL_ZERO, NULL)};
        slice statements = new_rows_weighing_slice(info, rows, &d);
        query_lower(query, &statements, weigh_term, &w);

        size_t start = offset + outcome_tables_find_outcome(info, original) * rows->row_count;
        ir_node *at[SHAPE_MAX_RANK] = {0}, *first = ir_int(b, (int64_t)start);
        ir_store(b, query->values,
                 ir_binary(b, IR_IADD, first, ir_begin_for(b, ir_int(b, (int64_t)rows->row_count))),
                 ir_real(b, 0));
        ir_end(b);
        value_begin_loops(l, w.sums, w.sums->rank, at);
        bool has_rows = clones_axis(&rows->clones, original, 0) == AXIS_ROWS;
        ir_accumulate(b, query->values, has_rows ? ir_binary(b, IR_IADD, first, at[0]) : first,
                      value_element(l, w.sums, at));
        value_end_loops(l, w.sums->rank);
    }
}

typedef struct {
    size_t number; /* Among all the outcomes. */
    size_t offset, block_offset, row_width;
} predicted_outcome;

typedef struct {
    draw_function function;
    const draw_function *proposal;
    const measurements *measurements; /* May be NULL. */
    LIST(predicted_outcome) outcomes;
    size_t parameter_count, row_count, block_size, weights_offset;
    span where; /* Of a measurement. */
} repeater;

/* The weights are on the log scale, but their total is relative to the largest. */
typedef struct {
    double current, largest, total;
    bool is_weighted;
} sampler_state;

typedef struct {
    const repeater *code;
    draw_workspace *inner;
    double *row, *proposed;
    sampler_state *states;
    size_t first; /* The block's first row. */
    bool has_proposal, is_exhausted;
} repeater_workspace;

static void workspace_free(draw_workspace *held) {
    repeater_workspace *work = (repeater_workspace *)held;
    work->code->proposal->workspace_free(work->inner);
    free(work->row);
    free(work->proposed);
    free(work->states);
    free(work);
}

static draw_workspace *workspace_new(const draw_function *function) {
    const repeater *code = (const repeater *)function;
    repeater_workspace *work = calloc(1, sizeof *work);
    if (!work)
        return NULL;
    *work = (repeater_workspace){
        code, code->proposal->workspace_new(code->proposal),
        calloc(1, (code->parameter_count + 1) * sizeof(double) + JOB_BLOCK_SLACK),
        calloc(1, code->proposal->width * sizeof(double) + JOB_BLOCK_SLACK),
        .states = calloc(code->outcomes.count, sizeof(sampler_state))};
    if (work->inner && work->row && work->proposed && work->states)
        return (draw_workspace *)work;
    workspace_free((draw_workspace *)work);
    return NULL;
}

static double log_weight(const repeater_workspace *work, size_t own, sampler_state *state) {
    const repeater *code = work->code;
    const double *densities = work->proposed + code->weights_offset;
    double sum = 0;
    for (size_t other = 0; code->measurements && other < code->measurements->count; other++) {
        for (size_t k = 0; k < code->block_size; k++) {
            if (!measurements_count(code->measurements, own, other, work->first + k))
                continue;
            sum += densities[other * code->block_size + k];
            state->is_weighted = true;
        }
    }
    return sum;
}

/* Returns whether every sampler has seen enough weight. */
static bool take_proposal(repeater_workspace *work, size_t count, double log_uniform,
                          double *values) {
    const repeater *code = work->code;
    bool is_done = true;
    for (size_t i = 0; i < code->outcomes.count; i++) {
        const predicted_outcome *own = &code->outcomes.items[i];
        sampler_state *s = &work->states[i];
        double weight = log_weight(work, own->number, s);
        if (weight > s->largest) {
            s->total *= exp(s->largest - weight);
            s->largest = weight;
        }
        s->total += weight > -INFINITY ? exp(weight - s->largest) : 0;
        is_done &= !s->is_weighted || (s->total >= WEIGHTS_NEEDED && count >= FEWEST_PROPOSALS);
        if (!(log_uniform < weight - s->current))
            continue;
        s->current = weight;
        for (size_t c = 0; c < own->row_width; c++)
            memcpy(values + own->offset + c * code->row_count + work->first,
                   work->proposed + own->block_offset + c * code->block_size,
                   code->block_size * sizeof *values);
    }
    return is_done;
}

static bool is_weighted(const repeater_workspace *work) {
    for (size_t i = 0; i < work->code->outcomes.count; i++)
        if (work->states[i].is_weighted)
            return true;
    return false;
}

static run_status run_block(repeater_workspace *work, uint64_t draw_key, random_stream *random,
                            double *values) {
    const repeater *code = work->code;
    bool draws_levels = code->measurements && code->measurements->joins_rows;
    size_t most = MAX(MOST_ROWS_PROPOSED / code->block_size, (size_t)DRAW_MOST_TRIES);
    for (size_t i = 0; i < code->outcomes.count; i++)
        work->states[i] = (sampler_state){-INFINITY, -INFINITY, 0, false};
    work->row[code->parameter_count] = (double)work->first;
    work->has_proposal = false;
    bool has_enough_weight = false;
    for (size_t count = 1, last = DRAW_MOST_TRIES; count <= last; count++) {
        run_status status = code->proposal->run(
            work->inner, work->row, draw_key + (draws_levels ? count : 0), random, work->proposed);
        if (status == RUN_REJECT)
            continue;
        if (status != RUN_OK)
            return status;
        last = work->has_proposal ? last : most;
        work->has_proposal = true;
        if (take_proposal(work, count, log(random_uniform(random)), values) && !has_enough_weight) {
            has_enough_weight = true;
            last = is_weighted(work) ? 2 * count : count;
        }
    }
    work->is_exhausted = !has_enough_weight;
    return has_enough_weight ? RUN_OK : RUN_FATAL;
}

static run_status run(draw_workspace *held, double *row, uint64_t draw_key, random_stream *random,
                      double *values) {
    repeater_workspace *work = (repeater_workspace *)held;
    const repeater *code = work->code;
    memcpy(work->row, row, code->parameter_count * sizeof *row);
    work->is_exhausted = false;
    for (work->first = 0; work->first < code->row_count; work->first += code->block_size) {
        run_status status = run_block(work, draw_key, random, values);
        if (status != RUN_OK)
            return status;
    }
    return RUN_OK;
}

static const char *explain(job *job, draw_workspace *held) {
    const repeater_workspace *work = (repeater_workspace *)held;
    const repeater *code = work->code;
    const char *rows = code->block_size > 1 ? "the new rows, which share new levels"
                                            : job_format(job, "new row %zu", work->first + 1);
    if (work->is_exhausted && work->has_proposal)
        return span_message(
            job, code->where, "error",
            job_format(job,
                       "the measurements of %s are too precise, or too far from their prior, to "
                       "condition on\nAppend the rows to the fitted data with blank outcomes, fit "
                       "again, and predict with no data.",
                       rows));
    const char *cause = code->proposal->explain(job, work->inner);
    if (work->is_exhausted)
        cause = job_format(job, "%s\n" DRAW_EXHAUSTED, cause, DRAW_MOST_TRIES);
    return job_format(job, "%s\nThis is for %s.", cause, rows);
}

const draw_function *conditioning_repeat(const model_info *info, const new_rows *rows,
                                         const bool *is_wanted, prediction_function proposal,
                                         outcome_list outcomes) {
    repeater made = {{0, proposal.function->reads, workspace_new, workspace_free, run, explain},
                     proposal.function,
                     rows->measurements,
                     .parameter_count = info->unit->model->output_count,
                     .row_count = rows->row_count,
                     .block_size = rows->block->row_count};
    for (size_t number = 0, i = 0; i < outcomes.count; number++) {
        if (!is_wanted[number])
            continue;
        size_t size = shape_size(&outcomes.items[i].shape);
        LIST_PUSH(info->job, made.outcomes,
                  ((predicted_outcome){number, outcomes.items[i].offset,
                                       proposal.outcomes.items[i].offset, size / made.row_count}));
        made.function.width += size;
        made.weights_offset += shape_size(&proposal.outcomes.items[i++].shape);
    }
    if (rows->measured.count)
        made.where = rows->measured.items[0].distributions.items[0].statement->where;
    return job_copy(info->job, &made, 1, sizeof made);
}
