/* Templates: library definitions that take a distribution, as truncation and the wrappers do.
 *
 * A distribution is passed as a tree of calls, such as hurdle(p, poisson(rate)), whose leaves are
 * values. The tree's shape is known while checking, so each shape gets an instance of the template
 * in which every leaf is an ordinary parameter. Nothing after the checker sees a distribution, and
 * the instance is vectorised over the leaves like any other function of one row.
 *
 * In the body, `_lcdf(y | d)` calls that part of the distribution `d`, with its leaves last. If `d`
 * is a wrapper then that part is a template too, so wrappers nest. An absent argument, such as a
 * missing bound, is a tree with no function and no leaves. A user's `function` is a tree with
 * no leaves too, and `_call(x, f)` calls it. A list, such as a mixture's components, is a tree with
 * no function; a call that ends with one is made for each member, and gives an array. */
#include "compiler/check/checker.h"

static bool has_tree(ast_expressions operands) {
    for (size_t i = 0; i < operands.count; i++)
        if (walk_is_tree(operands.items[i]))
            return true;
    return false;
}

ast_expression *template_tree(checker *checker, span where, const ast_function *density,
                              ast_expressions operands) {
    ast_type type = {.base = TYPE_DISTRIBUTION};
    ast_expression *tree = node_new(checker, EXPRESSION_CALL, where, type, operands);
    tree->function = (ast_function *)density;
    return tree;
}

ast_expression *template_list(checker *checker, span where, ast_expressions trees) {
    return template_tree(checker, where, NULL, trees);
}

static bool is_list(const ast_expression *e) {
    return walk_is_tree(e) && !e->function && e->operands.count > 0;
}

bool template_is_wrapper(const ast_expression *tree) {
    return has_tree(tree->operands);
}

size_t template_leaf_count(const ast_expression *e) {
    size_t count = !walk_is_tree(e);
    for (size_t i = 0; walk_is_tree(e) && i < e->operands.count; i++)
        count += template_leaf_count(e->operands.items[i]);
    return count;
}

ast_expression *template_with_leaves(checker *checker, const ast_expression *tree,
                                     ast_expression **leaves) {
    if (!walk_is_tree(tree))
        return *leaves;
    ast_expressions operands = node_list(checker, tree->operands.items, tree->operands.count);
    for (size_t i = 0; i < operands.count; leaves += template_leaf_count(operands.items[i++]))
        operands.items[i] = template_with_leaves(checker, operands.items[i], leaves);
    return template_tree(checker, tree->where, tree->function, operands);
}

const ast_function *template_find(checker *checker, const char *name, size_t parameter_count) {
    const routines *all = function_library(checker, name);
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i]->function.parameters.count == parameter_count)
            return &all->items[i]->function;
    return NULL;
}

ast_expression *template_truncated(checker *checker, ast_expression *tree, ast_expression *lower,
                                   ast_expression *upper) {
    bool is_discrete = function_ends_in(tree->function, SUFFIX_LPMF);
    const routines *density =
        function_library(checker, is_discrete ? "_truncated_lpmf" : "_truncated_lpdf");
    ast_expression *absent = template_tree(checker, tree->where, NULL, (ast_expressions){0});
    return template_tree(checker, tree->where, &density->items[0]->function,
                         LIST_OF(checker, tree, lower ? lower : absent, upper ? upper : absent));
}

typedef struct {
    ast_expressions values;
    LIST(ast_type) types; /* Of each for one row. */
    text shape;           /* The same for calls that can share an instance. */
} leaf_list;

static void list_leaves(job *job, leaf_list *leaves, const ast_function *function,
                        ast_expressions operands, size_t first) {
    text_append(job, &leaves->shape, "%p(", (const void *)function);
    for (size_t i = 0; i < operands.count; i++) {
        ast_expression *operand = operands.items[i];
        if (walk_is_tree(operand)) {
            list_leaves(job, leaves, operand->function, operand->operands, 1);
            continue;
        }
        ast_type type = function->parameters.items[first + i]->type;
        if (type_is_generic(type)) {
            type = operand->type;
            /* These take an array with a member for each row. */
            if (fact_find(function->facts, FACT_MIXES) ||
                fact_find(function->facts, FACT_TAKES_ARRAYS))
                type.depth = 0;
        }
        type.factor = NULL;
        LIST_PUSH(job, leaves->values, operand);
        LIST_PUSH(job, leaves->types, type);
        text_append(job, &leaves->shape, "%s,", check_type_name(job, type));
    }
    text_append(job, &leaves->shape, ")");
}

static routine *instantiate(checker *checker, const ast_function *definition,
                            ast_expressions arguments, const ast_type *types) {
    routine *instance = function_copy(checker, definition);
    ast_variables written = instance->function.parameters, *all = &instance->function.parameters;
    *all = (ast_variables){0};
    for (size_t i = 0; i < written.count; i++) {
        ast_variable *parameter = written.items[i];
        bool takes_tree = walk_is_tree(arguments.items[i]);
        for (size_t k = template_leaf_count(arguments.items[i]); k > 0; k--) {
            ast_variable *leaf = job_copy(checker->job, parameter, 1, sizeof *leaf);
            leaf->name = takes_tree ? job_format(checker->job, "%zu", all->count) : leaf->name;
            leaf->type = types[all->count];
            LIST_PUSH(checker->job, *all, leaf);
        }
        parameter->value = arguments.items[i];
        parameter->slot = all->count - template_leaf_count(arguments.items[i]);
        if (takes_tree)
            LIST_PUSH(checker->job, instance->trees, parameter);
    }
    return instance;
}

ast_expression *template_call(checker *checker, const ast_function *definition, const char *shown,
                              span where, ast_expressions arguments) {
    leaf_list leaves = {0};
    list_leaves(checker->job, &leaves, definition, arguments, 0);
    const char *shape = text_string(&leaves.shape);
    routine *instance = names_get(&checker->template_instances, shape);
    instance =
        instance ? instance : instantiate(checker, definition, arguments, leaves.types.items);
    overload chosen = overload_among(&(routines){&instance, 1, 1}, leaves.values, true, true);
    if (!chosen.definition)
        check_fail(checker, where, "%s cannot take (%s)", shown, type_list(checker, leaves.values));
    ast_expression *call = overload_call(checker, chosen, shown, where, leaves.values);
    /* The checker outlives a failed prediction, so only an instance that has passed is kept. */
    names_set(checker->job, &checker->template_instances, shape, instance);
    return call;
}

/* The definitions of a part, such as normal_lcdf or _normal_mean. The user may give any family its
 * tails, but nothing else that the library says of a name holds for a density of their own. */
static const routines *find_part(checker *checker, const ast_expression *tree, const char *part,
                                 const char **name) {
    bool is_tail = same_text(part, "lcdf") || same_text(part, "lccdf");
    bool is_private = !is_tail && !same_text(part, "rng") && tree->function->name[0] != '_';
    *name = job_format(checker->job, "%s%s_%s", is_private ? "_" : "",
                       function_stem(checker->job, tree->function), part);
    const routines *own = names_get(&checker->user_functions, *name);
    if (is_tail ? own != NULL : function_is_users(tree->function))
        return own;
    /* Where Stan's rng leaves the support, the library has another for statements. */
    if (same_text(part, "rng") && function_fact(tree, FACT_PERIODIC))
        *name = job_format(checker->job, "_%s", *name);
    const routines *found = function_library(checker, *name);
    return found->count ? found : NULL;
}

/* A wrapper that draws from its first argument also has whatever other parts it does not define. */
static const ast_expression *owner_of(checker *checker, const ast_expression *tree,
                                      const char *part) {
    const char *name;
    while (function_fact(tree, FACT_DRAWS_INNER) && !find_part(checker, tree, part, &name))
        tree = tree->operands.items[0];
    return tree;
}

static bool defines(checker *checker, const ast_expression *tree, const char *part) {
    const char *name;
    return tree->function && find_part(checker, owner_of(checker, tree, part), part, &name);
}

static bool states(checker *checker, const ast_expression *tree, const char *word) {
    (void)checker;
    return fact_has_word(tree->function->facts, FACT_IS, word);
}

typedef bool tree_test(checker *checker, const ast_expression *tree, const char *word);

static bool holds_throughout(checker *checker, const ast_expression *e, tree_test *test,
                             const char *word) {
    bool holds = !walk_is_tree(e) || !e->function || test(checker, e, word);
    for (size_t i = 0; walk_is_tree(e) && i < e->operands.count; i++)
        holds &= holds_throughout(checker, e->operands.items[i], test, word);
    return holds;
}

ast_expression *template_call_part(checker *checker, const char *part, span where,
                                   ast_expressions operands) {
    bool is_own = same_text(part, "lpdf") || same_text(part, "call");
    const ast_expression *tree = operands.items[operands.count - 1];
    tree = is_own ? tree : owner_of(checker, tree, part);
    ast_expressions arguments = node_list(checker, operands.items, operands.count - 1);
    LIST_PUSH_ALL(checker->job, arguments, tree->operands.items, tree->operands.count);
    const char *name = tree->function->name;
    routine *density = (routine *)tree->function;
    const routines *found =
        is_own ? &(routines){&density, 1, 1} : find_part(checker, tree, part, &name);
    if (!found) // NOLINTNEXTLINE: the format is ours, and names hold no %.
        span_fail(checker->job, checker->template_use, checker->lacking_format, name);
    if (has_tree(arguments))
        return template_call(checker, &found->items[0]->function, name, where, arguments);
    overload chosen = overload_among(found, arguments, true, true);
    if (!chosen.definition)
        span_fail(checker->job, checker->template_use, "%s cannot take (%s)", name,
                  type_list(checker, arguments));
    return overload_call(checker, chosen, name, where, arguments);
}

ast_expression *template_check_name(checker *checker, const ast_expression *node) {
    const routine *instance = checker->frame->routine;
    for (size_t i = 0; instance && i < instance->trees.count; i++) {
        const ast_variable *tree = instance->trees.items[i];
        if (!same_text(tree->name, node->text))
            continue;
        ast_expressions leaves = {0};
        for (size_t k = 0; k < instance->function.parameters.count; k++)
            LIST_PUSH(checker->job, leaves,
                      node_variable(checker, node->where, instance->function.parameters.items[k]));
        return template_with_leaves(checker, tree->value, leaves.items + tree->slot);
    }
    return NULL;
}

/* The answer to a question about a tree, or -1 if the name asks none. */
static int answer(checker *checker, const char *name, const ast_expression *tree) {
    if (same_text(name, "_is_discrete"))
        return function_ends_in(tree->function, SUFFIX_LPMF);
    if (same_text(name, "_is_wrapper"))
        return template_is_wrapper(tree);
    if (same_text(name, "_adds_zero"))
        return wrapper_has_fact(tree, FACT_ADDS_ZERO);
    if (has_prefix(name, "_is_"))
        return holds_throughout(checker, tree, states, name + strlen("_is_"));
    if (has_prefix(name, "_has_"))
        return holds_throughout(checker, tree, defines, name + strlen("_has_"));
    return has_prefix(name, "_defines_") ? defines(checker, tree, name + strlen("_defines_")) : -1;
}

static ast_expression *call_with_trees(checker *checker, const char *name, span where,
                                       ast_expressions operands) {
    const ast_expression *last = operands.items[operands.count - 1];
    if (is_list(last)) {
        ast_expression *all = ast_expression_new(checker->job, EXPRESSION_ARRAY, where);
        for (size_t i = 0; i < last->operands.count; i++) {
            ast_expressions own = node_list(checker, operands.items, operands.count);
            own.items[own.count - 1] = last->operands.items[i];
            LIST_PUSH(checker->job, all->operands, call_with_trees(checker, name, where, own));
        }
        return expression_check(checker, all);
    }
    const ast_function *helper = template_find(checker, name, operands.count);
    if (helper)
        return template_call(checker, helper, name, where, operands);
    int found = operands.count == 1 ? answer(checker, name, last) : -1;
    return found >= 0 ? node_integer(checker, where, found)
                      : template_call_part(checker, name + 1, where, operands);
}

/* Member k of an array that is written out, as a chain of choices, so that no other is computed. */
static ast_expression *only_member(checker *checker, ast_expression *k, ast_expressions members) {
    ast_expression *chosen = members.items[members.count - 1];
    for (size_t number = members.count - 1; number > 0; number--) {
        ast_expression *test = operator_apply(checker, OPERATOR_EQUAL, k->where, k,
                                              node_integer(checker, k->where, (int64_t)number));
        chosen = node_new(checker, EXPRESSION_CHOICE, k->where, chosen->type,
                          LIST_OF(checker, test, members.items[number - 1], chosen));
    }
    return chosen;
}

ast_expression *template_check_call(checker *checker, const ast_expression *node) {
    const char *name = node->text;
    ast_expressions operands = node->operands;
    const check_frame *frame = checker->frame;
    if (!(frame->routine ? frame->routine->trees.count > 0 : frame->process != NULL) ||
        name[0] != '_')
        return NULL;
    if (same_text(name, "_absent"))
        return template_tree(checker, node->where, NULL, operands);
    expression_check_all(checker, operands);
    const ast_expression *first = operands.count ? operands.items[0] : NULL;
    if (first && same_text(name, "_is_given"))
        return node_integer(checker, node->where, !walk_is_tree(first) || first->function);
    if (first && same_text(name, "_count") && is_list(first))
        return node_integer(checker, node->where, (int64_t)first->operands.count);
    if (operands.count == 2 && same_text(name, "_only"))
        return only_member(checker, operands.items[0], operands.items[1]->operands);
    return has_tree(operands) ? call_with_trees(checker, name, node->where, operands) : NULL;
}
