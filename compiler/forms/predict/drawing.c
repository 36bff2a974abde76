#include "compiler/forms/predict/drawing.h"

#include "compiler/forms/predict/centres.h"
#include "compiler/forms/predict/distributions.h"
#include "compiler/forms/predict/innovations.h"
#include "compiler/forms/predict/joint.h"
#include "compiler/forms/predict/level_streams.h"
#include "compiler/forms/predict/support.h"

#include <math.h>

enum { PLACE, COUNTS, KEEPS, GIVEN, KEYS };

typedef struct {
    const model_info *info;
    drawn_list variables;
    drawing_goal goal;
    bool is_conditional;
    const drawn *current;
    const term *term;
    slice_index *index; /* Of the body, or NULL. */
} drawing_pass;

drawn drawn_new(job *job, const ast_variable *variable, const term_list *terms) {
    drawn made = {.variable = variable};
    for (size_t i = 0; i < terms->count; i++)
        if (terms->items[i].subject == variable && terms->items[i].is_distribution)
            LIST_PUSH(job, made.distributions, terms->items[i]);
    return made;
}

drawn drawn_own(const model_info *info, const ast_variable *variable) {
    return drawn_new(info->job, variable, &info->distributions[variable->slot]);
}

drawn *drawn_find(drawn_list variables, const ast_variable *variable) {
    for (size_t i = 0; i < variables.count; i++)
        if (variables.items[i].variable == variable)
            return &variables.items[i];
    return NULL;
}

drawn drawn_parameter(lowering *l, const model_info *info, const ast_variable *variable) {
    drawn made = drawn_own(info, variable);
    made.shape = model_info_shape(info, variable);
    made.given = variable->has_reference ? binding_zeros(l, made.shape) : NULL;
    return made;
}

/* In the priors block, bounds are part of the distribution. Elsewhere they only cut it off. */
static const ast_layout *cutting_layout(const ast_variable *variable) {
    return variable->role == VARIABLE_PARAMETER && variable->block == BLOCK_PARAMETERS
               ? variable->layout
               : NULL;
}

static slice cut_for_drawing(slice made, const drawn *variables, size_t count,
                             ast_statements body) {
    made.draws_roots = true;
    for (const drawn *each = variables; each < variables + count; each++) {
        const ast_layout *layout =
            each->reads_layout ? each->variable->layout : cutting_layout(each->variable);
        for (size_t i = 0; i < each->distributions.count; i++)
            LIST_PUSH(made.job, made.roots, each->distributions.items[i]);
        slice_want(&made, layout ? layout->lower : NULL);
        slice_want(&made, layout ? layout->upper : NULL);
        slice_want(&made, layout && each->reads_layout ? layout->offset : NULL);
        slice_want(&made, layout && each->reads_layout ? layout->multiplier : NULL);
    }
    slice_cut(&made, body);
    return made;
}

slice drawing_slice(const model_info *info, const drawn *variables, size_t count,
                    ast_statements body) {
    return cut_for_drawing(model_info_slice(info), variables, count, body);
}

slice drawing_slice_by(slice_index *index, const drawn *variables, size_t count,
                       ast_statements body) {
    return cut_for_drawing(slice_begin(index), variables, count, body);
}

/* Whether all the elements of each vector are independent draws from one distribution. */
static bool is_alike(const term *dist) {
    const ast_expression *call = dist->call, *outcome = call->operands.items[0];
    for (size_t i = 1; call->is_mapped && i < call->operands.count; i++)
        if (call->is_mapped[i])
            return false;
    for (; outcome->operands.count; outcome = outcome->operands.items[0])
        for (size_t i = 0; i < outcome->indices.count; i++)
            if (outcome->indices.items[i].kind != INDEX_SINGLE)
                return false;
    return call->is_mapped && ast_is_scalar(call->function->parameters.items[0]->type);
}

bool drawing_suits_constraint(job *job, const term *dist) {
    const ast_layout *layout = dist->subject->layout;
    if (layout->constraint == CONSTRAINT_NONE || ast_is_ordered(layout))
        return true;
    const ast_function *support = library_parse_part(job, dist->family, "support");
    return support && support->result_constraint == layout->constraint;
}

static const char *flat_refusal(const ast_layout *layout, bool is_conditional) {
    if (layout->constraint == CONSTRAINT_SIMPLEX)
        return NULL;
    if (layout->constraint != CONSTRAINT_NONE && !ast_is_ordered(layout))
        return "no statement gives it a distribution";
    if (!layout->lower || !layout->upper)
        return "its prior is improper, since no statement gives it a distribution";
    return is_conditional || (layout->lower->is_data && layout->upper->is_data)
               ? NULL
               : "it is flat between bounds that depend on other parameters";
}

const char *drawing_refusal(const model_info *info, const ast_variable *parameter,
                            bool is_conditional, span *where) {
    term_list distributions = info->distributions[parameter->slot];
    const term *weight = model_info_weight_on(info, parameter);
    if (weight) {
        *where = weight->statement->where;
        return "a statement weighs on it, but is neither its distribution nor an outcome's";
    }
    for (const term *dist = distributions.items; dist < distributions.items + distributions.count;
         dist++) {
        *where = dist->statement->where;
        if (distributions.count > 1 && dist->is_whole)
            return "it has several distributions";
        if (!drawing_suits_constraint(info->job, dist))
            return "this distribution does not have the support that it is declared with";
        if (distribution_refusal(info, dist))
            return distribution_refusal(info, dist);
    }
    if (info->jacobian.source && (*where = info->jacobian, !is_conditional))
        return "the program adjusts its Jacobian";
    *where = parameter->where;
    return distributions.count ? NULL : flat_refusal(parameter->layout, is_conditional);
}

static ir_node *first_element(lowering *l, const value *v) {
    ir_node *first[SHAPE_MAX_RANK];
    for (int d = 0; d < v->rank; d++)
        first[d] = ir_int(&l->b, 0);
    return value_element(l, v, first);
}

ir_node *drawing_is_flagged(lowering *l, const value *flags, const ast_variable *variable) {
    ir_node *first = first_element(l, flags), *at[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, flags, flags->rank, at);
    if (flags->rank)
        message_require(l, ir_binary(&l->b, IR_IEQ, value_element(l, flags, at), first), RUN_FATAL,
                        NULL,
                        "this takes several cells of '%s' at once, so give all or none of them",
                        variable->name);
    value_end_loops(l, flags->rank);
    return ir_convert(&l->b, first, IR_BOOL);
}

/* Opens a branch for an element, or a vector, that is to be drawn. Returns how many it opened. */
static int begin_unless_kept(lowering *l, const value *keeps, const ast_variable *variable) {
    if (!keeps)
        return 0;
    ir_node *is_kept = drawing_is_flagged(l, keeps, variable);
    ir_begin_if(&l->b, ir_unary(&l->b, IR_NOT, is_kept));
    return 1;
}

/* Truncation rescales the density, which can be ignored if the factor is free of parameters. */
static void add_bounds(lowering *l, const drawing_pass *p, distribution_use *use) {
    const ast_layout *layout = cutting_layout(p->current->variable);
    if (!layout || !distribution_can_be_bounded(p->info, p->term) || support_repeats(p->term))
        return;
    const ast_expression *bounds[] = {layout->lower, layout->upper};
    bool is_constant = true;
    for (size_t i = 1; i < p->term->call->operands.count; i++)
        is_constant &= p->term->call->operands.items[i]->is_data;
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        if (bounds[i] && ast_is_scalar(bounds[i]->type) &&
            (p->is_conditional || (is_constant && bounds[i]->is_data)))
            *(i ? &use->upper : &use->lower) = lower_expression(l, bounds[i]);
    if (layout->constraint == CONSTRAINT_POSITIVE_ORDERED && (is_constant || p->is_conditional))
        use->lower = value_of(l, ir_real(&l->b, 0));
}

static void put_probabilities(lowering *l, distribution_use use) {
    const density_piece *part = use.piece;
    const value *place = part->companions[PLACE];
    ir_node *level = ir_begin_for(&l->b, place->extents[0]);
    part->arguments[0] = value_of(l, ir_binary(&l->b, IR_IADD, level, ir_int(&l->b, 1)));
    value_put(l, place, &level, ir_unary(&l->b, IR_EXP, distribution_log_density(l, use)));
    ir_end(&l->b);
}

static void count_elements(lowering *l, const value *counts) {
    ir_node *at[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, counts, counts->rank, at);
    value_put(l, counts, at,
              ir_binary(&l->b, IR_IADD, value_element(l, counts, at), ir_int(&l->b, 1)));
    value_end_loops(l, counts->rank);
}

/* Each element has a multiplier of its own, or a change within a simplex would cancel. */
static void put_checksum(lowering *l, const drawing_pass *p, const density_piece *part) {
    ir_builder *b = &l->b;
    ir_node *zero = ir_int(b, 0), *at[SHAPE_MAX_RANK] = {0};
    ir_node *sum = ir_alloc(b, IR_REAL, ir_int(b, 1), IR_FILL_NONE, NULL);
    ir_node *count = ir_alloc(b, IR_REAL, ir_int(b, 1), IR_FILL_NONE, NULL);
    ir_store(b, count, zero, ir_real(b, 1));
    ir_store(b, sum, zero, ir_real(b, (double)(p->term - p->current->distributions.items)));
    for (size_t i = 1; i < part->count; i++) {
        value_list leaves = value_leaves(l, part->arguments[i]);
        for (const value **v = leaves.items; v < leaves.items + leaves.count; v++) {
            value_begin_loops(l, *v, (*v)->rank, at);
            ir_node *x = ir_convert(b, value_element(l, *v, at), IR_REAL);
            ir_node *next = ir_binary(b, IR_ADD, ir_load(b, count, zero), ir_real(b, 1));
            ir_store(b, count, zero, next);
            ir_accumulate(b, sum, zero, ir_binary(b, IR_MUL, x, ir_unary(b, IR_SQRT, next)));
            value_end_loops(l, (*v)->rank);
        }
    }
    const value *place = part->companions[PLACE];
    value_begin_loops(l, place, place->rank, at);
    value_put(l, place, at, ir_load(b, sum, zero));
    value_end_loops(l, place->rank);
}

static const value *find_value(lowering *l, const drawing_pass *p, distribution_use use) {
    if (p->goal == GOAL_INNOVATION)
        return innovations_find(l, use);
    if (centres_has(p->info, p->current->variable))
        return centres_value(l, use);
    if (p->current->is_moved)
        return innovations_apply(l, use);
    return p->goal == GOAL_DRAW ? support_keep_draw(l, p->info, use, distribution_draw(l, use))
                                : support_keep_mean(l, use, distribution_mean(l, use));
}

static void draw_piece(lowering *l, density_piece *part, void *context) {
    const drawing_pass *p = context;
    const value *place = part->companions[PLACE];
    if (p->current->joint) {
        joint_put(l, p->term, p->current, part, p->goal);
        return;
    }
    if (p->goal == GOAL_CHECKSUM) {
        put_checksum(l, p, part);
        return;
    }
    if (part->is_repeated)
        span_fail(l->job, l->b.where,
                  "this gives '%s' several distributions, so it cannot be drawn",
                  p->current->variable->name);
    int branches = begin_unless_kept(l, part->companions[KEEPS], p->current->variable);
    distribution_use use = {.term = p->term, .piece = part, .given = part->companions[GIVEN]};
    if (p->current->place->rank > p->current->shape->rank) {
        put_probabilities(l, use);
    } else {
        add_bounds(l, p, &use);
        const value *keys = part->companions[KEYS];
        ir_node *stream = keys ? level_streams_enter(l, first_element(l, keys)) : NULL;
        const value *result = find_value(l, p, use);
        if (place->rank)
            value_match_all(l, place, result, "the outcome", "its draw");
        /* A column of ints may be given a continuous distribution. */
        if (place->type == IR_INT && result->type == IR_REAL && place->rank == 0)
            result = call_library_named(l, "round", p->term->family, &(ast_type){.base = TYPE_REAL},
                                        &result, 1);
        value_store(l, place, result);
        if (stream)
            level_streams_leave(l, stream);
    }
    if (part->companions[COUNTS])
        count_elements(l, part->companions[COUNTS]);
    value_end_loops(l, branches);
}

static bool draw_term(lowering *l, const ast_statement *statement) {
    drawing_pass *p = l->context;
    p->term = NULL;
    for (size_t i = 0; !p->term && i < p->variables.count; i++) {
        p->current = &p->variables.items[i];
        p->term = term_find(&p->current->distributions, statement);
    }
    if (!p->term)
        return false;
    const ast_expression *call = p->term->call;
    const drawn *d = p->current;
    density_piece whole = {.call = call,
                           .count = p->term->drawn_count,
                           .companions = {d->place, d->counts, d->keeps, d->given, d->keys}};
    for (size_t i = 0; i < PIECE_MOST_COMPANIONS; i++)
        if (whole.companions[i])
            whole.companions[i] = density_locate(l, call->operands.items[0], whole.companions[i]);
    pieces_visit(l, whole, whole.companions[PLACE], draw_piece, p);
    return true;
}

static const value *new_counts(lowering *l, const drawn *d) {
    if (d->distributions.count == 0 ||
        (d->distributions.count == 1 && d->distributions.items[0].is_whole))
        return NULL;
    value *shape = value_shape(l, d->shape);
    shape->type = IR_INT;
    return value_new(l, shape, IR_FILL_ZERO, NULL);
}

static void check_counts(lowering *l, const drawn *d, bool needs_all) {
    if (!d->counts)
        return;
    ir_builder *b = &l->b;
    function_point_at(l, d->distributions.items[0].statement->where);
    int rank = d->counts->rank;
    ir_node *at[SHAPE_MAX_RANK] = {0}, *shown[SHAPE_MAX_RANK + 1] = {0};
    value_begin_loops(l, d->counts, rank, at);
    for (int k = 0; k < rank; k++)
        shown[k] = ir_binary(b, IR_IADD, at[k], ir_int(b, 1));
    ir_node *count = shown[rank] = value_element(l, d->counts, at);
    ir_node *least = ir_int(b, needs_all && (!d->given || d->keeps));
    if (d->missing)
        least = value_element(l, d->missing, at);
    if (needs_all && d->keeps)
        least = ir_binary(b, IR_ISUB, least, value_element(l, d->keeps, at));
    message_require(l,
                    ir_binary(b, IR_AND, ir_binary(b, IR_ILE, least, count),
                              ir_binary(b, IR_ILE, count, ir_int(b, 1))),
                    RUN_FATAL, shown, "%s%s has {} distributions, but drawing it needs exactly one",
                    d->variable->name, message_indices(l, rank));
    value_end_loops(l, rank);
}

static void run_pass(query *query, drawing_pass *p, ast_statements body, bool needs_all) {
    slice statements = cut_for_drawing(p->index ? slice_begin(p->index) : model_info_slice(p->info),
                                       p->variables.items, p->variables.count, body);
    for (size_t i = 0; i < p->variables.count; i++)
        p->variables.items[i].counts = new_counts(query->l, &p->variables.items[i]);
    query->is_random |= p->goal == GOAL_DRAW;
    query_lower(query, &statements, draw_term, p);
    for (size_t i = 0; i < p->variables.count; i++)
        check_counts(query->l, &p->variables.items[i], needs_all);
}

void drawing_replicate(query *query, drawn_list variables, ast_statements body, drawing_goal goal) {
    run_pass(query, &(drawing_pass){query->info, variables, .goal = goal}, body, false);
}

static void draw_flat(lowering *l, const drawn *d) {
    const ast_layout *layout = d->variable->layout;
    leaf part = {d->variable->name, layout, d->place, NULL};
    bool is_simplex = layout->constraint == CONSTRAINT_SIMPLEX;
    const value *lower = layout_bound(l, part, layout->lower);
    const value *upper = layout_bound(l, part, layout->upper);
    int rank = d->place->rank - is_simplex;
    ir_node *at[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, d->place, rank, at);
    int branches =
        begin_unless_kept(l, d->keeps ? value_at(l, d->keeps, at, rank) : NULL, d->variable);
    ast_type type = {.base = is_simplex || d->place->type == IR_INT ? TYPE_INT : TYPE_REAL};
    const char *name = type.base == TYPE_INT ? "discrete_range_rng" : "uniform_rng";
    const value *arguments[2];
    if (is_simplex) {
        name = "_flat_simplex_rng";
        arguments[0] = value_of(l, d->place->extents[rank]);
    } else {
        arguments[0] = value_of(l, layout_bound_at(l, part, lower, at));
        arguments[1] = value_of(l, layout_bound_at(l, part, upper, at));
    }
    ir_node *stream =
        d->keys ? level_streams_enter(l, first_element(l, value_at(l, d->keys, at, rank))) : NULL;
    value_store(l, value_at(l, d->place, at, rank),
                call_library_named(l, name, part.name, (ast_type[]){type, type}, arguments,
                                   2 - is_simplex));
    if (stream)
        level_streams_leave(l, stream);
    value_end_loops(l, rank + branches);
}

void drawing_sort(lowering *l, const drawn *d) {
    ir_node *at[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, d->place, d->place->rank - 1, at);
    const value *vector = value_at(l, d->place, at, d->place->rank - 1);
    const value *sorted = call_library_named(l, "sort_asc", d->variable->name,
                                             &(ast_type){.base = TYPE_VECTOR}, &vector, 1);
    value_store(l, vector, value_copy(l, sorted, NULL));
    value_end_loops(l, d->place->rank - 1);
}

/* Sorting gives the right distribution only to independent draws that are alike. Any others must
 * come out in order by themselves. */
static void finish_parameter(lowering *l, const drawn *d) {
    const ast_variable *variable = d->variable;
    function_point_at(l, variable->where);
    if (d->distributions.count == 0)
        draw_flat(l, d);
    bool sorts = ast_is_ordered(variable->layout);
    for (size_t i = 0; i < d->distributions.count; i++)
        sorts &= is_alike(&d->distributions.items[i]);
    if (sorts)
        drawing_sort(l, d);
    if (cutting_layout(variable))
        layout_check(l, variable, d->place);
}

static ir_node *unless_nan(ir_builder *b, ir_node *x, ir_node *otherwise) {
    x = ir_convert(b, x, IR_REAL);
    return ir_select(b, ir_binary(b, IR_EQ, x, x), x, otherwise);
}

void drawing_start(lowering *l, const drawn *d, const value *before) {
    ir_node *at[SHAPE_MAX_RANK] = {0}, *x = ir_real(&l->b, 1);
    value_begin_loops(l, d->place, d->place->rank, at);
    if (d->given)
        x = unless_nan(&l->b, value_element(l, d->given, at), x);
    if (before)
        x = unless_nan(&l->b, value_element(l, before, at), x);
    value_put(l, d->place, at, x);
    value_end_loops(l, d->place->rank);
}

/* Whether each draw takes the same random numbers whatever its arguments are, as it does when they
 * are only a location and a scale. */
static bool have_fixed_noise(drawn_list variables) {
    for (const drawn *d = variables.items; d < variables.items + variables.count; d++)
        for (const term *t = d->distributions.items;
             t < d->distributions.items + d->distributions.count; t++)
            if (!t->is_plain || !function_fact(t->call, FACT_LOCATION_SCALE) ||
                t->call->operands.count != 3)
                return false;
    return true;
}

static void draw_group(query *query, drawing_pass *p, ast_statements body, bool reads_itself) {
    lowering *l = query->l;
    /* An element's random numbers must not shift when the arguments of others change. */
    bool needs_streams = reads_itself && query->iterates && !have_fixed_noise(p->variables);
    query->has_own_streams |= needs_streams;
    const value **states = JOB_ARRAY(l->job, const value *, p->variables.count);
    for (size_t i = 0; i < p->variables.count; i++) {
        drawn *d = &p->variables.items[i];
        const value *before = NULL;
        if (needs_streams)
            d->keys = level_streams_keys(l, d->variable->name, d->shape,
                                         (const char *const *[SHAPE_MAX_RANK]){0});
        if (reads_itself) {
            before = saved_place(l, d->shape, ir_argument_buffer(&l->b, QUERY_BEFORE),
                                 query->state_count);
            states[i] = saved_place(l, d->shape, ir_argument_buffer(&l->b, QUERY_AFTER),
                                    query->state_count);
            query->state_count += value_count_of(value_size(l, d->shape));
            LIST_PUSH(l->job, query->state_ends, query->state_count);
            if (!query->state_place.source && d->distributions.count)
                query->state_place =
                    d->distributions.items[d->distributions.count - 1].statement->where;
        }
        drawing_start(l, d, before);
    }
    run_pass(query, p, body, true);
    for (size_t i = 0; i < p->variables.count; i++) {
        const drawn *d = &p->variables.items[i];
        if (d->variable->role == VARIABLE_PARAMETER)
            finish_parameter(l, d);
        if (states[i])
            value_store(l, states[i], d->place);
    }
}

/* Variables that read one another are drawn together, in the order of their statements. */
void drawing_feed(query *query, drawn_list variables, ast_statements body, bool is_conditional) {
    const model_info *info = query->info;
    for (drawn *d = variables.items; d < variables.items + variables.count; d++) {
        d->place = value_new(query->l, d->shape, IR_FILL_NONE, d->variable->name);
        function_bind(query->l, d->variable, d->place);
    }
    slice_index *index = slice_index_new(info->job, info->unit->slot_count, body);
    drawing_groups groups = drawing_order(info, variables, index, body);
    for (const drawing_group *g = groups.items; g < groups.items + groups.count; g++) {
        drawing_pass p = {info, g->variables, .is_conditional = is_conditional, .index = index};
        draw_group(query, &p, body, g->reads_itself);
        for (size_t i = 0; i < g->variables.count; i++)
            variables.items[g->places.items[i]] = g->variables.items[i];
    }
}
