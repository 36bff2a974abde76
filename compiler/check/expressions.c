/* The walk over expressions, with names, tuples and literals. */
#include "compiler/check/checker.h"
#include "compiler/check/stan_rules.h"

static ast_expression *check_variable(checker *checker, const ast_expression *node) {
    ast_variable *variable = scope_find(checker, node->text);
    ast_expression *tree = variable ? NULL : template_check_name(checker, node);
    if (tree)
        return tree;
    if (!variable)
        hint_unknown_variable(checker, node);
    variable->is_used = variable->is_read_as_a_value = true;
    return node_variable(checker, node->where, variable);
}

static ast_expression *check_part(checker *checker, const ast_expression *node) {
    expression_check_all(checker, node->operands);
    ast_type tuple = node->operands.items[0]->type;
    if (tuple.base != TYPE_TUPLE || tuple.depth > 0)
        check_fail(checker, node->where, "only a tuple has numbered parts, and this is %s",
                   type_phrase(checker, tuple));
    if (node->integer < 0 || (uint64_t)node->integer >= tuple.part_count)
        check_fail(checker, node->where, "the parts of this tuple are numbered 1 to %zu",
                   tuple.part_count);
    ast_expression *part =
        node_new(checker, EXPRESSION_PART, node->where, tuple.parts[node->integer], node->operands);
    part->integer = node->integer;
    return part;
}

static ast_expression *check_tuple(checker *checker, const ast_expression *node) {
    expression_check_all(checker, node->operands);
    size_t count = node->operands.count;
    ast_type *parts = JOB_ARRAY(checker->job, ast_type, count);
    for (size_t i = 0; i < count; i++) {
        parts[i] = node->operands.items[i]->type;
        parts[i].factor = NULL;
    }
    ast_type type = {.base = TYPE_TUPLE, .parts = parts, .part_count = count};
    return node_new(checker, EXPRESSION_TUPLE, node->where, type, node->operands);
}

static ast_expression *check_array(checker *checker, const ast_expression *node) {
    ast_expressions elements = node->operands;
    expression_check_all(checker, elements);
    ast_type type = elements.items[0]->type;
    for (size_t i = 1; i < elements.count; i++) {
        ast_type joined = type_join(checker, type, elements.items[i]->type);
        if (joined.base == TYPE_VOID)
            check_fail(checker, elements.items[i]->where,
                       "an array's elements must have one type, but this is %s and the first is %s",
                       type_phrase(checker, elements.items[i]->type), type_phrase(checker, type));
        type = joined;
    }
    for (size_t i = 0; i < elements.count; i++)
        elements.items[i] = node_convert(checker, elements.items[i], type);
    type.depth++;
    return node_new(checker, EXPRESSION_ARRAY, node->where, type, elements);
}

static ast_expression *check_row(checker *checker, const ast_expression *node) {
    ast_expressions elements = node->operands;
    expression_check_all(checker, elements);
    bool has_rows = elements.count > 0 && !ast_is_scalar(type_as_real(elements.items[0]->type));
    ast_type type = {.base = has_rows ? TYPE_MATRIX : TYPE_ROW_VECTOR};
    if (type_any_complex(elements))
        type = type_as_complex(type);
    for (size_t i = 0; i < elements.count; i++)
        elements.items[i] = node_require(checker, elements.items[i], type_element(type),
                                         has_rows ? "a row of a matrix" : "an element of [...]");
    return node_new(checker, EXPRESSION_ROW, node->where, type, elements);
}

static ast_expression *check_value_call(checker *checker, ast_expression *node) {
    ast_expression *call = call_check(checker, node);
    if (call->type.base == TYPE_VOID)
        check_fail(checker, node->where, "%s returns no value", node->text);
    stan_rules_arguments(checker, node);
    return call;
}

ast_expression *expression_check_or_text(checker *checker, ast_expression *node) {
    if (node->is_checked)
        return node;
    switch (node->kind) {
    case EXPRESSION_VARIABLE: return check_variable(checker, node);
    case EXPRESSION_OPERATOR: return operator_check(checker, node);
    case EXPRESSION_CHOICE: return operator_check_choice(checker, node);
    case EXPRESSION_INDEX: return index_check(checker, node);
    case EXPRESSION_PART: return check_part(checker, node);
    case EXPRESSION_TUPLE: return check_tuple(checker, node);
    case EXPRESSION_ARRAY: return check_array(checker, node);
    case EXPRESSION_ROW: return check_row(checker, node);
    case EXPRESSION_CALL: return check_value_call(checker, node);
    case EXPRESSION_IMAGINARY:
        return builtin_apply(checker, BUILTIN_TO_COMPLEX, node->where,
                             LIST_OF(checker, node_real(checker, node->where, 0),
                                     node_real(checker, node->where, node->real)));
    case EXPRESSION_INTEGER: node->type.base = TYPE_INT; break;
    case EXPRESSION_REAL: node->type.base = TYPE_REAL; break;
    default: node->type.base = TYPE_STRING; break;
    }
    node->is_checked = node->is_data = true;
    return node;
}

ast_expression *expression_check(checker *checker, ast_expression *node) {
    if (node->kind == EXPRESSION_STRING)
        check_fail(checker, node->where, "text cannot be used here\n%s",
                   checker->frame->is_extended
                       ? "It can be printed, or be a label, as in p[\"New\"] or g == \"New\". A "
                         "distribution takes no name."
                       : "It can only go in print, reject and fatal_error.");
    return expression_check_or_text(checker, node);
}

ast_expression *expression_check_sparing_blanks(checker *checker, ast_expression *node) {
    const ast_expression *name = node;
    while (name->kind == EXPRESSION_INDEX)
        name = name->operands.items[0];
    ast_variable *variable =
        name->kind == EXPRESSION_VARIABLE ? scope_find(checker, name->text) : NULL;
    bool was_read = variable && variable->is_read_as_a_value;
    node = expression_check(checker, node);
    if (variable)
        variable->is_read_as_a_value = was_read;
    return node;
}

ast_expression *expression_check_int(checker *checker, ast_expression *node, const char *what) {
    node = expression_check(checker, node);
    bool is_division = node->kind == EXPRESSION_OPERATOR && node->operation == OPERATOR_DIVIDE;
    if (is_division && checker->frame->is_extended)
        check_fail(checker, node->where,
                   "%s must be an int, but / gives a real\nTo divide integers, write %%/%%.", what);
    return node_require(checker, node, INT_TYPE, what);
}

void expression_check_all(checker *checker, ast_expressions nodes) {
    for (size_t i = 0; i < nodes.count; i++)
        nodes.items[i] = expression_check(checker, nodes.items[i]);
}
