/* Factors, their shared sets and their labels. A factor is not a number. */
#include "compiler/check/checker.h"
#include "runtime/data/header.h"

const char *factor_title(const ast_variable *factor) {
    return factor->shared_set.text ? factor->shared_set.text : factor->name;
}

/* Types point at factors as constants, but the checker still notes how each is used. */
static ast_variable *writable(const ast_variable *factor) {
    return (ast_variable *)factor;
}

static ast_variable *find_factor(checker *checker, const char *name) {
    ast_variable *variable = scope_find(checker, name);
    if (!variable && !checker->frame->routine)
        variable = names_get(&checker->shared_sets, name);
    if (!variable || variable->column != COLUMN_FACTOR)
        return NULL;
    variable->is_used = true;
    return writable(variable->type.factor);
}

void factor_declare(checker *checker, ast_variable *variable) {
    if (variable->by.text) {
        variable->labels.of[0] = find_factor(checker, variable->by.text);
        if (!variable->labels.of[0])
            check_fail(checker, variable->by.where,
                       "'%s' is not a factor declared above this line%s", variable->by.text,
                       hint_nearest_variable(checker, variable->by.text));
    }
    if (variable->column != COLUMN_FACTOR)
        return;
    name_table listed = {0};
    for (size_t i = 0; i < variable->listed_levels.count; i++) {
        const char *label = variable->listed_levels.items[i];
        if (names_get(&listed, label))
            check_fail(checker, variable->where, "the level \"%s\" is listed twice", label);
        names_set(checker->job, &listed, label, variable);
    }
    const char *set = variable->shared_set.text;
    const ast_variable *other = set ? scope_find(checker, set) : NULL;
    if (other && other->column == COLUMN_FACTOR) {
        variable->type.factor = other->type.factor;
        variable->shared_set.text = factor_title(other->type.factor);
        return;
    }
    if (set && (other || same_text(set, variable->name)))
        check_fail(checker, variable->shared_set.where,
                   "a shared set needs a name of its own, but '%s' is a variable", set);
    if (set && !names_get(&checker->shared_sets, set))
        names_set(checker->job, &checker->shared_sets, set, variable);
    variable->type.factor = set ? names_get(&checker->shared_sets, set) : variable;
}

ast_variable *factor_named(checker *checker, const ast_expression *node) {
    /* The definition of a process gets its arguments already checked. */
    if (node->is_checked && checker->frame->process)
        return writable(node->type.factor);
    return node->kind == EXPRESSION_VARIABLE ? find_factor(checker, node->text) : NULL;
}

ast_expression *factor_levels(checker *checker, span where, const ast_variable *factor) {
    ast_expression *node =
        node_new(checker, EXPRESSION_LEVELS, where, INT_TYPE, (ast_expressions){0});
    node->variable = writable(factor);
    return node;
}

ast_expression *factor_label(checker *checker, const ast_expression *string,
                             const ast_variable *labelled) {
    ast_expression *node = factor_levels(checker, string->where, labelled);
    node->kind = EXPRESSION_LABEL;
    node->text = string->text;
    node->type.factor = labelled->type.factor;
    return node;
}

const ast_variable *factor_labels_of_size(const ast_expression *size) {
    if (size->kind == EXPRESSION_LEVELS)
        return size->variable;
    if (size->kind != EXPRESSION_BUILTIN || size->builtin != BUILTIN_COLS)
        return NULL;
    const ast_expression *matrix = size->operands.items[0];
    return matrix->labels && matrix->type.base == TYPE_MATRIX ? matrix->labels->of[1] : NULL;
}

void factor_refuse(checker *checker, const ast_expression *value) {
    if (!value->type.factor)
        return;
    const ast_variable *root = walk_root(value);
    const char *name = root ? root->name : value->type.factor->name;
    check_fail(
        checker, value->where,
        "'%s' is a factor, not a number\nUse it as an index, as in b[%s], or compare it with "
        "a label, as in %s == \"A\".",
        name, name, name);
}

void factor_require_order(const ast_variable *factor, span where) {
    if (factor->listed_levels.count == 0 && !factor->needs_order.source)
        writable(factor)->needs_order = where;
}

void factor_check_outcome(checker *checker, const ast_expression *outcome, const char *density) {
    if (!outcome->type.factor)
        return;
    const char *facts = library_facts(density);
    if (fact_has_word(facts, FACT_CATEGORIES, "ordered"))
        factor_require_order(outcome->type.factor, outcome->where);
    else if (!fact_find(facts, FACT_CATEGORIES) &&
             !(has_suffix(density, "_lpmf") && function_user(checker, density)))
        check_fail(
            checker, outcome->where,
            "a factor cannot have a %.*s distribution\nUse categorical or ordered_logistic, or "
            "declare a yes/no outcome as a column int.",
            (int)(strrchr(density, '_') - density), density);
}

static bool is_among_columns(const ast_variable *factor, const ast_variable *matrix) {
    const char *header = factor->headers.count ? factor->headers.items[0] : factor->name;
    for (size_t i = 0; i < matrix->headers.count; i++)
        if (header_compare(header, matrix->headers.items[i]) ||
            header_compare(matrix->headers.items[i], header))
            return true;
    return false;
}

void factor_find_in_matrices(checker *checker) {
    ast_variables all = checker->frame->in_scope;
    for (size_t m = 0; m < all.count; m++) {
        for (size_t f = 0; all.items[m]->column == COLUMN_MATRIX && f < all.count; f++) {
            ast_variable *factor = all.items[f];
            if (factor->column == COLUMN_FACTOR && !factor->is_used &&
                is_among_columns(factor, all.items[m]))
                factor->is_used = factor->is_for_matrix = true;
        }
    }
}
