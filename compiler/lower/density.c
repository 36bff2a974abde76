/* Additions to the log density. Each element's term goes straight into the sum. */
#include "compiler/lower/lowering.h"

#include <gsl/gsl_sort_ulong.h>

typedef struct {
    ir_node *sum;
    span where; /* Of the statement. */
    bool is_negated, is_tilde;
    const ir_term *term;         /* NULL if the elements are not to be marked. */
    const ast_variable *outcome; /* A column with blanks to skip, or NULL. */
    const value *blanks;         /* Its mask, indexed as the outcome is. */
} addition;

static void add_scalar(lowering *l, const addition *a, ir_node *term) {
    span before = function_point_at(l, a->where);
    term = ir_convert(&l->b, term, IR_REAL);
    ir_accumulate(&l->b, a->sum, ir_int(&l->b, 0),
                  a->is_negated ? ir_unary(&l->b, IR_NEG, term) : term);
    l->b.where = before;
}

void density_mark_element(lowering *l, const ir_term *term, const value **arguments, size_t count) {
    ir_node **operands = JOB_ARRAY(l->job, ir_node *, count);
    for (size_t i = 0; i < count; i++) {
        if (arguments[i]->kind != VALUE_SCALAR)
            return;
        operands[i] = value_scalar(l, arguments[i], arguments[i]->type);
    }
    ir_emit(&l->b, IR_TERM, IR_VOID, (ir_detail){.term = term}, operands, count);
}

static const char *marginal_scale(job *job, const char *distribution) {
    return job_format(job, "_%s_marginal_scale", distribution);
}

bool density_has_normal_marginals(job *job, const char *distribution) {
    return library_facts(marginal_scale(job, distribution));
}

int density_begin_marginals(lowering *l, const char *distribution, const value **arguments,
                            ir_node **operands) {
    if (!density_has_normal_marginals(l->job, distribution))
        return 0;
    const value *outcome = arguments[0], *location = arguments[1];
    if (value_is_known(outcome) || location->rank > outcome->rank)
        return 0;
    ir_node *at[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, outcome, outcome->rank, at);
    operands[0] = value_element(l, outcome, at);
    operands[1] = value_element(l, location, at + outcome->rank - location->rank);
    ir_node *element = ir_binary(&l->b, IR_IADD, at[outcome->rank - 1], ir_int(&l->b, 1));
    operands[2] = call_library_named(l, marginal_scale(l->job, distribution), distribution,
                                     (ast_type[]){{.base = TYPE_MATRIX}, {.base = TYPE_INT}},
                                     (const value *[]){arguments[2], value_of(l, element)}, 2)
                      ->scalar;
    return outcome->rank;
}

/* Marks each element of a multivariate normal's outcome with its own normal distribution. The marks
 * must follow the call, which checks the sizes. */
static void mark_marginals(lowering *l, const ir_term *term, const value **arguments) {
    ir_node *operands[3];
    int loops = arguments[0]->rank
                    ? density_begin_marginals(l, term->distribution, arguments, operands)
                    : 0;
    if (!loops)
        return;
    ir_term *marginal = JOB_NEW(l->job, ir_term);
    *marginal = (ir_term){term->index, "normal", .location = 1, .scale = 2};
    ir_emit(&l->b, IR_TERM, IR_VOID, (ir_detail){.term = marginal}, operands, COUNT_OF(operands));
    value_end_loops(l, loops);
}

/* A factor's codes name the categories, so a distribution with others would misread them. */
static void check_categories(lowering *l, const ast_expression *call, const value **arguments) {
    ast_density_parts parts = function_parts(call->function);
    size_t count = parts.end;
    const ast_variable *factor = count ? call->operands.items[0]->type.factor : NULL;
    if (!factor || !fact_find(parts.family->facts, FACT_CATEGORIES))
        return;
    bool is_ordinal = fact_has_word(parts.family->facts, FACT_CATEGORIES, "ordered");
    const value *last = arguments[count - 1];
    const ast_labels *labels = call->operands.items[count - 1]->labels;
    const ast_variable *labelled = labels ? labels->of[last->rank - 1] : NULL;
    if (labelled && labelled != factor)
        span_fail(l->job, l->b.where, "the categories are the levels of '%s', not of '%s'",
                  labelled->name, factor->name);
    ir_node *levels = ir_int(&l->b, (int64_t)binding_labels(l->unit, factor)->count);
    ir_node *needed = ir_binary(&l->b, IR_ISUB, levels, ir_int(&l->b, is_ordinal));
    ir_node *given = last->extents[last->rank - 1];
    message_require(l, ir_binary(&l->b, IR_IEQ, given, needed), RUN_FATAL,
                    VALUES(levels, needed, given),
                    "'%s' has {} levels, so %s needs {} %s, not {}\nTo keep a level that no row "
                    "has, list them all after 'in'.",
                    factor->name, function_stem(l->job, parts.family),
                    is_ordinal ? "cut points" : "categories");
}

static void add_call(lowering *l, const addition *a, const ast_expression *call) {
    span before = function_point_at(l, call->where);
    const value **arguments = lower_operands(l, call), *blanks = a->blanks;
    check_categories(l, call, arguments);
    if (blanks && blanks->rank > arguments[0]->rank)
        blanks = value_flat(l, blanks);
    if (call->map == MAP_SUM) {
        ir_node *index = call_begin_mapping(l, call, arguments);
        if (blanks && call->is_mapped[0])
            blanks = value_at(l, blanks, &index, 1);
    }
    if (blanks && blanks->rank > 0)
        binding_refuse_blank(l, a->outcome, "this distribution takes its outcome as a whole");
    if (blanks)
        ir_begin_if(&l->b, ir_unary(&l->b, IR_NOT, value_scalar(l, blanks, IR_BOOL)));
    if (a->term)
        density_mark_element(l, a->term, arguments, call->operands.count);
    add_scalar(l, a, call_density(l, call, arguments, a->is_tilde)->scalar);
    if (a->term)
        mark_marginals(l, a->term, arguments);
    value_end_loops(l, (blanks != NULL) + (call->map == MAP_SUM));
    l->b.where = before;
}

static bool is_summed_call(const ast_expression *expression) {
    return expression->kind == EXPRESSION_CALL && ast_is_scalar(expression->type) &&
           (expression->map == MAP_SUM || expression->map == MAP_NONE);
}

static bool may_read_target(const ast_expression *e, const void *unused) {
    (void)unused;
    return (e->kind == EXPRESSION_BUILTIN && e->builtin == BUILTIN_TARGET) ||
           function_is_call(e, SUFFIX_TARGET);
}

static void add_expression(lowering *l, addition a, const ast_expression *expression) {
    bool is_sum =
        expression->kind == EXPRESSION_OPERATOR && ast_is_scalar(expression->type) &&
        (expression->operation == OPERATOR_ADD || expression->operation == OPERATOR_SUBTRACT);
    /* What reads the target must not see half of a statement. */
    if (is_sum && !walk_find(expression->operands.items[1], may_read_target, NULL)) {
        add_expression(l, a, expression->operands.items[0]);
        a.is_negated ^= expression->operation == OPERATOR_SUBTRACT;
        add_expression(l, a, expression->operands.items[1]);
    } else if (is_summed_call(expression)) {
        add_call(l, &a, expression);
    } else {
        const value *v = lower_expression(l, expression);
        ir_node *at[SHAPE_MAX_RANK] = {0};
        value_begin_loops(l, v, v->rank, at);
        add_scalar(l, &a, value_element(l, v, at));
        value_end_loops(l, v->rank);
    }
}

const value *density_locate(lowering *l, const ast_expression *outcome, const value *whole) {
    if (outcome->kind == EXPRESSION_VARIABLE)
        return whole;
    const value *base = density_locate(l, outcome->operands.items[0], whole);
    if (outcome->kind == EXPRESSION_PART)
        return base->parts[outcome->integer];
    if (outcome->kind == EXPRESSION_INDEX || outcome->kind == EXPRESSION_CONVERT)
        return outcome->kind == EXPRESSION_INDEX ? lower_indices(l, base, outcome) : base;
    bool turns = outcome->kind == EXPRESSION_BUILTIN && outcome->builtin == BUILTIN_TRANSPOSE;
    return turns ? value_transpose(l, base) : value_flat(l, base);
}

static void count_prior(lowering *l, const ast_tilde *tilde) {
    bool is_data = tilde->variable && tilde->variable->role == VARIABLE_DATA;
    const ast_variable *counted = is_data ? tilde->variable : tilde->piece_of;
    if (!counted || !l->prior_counts[counted->slot])
        return;
    const value *counts = density_locate(l, tilde->outcome, l->prior_counts[counted->slot]);
    ir_node *at[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, counts, counts->rank, at);
    value_put(l, counts, at,
              ir_binary(&l->b, IR_ADD, value_element(l, counts, at), ir_real(&l->b, 1)));
    value_end_loops(l, counts->rank);
}

static bool is_row_term(const unit *unit, const ast_statement *statement) {
    for (size_t i = 0; i < unit->row_terms.count; i++)
        if (unit->row_terms.items[i] == statement)
            return true;
    return false;
}

/* The prior on a discrete parameter stays, since the likelihood sums over it. */
static bool is_omitted(lowering *l, const term *term) {
    const ast_statement *statement = term->statement;
    if (l->unit->options.is_follower && !is_row_term(l->unit, statement))
        return true;
    if (statement->kind == STATEMENT_JACOBIAN)
        return l->unit->options.is_objective && !l->unit->options.keeps_jacobian;
    const ast_variable *subject = l->unit->options.omits_priors ? term->variable : NULL;
    return subject && subject->role == VARIABLE_PARAMETER && subject->type.base != TYPE_INT;
}

const ir_term *density_list_term(lowering *l, const term *own) {
    bool is_named = own->distribution && own->call && !own->parts.wrapper;
    const char *facts = is_named ? own->parts.family->facts : NULL;
    location_scale_form form = function_location_scale(facts);
    model_term listed = {
        .where = own->statement->where,
        .distribution = own->distribution,
        .variable = own->variable ? own->variable->name : NULL,
        .is_observed = own->variable && term_is_data(own->variable),
        .is_location_scale = form.scale != 0,
        .has_heavy_tails = fact_find(facts, FACT_HEAVY_TAILS),
        .heavier_relative = fact_find(facts, FACT_HEAVIER_RELATIVE),
        .is_plain = own->is_plain,
    };
    LIST_PUSH(l->job, l->unit->model->terms, listed);
    LIST_PUSH(l->job, l->unit->term_origins, l->origin);
    if (!own->is_plain)
        return NULL;
    return JOB_KEEP(l->job, (ir_term){l->unit->model->terms.count - 1, own->distribution,
                                      form.location, form.scale, form.is_on_log_scale});
}

void density_add(lowering *l, const ast_statement *statement) {
    const ast_tilde *tilde = statement->tilde;
    if (l->purpose == PURPOSE_CENSUS && tilde)
        count_prior(l, tilde);
    addition a = {.sum = statement->kind == STATEMENT_JACOBIAN ? l->jacobian : l->target,
                  .where = l->b.where,
                  .is_tilde = tilde != NULL};
    term own = term_describe(l->job, statement);
    if (!a.sum || is_omitted(l, &own))
        return;
    /* A fit has no use for the Jacobian of log(y), which is constant and may be infinite. */
    if (tilde && tilde->written && l->purpose == PURPOSE_DENSITY)
        own = term_describe(l->job, ast_as_written(l->job, statement));
    if (!l->callee && l->purpose == PURPOSE_DENSITY)
        a.term = density_list_term(l, &own);
    if (!tilde) {
        add_expression(l, a, statement->value);
        return;
    }
    if (tilde->variable && tilde->variable->role == VARIABLE_DATA) {
        const global *column = &l->unit->globals[tilde->variable->slot];
        a.outcome = tilde->variable;
        if (column->blanks && !column->imputed)
            a.blanks = density_locate(l, tilde->outcome, column->blanks);
    }
    add_call(l, &a, own.value);
}

/* For each of the model's variables, the parameter or the column with blanks that it is part of. */
static const ast_variable **find_holders(const unit *unit) {
    const lowered *model = unit->model;
    const ast_variable **holders =
        JOB_ARRAY(unit->job, const ast_variable *, model->variables.count + 1);
    for (ast_block block = BLOCK_DATA; block <= BLOCK_PRIORS; block++) {
        for (size_t i = 0; i < unit->declared[block].count; i++) {
            const ast_variable *holder = unit->declared[block].items[i];
            const ast_variable *own = unit->globals[holder->slot].imputed;
            if (!own && holder->role != VARIABLE_PARAMETER)
                continue;
            own = own ? own : holder;
            for (size_t k = unit->globals[own->slot].first_part; k < model->variables.count; k++) {
                const model_variable *part = &model->variables.items[k];
                if (part->declared.source != own->where.source ||
                    part->declared.begin != own->where.begin)
                    break;
                holders[k] = part->role == ROLE_PARAMETER ? holder : NULL;
            }
        }
    }
    return holders;
}

void density_list_dependencies(unit *unit) {
    const dependencies *d = unit->dependencies;
    const ast_variable **holders = find_holders(unit);
    LIST(size_t) *parts = job_alloc(unit->job, 64 * d->words, sizeof *parts); /* By bit. */
    for (size_t i = 0; i < unit->model->variables.count; i++)
        if (holders[i])
            LIST_PUSH(unit->job, parts[d->bits[holders[i]->slot]], i);
    for (size_t t = 0; t < unit->term_origins.count; t++) {
        term_origin from = unit->term_origins.items[t];
        const uint64_t *set = dependencies_unknowns(d, from.statement, from.outermost);
        LIST(size_t) found = {0};
        for (size_t word = 0; word < d->words; word++) {
            for (uint64_t left = set[word]; left; left &= left - 1) {
                size_t bit = 64 * word + (size_t)__builtin_ctzll(left);
                LIST_PUSH_ALL(unit->job, found, parts[bit].items, parts[bit].count);
            }
        }
        gsl_sort_ulong(found.items, 1, found.count);
        unit->model->terms.items[t].dependencies = found.items;
        unit->model->terms.items[t].dependency_count = found.count;
    }
}
