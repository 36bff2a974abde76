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
                                    distribution *law) {
    size_t inner = wrappers[law->wrapper].inner, count = wrappers[law->wrapper].count;
    if (call->operands.count != count || call->operands.items[inner]->kind != EXPRESSION_CALL)
        check_fail(checker, call->where, "%s is written as in %s(%s)", call->text, call->text,
                   wrappers[law->wrapper].usage);
    if (count > 1)
        law->wrapper_argument = expression_check(checker, call->operands.items[1 - inner]);
    call = call->operands.items[inner];
    if (find_wrapper(checker, call->text))
        check_fail(checker, call->where, "one wrapper cannot go inside another");
    return call;
}

static ast_expression *check_truncation(checker *checker, const distribution *law,
                                        ast_expression *bound) {
    if (!bound)
        return NULL;
    if (law->wrapper != WRAPPER_NONE && law->wrapper != WRAPPER_REFERENCE)
        check_fail(checker, bound->where, "a %s distribution cannot also be truncated",
                   wrappers[law->wrapper].name);
    bound = expression_check(checker, bound);
    ast_type type = law->is_discrete ? INT_TYPE : REAL_TYPE;
    if (checker->frame->is_extended && type_is_sequence(bound->type))
        type.depth = 1;
    return node_require(checker, bound, type, "a bound of the truncation");
}

distribution tilde_distribution(checker *checker, const ast_tilde *tilde) {
    const ast_expression *call = tilde->call;
    distribution law = {.wrapper = find_wrapper(checker, call->text)};
    if (law.wrapper)
        call = unwrap(checker, call, &law);
    law.name = call->text;
    law.where = call->where;
    law.density_name = find_density(checker, law.name);
    if (!law.density_name)
        hint_unknown_distribution(checker, law.name, law.where);
    if (call->has_bar)
        check_fail(checker, call->where, "after ~, arguments are separated by commas, not |");
    law.is_discrete = has_suffix(law.density_name, "_lpmf");
    law.arguments = call->operands;
    expression_check_all(checker, law.arguments);
    for (size_t i = 0; i < law.arguments.count && !function_user(checker, law.density_name); i++)
        factor_refuse(checker, law.arguments.items[i]);
    law.lower = check_truncation(checker, &law, tilde->lower);
    law.upper = check_truncation(checker, &law, tilde->upper);
    return law;
}

ast_expressions tilde_arguments(checker *checker, const distribution *law,
                                ast_expression *outcome) {
    ast_expressions arguments = LIST_OF(checker, outcome);
    for (size_t i = 0; i < law->arguments.count; i++)
        LIST_PUSH(checker->job, arguments, law->arguments.items[i]);
    return arguments;
}

static ast_expression *plain_density(checker *checker, const distribution *law,
                                     ast_expression *outcome, span where) {
    ast_expressions arguments = tilde_arguments(checker, law, outcome);
    overload chosen = overload_find(checker, law->density_name, arguments);
    if (chosen.definition)
        return overload_call(checker, chosen, law->name, where, arguments);
    if (law->is_discrete && outcome->type.base != TYPE_INT) {
        const ast_variable *variable = walk_root(outcome);
        check_fail(checker, outcome->where, "%s is a distribution of ints, but this is %s%s",
                   law->name, type_phrase(checker, outcome->type),
                   variable && variable->column ? "\nDeclare it as a column int." : "");
    }
    hint_no_overload(checker, law->density_name, law->name, law->where, arguments);
}

void tilde_finish(checker *checker, ast_statement *statement, const distribution *law) {
    ast_tilde *tilde = statement->tilde;
    factor_check_outcome(checker, tilde->outcome, law->name);
    bool is_wrapped = law->wrapper != WRAPPER_NONE && law->wrapper != WRAPPER_REFERENCE;
    tilde->distribution = is_wrapped ? wrappers[law->wrapper].name : law->name;
    tilde->is_plain = !is_wrapped && !law->lower && !law->upper;
    tilde->density = plain_density(checker, law, tilde->outcome, statement->where);
    tilde->inner = law->name;
    tilde->is_users = !tilde->density->function->where.source->is_library;
    tilde->has_lower = law->lower;
    tilde->has_upper = law->upper;
    if (!tilde->is_plain)
        tilde->density =
            wrapper_density(checker, law, tilde->outcome, tilde->distribution, statement->where);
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

static void note_outcome(checker *checker, ast_variable *column, const distribution *law) {
    bounds support = {0};
    if (!law->is_discrete && wrapper_scalar_density(checker, law)) {
        bounds truncation = {node_is_literal(law->lower) ? law->lower : NULL,
                             node_is_literal(law->upper) ? law->upper : NULL};
        support = support_intersect(checker, support_bounds(checker, law), truncation);
    }
    column->support_lower = shared_bound(checker, column, column->support_lower, support.lower);
    column->support_upper = shared_bound(checker, column, column->support_upper, support.upper);
    column->is_outcome = true;
    column->has_point_masses |= law->wrapper != WRAPPER_NONE;
}

void tilde_check(checker *checker, ast_statement *statement) {
    ast_tilde *tilde = statement->tilde;
    call_require_target(checker, "a ~ statement", statement->where);
    if (checker->frame->block == BLOCK_PRIORS) {
        priors_check_tilde(checker, statement);
        return;
    }
    tilde->outcome = expression_check_sparing_blanks(checker, tilde->outcome);
    distribution law = tilde_distribution(checker, tilde);
    if (law.wrapper == WRAPPER_REFERENCE)
        check_fail(checker, tilde->call->where, "reference belongs in the priors block");
    ast_variable *variable = tilde->variable = walk_root(tilde->outcome);
    tilde_finish(checker, statement, &law);
    if (variable && term_is_data(variable) && checker->frame->is_extended)
        note_outcome(checker, variable, &law);
}
