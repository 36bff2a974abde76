/* Checked nodes, made from operands that are already checked. */
#pragma once

#include "grammar/ast.h"

ast_expressions tree_list(job *job, ast_expression *const *items, size_t count);
ast_expression *tree_node(job *job, ast_expression_kind kind, span where, ast_type type,
                          ast_expressions operands);
ast_expression *tree_integer(job *job, span where, int64_t value);
ast_expression *tree_real(job *job, span where, double value);
