/* Operators. Those that work element by element stay; the others become calls of the library. */
#include "compiler/check/checker.h"

static const char *const spellings[] = {[OPERATOR_NEGATE] = "-",
                                        [OPERATOR_NOT] = "!",
                                        [OPERATOR_ADD] = "+",
                                        [OPERATOR_SUBTRACT] = "-",
                                        [OPERATOR_MULTIPLY] = "*",
                                        [OPERATOR_DIVIDE] = "/",
                                        [OPERATOR_QUOTIENT] = "%/%",
                                        [OPERATOR_MODULO] = "%",
                                        [OPERATOR_LESS] = "<",
                                        [OPERATOR_LESS_EQUAL] = "<=",
                                        [OPERATOR_GREATER] = ">",
                                        [OPERATOR_GREATER_EQUAL] = ">=",
                                        [OPERATOR_EQUAL] = "==",
                                        [OPERATOR_NOT_EQUAL] = "!=",
                                        [OPERATOR_AND] = "&&",
                                        [OPERATOR_OR] = "||",
                                        [OPERATOR_PLUS] = "+",
                                        [OPERATOR_ELEMENT_MULTIPLY] = ".*",
                                        [OPERATOR_ELEMENT_DIVIDE] = "./",
                                        [OPERATOR_LEFT_DIVIDE] = "\\",
                                        [OPERATOR_POWER] = "^",
                                        [OPERATOR_ELEMENT_POWER] = ".^",
                                        [OPERATOR_TRANSPOSE] = "'"};

/* The library's functions for complex operands, element by element. */
static const char *const complex_names[COUNT_OF(spellings)] = {
    [OPERATOR_ADD] = "add",
    [OPERATOR_SUBTRACT] = "subtract",
    [OPERATOR_MULTIPLY] = "elt_multiply",
    [OPERATOR_ELEMENT_MULTIPLY] = "elt_multiply",
    [OPERATOR_DIVIDE] = "elt_divide",
    [OPERATOR_ELEMENT_DIVIDE] = "elt_divide",
    [OPERATOR_EQUAL] = "logical_eq",
    [OPERATOR_NOT_EQUAL] = "logical_neq"};

/* One use of a binary operator. */
typedef struct {
    ast_operator operation;
    span where;
    ast_expression *left, *right;
} binary;

static bool is_comparison(ast_operator operation) {
    return operation >= OPERATOR_LESS && operation <= OPERATOR_NOT_EQUAL;
}

static bool is_ordering(ast_operator operation) {
    return is_comparison(operation) && operation < OPERATOR_EQUAL;
}

static bool is_logical(ast_operator operation) {
    return operation == OPERATOR_AND || operation == OPERATOR_OR;
}

static bool is_plain(ast_type type, ast_base base) {
    return type.depth == 0 && ast_real_base(type.base) == base;
}

static const char *mismatch_hint(const checker *checker, binary use) {
    ast_type left = type_as_real(use.left->type), right = type_as_real(use.right->type);
    if (left.base != use.left->type.base || right.base != use.right->type.base) {
        if (is_ordering(use.operation))
            return "\nComplex numbers have no order. Compare abs(z) or get_real(z).";
        if (!complex_names[use.operation])
            return "";
    }
    bool is_integer = use.operation == OPERATOR_MODULO || use.operation == OPERATOR_QUOTIENT;
    if (is_integer)
        return "\nIt takes ints. For reals there are / and fmod(x, y).";
    if (is_comparison(use.operation) || is_logical(use.operation))
        return checker->frame->is_extended ? "" : "\nIn a .stan file it takes single values.";
    if (!checker->frame->is_extended && (left.depth > 0 || right.depth > 0))
        return "\nA .stan file has no arithmetic on arrays; convert one with to_vector(x).";
    if (type_equal(left, right) || ast_is_scalar(left) || ast_is_scalar(right))
        return "\nTo work element by element, write .* or ./ or .^ instead.";
    return type_is_sequence(left) && type_is_sequence(right) ? "\nTranspose one side, as in x'."
                                                             : "";
}

static _Noreturn void fail_mismatch(checker *checker, binary use) {
    check_fail(checker, use.where, "'%s' cannot take %s and %s%s", spellings[use.operation],
               type_phrase(checker, use.left->type), type_phrase(checker, use.right->type),
               mismatch_hint(checker, use));
}

static bool stan_allows(binary use) {
    ast_type left = type_as_real(use.left->type), right = type_as_real(use.right->type);
    if (ast_is_scalar(left) && ast_is_scalar(right))
        return true;
    if (left.depth > 0 || right.depth > 0 || is_comparison(use.operation) ||
        is_logical(use.operation))
        return false;
    bool is_undotted = use.operation == OPERATOR_MULTIPLY || use.operation == OPERATOR_DIVIDE;
    return !is_undotted || ast_is_scalar(left) || ast_is_scalar(right);
}

static ast_expression *by_library(checker *checker, binary use, const char *name) {
    ast_expressions operands = LIST_OF(checker, use.left, use.right);
    overload chosen = overload_in_library(checker, name, operands, checker->frame->is_extended);
    if (!chosen.definition)
        fail_mismatch(checker, use);
    return overload_call(checker, chosen, name, use.where, operands);
}

/* A real that meets one complex number has no imaginary part, which differs from one of +0 in the
 * signs of zeros. As in Stan, it does get one on the left of a value that is differentiated, and
 * so does an int on the left of any. */
static bool stays_real(const checker *checker, binary use) {
    if (ast_rank(use.left->type) + ast_rank(use.right->type) > 0 || is_comparison(use.operation))
        return false;
    return ast_is_scalar(use.right->type) ||
           (use.left->type.base == TYPE_INT && checker->frame->is_library) ||
           (use.left->type.base == TYPE_REAL && !overload_is_active(checker, use.right));
}

static ast_expression *by_complex_element(checker *checker, binary use) {
    ast_type shape = type_common_shape(type_as_real(use.left->type), type_as_real(use.right->type));
    const char *name = complex_names[use.operation];
    if (!name || shape.base == TYPE_VOID || (!checker->frame->is_extended && !stan_allows(use)))
        fail_mismatch(checker, use);
    return by_library(checker, use,
                      stays_real(checker, use) ? job_format(checker->job, "_mixed_%s", name)
                                               : name);
}

static ast_expression *by_element(checker *checker, binary use) {
    if (ast_is_complex(use.left->type.base) || ast_is_complex(use.right->type.base))
        return by_complex_element(checker, use);
    ast_type shape = type_common_shape(use.left->type, use.right->type);
    bool is_extended = checker->frame->is_extended;
    bool are_ints = use.left->type.base == TYPE_INT && use.right->type.base == TYPE_INT;
    ast_operator operation = use.operation;
    bool needs_ints = operation == OPERATOR_MODULO || operation == OPERATOR_QUOTIENT;
    if (shape.base == TYPE_VOID || (!is_extended && !stan_allows(use)) || (needs_ints && !are_ints))
        fail_mismatch(checker, use);

    if (operation == OPERATOR_ELEMENT_MULTIPLY)
        operation = OPERATOR_MULTIPLY;
    if (operation == OPERATOR_ELEMENT_DIVIDE || operation == OPERATOR_DIVIDE)
        operation = are_ints && !is_extended ? OPERATOR_QUOTIENT : OPERATOR_DIVIDE;
    ast_base scalar = are_ints && operation != OPERATOR_DIVIDE ? TYPE_INT : TYPE_REAL;
    ast_expressions operands = LIST_OF(checker, use.left, use.right);
    for (size_t i = 0; i < operands.count; i++)
        operands.items[i] = is_logical(operation)
                                ? operator_truth(checker, operands.items[i])
                                : node_convert_scalars(checker, operands.items[i], scalar);
    bool gives_truth = is_comparison(operation) || is_logical(operation);
    ast_type type = type_with_scalar(shape, gives_truth ? TYPE_INT : scalar);
    ast_expression *node = node_new(checker, EXPRESSION_OPERATOR, use.where, type, operands);
    node->operation = operation;
    node_follow(node, use.left);
    node_follow(node, use.right);
    return node;
}

static ast_expression *multiply(checker *checker, binary use) {
    ast_type left = type_as_real(use.left->type), right = type_as_real(use.right->type);
    bool has_matrix = is_plain(left, TYPE_MATRIX) || is_plain(right, TYPE_MATRIX);
    bool are_crossed = left.depth + right.depth == 0 && left.base != right.base;
    if (ast_is_scalar(left) || ast_is_scalar(right) || !(has_matrix || are_crossed))
        return by_element(checker, use);
    if (use.left->type.base == TYPE_COMPLEX_ROW_VECTOR && right.base == TYPE_VECTOR)
        span_warn(checker->job, use.where,
                  "as in Stan, this product takes the conjugate of the row vector\nWrite "
                  "dot_product(r, v) if you mean that, or sum(r' .* v) for the plain product.");
    return by_library(checker, use, "multiply");
}

static ast_expression *power(checker *checker, binary use) {
    if (use.operation == OPERATOR_POWER && is_plain(use.left->type, TYPE_MATRIX))
        span_warn(checker->job, use.where,
                  "^ raises each element of a matrix to the power\n"
                  "Write .^ if you mean that, or matrix_power(A, n) for a product of matrices.");
    return by_library(checker, use, "pow");
}

/* A label becomes the code of the factor that it is compared with. */
static void resolve_label(checker *checker, ast_expression **side, const ast_expression *other) {
    if ((*side)->kind != EXPRESSION_STRING)
        return;
    if (!other->type.factor)
        check_fail(checker, (*side)->where, "only a factor can be compared with a label");
    *side = factor_label(checker, *side, other->type.factor);
}

static void refuse_chain(checker *checker, binary use) {
    bool left_compares = use.left->kind == EXPRESSION_OPERATOR && is_ordering(use.left->operation);
    bool right_compares =
        use.right->kind == EXPRESSION_OPERATOR && is_comparison(use.right->operation);
    if (checker->frame->is_extended && is_ordering(use.operation) && left_compares &&
        !right_compares)
        check_fail(checker, use.where,
                   "comparisons cannot be chained\nJoin them with &&, as in: a < x && x < b");
}

static ast_expression *compare(checker *checker, binary use) {
    refuse_chain(checker, use);
    resolve_label(checker, &use.left, use.right);
    resolve_label(checker, &use.right, use.left);
    const ast_variable *left = use.left->type.factor, *right = use.right->type.factor;
    const ast_variable *factor = left ? left : right;
    const ast_expression *other = left ? use.right : use.left;
    if (left && right && left != right)
        check_fail(checker, use.where,
                   "'%s' and '%s' have different levels, so they cannot be compared\nTo share one "
                   "set of levels, declare both with 'in' and the same name.",
                   factor_title(left), factor_title(right));
    if (factor && node_is_literal(other))
        check_fail(checker, other->where, "a factor is compared with a label, in quotes: \"%g\"",
                   node_literal(other));
    const ast_variable *column = walk_root(other);
    if (factor && column && column->column && !other->type.factor)
        factor_refuse(checker, left ? use.left : use.right);
    if (factor && is_ordering(use.operation))
        factor_require_order(factor, use.where);
    return by_element(checker, use);
}

static ast_expression *apply_unary(checker *checker, ast_operator operation, span where,
                                   ast_expression *operand) {
    if (operation == OPERATOR_TRANSPOSE)
        return builtin_apply(checker, BUILTIN_TRANSPOSE, where, LIST_OF(checker, operand));
    factor_refuse(checker, operand);
    if (ast_is_complex(operand->type.base) && operation != OPERATOR_NOT)
        return operation == OPERATOR_PLUS
                   ? operand
                   : call_library(checker, "minus", where, LIST_OF(checker, operand));
    bool needs_scalar = operation == OPERATOR_NOT && !checker->frame->is_extended;
    if (!type_is_numeric(operand->type) || (needs_scalar && !ast_is_scalar(operand->type)))
        check_fail(checker, where, "'%s' cannot take %s", spellings[operation],
                   type_phrase(checker, operand->type));
    if (operation == OPERATOR_PLUS)
        return operand;
    if (operation == OPERATOR_NOT)
        operand = operator_truth(checker, operand);
    else if (node_is_literal(operand))
        return operand->kind == EXPRESSION_INTEGER ? node_integer(checker, where, -operand->integer)
                                                   : node_real(checker, where, -operand->real);
    ast_expression *node =
        node_new(checker, EXPRESSION_OPERATOR, where, operand->type, LIST_OF(checker, operand));
    node->operation = operation;
    node_follow(node, operand);
    return node;
}

ast_expression *operator_apply(checker *checker, ast_operator operation, span where,
                               ast_expression *left, ast_expression *right) {
    if (!right)
        return apply_unary(checker, operation, where, left);
    binary use = {operation, where, left, right};
    if (is_comparison(operation))
        return compare(checker, use);
    factor_refuse(checker, left);
    factor_refuse(checker, right);
    if (operation == OPERATOR_MULTIPLY)
        return multiply(checker, use);
    if (operation == OPERATOR_POWER || operation == OPERATOR_ELEMENT_POWER)
        return power(checker, use);
    if (operation == OPERATOR_LEFT_DIVIDE)
        return by_library(checker, use, "mdivide_left");
    if (operation == OPERATOR_DIVIDE && is_plain(right->type, TYPE_MATRIX) &&
        ast_rank(left->type) > 0)
        return by_library(checker, use, "mdivide_right");
    return by_element(checker, use);
}

ast_expression *operator_check(checker *checker, ast_expression *node) {
    ast_expression *sides[2] = {0};
    for (size_t i = 0; i < node->operands.count; i++)
        sides[i] = is_comparison(node->operation)
                       ? expression_check_or_text(checker, node->operands.items[i])
                       : expression_check(checker, node->operands.items[i]);
    return operator_apply(checker, node->operation, node->where, sides[0], sides[1]);
}

ast_expression *operator_truth(checker *checker, ast_expression *value) {
    factor_refuse(checker, value);
    if (value->type.base == TYPE_INT)
        return value;
    if (!type_is_numeric(value->type))
        check_fail(checker, value->where, "a condition cannot be %s",
                   type_phrase(checker, value->type));
    ast_expression *zero = node_real(checker, value->where, 0);
    return by_element(checker, (binary){OPERATOR_NOT_EQUAL, value->where, value, zero});
}

static _Noreturn void fail_sides(checker *checker, const ast_expression *node) {
    check_fail(checker, node->where,
               "the two sides of ?: must have one type, but they are %s and %s",
               type_phrase(checker, node->operands.items[1]->type),
               type_phrase(checker, node->operands.items[2]->type));
}

static ast_expression *choose_by_element(checker *checker, const ast_expression *node) {
    ast_expression **operands = node->operands.items;
    ast_type shape =
        type_common_shape(type_as_real(operands[1]->type), type_as_real(operands[2]->type));
    if (shape.base == TYPE_VOID || ast_rank(shape) > 1)
        fail_sides(checker, node);
    span where = node->where;
    if (type_any_complex(node->operands))
        return call_library(checker, "_choose", where, node->operands);
    if (ast_is_scalar(operands[0]->type)) {
        ast_expression *longer = operands[ast_is_scalar(operands[1]->type) ? 2 : 1];
        ast_expression *size =
            builtin_apply(checker, BUILTIN_SIZE, where, LIST_OF(checker, longer));
        operands[0] =
            call_library(checker, "rep_array", where, LIST_OF(checker, operands[0], size));
    }
    bool are_ints = operands[1]->type.base == TYPE_INT && operands[2]->type.base == TYPE_INT;
    ast_base scalar = are_ints ? TYPE_INT : TYPE_REAL;
    if (ast_is_scalar(shape))
        shape = are_ints ? ARRAY_TYPE(TYPE_INT, 1) : VECTOR_TYPE;
    ast_expression *choice = node_new(checker, EXPRESSION_CHOICE, where,
                                      type_with_scalar(shape, scalar), node->operands);
    for (size_t i = 0; i < node->operands.count; i++) {
        if (i > 0)
            operands[i] = node_convert_scalars(checker, operands[i], scalar);
        node_follow(choice, operands[i]);
    }
    return choice;
}

ast_expression *operator_check_choice(checker *checker, ast_expression *node) {
    ast_expression **operands = node->operands.items;
    operands[0] = expression_check(checker, operands[0]);
    /* In a template, the side that is not taken may call what the distribution lacks. */
    if (checker->frame->is_library && operands[0]->kind == EXPRESSION_INTEGER)
        return expression_check(checker, operands[operands[0]->integer ? 1 : 2]);
    expression_check_all(checker, node->operands);
    bool is_extended = checker->frame->is_extended;
    if (ast_rank(operands[0]->type) > (is_extended ? 1 : 0))
        check_fail(checker, operands[0]->where, "the condition of ?: cannot be %s",
                   type_phrase(checker, operands[0]->type));
    operands[0] = operator_truth(checker, operands[0]);
    bool broadcasts = ast_is_scalar(type_as_real(operands[1]->type)) !=
                      ast_is_scalar(type_as_real(operands[2]->type));
    if (!ast_is_scalar(operands[0]->type) || (is_extended && broadcasts))
        return choose_by_element(checker, node);
    ast_type type = type_join(checker, operands[1]->type, operands[2]->type);
    if (type.base == TYPE_VOID)
        fail_sides(checker, node);
    operands[1] = node_convert(checker, operands[1], type);
    operands[2] = node_convert(checker, operands[2], type);
    return node_new(checker, EXPRESSION_CHOICE, node->where, type, node->operands);
}
