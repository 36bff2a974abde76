/* The types of the functions that lowering implements itself. */
#include "compiler/check/checker.h"

static const struct {
    const char *name;
    size_t fewest, most;
} builtins[] = {[BUILTIN_SIZE] = {"size", 1, 1},
                [BUILTIN_ROWS] = {"rows", 1, 1},
                [BUILTIN_COLS] = {"cols", 1, 1},
                [BUILTIN_DIMS] = {"dims", 1, 1},
                [BUILTIN_NUM_ELEMENTS] = {"num_elements", 1, 1},
                [BUILTIN_TRANSPOSE] = {"transpose", 1, 1},
                [BUILTIN_GET_REAL] = {"get_real", 1, 1},
                [BUILTIN_GET_IMAG] = {"get_imag", 1, 1},
                [BUILTIN_TO_COMPLEX] = {"to_complex", 0, 2},
                [BUILTIN_TARGET] = {"target", 0, 0},
                [BUILTIN_WITH_SLOPE] = {"_with_slope", 1, SIZE_MAX},
                [BUILTIN_DETACH] = {"_detach", 1, 1},
                [BUILTIN_IS_DATA] = {"_is_data", 1, 1},
                [BUILTIN_IS_TEXTBOOK] = {"_is_textbook", 0, 0},
                [BUILTIN_IS_SYMBOLIC] = {"_is_symbolic", 0, 0},
                [BUILTIN_LIKE] = {"_like", 1, 2},
                [BUILTIN_ARRAY_OF] = {"_array_of", 2, 2},
                [BUILTIN_CODES_AMONG] = {"_codes_among", 2, 2},
                [BUILTIN_FLAT] = {"_flat", 1, 1}};

bool builtin_find(const char *name, ast_builtin *builtin) {
    for (size_t i = 0; i < COUNT_OF(builtins); i++) {
        *builtin = (ast_builtin)i;
        if (same_text(name, builtins[i].name))
            return true;
    }
    return false;
}

static bool are_all_scalars(ast_expressions arguments) {
    for (size_t i = 0; i < arguments.count; i++)
        if (!ast_is_scalar(arguments.items[i]->type))
            return false;
    return true;
}

/* Void if the arguments do not fit. */
static ast_type result_of(ast_builtin builtin, ast_expressions arguments) {
    const ast_type none = {.base = TYPE_VOID};
    if (arguments.count == 0)
        return builtin == BUILTIN_TARGET ? REAL_TYPE : INT_TYPE;
    ast_type first = arguments.items[0]->type;
    first.factor = NULL;
    bool is_algebraic = first.depth == 0 && ast_rank(first) > 0;
    bool has_extent = arguments.count == 2 && type_equal(arguments.items[1]->type, INT_TYPE);
    switch (builtin) {
    case BUILTIN_ROWS:
    case BUILTIN_COLS: return is_algebraic ? INT_TYPE : none;
    case BUILTIN_CODES_AMONG:
    case BUILTIN_DIMS: return ARRAY_TYPE(TYPE_INT, 1);
    case BUILTIN_TRANSPOSE:
        if (ast_real_base(first.base) == TYPE_VECTOR)
            first.base += TYPE_ROW_VECTOR - TYPE_VECTOR;
        else if (ast_real_base(first.base) == TYPE_ROW_VECTOR)
            first.base -= TYPE_ROW_VECTOR - TYPE_VECTOR;
        return is_algebraic ? first : none;
    case BUILTIN_GET_REAL:
    case BUILTIN_GET_IMAG:
        return type_is_numeric(type_as_real(first)) ? type_with_scalar(first, TYPE_REAL) : none;
    case BUILTIN_TO_COMPLEX:
        return type_as_complex(type_common_shape(first, arguments.items[1]->type));
    case BUILTIN_WITH_SLOPE:
        return arguments.count % 2 && are_all_scalars(arguments) ? REAL_TYPE : none;
    case BUILTIN_DETACH: return ast_is_scalar(first) ? first : none;
    case BUILTIN_LIKE:
        return arguments.count == 1 || (has_extent && ast_rank(first) > 0) ? first : none;
    case BUILTIN_ARRAY_OF: first.depth++; return has_extent ? first : none;
    case BUILTIN_FLAT: return type_is_numeric(first) ? ARRAY_TYPE(type_scalar(first), 1) : none;
    default: return INT_TYPE;
    }
}

ast_expression *builtin_apply(checker *checker, ast_builtin builtin, span where,
                              ast_expressions arguments) {
    bool takes_vector =
        builtin == BUILTIN_ROWS || builtin == BUILTIN_COLS || builtin == BUILTIN_TRANSPOSE;
    if (takes_vector && arguments.count == 1 &&
        type_cost(arguments.items[0]->type, VECTOR_TYPE, checker->frame->is_extended) <
            COST_IMPOSSIBLE)
        arguments.items[0] = node_convert(checker, arguments.items[0], VECTOR_TYPE);
    while (builtin == BUILTIN_TO_COMPLEX && arguments.count < 2)
        LIST_PUSH(checker->job, arguments, node_real(checker, where, 0));
    ast_type type = {.base = TYPE_VOID};
    if (arguments.count >= builtins[builtin].fewest && arguments.count <= builtins[builtin].most)
        type = result_of(builtin, arguments);
    if (type.base == TYPE_VOID)
        check_fail(checker, where, "%s cannot take (%s)", builtins[builtin].name,
                   type_list(checker, arguments));
    bool takes_reals = builtin == BUILTIN_WITH_SLOPE || builtin == BUILTIN_TO_COMPLEX;
    bool takes_part = builtin == BUILTIN_GET_REAL || builtin == BUILTIN_GET_IMAG;
    for (size_t i = 0; (takes_reals || takes_part) && i < arguments.count; i++)
        arguments.items[i] = node_convert_scalars(checker, arguments.items[i],
                                                  takes_part ? TYPE_COMPLEX : TYPE_REAL);
    ast_expression *node = node_new(checker, EXPRESSION_BUILTIN, where, type, arguments);
    node->builtin = builtin;
    node->is_data &= builtin != BUILTIN_TARGET;
    node->text = builtins[builtin].name;
    const ast_labels *labels = builtin == BUILTIN_TRANSPOSE ? arguments.items[0]->labels : NULL;
    if (labels && ast_real_base(type.base) == TYPE_MATRIX)
        labels = job_copy(checker->job, &(ast_labels){{labels->of[1], labels->of[0]}}, 1,
                          sizeof *labels);
    node->labels = labels;
    for (size_t i = 0; (takes_reals || takes_part) && i < arguments.count; i++)
        node_follow(node, arguments.items[i]);
    return node;
}
