/* Draws each parameter after those that its prior reads, with the distribution's own generator,
 * and then unconstrains it. A start need not be an exact draw, so nothing is refused that
 * `simulate` would refuse: a statement that is no parameter's distribution is ignored, the last of
 * several distributions wins, and an element with none keeps the value that the caller gave it.
 * Each number is the median of three draws within its bounds; see _central_rng in the library. */
#include "compiler/forms/priors/starts.h"

#include "base/capacity.h"
#include "compiler/forms/predict/distributions.h"
#include "compiler/forms/predict/drawing.h"
#include "compiler/forms/priors/density_statements.h"
#include "compiler/forms/priors/runner.h"

#include <math.h>
#include <string.h>

enum { CANDIDATES = 3, MOST_ATTEMPTS = 32, LIKELY_CALLS = 12 };
enum { PLACE, LOWER, UPPER };

static const ast_type REAL = {.base = TYPE_REAL}, VECTOR = {.base = TYPE_VECTOR};

typedef struct {
    prior_sampler sampler;
    job *job;
    original_model original;
    machine *machine; /* NULL if nothing is drawn. */
    double *given;
} start_sampler;

typedef struct {
    const value *of[UPPER + 1]; /* Scalars, or shaped like the variable. */
} bound_values;

typedef struct {
    const model_info *info;
    const bound_values *bounds; /* By slot. */
    drawn_list variables;
    const term *dist;
} start_pass;

static ir_node *central(lowering *l, ir_node *const *candidates, ir_node *low, ir_node *high) {
    const value *arguments[] = {value_of(l, candidates[0]), value_of(l, candidates[1]),
                                value_of(l, candidates[2]), value_of(l, low), value_of(l, high)};
    const ast_type types[] = {REAL, REAL, REAL, REAL, REAL};
    return call_library_named(l, "_central_rng", "a start", types, arguments, COUNT_OF(types))
        ->scalar;
}

static ir_node *increment(lowering *l, ir_node *cell, ir_node *amount) {
    ir_node *zero = ir_int(&l->b, 0);
    ir_node *sum = ir_binary(&l->b, IR_IADD, ir_load(&l->b, cell, zero), amount);
    ir_store(&l->b, cell, zero, sum);
    return sum;
}

/* If too few attempts land inside, the last candidate is outside or NaN. */
static ir_node *draw_real(lowering *l, distribution_use use, ir_node *low, ir_node *high) {
    ir_builder *b = &l->b;
    ir_node *zero = ir_int(b, 0), *wanted = ir_int(b, CANDIDATES);
    ir_node *held = ir_alloc(b, IR_REAL, wanted, IR_FILL_NAN, NULL);
    ir_node *found = branch_flag(l, b->block), *attempts = branch_flag(l, b->block);
    ir_node *running = branch_flag(l, b->block);
    branch_set(l, running, true);
    ir_begin_while(b, running);
    ir_node *x = value_scalar(l, distribution_draw_untruncated(l, use), IR_REAL);
    ir_store(b, held, ir_load(b, found, zero), x);
    ir_node *is_inside =
        ir_binary(b, IR_AND, ir_binary(b, IR_LT, low, x), ir_binary(b, IR_LT, x, high));
    ir_node *count = increment(l, found, ir_convert(b, is_inside, IR_INT));
    ir_node *tried = increment(l, attempts, ir_int(b, 1));
    ir_node *goes_on = ir_binary(b, IR_AND, ir_binary(b, IR_ILT, count, wanted),
                                 ir_binary(b, IR_ILT, tried, ir_int(b, MOST_ATTEMPTS)));
    ir_store(b, running, zero, ir_convert(b, goes_on, IR_INT));
    ir_end(b);
    ir_node *candidates[CANDIDATES];
    for (int i = 0; i < CANDIDATES; i++)
        candidates[i] = ir_load(b, held, ir_int(b, i));
    return central(l, candidates, low, high);
}

static ir_node *limit_at(lowering *l, const start_pass *p, const density_piece *part, int side,
                         ir_node *const *at) {
    const value *each = part->companions[side];
    return each ? ir_convert(&l->b, value_element(l, each, at), IR_REAL)
                : value_scalar(l, p->bounds[p->dist->subject->slot].of[side], IR_REAL);
}

/* A vector or a matrix is drawn once, and only the elements outside their bounds are replaced. */
static void draw_container(lowering *l, const start_pass *p, distribution_use use) {
    const ast_layout *layout = p->dist->subject->layout;
    const value *place = use.piece->companions[PLACE];
    const value *result = distribution_draw_untruncated(l, use);
    if (layout->constraint == CONSTRAINT_SIMPLEX)
        result = call_library_named(l, "_inner_simplex", "a start", &VECTOR, &result, 1);
    value_match_all(l, place, result, "the outcome", "its draw");
    ir_node *at[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, place, place->rank, at);
    ir_node *x = value_element(l, result, at);
    value_put(l, place, at,
              central(l, VALUES(x, x, x), limit_at(l, p, use.piece, LOWER, at),
                      limit_at(l, p, use.piece, UPPER, at)));
    value_end_loops(l, place->rank);
}

static void draw_piece(lowering *l, density_piece *part, void *context) {
    const start_pass *p = context;
    ir_builder *b = &l->b;
    const value *place = part->companions[PLACE];
    distribution_use use = {.term = p->dist, .piece = part};
    if (place->rank) {
        draw_container(l, p, use);
        return;
    }
    ir_node *at[SHAPE_MAX_RANK] = {0}, *x;
    ir_node *low = limit_at(l, p, part, LOWER, at), *high = limit_at(l, p, part, UPPER, at);
    distribution_truncate(l, use, &low, &high);
    if (place->type == IR_INT) {
        x = value_scalar(l, distribution_draw_untruncated(l, use), IR_REAL);
        x = ir_unary(b, IR_TO_INT, ir_binary(b, IR_FMIN, ir_binary(b, IR_FMAX, x, low), high));
    } else {
        x = draw_real(l, use, low, high);
    }
    value_put(l, place, at, x);
}

/* Once for the variable, since a bound may be long work and its laws may be in a loop. */
static void find_bounds(lowering *l, const drawn *d, bound_values *found) {
    const ast_layout *layout = d->variable->layout;
    leaf part = {d->variable->name, layout, d->place, NULL};
    double least = layout->constraint == CONSTRAINT_POSITIVE_ORDERED ? 0 : -INFINITY;
    for (int side = LOWER; side <= UPPER; side++) {
        const value *bound = layout_bound(l, part, side == LOWER ? layout->lower : layout->upper);
        found->of[side] =
            bound ? bound : value_of(l, ir_real(&l->b, side == LOWER ? least : INFINITY));
    }
}

static bool draw_distribution(lowering *l, const ast_statement *statement) {
    start_pass *p = l->context;
    for (const drawn *d = p->variables.items; d < p->variables.items + p->variables.count; d++) {
        if (!(p->dist = term_find(&d->distributions, statement)))
            continue;
        const ast_expression *call = p->dist->call;
        density_piece whole = {
            call, .count = call->operands.count,
            .companions = {density_locate(l, call->operands.items[0], d->place)}};
        for (int side = LOWER; side <= UPPER; side++) {
            const value *bound = p->bounds[d->variable->slot].of[side];
            if (bound->rank)
                whole.companions[side] = density_locate(l, call->operands.items[0], bound);
        }
        pieces_visit(l, whole, whole.companions[PLACE], draw_piece, p);
        return true;
    }
    return false;
}

static void run_pass(const query *query, const bound_values *all, drawn_list variables) {
    const model_info *info = query->info;
    slice statements = drawing_slice_by(info->index, variables.items, variables.count, info->body);
    query_lower(query, &statements, draw_distribution,
                &(start_pass){info, all, .variables = variables});
}

static bool reads_any(const model_info *info, const drawn *d, drawn_list variables) {
    const bool *needs = drawing_slice_by(info->index, d, 1, info->body).needs;
    for (size_t i = 0; i < variables.count; i++)
        if (needs[variables.items[i].variable->slot])
            return true;
    return false;
}

/* The first value of a walk may have its prior after the loop, so the distributions that read
 * nothing of the group go first. */
static void draw_walks(const query *query, const bound_values *all, drawn_list group) {
    job *job = query->info->job;
    drawn_list rounds[2] = {0};
    for (const drawn *d = group.items; d < group.items + group.count; d++)
        for (size_t i = 0; i < d->distributions.count; i++) {
            drawn one = *d;
            one.distributions = (term_list){&d->distributions.items[i], 1, 1};
            drawn_list *round = &rounds[reads_any(query->info, &one, group)];
            LIST_PUSH(job, *round, one);
        }
    run_pass(query, all, rounds[0]);
    run_pass(query, all, rounds[1]);
}

static bool is_covered(const drawn *d) {
    for (size_t i = 0; i < d->distributions.count; i++)
        if (d->distributions.items[i].is_whole)
            return true;
    return false;
}

static void draw_group(const query *query, bound_values *all, const drawing_group *group) {
    lowering *l = query->l;
    const drawn *first = group->variables.items, *end = first + group->variables.count;
    for (const drawn *d = first; d < end; d++) {
        drawn bare = {.variable = d->variable, .reads_layout = true};
        run_pass(query, all, (drawn_list){&bare, 1, 1});
        if (d->distributions.count)
            find_bounds(l, d, &all[d->variable->slot]);
        if (!is_covered(d) || group->reads_itself)
            value_store(l, d->place, saved_declare_parameter(l, d->variable));
    }
    (group->reads_itself ? draw_walks : run_pass)(query, all, group->variables);
    for (const drawn *d = first; d < end; d++) {
        if (d->distributions.count && ast_is_ordered(d->variable->layout))
            drawing_sort(l, d);
        if (d->distributions.count && d->variable->type.base != TYPE_INT)
            saved_unconstrain(l, d->variable, d->place);
    }
}

static drawn describe(const model_info *info, const ast_variable *parameter) {
    term_list usable = {0}, distributions = info->distributions[parameter->slot];
    for (const term *dist = distributions.items; dist < distributions.items + distributions.count;
         dist++) {
        ast_type outcome = dist->call->function->parameters.items[0]->type;
        if (drawing_suits_constraint(info->job, dist) && !distribution_refusal(info, dist) &&
            !dist->parts.is_censored &&
            (parameter->type.base != TYPE_INT || ast_is_scalar(outcome)))
            LIST_PUSH(info->job, usable, *dist);
    }
    return (drawn){parameter, usable, model_info_shape(info, parameter), .reads_layout = true};
}

/* The continuous parameters that have a distribution, and all the parameters that those read. */
static drawn_list find_involved(const model_info *info) {
    drawn_list all = {0}, involved = {0};
    for (ast_block block = BLOCK_PARAMETERS; block <= BLOCK_PRIORS; block++)
        for (size_t i = 0; i < info->unit->declared[block].count; i++)
            if (info->unit->declared[block].items[i]->role == VARIABLE_PARAMETER)
                LIST_PUSH(info->job, all, describe(info, info->unit->declared[block].items[i]));
    const bool *needs = model_info_slice(info).needs;
    for (size_t before = SIZE_MAX; involved.count != before;) {
        before = involved.count;
        involved.count = 0;
        for (const drawn *d = all.items; d < all.items + all.count; d++)
            if (needs[d->variable->slot] ||
                (d->distributions.count && d->variable->type.base != TYPE_INT))
                LIST_PUSH(info->job, involved, *d);
        needs = drawing_slice(info, involved.items, involved.count, info->body).needs;
    }
    return involved;
}

static void prepare(void *argument) {
    start_sampler *s = argument;
    const model_info *info = densities_model_info(s->job, s->original);
    const lowered *model = info->unit->model;
    drawn_list involved = find_involved(info);
    if (involved.count == 0)
        return;
    const ir_argument arguments[] = {
        {"position", IR_REAL, IR_INPUT, (int64_t)model->dimension},
        {"discrete", IR_INT, IR_INPUT, (int64_t)model->discrete_count},
        {"new_position", IR_REAL, IR_OUTPUT, (int64_t)model->dimension}};
    query query = query_begin_with(info, arguments, COUNT_OF(arguments));
    lowering *l = query.l;
    l->position = ir_argument_buffer(&l->b, LOWERED_POSITION);
    l->discrete = ir_argument_buffer(&l->b, LOWERED_DISCRETE);
    for (drawn *d = involved.items; d < involved.items + involved.count; d++) {
        d->place = value_new(l, d->shape, IR_FILL_ZERO, d->variable->name);
        function_bind(l, d->variable, d->place);
        query_note_read(&query, d->variable);
    }
    drawing_groups groups = drawing_order(info, involved, info->index, info->body);
    bound_values *all = JOB_ARRAY(s->job, bound_values, info->first_clone + 1);
    for (size_t i = 0; i < groups.count; i++)
        draw_group(&query, all, &groups.items[i]);
    s->sampler.is_involved = query.reads;
    s->given = JOB_BLOCK(s->job, double, model->dimension + 1);
    s->machine = runner_finish(l, LIKELY_CALLS);
}

static bool draw(const prior_sampler *sampler, random_stream *random, double *position) {
    const start_sampler *s = (const start_sampler *)sampler;
    const lowered *plain = s->original.plain;
    memcpy(s->given, position, plain->dimension * sizeof *position);
    machine_set_random(s->machine, random);
    if (machine_call(s->machine, 0, (void *[]){s->given, plain->discrete_start, position}) ==
        RUN_OK)
        return true;
    *s->original.shortages += machine_is_exhausted(s->machine);
    return false;
}

/* Starts must not depend on how much memory there is, so a lack of it fails the model's calls. */
const prior_sampler *starts_find_sampler(job *job, original_model original) {
    start_sampler *s = JOB_NEW(job, start_sampler);
    *s = (start_sampler){.sampler.draw = draw, .job = job, .original = original};
    if (!job_run(job, prepare, s))
        *s->original.shortages += capacity_was_short(job);
    return s->machine ? &s->sampler : NULL;
}
