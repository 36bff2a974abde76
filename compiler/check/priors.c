/* The priors block, in which a `~` declares a parameter and gives it its support. */
#include "compiler/check/processes.h"

/* What the priors of one parameter have said so far. */
typedef struct {
    bound_expressions written; /* In its declaration. */
    bound_expressions support; /* Common to all its priors. */
    size_t prior_count;
    span first_prior;
    bool has_whole_prior;
} parameter;

static void note_parameter(checker *checker, ast_variable *variable) {
    /* Variables declared together share a layout, but each gets its own support. */
    ast_layout *layout = variable->layout =
        job_copy(checker->job, variable->layout, 1, sizeof *layout);
    parameter *record = JOB_NEW(checker->job, parameter);
    record->written = (bound_expressions){layout->lower, layout->upper};
    if (layout->constraint == CONSTRAINT_POSITIVE_ORDERED)
        record->written.lower = node_real(checker, layout->where, 0);
    variable->role = VARIABLE_PARAMETER;
    names_set(checker->job, &checker->priors, variable->name, record);
}

void priors_note_assignment(checker *checker, ast_variable *variable, span where) {
    const parameter *record = names_get(&checker->priors, variable->name);
    if (record->prior_count > 0)
        check_fail(
            checker, where,
            "'%s' is a parameter, so it cannot be assigned to\nGive the new value another name.",
            variable->name);
    variable->role = VARIABLE_DERIVED;
}

static ast_expressions check_extents(checker *checker, const ast_expression *outcome) {
    ast_expressions extents = {0};
    for (size_t i = 0; i < outcome->indices.count; i++) {
        ast_index index = outcome->indices.items[i];
        if (index.kind != INDEX_SINGLE)
            check_fail(checker, outcome->where,
                       "to give a prior in pieces, first declare the whole parameter, as in: "
                       "vector[N] %s;",
                       outcome->operands.items[0]->text);
        LIST_PUSH(checker->job, extents, declaration_size(checker, index.first));
    }
    return extents;
}

static ast_layout *implied_layout(checker *checker, const ast_expression *outcome,
                                  const distribution *dist) {
    ast_layout *layout = JOB_NEW(checker->job, ast_layout);
    *layout = (ast_layout){.where = outcome->where,
                           .base = dist->is_discrete ? TYPE_INT : TYPE_REAL,
                           .dimensions = check_extents(checker, outcome),
                           .is_checked = true};
    const routine *structure = support_structure(checker, dist);
    if (structure) {
        layout->base = structure->support_base;
        layout->constraint = structure->function.result_constraint;
        ast_expression *extent = support_extent(checker, dist);
        layout->sizes = layout->base == TYPE_MATRIX ? LIST_OF(checker, extent, extent)
                                                    : LIST_OF(checker, extent);
    } else if (!dist->is_discrete && layout->dimensions.count > 0) {
        size_t inner = MIN(layout->dimensions.count, 2);
        layout->dimensions.count -= inner;
        layout->base = inner == 2 ? TYPE_MATRIX : TYPE_VECTOR;
        layout->sizes =
            node_list(checker, layout->dimensions.items + layout->dimensions.count, inner);
    }
    return layout;
}

static void require_matching_support(checker *checker, const ast_variable *variable,
                                     const distribution *dist, bool is_scalar_distribution) {
    const ast_layout *layout = variable->layout;
    const routine *structure = support_structure(checker, dist);
    const char *keyword = ast_constraints[layout->constraint].keyword;
    if (structure && structure->function.result_constraint != layout->constraint) {
        const char *wanted = ast_constraints[structure->function.result_constraint].keyword;
        check_fail(checker, dist->where, "%s needs '%s' to be declared as %s", dist->name,
                   variable->name, wanted ? wanted : "a plain vector");
    }
    if (is_scalar_distribution && layout->constraint && !ast_is_ordered(layout))
        check_fail(
            checker, dist->where,
            "'%s' is declared as %s, so its prior must have that support\nFor any other density, "
            "use the parameters and model blocks.",
            variable->name, keyword);
    if (!dist->is_discrete && layout->base == TYPE_INT)
        check_fail(checker, dist->where, "'%s' is an int, but %s is a distribution of reals",
                   variable->name, dist->name);
}

static ast_expression *flattened(checker *checker, ast_expression *value) {
    if (!value || ast_rank(value->type) < 2 || !type_is_numeric(value->type))
        return value;
    return builtin_apply(checker, BUILTIN_FLAT, value->where, LIST_OF(checker, value));
}

static ast_expression *without_first(checker *checker, ast_expression *value) {
    if (!value || ast_rank(value->type) == 0)
        return value;
    return index_one(checker, value,
                     (ast_index){INDEX_RANGE, node_integer(checker, value->where, 2), NULL});
}

/* Brings the outcome, and the arguments that go with it element by element, to one dimension. */
static void line_up(checker *checker, ast_tilde *tilde, distribution *dist,
                    const ast_function *density) {
    ast_type type = tilde->outcome->type;
    const ast_variable *variable = tilde->variable;
    ast_expression *(*adjust)(struct checker *, ast_expression *) =
        dist->is_reference ? without_first : flattened;
    for (size_t i = 0; i < dist->arguments.count; i++) {
        ast_expression **argument = &dist->arguments.items[i];
        ast_type given = (*argument)->type;
        if (ast_rank(given) == 0 || !ast_is_scalar(density->parameters.items[i + 1]->type))
            continue;
        if (ast_rank(type) == 0)
            check_fail(checker, (*argument)->where,
                       "this is %s, which would give the single value '%s' several priors\nFor one "
                       "value each, write %s[n] ~, where n is a size or a factor.",
                       type_phrase(checker, given), variable->name, variable->name);
        if (variable->layout && ast_is_ordered(variable->layout))
            check_fail(checker, (*argument)->where,
                       "an ordered parameter takes one distribution for all its elements, so this "
                       "must be a single value");
        if (ast_rank(given) != ast_rank(type) ||
            (given.base == TYPE_MATRIX) != (type.base == TYPE_MATRIX))
            check_fail(checker, (*argument)->where,
                       "this is %s, but it must be a single value or, like '%s', %s",
                       type_phrase(checker, given), variable->name, type_phrase(checker, type));
        *argument = adjust(checker, *argument);
    }
    tilde->outcome = adjust(checker, tilde->outcome);
    dist->lower = adjust(checker, dist->lower);
    dist->upper = adjust(checker, dist->upper);
}

/* The part of a declared bound that goes with a piece of the parameter. */
static ast_expression *piece_of(checker *checker, ast_expression *bound,
                                const ast_expression *piece) {
    if (!bound || ast_is_scalar(bound->type) || piece->kind != EXPRESSION_INDEX)
        return bound;
    return index_apply(checker, bound->where, piece_of(checker, bound, piece->operands.items[0]),
                       piece->indices);
}

static bool is_later_variable(const ast_expression *e, const void *variable) {
    return e->kind == EXPRESSION_VARIABLE &&
           (e->variable->slot >= ((const ast_variable *)variable)->slot ||
            e->variable->role == VARIABLE_LOOP);
}

/* A bound joins the declaration only if it holds for every element and is known there. Without it
 * the density is still right, since it rejects whatever lies outside. */
static ast_expression *common_bound(const parameter *record, const ast_variable *variable,
                                    bool is_whole, ast_expression *so_far, ast_expression *bound) {
    if (is_whole)
        return walk_find(bound, is_later_variable, variable) ? NULL : bound;
    if (!node_is_literal(bound))
        return NULL;
    bool agrees = node_is_literal(so_far) && node_literal(so_far) == node_literal(bound);
    return record->prior_count == 0 || agrees ? bound : NULL;
}

static void apply_bounds(checker *checker, parameter *record, const ast_tilde *tilde,
                         distribution *dist, bool is_whole) {
    const ast_variable *variable = tilde->variable;
    bound_expressions truncation = {dist->lower, dist->upper};
    bound_expressions written = {piece_of(checker, record->written.lower, tilde->outcome),
                                 piece_of(checker, record->written.upper, tilde->outcome)};
    bound_expressions wanted = support_intersect(checker, written, truncation);
    bound_expressions own = support_given_bounds(checker, dist, wanted);
    bound_expressions cuts = support_cuts(wanted, own);
    dist->lower = cuts.lower;
    dist->upper = cuts.upper;
    dist->outcome_is_in_bounds = !truncation.lower && !truncation.upper;
    bound_expressions support = support_intersect(checker, own, truncation);
    record->support.lower =
        common_bound(record, variable, is_whole, record->support.lower, support.lower);
    record->support.upper =
        common_bound(record, variable, is_whole, record->support.upper, support.upper);
    if (dist->is_reference && (support.lower || support.upper || written.lower || written.upper))
        check_fail(
            checker, dist->where,
            "reference fixes the first level at 0, so it needs a distribution with no bounds");
}

static void count_prior(checker *checker, parameter *record, ast_tilde *tilde, bool is_whole,
                        span where) {
    if (record->has_whole_prior || (is_whole && record->prior_count > 0))
        check_fail(checker, where, "'%s' already has a prior, on line %d", tilde->variable->name,
                   span_line(record->first_prior));
    if (record->prior_count++ == 0)
        record->first_prior = where;
    record->has_whole_prior = is_whole;
    tilde->variable->has_prior_in_pieces = !is_whole;
    tilde->piece_of = is_whole ? NULL : tilde->variable;
}

static void give_prior(checker *checker, ast_statement *statement, distribution *dist) {
    ast_tilde *tilde = statement->tilde;
    ast_variable *variable = tilde->variable = walk_root(tilde->outcome);
    if (variable && variable->role == VARIABLE_DATA)
        check_fail(checker, tilde->outcome->where,
                   "'%s' is data, so its distribution belongs in the likelihood block",
                   variable->name);
    if (variable && variable->process && !checker->frame->process)
        check_fail(checker, tilde->outcome->where, "'%s' already has a prior, on line %d",
                   variable->name, span_line(variable->where));
    if (!variable || variable->role != VARIABLE_PARAMETER)
        check_fail(checker, tilde->outcome->where,
                   "only a parameter can have a prior, and this value is computed\nA density on it "
                   "can go in the model block.");
    if (dist->wrapper && function_fact(dist->wrapper, FACT_CENSORS))
        check_fail(checker, statement->where,
                   "only data can be censored\nTo truncate a prior, give its parameter bounds.");
    if (!dist->is_discrete && dist->wrapper && function_fact(dist->wrapper, FACT_ADDS_ZERO))
        check_fail(checker, statement->where,
                   "a real parameter is never exactly 0, so this prior would lose its zeros\n"
                   "Multiply the parameter by a discrete one, as in: on ~ bernoulli(0.5);");
    parameter *record = names_get(&checker->priors, variable->name);
    const ast_function *density = tilde_scalar_density(checker, dist);
    bool is_whole = tilde->outcome->kind == EXPRESSION_VARIABLE && checker->frame->scope_depth == 0;
    if (dist->is_reference) {
        if (!record || !is_whole || !density || !type_equal(variable->type, VECTOR_TYPE) ||
            variable->layout->constraint)
            check_fail(
                checker, statement->where,
                "reference is the prior of a whole vector, as in: b[g] ~ reference(normal(0, 1));");
        variable->has_reference = true;
    }
    if (record) {
        require_matching_support(checker, variable, dist, density != NULL);
        if (ast_is_ordered(variable->layout) && (!is_whole || !density))
            check_fail(checker, statement->where,
                       "an ordered parameter takes one scalar distribution for all its elements");
        if (density)
            apply_bounds(checker, record, tilde, dist, is_whole);
        else {
            dist->lower = dist->lower ? dist->lower : record->written.lower;
            dist->upper = dist->upper ? dist->upper : record->written.upper;
        }
        count_prior(checker, record, tilde, is_whole, statement->where);
    }
    if (density)
        line_up(checker, tilde, dist, density);
    tilde_finish(checker, statement, dist);
}

void priors_check_tilde(checker *checker, ast_statement *statement) {
    ast_tilde *tilde = statement->tilde;
    const ast_expression *name = tilde->outcome->kind == EXPRESSION_INDEX
                                     ? tilde->outcome->operands.items[0]
                                     : tilde->outcome;
    if (name->kind == EXPRESSION_VARIABLE && !scope_find(checker, name->text))
        check_fail(checker, name->where,
                   "'%s' is not declared%s\nInside a loop or braces, ~ declares nothing. Declare "
                   "it above, as in: vector[N] %s;",
                   name->text, hint_nearest_variable(checker, name->text), name->text);
    tilde->outcome = expression_check(checker, tilde->outcome);
    distribution dist = tilde_distribution(checker, tilde);
    give_prior(checker, statement, &dist);
}

/* Sorting K independent draws multiplies their density by K!. */
static ast_statement *sorting_constant(checker *checker, const ast_variable *variable, span where) {
    const ast_layout *layout = variable->layout;
    ast_expression *next = operator_apply(checker, OPERATOR_ADD, where, layout->sizes.items[0],
                                          node_real(checker, where, 1));
    ast_expression *value = call_library(checker, "lgamma", where, LIST_OF(checker, next));
    for (size_t d = 0; d < layout->dimensions.count; d++)
        value =
            operator_apply(checker, OPERATOR_MULTIPLY, where, value, layout->dimensions.items[d]);
    return node_statement(checker, where,
                          (ast_statement){.kind = STATEMENT_TARGET, .value = value});
}

static void check_top_tilde(checker *checker, ast_statement *statement, ast_statements *out) {
    ast_tilde *tilde = statement->tilde;
    const ast_expression *name = tilde->outcome->kind == EXPRESSION_INDEX
                                     ? tilde->outcome->operands.items[0]
                                     : tilde->outcome;
    if (name->kind == EXPRESSION_VARIABLE && !scope_find(checker, name->text)) {
        distribution dist = tilde_distribution(checker, tilde);
        ast_variable *variable = JOB_NEW(checker->job, ast_variable);
        *variable = (ast_variable){.name = name->text, .where = name->where};
        variable->layout = implied_layout(checker, tilde->outcome, &dist);
        variable->type = declaration_type(checker, variable->layout);
        declaration_enter(checker, variable, VARIABLE_PARAMETER);
        note_parameter(checker, variable);
        LIST_PUSH(checker->job, *out,
                  node_statement(checker, statement->where,
                                 (ast_statement){.kind = STATEMENT_DECLARE, .variable = variable}));
        tilde->outcome = node_variable(checker, name->where, variable);
        give_prior(checker, statement, &dist);
    } else {
        priors_check_tilde(checker, statement);
    }
    LIST_PUSH(checker->job, *out, statement);
    if (tilde->variable->block == BLOCK_PRIORS && ast_is_ordered(tilde->variable->layout))
        LIST_PUSH(checker->job, *out, sorting_constant(checker, tilde->variable, statement->where));
}

static void finish_parameter(checker *checker, ast_variable *variable) {
    const parameter *record = names_get(&checker->priors, variable->name);
    ast_layout *layout = variable->layout;
    if (record->prior_count == 0)
        check_fail(checker, variable->where,
                   "'%s' has no prior and no value\nGive it one, as in: %s ~ normal(0, 1);",
                   variable->name, variable->name);
    if (layout->offset || layout->multiplier)
        return;
    bound_expressions all = support_intersect(checker, record->written, record->support);
    if (ast_is_ordered(layout)) {
        bool is_positive = !all.upper && node_is_literal(all.lower) && node_literal(all.lower) == 0;
        layout->constraint = is_positive ? CONSTRAINT_POSITIVE_ORDERED : CONSTRAINT_ORDERED;
        all.lower = is_positive ? NULL : all.lower;
    }
    layout->lower = declaration_bound(checker, all.lower, variable->type);
    layout->upper = declaration_bound(checker, all.upper, variable->type);
}

void priors_check_statement(checker *checker, ast_statement *statement, ast_statements *out) {
    if (statement->kind == STATEMENT_TILDE) {
        if (process_usage(checker, statement->tilde->call->text))
            process_expand(checker, statement, out);
        else
            check_top_tilde(checker, statement, out);
        return;
    }
    statement_check(checker, statement);
    LIST_PUSH(checker->job, *out, statement);
    /* It stays a parameter unless something is assigned to it. */
    if (statement->kind == STATEMENT_DECLARE && !statement->variable->value)
        note_parameter(checker, statement->variable);
}

void priors_check_block(checker *checker, ast_statements *block) {
    ast_statements out = {0};
    for (size_t i = 0; i < block->count; i++)
        priors_check_statement(checker, block->items[i], &out);
    for (size_t i = 0; i < out.count; i++)
        if (out.items[i]->kind == STATEMENT_DECLARE &&
            out.items[i]->variable->role == VARIABLE_PARAMETER)
            finish_parameter(checker, out.items[i]->variable);
    *block = out;
}
