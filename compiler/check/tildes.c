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

/* An example of the arguments, if the name is a wrapper's; else NULL. */
static const char *wrapper_usage(checker *checker, const char *name) {
    const char *usage =
        same_text(name, "reference")
            ? "normal(0, 1)"
            : fact_find(library_facts(job_format(checker->job, "_%s_lpdf", name)), FACT_WRAPPER);
    return usage && checker->frame->is_extended && !find_density(checker, name) ? usage : NULL;
}

/* A wrapper that defines its tails can stand wherever a family can. */
static bool has_tails(checker *checker, const char *wrapper) {
    return library_facts(job_format(checker->job, "_%s_lccdf", wrapper));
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

static void read_family(checker *checker, const ast_expression *call, distribution *dist) {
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

/* It has no function unless the outcome is a scalar. */
static ast_expression *family_tree(checker *checker, const distribution *dist) {
    return template_tree(checker, dist->where, tilde_scalar_density(checker, dist),
                         dist->arguments);
}

static _Noreturn void fail_usage(checker *checker, const ast_expression *call) {
    check_fail(checker, call->where, "%s is written as in %s(%s)", call->text, call->text,
               wrapper_usage(checker, call->text));
}

/* Returns the tree of a wrapper, or of a family within one. The first family goes in `dist`. */
static ast_expression *read_tree(checker *checker, const ast_expression *call, distribution *dist) {
    if (!wrapper_usage(checker, call->text)) {
        distribution later = {0};
        dist = dist->name ? &later : dist;
        read_family(checker, call, dist);
        return family_tree(checker, dist);
    }
    ast_expressions operands = call->operands;
    const ast_function *density = template_find(
        checker, job_format(checker->job, "_%s_lpdf", call->text), operands.count + 1);
    if (!density)
        fail_usage(checker, call);
    ast_variable *const *parameters = density->parameters.items + 1;
    for (size_t i = 0; i < operands.count; i++) {
        const ast_expression *inner = operands.items[i];
        if (parameters[i]->type.base == TYPE_DISTRIBUTION && inner->kind != EXPRESSION_CALL)
            fail_usage(checker, call);
        if (parameters[i]->type.base == TYPE_DISTRIBUTION && wrapper_usage(checker, inner->text) &&
            !has_tails(checker, inner->text))
            check_fail(checker, inner->where, "one wrapper cannot go inside another");
    }
    for (size_t i = 0; i < operands.count; i++) {
        ast_base base = parameters[i]->type.base;
        ast_expression *value = base == TYPE_DISTRIBUTION
                                    ? read_tree(checker, operands.items[i], dist)
                                    : expression_check(checker, operands.items[i]);
        operands.items[i] = base == TYPE_INT ? operator_truth(checker, value) : value;
    }
    if (dist->is_discrete)
        density = template_find(checker, job_format(checker->job, "_%s_lpmf", call->text),
                                operands.count + 1);
    ast_expression *tree = template_tree(checker, call->where, density, operands);
    tree->text = call->text;
    return tree;
}

static ast_expression *check_truncation(checker *checker, const distribution *dist,
                                        ast_expression *bound) {
    if (!bound)
        return NULL;
    if (dist->wrapper && !has_tails(checker, dist->wrapper->text))
        check_fail(checker, bound->where, "a %s distribution cannot also be truncated",
                   dist->wrapper->text);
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
            fail_usage(checker, call);
        call = call->operands.items[0];
        if (wrapper_usage(checker, call->text))
            check_fail(checker, call->where, "one wrapper cannot go inside another");
    }
    if (is_wrapper && !dist.is_reference)
        dist.wrapper = read_tree(checker, call, &dist);
    else
        read_family(checker, call, &dist);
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

/* A regression form would give all the rows of its matrix to each outcome. */
static void require_single_rows(checker *checker, const ast_expression *tree) {
    if (!tree->function)
        check_fail(checker, tree->where,
                   "only a distribution of single numbers can be bounded, truncated or wrapped");
    const char *plain = function_fact(tree, FACT_REGRESSION);
    for (size_t i = 0; i < tree->operands.count; i++) {
        const ast_expression *operand = tree->operands.items[i];
        if (operand->type.base == TYPE_DISTRIBUTION)
            require_single_rows(checker, operand);
        else if (plain && operand->type.base == TYPE_MATRIX)
            check_fail(
                checker, tree->where,
                "a _glm form takes all its rows at once, so it cannot be wrapped or truncated\n"
                "Write %s, with the linear predictor as an argument.",
                plain);
    }
}

static ast_density_parts *find_parts(checker *checker, const distribution *dist,
                                     const ast_expression *tree) {
    ast_density_parts *parts = JOB_NEW(checker->job, ast_density_parts);
    size_t end = 1 + template_leaf_count(tree);
    *parts = (ast_density_parts){.first = 1, .wrapper = dist->wrapper};
    parts->lower = dist->lower ? end++ : 0;
    parts->upper = dist->upper ? end++ : 0;
    parts->count = end;
    while (function_fact(tree, FACT_DRAWS_INNER))
        tree = tree->operands.items[0];
    parts->drawn = function_fact(tree, FACT_WRAPPER) ? tree : NULL;
    parts->drawn_end = 1 + template_leaf_count(tree);
    while (function_fact(tree, FACT_WRAPPER)) {
        ast_expression *const *inner = tree->operands.items;
        for (; (*inner)->type.base != TYPE_DISTRIBUTION; inner++)
            parts->first++;
        tree = *inner;
    }
    parts->family = tree->function;
    parts->end = parts->first + tree->operands.count;
    return parts;
}

static ast_expression *wrapped_density(checker *checker, const distribution *dist,
                                       const ast_tilde *tilde, span where) {
    bool is_truncated = dist->lower || dist->upper;
    ast_expression *inner = dist->wrapper ? dist->wrapper : family_tree(checker, dist);
    require_single_rows(checker, inner);
    ast_expression *tree =
        is_truncated ? template_truncated(checker, inner, dist->lower, dist->upper) : inner;
    ast_expressions arguments = LIST_OF(checker, tilde->outcome);
    LIST_PUSH_ALL(checker->job, arguments, tree->operands.items, tree->operands.count);
    if (is_truncated) {
        bool is_strict = tilde->outcome->is_data && checker->frame->is_extended;
        LIST_PUSH(checker->job, arguments,
                  node_integer(checker, where, dist->outcome_is_in_bounds));
        LIST_PUSH(checker->job, arguments, node_integer(checker, where, is_strict));
    }
    checker->template_use = dist->where;
    checker->lacking_format =
        job_format(checker->job, "%s cannot be %s, because there is no %%s", dist->name,
                   is_truncated                        ? "bounded or truncated"
                   : function_fact(tree, FACT_CENSORS) ? "censored"
                                                       : "wrapped");
    ast_expression *call =
        template_call(checker, tree->function, tilde->distribution, where, arguments);
    call->function->parts = find_parts(checker, dist, inner);
    return call;
}

void tilde_finish(checker *checker, ast_statement *statement, const distribution *dist) {
    ast_tilde *tilde = statement->tilde;
    factor_check_outcome(checker, tilde->outcome, dist->density_name);
    tilde->distribution = dist->wrapper ? dist->wrapper->text : dist->name;
    tilde->density = plain_density(checker, dist, tilde->outcome, statement->where);
    if (dist->wrapper || dist->lower || dist->upper)
        tilde->density = wrapped_density(checker, dist, tilde, statement->where);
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
    column->has_point_masses |= dist->wrapper != NULL;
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
    if (dist.is_reference)
        check_fail(checker, tilde->call->where, "reference belongs in the priors block");
    ast_variable *variable = tilde->variable = walk_root(tilde->outcome);
    tilde_finish(checker, statement, &dist);
    if (variable && term_is_data(variable) && checker->frame->is_extended)
        note_outcome(checker, variable, &dist);
}
