/* Wrappers: reading their trees, and putting the layers in the order that gives them their meaning.
 *
 * From the outside in, the layers are weights; a function of the outcome; censoring; truncation;
 * and what is drawn from, which is a family or any nest of mixtures and extra zeros. So a row that
 * enters late and is censored has the tail of the truncated distribution, and its weight multiplies
 * all of that. Weights and censoring put their own arguments last, so a draw needs only the first
 * of a call's operands. */
#include "compiler/check/checker.h"

static bool has_fact(const ast_expression *tree, fact_kind kind) {
    return tree->function && function_fact(tree, kind);
}

bool wrapper_has_fact(const ast_expression *tree, fact_kind kind) {
    if (!tree || !walk_is_tree(tree))
        return false;
    bool has = has_fact(tree, kind);
    for (size_t i = 0; i < tree->operands.count; i++)
        has |= wrapper_has_fact(tree->operands.items[i], kind);
    return has;
}

bool wrapper_has_open_ends(const ast_expression *tree) {
    for (; tree && has_fact(tree, FACT_DRAWS_INNER); tree = tree->operands.items[0])
        if (fact_has_word(tree->function->facts, FACT_CENSORS, "interval"))
            return true;
    return false;
}

static const char *facts_of(checker *checker, const char *wrapper) {
    return library_facts(job_format(checker->job, "_%s_lpdf", wrapper));
}

const char *wrapper_usage(checker *checker, const char *name) {
    const char *usage = same_text(name, "reference")
                            ? "normal(0, 1)"
                            : fact_find(facts_of(checker, name), FACT_WRAPPER);
    return usage && checker->frame->is_extended && !tilde_is_distribution(checker, name) ? usage
                                                                                         : NULL;
}

void wrapper_fail_usage(checker *checker, const ast_expression *call) {
    check_fail(checker, call->where, "%s is written as in %s(%s)", call->text, call->text,
               wrapper_usage(checker, call->text));
}

static _Noreturn void fail_as_whole(checker *checker, span where) {
    check_fail(checker, where,
               "only a distribution of single numbers can be bounded, truncated or wrapped in this "
               "way");
}

/* What one row of the distribution gives: an int, a real or a vector. */
static ast_base outcome_of(const ast_expression *tree) {
    if (!tree->function)
        return outcome_of(tree->operands.items[0]);
    ast_base base = tree->function->parameters.items[0]->type.base;
    return base == TYPE_INT || base == TYPE_REAL           ? base
           : base == TYPE_VECTOR || base == TYPE_VECTORS   ? TYPE_VECTOR
           : function_ends_in(tree->function, SUFFIX_LPMF) ? TYPE_INT
                                                           : TYPE_REAL;
}

/* The wrapper of this name around a distribution that is among its operands. */
static ast_expression *wrap(checker *checker, const char *name, span where,
                            const ast_expression *held, ast_expressions operands) {
    ast_base outcome = outcome_of(held);
    const routines *all = function_library(
        checker, job_format(checker->job, "_%s_%s", name, outcome == TYPE_INT ? "lpmf" : "lpdf"));
    for (size_t i = 0; i < all->count; i++) {
        if (all->items[i]->function.parameters.items[0]->type.base != outcome)
            continue;
        ast_expression *tree = template_tree(checker, where, &all->items[i]->function, operands);
        tree->text = name;
        return tree;
    }
    fail_as_whole(checker, held->where);
}

static const ast_function *row_density(checker *checker, const distribution *dist) {
    const ast_function *scalar = tilde_scalar_density(checker, dist);
    if (scalar || dist->is_discrete)
        return scalar;
    ast_expression *outcome = node_placeholder(checker, dist->where, VECTOR_TYPE);
    overload chosen =
        overload_find(checker, dist->density_name, tilde_arguments(checker, dist, outcome));
    return chosen.definition ? &chosen.definition->function : NULL;
}

/* A regression form would give all the rows of its matrix to each outcome. */
static bool takes_all_rows(const ast_function *density, ast_expressions arguments) {
    for (size_t i = 0; fact_find(density->facts, FACT_REGRESSION) && i < arguments.count; i++)
        if (arguments.items[i]->type.base == TYPE_MATRIX)
            return true;
    return false;
}

bool wrapper_can_hold(checker *checker, const distribution *dist) {
    const ast_function *density = tilde_scalar_density(checker, dist);
    return density && !takes_all_rows(density, dist->arguments);
}

static ast_expression *family_tree(checker *checker, const distribution *dist) {
    const ast_function *density = row_density(checker, dist);
    if (!density)
        fail_as_whole(checker, dist->where);
    if (takes_all_rows(density, dist->arguments))
        check_fail(checker, dist->where,
                   "a _glm form takes all its rows at once, so it cannot be wrapped or truncated\n"
                   "Write %s, with the linear predictor as an argument.",
                   fact_find(density->facts, FACT_REGRESSION));
    for (size_t i = 0; i < dist->arguments.count; i++) {
        ast_expression **argument = &dist->arguments.items[i];
        if (density->parameters.items[i + 1]->type.base == TYPE_VECTORS &&
            (*argument)->type.base == TYPE_MATRIX)
            *argument = node_convert(checker, *argument, ARRAY_TYPE(TYPE_VECTOR, 1));
    }
    return template_tree(checker, dist->where, density, dist->arguments);
}

static ast_expression *read_held(checker *checker, const ast_expression *wrapper,
                                 const ast_expression *call, distribution *dist) {
    if (call->kind != EXPRESSION_CALL)
        wrapper_fail_usage(checker, wrapper);
    if (!wrapper_usage(checker, call->text)) {
        distribution later = {0};
        dist = dist->name ? &later : dist;
        tilde_read_family(checker, call, dist);
        if (!row_density(checker, dist) && function_exists(checker, dist->density_name))
            hint_no_overload(
                checker, dist->density_name, dist->name, dist->where,
                tilde_arguments(checker, dist,
                                node_placeholder(checker, dist->where,
                                                 dist->is_discrete ? INT_TYPE : REAL_TYPE)));
        return family_tree(checker, dist);
    }
    if (same_text(call->text, "reference") ||
        (fact_find(facts_of(checker, call->text), FACT_DRAWS_INNER) &&
         !fact_find(facts_of(checker, wrapper->text), FACT_DRAWS_INNER)))
        check_fail(checker, call->where,
                   "%s applies to the whole row, so it goes outside %s, as in %s(%s(...), ...)",
                   call->text, wrapper->text, call->text, wrapper->text);
    return wrapper_read(checker, call, dist);
}

static bool is_two(const ast_expression *e) {
    return e && e->kind == EXPRESSION_INTEGER && e->integer == 2;
}

/* With two components, a list of numbers may be the two weights or a probability for each row. It
 * is the weights if its declaration or its form shows that. */
static bool is_pair_of_weights(const ast_expression *e) {
    if (ast_rank(e->type) == 0)
        return false;
    if (e->kind == EXPRESSION_ROW || e->kind == EXPRESSION_ARRAY)
        return e->operands.count == 2;
    if (e->kind == EXPRESSION_VARIABLE) {
        const ast_layout *layout = e->variable->layout;
        if (!layout)
            return e->variable->value && is_pair_of_weights(e->variable->value);
        return layout->constraint == CONSTRAINT_SIMPLEX ||
               is_two(walk_extent(layout, (size_t)ast_rank(e->type) - 1));
    }
    if (e->kind == EXPRESSION_INDEX) {
        bool keeps_last = e->indices.count < (size_t)ast_rank(e->operands.items[0]->type);
        ast_index last = e->indices.items[e->indices.count - 1];
        return (keeps_last || (last.kind == INDEX_RANGE && !last.first && !last.last)) &&
               is_pair_of_weights(e->operands.items[0]);
    }
    if (e->kind == EXPRESSION_CALL && e->map == MAP_NONE)
        return same_text(e->text, "softmax") ||
               (e->operands.count == 2 && is_two(e->operands.items[1]) &&
                has_prefix(e->text, "rep_"));
    for (size_t i = 0; i < e->operands.count; i++)
        if (is_pair_of_weights(e->operands.items[i]))
            return true;
    return false;
}

/* The result is a real or a vector, or an array of either with one for each row. */
static ast_expression *mixing_weights(checker *checker, ast_expression *w, size_t count) {
    factor_refuse(checker, w);
    int rank = type_is_numeric(w->type) ? ast_rank(w->type) : -1;
    bool has_rows = rank == 2 && w->type.depth < 2;
    if (has_rows || (rank == 1 && (count > 2 || is_pair_of_weights(w))))
        return node_convert(checker, w, ARRAY_TYPE(TYPE_VECTOR, has_rows));
    if (count > 2 || rank < 0 || rank > 1)
        check_fail(checker, w->where,
                   "the weights of %zu components must be a simplex, or one for each row, but this "
                   "is %s",
                   count, type_phrase(checker, w->type));
    return node_convert(checker, w, ARRAY_TYPE(TYPE_REAL, rank));
}

/* The probability of such a zero cannot be added to another distribution's density there. */
static bool has_point_mass(const ast_expression *tree) {
    return outcome_of(tree) == TYPE_REAL && wrapper_has_fact(tree, FACT_ADDS_ZERO);
}

static ast_expression *read_mixture(checker *checker, const ast_expression *call,
                                    distribution *dist) {
    ast_expression *const *operands = call->operands.items;
    if (call->operands.count < 3 ||
        (operands[0]->kind == EXPRESSION_CALL && tilde_is_distribution(checker, operands[0]->text)))
        wrapper_fail_usage(checker, call);
    ast_expression *w = expression_check(checker, operands[0]);
    ast_expressions components = {0};
    for (size_t i = 1; i < call->operands.count; i++) {
        ast_expression *own = read_held(checker, call, operands[i], dist);
        LIST_PUSH(checker->job, components, own);
        ast_type first = {.base = outcome_of(components.items[0])};
        if (outcome_of(own) != first.base)
            check_fail(checker, own->where,
                       "the components must give one kind of value, but this gives %s and the "
                       "first %s",
                       type_phrase(checker, (ast_type){.base = outcome_of(own)}),
                       type_phrase(checker, first));
        if (has_point_mass(own) != has_point_mass(components.items[0]))
            check_fail(checker, own->where,
                       "continuous components must all have extra zeros, or none\n"
                       "Put the zeros outside, as in hurdle(p, mixture(...)).");
    }
    ast_expression *list = template_list(checker, call->where, components);
    return wrap(checker, call->text, call->where, list,
                LIST_OF(checker, mixing_weights(checker, w, components.count), list));
}

static ast_expression *with_first(checker *checker, const ast_expression *wrapper,
                                  ast_expression *first) {
    ast_expressions operands = node_list(checker, wrapper->operands.items, wrapper->operands.count);
    operands.items[0] = first;
    return wrap(checker, wrapper->text, wrapper->where, first, operands);
}

/* Moves the weights that a censored distribution holds to the outside. */
static ast_expression *weights_outside(checker *checker, ast_expression *tree) {
    ast_expression *inner = has_fact(tree, FACT_CENSORS) ? tree->operands.items[0] : NULL;
    if (!inner || !has_fact(inner, FACT_WEIGHS))
        return tree;
    ast_expression *censored = with_first(checker, tree, inner->operands.items[0]);
    return with_first(checker, inner, weights_outside(checker, censored));
}

static ast_expression *read_argument(checker *checker, const ast_function *density, size_t number,
                                     ast_expression *argument) {
    if (fact_has_word(density->facts, FACT_CENSORS, "interval")) {
        left_side_open(left_side_check(checker, &argument));
        return argument;
    }
    argument = expression_check(checker, argument);
    factor_refuse(checker, argument);
    return density->parameters.items[number + 1]->type.base == TYPE_INT
               ? operator_truth(checker, argument)
               : argument;
}

ast_expression *wrapper_read(checker *checker, const ast_expression *call, distribution *dist) {
    if (fact_find(facts_of(checker, call->text), FACT_MIXES))
        return read_mixture(checker, call, dist);
    ast_expressions operands = call->operands;
    const ast_function *density = template_find(
        checker, job_format(checker->job, "_%s_lpdf", call->text), operands.count + 1);
    if (!density)
        wrapper_fail_usage(checker, call);
    size_t held = 0;
    while (density->parameters.items[held + 1]->type.base != TYPE_DISTRIBUTION)
        held++;
    operands.items[held] = read_held(checker, call, operands.items[held], dist);
    if (fact_find(density->facts, FACT_ADDS_ZERO) && has_point_mass(operands.items[held]))
        check_fail(checker, operands.items[held]->where,
                   "this already has extra zeros\nOne hurdle can give them all.");
    for (size_t i = 0; i < operands.count; i++)
        if (i != held)
            operands.items[i] = read_argument(checker, density, i, operands.items[i]);
    return weights_outside(checker,
                           wrap(checker, call->text, call->where, operands.items[held], operands));
}

static ast_expression *restricted(checker *checker, const distribution *dist,
                                  ast_expression *tree) {
    if (has_fact(tree, FACT_DRAWS_INNER))
        return with_first(checker, tree, restricted(checker, dist, tree->operands.items[0]));
    ast_expressions operands =
        template_truncated(checker, tree, dist->lower, dist->upper)->operands;
    return wrap(checker, "restricted", tree->where, tree, operands);
}

static ast_expression *changed(checker *checker, ast_expression *change, ast_expression *tree) {
    if (has_fact(tree, FACT_WEIGHS))
        return with_first(checker, tree, changed(checker, change, tree->operands.items[0]));
    return wrap(checker, "transformed", tree->where, tree, LIST_OF(checker, change, tree));
}

/* The place of the first distribution among a wrapper's operands. */
static size_t held_place(const ast_expression *tree) {
    for (size_t i = 0;; i++) {
        const ast_expression *own = tree->operands.items[i];
        if (walk_is_tree(own) &&
            (!own->function || function_ends_in(own->function, SUFFIX_DENSITY)))
            return i;
    }
}

/* The tree with no weights and no censoring. */
static const ast_expression *drawn_from(checker *checker, const ast_expression *tree) {
    while (has_fact(tree, FACT_DRAWS_INNER))
        tree = tree->operands.items[0];
    if (!wrapper_has_fact(tree, FACT_DRAWS_INNER))
        return tree;
    ast_expressions operands = node_list(checker, tree->operands.items, tree->operands.count);
    ast_expression **held = &operands.items[held_place(tree)];
    *held = (ast_expression *)drawn_from(checker, *held);
    return template_tree(checker, tree->where, tree->function, operands);
}

static ast_density_parts *find_parts(checker *checker, const ast_expression *tree) {
    ast_density_parts *parts = JOB_NEW(checker->job, ast_density_parts);
    const ast_expression *drawn = drawn_from(checker, tree);
    *parts = (ast_density_parts){.first = 1,
                                 .wrapper = template_is_wrapper(tree) ? tree : NULL,
                                 .drawn = template_is_wrapper(drawn) ? drawn : NULL,
                                 .drawn_end = 1 + template_leaf_count(drawn),
                                 .count = 1 + template_leaf_count(tree),
                                 .is_censored = wrapper_has_fact(tree, FACT_CENSORS)};
    for (; template_is_wrapper(tree); tree = tree->operands.items[held_place(tree)])
        for (size_t i = 0; i < held_place(tree); i++)
            parts->first += template_leaf_count(tree->operands.items[i]);
    parts->family = tree->function;
    parts->end = parts->first + tree->operands.count;
    return parts;
}

static ast_expression *call_density(checker *checker, const distribution *dist,
                                    const ast_expression *tree, ast_expressions arguments,
                                    span where) {
    checker->template_use = dist->where;
    checker->lacking_format =
        job_format(checker->job, "%s cannot be %s, because there is no %%s",
                   wrapper_has_fact(tree, FACT_MIXES) ? "this mixture" : dist->name,
                   dist->lower || dist->upper             ? "bounded or truncated"
                   : wrapper_has_fact(tree, FACT_CENSORS) ? "censored"
                                                          : "wrapped");
    return template_call(checker, tree->function, dist->wrapper ? dist->wrapper->text : dist->name,
                         where, arguments);
}

/* With no wrapper, the bounds stay apart from the family, since drawing may tighten them. */
static ast_expression *truncated_density(checker *checker, const distribution *dist,
                                         ast_expression *outcome, span where) {
    ast_expression *family = family_tree(checker, dist);
    if (outcome_of(family) == TYPE_VECTOR)
        fail_as_whole(checker, dist->where);
    ast_expression *tree = template_truncated(checker, family, dist->lower, dist->upper);
    ast_expressions arguments = LIST_OF(checker, outcome);
    LIST_PUSH_ALL(checker->job, arguments, tree->operands.items, tree->operands.count);
    LIST_PUSH(checker->job, arguments, node_integer(checker, where, dist->outcome_is_in_bounds));
    LIST_PUSH(checker->job, arguments,
              node_integer(checker, where, outcome->is_data && checker->frame->is_extended));
    ast_expression *call = call_density(checker, dist, tree, arguments, where);
    ast_density_parts *parts = find_parts(checker, family);
    parts->lower = dist->lower ? parts->count++ : 0;
    parts->upper = dist->upper ? parts->count++ : 0;
    call->function->parts = parts;
    return call;
}

ast_expression *wrapper_density(checker *checker, const distribution *dist, ast_expression *change,
                                ast_expression *outcome, span where) {
    if (!dist->wrapper && !change)
        return truncated_density(checker, dist, outcome, where);
    const ast_variable *variable = walk_root(outcome);
    if (variable && variable->role == VARIABLE_PARAMETER &&
        wrapper_has_fact(dist->wrapper, FACT_WEIGHS))
        check_fail(checker, where,
                   "only data can be weighted, since a weighted prior is not a distribution\n"
                   "Widen the prior, or write target += w * %s(...) in the model block.",
                   dist->density_name);
    ast_expression *tree = dist->wrapper ? dist->wrapper : family_tree(checker, dist);
    tree = dist->lower || dist->upper ? restricted(checker, dist, tree) : tree;
    tree = change ? changed(checker, change, tree) : tree;
    ast_expressions arguments = LIST_OF(checker, outcome);
    LIST_PUSH_ALL(checker->job, arguments, tree->operands.items, tree->operands.count);
    ast_expression *call = call_density(checker, dist, tree, arguments, where);
    if (checker->frame->block == BLOCK_PRIORS && call->is_mapped && !call->is_mapped[0])
        check_fail(checker, where,
                   "this would give '%s' several priors, one for each element of "
                   "an argument",
                   variable ? variable->name : dist->name);
    call->function->parts = find_parts(checker, tree);
    return call;
}
