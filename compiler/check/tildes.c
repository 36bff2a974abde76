/* The `~` statement: its distribution, wrapper and truncation, and its log density. */
#include "compiler/analysis/terms.h"
#include "compiler/check/checker.h"

/* The name of a distribution's density, or NULL. The user's own comes before the library's. */
static const char *find_density(checker *checker, const char *name) {
    const char *mass = job_format(checker->job, "%s_lpmf", name);
    const char *density = job_format(checker->job, "%s_lpdf", name);
    if (!function_user(checker, density) && function_exists(checker, mass))
        return mass;
    return function_exists(checker, density) ? density : NULL;
}

bool tilde_is_distribution(checker *checker, const char *name) {
    return find_density(checker, name);
}

const ast_function *tilde_scalar_density(checker *checker, const distribution *dist) {
    ast_type outcome = dist->is_discrete ? INT_TYPE : REAL_TYPE;
    ast_expressions given =
        tilde_arguments(checker, dist, node_placeholder(checker, dist->where, outcome));
    ast_expressions scalars = {0};
    for (size_t i = 0; i < given.count; i++) {
        ast_type type = given.items[i]->type;
        if (type_is_numeric(type))
            type = ARRAY_TYPE(type_scalar(type), 0);
        LIST_PUSH(checker->job, scalars, node_placeholder(checker, dist->where, type));
    }
    overload chosen = overload_find(checker, dist->density_name, scalars);
    if (!chosen.definition)
        chosen = overload_find(checker, dist->density_name, given);
    return chosen.definition ? &chosen.definition->function : NULL;
}

void tilde_read_family(checker *checker, const ast_expression *call, distribution *dist) {
    dist->name = call->text;
    dist->where = call->where;
    dist->density_name = find_density(checker, dist->name);
    if (!dist->density_name)
        hint_unknown_distribution(checker, dist->name, dist->where);
    if (call->has_bar)
        check_fail(checker, call->where, "after ~, arguments are separated by commas, not |");
    dist->is_discrete = has_suffix(dist->density_name, "_lpmf");
    dist->arguments = call->operands;
    expression_check_all(checker, dist->arguments);
    for (size_t i = 0; i < dist->arguments.count && !function_user(checker, dist->density_name);
         i++)
        factor_refuse(checker, dist->arguments.items[i]);
}

static ast_expression *check_truncation(checker *checker, const distribution *dist,
                                        ast_expression *bound) {
    if (!bound)
        return NULL;
    bound = expression_check(checker, bound);
    ast_type type = dist->is_discrete ? INT_TYPE : REAL_TYPE;
    if (checker->frame->is_extended && type_is_sequence(bound->type))
        type.depth = 1;
    return node_require(checker, bound, type, "a bound of the truncation");
}

distribution tilde_distribution(checker *checker, const ast_tilde *tilde) {
    const ast_expression *call = tilde->call;
    distribution dist = {0};
    bool is_wrapper = wrapper_usage(checker, call->text);
    dist.is_reference = is_wrapper && same_text(call->text, "reference");
    if (dist.is_reference) {
        if (call->operands.count != 1 || call->operands.items[0]->kind != EXPRESSION_CALL)
            wrapper_fail_usage(checker, call);
        call = call->operands.items[0];
        if (wrapper_usage(checker, call->text))
            check_fail(checker, call->where, "reference takes a plain distribution");
    }
    if (is_wrapper && !dist.is_reference)
        dist.wrapper = wrapper_read(checker, call, &dist);
    else
        tilde_read_family(checker, call, &dist);
    dist.lower = check_truncation(checker, &dist, tilde->lower);
    dist.upper = check_truncation(checker, &dist, tilde->upper);
    return dist;
}

ast_expressions tilde_arguments(checker *checker, const distribution *dist,
                                ast_expression *outcome) {
    ast_expressions arguments = LIST_OF(checker, outcome);
    LIST_PUSH_ALL(checker->job, arguments, dist->arguments.items, dist->arguments.count);
    return arguments;
}

static ast_expression *plain_density(checker *checker, const distribution *dist,
                                     ast_expression *outcome, span where) {
    ast_expressions arguments = tilde_arguments(checker, dist, outcome);
    overload chosen = overload_find(checker, dist->density_name, arguments);
    if (chosen.definition)
        return overload_call(checker, chosen, dist->name, where, arguments);
    if (dist->is_discrete && outcome->type.base != TYPE_INT) {
        const ast_variable *variable = walk_root(outcome);
        check_fail(checker, outcome->where, "%s is a distribution of ints, but this is %s%s",
                   dist->name, type_phrase(checker, outcome->type),
                   variable && variable->column ? "\nDeclare it as a column int." : "");
    }
    hint_no_overload(checker, dist->density_name, dist->name, dist->where, arguments);
}

void tilde_finish(checker *checker, ast_statement *statement, const distribution *dist) {
    ast_tilde *tilde = statement->tilde;
    factor_check_outcome(checker, tilde->outcome, dist->density_name);
    tilde->distribution = dist->wrapper ? dist->wrapper->text : dist->name;
    tilde->density = plain_density(checker, dist, tilde->outcome, statement->where);
    if (dist->wrapper || dist->lower || dist->upper)
        tilde->density = wrapper_density(checker, dist, NULL, tilde->outcome, statement->where);
    tilde->call = tilde->lower = tilde->upper = NULL;
}

/* A constant bound that this distribution shares with those before it, or NULL. */
static ast_expression *shared_bound(checker *checker, const ast_variable *column,
                                    const ast_expression *so_far, ast_expression *bound) {
    if (!node_is_literal(bound) ||
        (column->is_outcome && (!so_far || node_literal(so_far) != node_literal(bound))))
        return NULL;
    return node_convert(checker, bound, REAL_TYPE);
}

static void note_outcome(checker *checker, ast_variable *column, const distribution *dist) {
    bound_expressions support = {0};
    if (!dist->is_discrete && tilde_scalar_density(checker, dist)) {
        bound_expressions truncation = {node_is_literal(dist->lower) ? dist->lower : NULL,
                                        node_is_literal(dist->upper) ? dist->upper : NULL};
        support = support_intersect(checker, support_bounds(checker, dist), truncation);
    }
    column->support_lower = shared_bound(checker, column, column->support_lower, support.lower);
    column->support_upper = shared_bound(checker, column, column->support_upper, support.upper);
    column->is_outcome = true;
    /* Each element of a joint distribution bears on the others, so a blank is estimated. */
    column->is_read_as_a_value |= ast_rank(column->type) == 1 &&
                                  fact_find(library_facts(dist->density_name), FACT_TAKES_ARRAYS);
    column->has_point_masses |= wrapper_has_fact(dist->wrapper, FACT_DRAWS_INNER) ||
                                wrapper_has_fact(dist->wrapper, FACT_ADDS_ZERO);
}

static bool is_product(const ast_expression *e, const void *unused) {
    (void)unused;
    return e->kind == EXPRESSION_OPERATOR && e->operation == OPERATOR_MULTIPLY;
}

/* Restates log(y) ~ ... as the distribution of y. */
static void change_scale(checker *checker, ast_statement *statement, const distribution *dist,
                         left_side side) {
    ast_tilde *tilde = statement->tilde;
    ast_variable *variable = walk_root(side.data);
    /* A count may be shifted or reversed, but a multiple of one would have gaps. */
    bool has_gaps = dist->is_discrete && walk_find(tilde->outcome, is_product, NULL);
    if (has_gaps || !wrapper_can_hold(checker, dist)) {
        variable->is_read_as_a_value = true;
        return;
    }
    tilde->written = job_copy(checker->job, tilde, 1, sizeof *tilde);
    tilde->outcome = side.data;
    tilde->variable = variable;
    tilde->density = wrapper_density(checker, dist, side.change, side.data, statement->where);
    /* The fit leaves out the Jacobian, so it cannot estimate a blank. */
    variable->is_outcome = variable->has_point_masses = true;
}

void tilde_check(checker *checker, ast_statement *statement) {
    ast_tilde *tilde = statement->tilde;
    call_require_target(checker, "a ~ statement", statement->where);
    if (laplace_check_tilde(checker, statement))
        return;
    if (checker->frame->block == BLOCK_PRIORS) {
        priors_check_tilde(checker, statement);
        return;
    }
    left_side side = left_side_check(checker, &tilde->outcome);
    distribution dist = tilde_distribution(checker, tilde);
    if (dist.is_reference)
        check_fail(checker, tilde->call->where, "reference belongs in the priors block");
    ast_variable *variable = tilde->variable = walk_root(tilde->outcome);
    tilde_finish(checker, statement, &dist);
    if (variable && term_is_data(variable) && checker->frame->is_extended)
        note_outcome(checker, variable, &dist);
    if (side.change)
        change_scale(checker, statement, &dist, side);
    if (wrapper_has_open_ends(dist.wrapper))
        left_side_open(side);
}
