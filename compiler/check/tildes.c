/* The `~` statement: its distribution, wrapper and truncation, and its log density. */
#include "compiler/analysis/terms.h"
#include "compiler/check/checker.h"

static const struct {
    const char *name, *usage;
    size_t count, inner;
} wrappers[] = {[WRAPPER_RIGHT_CENSORED] = {"right_censored", "weibull(a, b), is_censored", 2, 0},
                [WRAPPER_LEFT_CENSORED] = {"left_censored", "normal(mu, sigma), is_censored", 2, 0},
                [WRAPPER_ZERO_INFLATED] = {"zero_inflated", "p_zero, poisson(rate)", 2, 1},
                [WRAPPER_HURDLE] = {"hurdle", "p_zero, poisson(rate)", 2, 1},
                [WRAPPER_REFERENCE] = {"reference", "normal(0, 1)", 1, 0}};

/* The name of a distribution's density, or NULL. The user's own comes before the library's. */
static const char *find_density(checker *checker, const char *name) {
    const char *mass = job_format(checker->job, "%s_lpmf", name);
    const char *density = job_format(checker->job, "%s_lpdf", name);
    if (!function_user(checker, density) && function_exists(checker, mass))
        return mass;
    return function_exists(checker, density) ? density : NULL;
}

static wrapper_kind find_wrapper(checker *checker, const char *name) {
    for (size_t i = WRAPPER_NONE + 1; checker->frame->is_extended && i < COUNT_OF(wrappers); i++)
        if (same_text(name, wrappers[i].name) && !find_density(checker, name))
            return (wrapper_kind)i;
    return WRAPPER_NONE;
}

/* Returns the call of the distribution inside the wrapper. */
static const ast_expression *unwrap(checker *checker, const ast_expression *call,
                                    distribution *dist) {
    size_t inner = wrappers[dist->wrapper].inner, count = wrappers[dist->wrapper].count;
    if (call->operands.count != count || call->operands.items[inner]->kind != EXPRESSION_CALL)
        check_fail(checker, call->where, "%s is written as in %s(%s)", call->text, call->text,
                   wrappers[dist->wrapper].usage);
    if (count > 1)
        dist->wrapper_argument = expression_check(checker, call->operands.items[1 - inner]);
    call = call->operands.items[inner];
    if (find_wrapper(checker, call->text))
        check_fail(checker, call->where, "one wrapper cannot go inside another");
    return call;
}

static ast_expression *check_truncation(checker *checker, const distribution *dist,
                                        ast_expression *bound) {
    if (!bound)
        return NULL;
    if (dist->wrapper != WRAPPER_NONE && dist->wrapper != WRAPPER_REFERENCE)
        check_fail(checker, bound->where, "a %s distribution cannot also be truncated",
                   wrappers[dist->wrapper].name);
    bound = expression_check(checker, bound);
    ast_type type = dist->is_discrete ? INT_TYPE : REAL_TYPE;
    if (checker->frame->is_extended && type_is_sequence(bound->type))
        type.depth = 1;
    return node_require(checker, bound, type, "a bound of the truncation");
}

distribution tilde_distribution(checker *checker, const ast_tilde *tilde) {
    const ast_expression *call = tilde->call;
    distribution dist = {.wrapper = find_wrapper(checker, call->text)};
    if (dist.wrapper)
        call = unwrap(checker, call, &dist);
    dist.name = call->text;
    dist.where = call->where;
    dist.density_name = find_density(checker, dist.name);
    if (!dist.density_name)
        hint_unknown_distribution(checker, dist.name, dist.where);
    if (call->has_bar)
        check_fail(checker, call->where, "after ~, arguments are separated by commas, not |");
    dist.is_discrete = has_suffix(dist.density_name, "_lpmf");
    dist.arguments = call->operands;
    expression_check_all(checker, dist.arguments);
    for (size_t i = 0; i < dist.arguments.count && !function_user(checker, dist.density_name); i++)
        factor_refuse(checker, dist.arguments.items[i]);
    dist.lower = check_truncation(checker, &dist, tilde->lower);
    dist.upper = check_truncation(checker, &dist, tilde->upper);
    return dist;
}

ast_expressions tilde_arguments(checker *checker, const distribution *dist,
                                ast_expression *outcome) {
    ast_expressions arguments = LIST_OF(checker, outcome);
    for (size_t i = 0; i < dist->arguments.count; i++)
        LIST_PUSH(checker->job, arguments, dist->arguments.items[i]);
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
    factor_check_outcome(checker, tilde->outcome, dist->name);
    bool is_wrapped = dist->wrapper != WRAPPER_NONE && dist->wrapper != WRAPPER_REFERENCE;
    tilde->distribution = is_wrapped ? wrappers[dist->wrapper].name : dist->name;
    tilde->is_plain = !is_wrapped && !dist->lower && !dist->upper;
    tilde->density = plain_density(checker, dist, tilde->outcome, statement->where);
    tilde->inner = dist->name;
    tilde->is_users = !tilde->density->function->where.source->is_library;
    tilde->has_lower = dist->lower;
    tilde->has_upper = dist->upper;
    if (!tilde->is_plain)
        tilde->density =
            wrapper_density(checker, dist, tilde->outcome, tilde->distribution, statement->where);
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
    if (!dist->is_discrete && wrapper_scalar_density(checker, dist)) {
        bound_expressions truncation = {node_is_literal(dist->lower) ? dist->lower : NULL,
                                        node_is_literal(dist->upper) ? dist->upper : NULL};
        support = support_intersect(checker, support_bounds(checker, dist), truncation);
    }
    column->support_lower = shared_bound(checker, column, column->support_lower, support.lower);
    column->support_upper = shared_bound(checker, column, column->support_upper, support.upper);
    column->is_outcome = true;
    column->has_point_masses |= dist->wrapper != WRAPPER_NONE;
}

void tilde_check(checker *checker, ast_statement *statement) {
    ast_tilde *tilde = statement->tilde;
    call_require_target(checker, "a ~ statement", statement->where);
    if (checker->frame->block == BLOCK_PRIORS) {
        priors_check_tilde(checker, statement);
        return;
    }
    tilde->outcome = expression_check_sparing_blanks(checker, tilde->outcome);
    distribution dist = tilde_distribution(checker, tilde);
    if (dist.wrapper == WRAPPER_REFERENCE)
        check_fail(checker, tilde->call->where, "reference belongs in the priors block");
    ast_variable *variable = tilde->variable = walk_root(tilde->outcome);
    tilde_finish(checker, statement, &dist);
    if (variable && term_is_data(variable) && checker->frame->is_extended)
        note_outcome(checker, variable, &dist);
}
