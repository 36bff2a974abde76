#include "compiler/analysis/tree_nodes.h"

ast_expressions tree_list(job *job, ast_expression *const *items, size_t count) {
    return (ast_expressions){job_copy(job, items, count, sizeof *items), count, count};
}

ast_expression *tree_node(job *job, ast_expression_kind kind, span where, ast_type type,
                          ast_expressions operands) {
    ast_expression *made = ast_expression_new(job, kind, where);
    made->type = type;
    made->operands = operands;
    made->is_checked = made->is_data = true;
    for (size_t i = 0; i < operands.count; i++)
        made->is_data &= operands.items[i]->is_data;
    return made;
}

ast_expression *tree_integer(job *job, span where, int64_t value) {
    ast_expression *made = tree_node(job, EXPRESSION_INTEGER, where, (ast_type){.base = TYPE_INT},
                                     (ast_expressions){0});
    made->integer = value;
    return made;
}

ast_expression *tree_real(job *job, span where, double value) {
    ast_expression *made =
        tree_node(job, EXPRESSION_REAL, where, (ast_type){.base = TYPE_REAL}, (ast_expressions){0});
    made->real = value;
    return made;
}
