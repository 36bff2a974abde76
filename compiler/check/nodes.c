/* Checked nodes, made from operands that are already checked. */
#include "compiler/check/checker.h"

#include "compiler/analysis/tree_nodes.h"

ast_expressions node_list(checker *checker, ast_expression *const *items, size_t count) {
    return tree_list(checker->job, items, count);
}

ast_expression *node_new(checker *checker, ast_expression_kind kind, span where, ast_type type,
                         ast_expressions operands) {
    type_require_rank(checker, type, where);
    return tree_node(checker->job, kind, where, type, operands);
}

ast_expression *node_integer(checker *checker, span where, int64_t value) {
    return tree_integer(checker->job, where, value);
}

ast_expression *node_real(checker *checker, span where, double value) {
    return tree_real(checker->job, where, value);
}

ast_expression *node_placeholder(checker *checker, span where, ast_type type) {
    return node_new(checker, EXPRESSION_VARIABLE, where, type, (ast_expressions){0});
}

ast_expression *node_variable(checker *checker, span where, ast_variable *variable) {
    ast_expression *node = node_placeholder(checker, where, variable->type);
    node->variable = variable;
    node->is_data = variable->is_data;
    node->text = variable->name;
    for (int d = 0; d < ast_rank(variable->type); d++)
        if (variable->labels.of[d])
            node->labels = &variable->labels;
    return node;
}

ast_expression *node_convert(checker *checker, ast_expression *value, ast_type type) {
    if (type_equal(value->type, type))
        return value;
    factor_refuse(checker, value);
    if (value->kind == EXPRESSION_INTEGER && type.base == TYPE_REAL)
        return node_real(checker, value->where, (double)value->integer);
    ast_expression *node =
        node_new(checker, EXPRESSION_CONVERT, value->where, type, LIST_OF(checker, value));
    node_follow(node, value);
    return node;
}

ast_expression *node_convert_scalars(checker *checker, ast_expression *value, ast_base scalar) {
    return node_convert(checker, value, type_with_scalar(value->type, scalar));
}

ast_expression *node_require(checker *checker, ast_expression *value, ast_type type,
                             const char *what) {
    if (type_cost(value->type, type, checker->frame->is_extended) >= COST_IMPOSSIBLE)
        check_fail(checker, value->where, "%s must be %s, but this is %s", what,
                   type_phrase(checker, type), type_phrase(checker, value->type));
    return node_convert(checker, value, type);
}

void node_follow(ast_expression *result, const ast_expression *operand) {
    if (!result->labels && ast_rank(operand->type) == ast_rank(result->type))
        result->labels = operand->labels;
}

bool node_is_literal(const ast_expression *node) {
    return node && (node->kind == EXPRESSION_INTEGER || node->kind == EXPRESSION_REAL);
}

double node_literal(const ast_expression *node) {
    return node->kind == EXPRESSION_INTEGER ? (double)node->integer : node->real;
}

ast_statement *node_statement(checker *checker, span where, ast_statement fields) {
    fields.where = where;
    return JOB_KEEP(checker->job, fields);
}
