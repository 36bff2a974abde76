/* Expressions other than indices and calls. */
#include "compiler/forms/pymc/translator.h"

#include "base/document.h"

/* The second pattern, if there is one, is for a symbolic operand. */
static const char *const operator_patterns[][2] = {
    [OPERATOR_NEGATE] = {"-{0}"},
    [OPERATOR_NOT] = {"{0} == 0", "pt.eq({0}, 0)"},
    [OPERATOR_ADD] = {"{0} + {1}"},
    [OPERATOR_SUBTRACT] = {"{0} - {1}"},
    [OPERATOR_MULTIPLY] = {"{0} * {1}"},
    [OPERATOR_DIVIDE] = {"{0} / {1}"},
    [OPERATOR_QUOTIENT] = {"quotient({0}, {1})"},
    [OPERATOR_MODULO] = {"{0} - {1} * quotient({0}, {1})"},
    [OPERATOR_LESS] = {"{0} < {1}"},
    [OPERATOR_LESS_EQUAL] = {"{0} <= {1}"},
    [OPERATOR_GREATER] = {"{0} > {1}"},
    [OPERATOR_GREATER_EQUAL] = {"{0} >= {1}"},
    [OPERATOR_EQUAL] = {"{0} == {1}", "pt.eq({0}, {1})"},
    [OPERATOR_NOT_EQUAL] = {"{0} != {1}", "pt.neq({0}, {1})"},
    [OPERATOR_AND] = {"{0} & {1}"},
    [OPERATOR_OR] = {"{0} | {1}"},
};

python_binding *translator_binding(translator *t, const ast_variable *variable) {
    return &t->at.bindings[variable->slot];
}

phrase translator_batch_size(translator *t) {
    const ast_strings *filters = &t->at.filters;
    const char *rounds = filters->count ? filters->items[filters->count - 1] : t->at.batch;
    return phrase_of(job_format(t->job, "len(%s)", rounds));
}

static phrase translate_variable(translator *t, const ast_expression *expression) {
    const ast_variable *variable = expression->variable;
    if (variable->type.base == TYPE_TUPLE)
        translator_refuse(t, "the tuple '%s'", variable->name);
    if (variable->role == VARIABLE_PARAMETER)
        parameters_define(t, variable);
    const python_binding *bound = translator_binding(t, variable);
    if (!bound->is_set)
        translator_refuse(t, "'%s', which has no value here", variable->name);
    phrase value = bound->value;
    if (expression->skips_blanks && bound->present)
        return (phrase){job_format(t->job, "%s[%s]", bound->cells, bound->present), value.offset,
                        .is_symbolic = false};
    for (size_t i = bound->filter_count; value.is_batched && i < t->at.filters.count; i++)
        value.code = job_format(t->job, "%s[%s]", value.code, t->at.filters.items[i]);
    return value;
}

static phrase translate_label(translator *t, const ast_expression *label) {
    const char *code =
        job_format(t->job, "coords[\"%s\"].index(%s)", values_dimension(t, label->variable),
                   document_quote(t->job, label->text));
    return phrase_plus(phrase_of(code), 1);
}

phrase *translate_operands(translator *t, const ast_expression *expression) {
    phrase *values = JOB_ARRAY(t->job, phrase, expression->operands.count + 1);
    for (size_t i = 0; i < expression->operands.count; i++) {
        const ast_expression *operand = expression->operands.items[i];
        values[i] = phrase_widen(t, translate_expression(t, operand),
                                 ast_rank(expression->type) - ast_rank(operand->type));
    }
    return values;
}

static bool is_single_number(phrase value, const ast_expression *expression) {
    return !value.is_symbolic && !value.is_batched && ast_is_scalar(expression->type);
}

static phrase translate_operator(translator *t, const ast_expression *expression) {
    ast_operator operation = expression->operation;
    phrase *sides = translate_operands(t, expression);
    bool is_binary = expression->operands.count == 2;
    if (operation == OPERATOR_ADD && (!sides[0].code || !sides[1].code))
        return phrase_plus(sides[sides[0].code == NULL], sides[sides[0].code != NULL].offset);
    if (operation == OPERATOR_SUBTRACT && !sides[1].code && sides[1].offset != INT64_MIN)
        return phrase_plus(sides[0], -sides[1].offset);
    bool is_logical = operation == OPERATOR_AND || operation == OPERATOR_OR;
    bool compares = operation >= OPERATOR_LESS && operation <= OPERATOR_NOT_EQUAL;
    if (compares && sides[0].offset == sides[1].offset)
        sides[0].offset = sides[1].offset = 0;
    const char *const *patterns = operator_patterns[operation];
    bool is_symbolic = sides[0].is_symbolic || (is_binary && sides[1].is_symbolic);
    const char *pattern = patterns[is_symbolic && patterns[1]];
    for (size_t i = 0; is_logical && i < 2; i++)
        sides[i] = phrase_truth(t, sides[i]);
    /* The first side may be there to keep an index of the second in range. */
    if (is_logical && is_single_number(sides[0], expression) &&
        is_single_number(sides[1], expression))
        pattern = operation == OPERATOR_AND ? "({0} and {1})" : "({0} or {1})";
    phrase result = phrase_fill(t, pattern, sides);
    result.is_boolean = compares || is_logical || operation == OPERATOR_NOT;
    return result;
}

static phrase translate_choice(translator *t, const ast_expression *choice) {
    const ast_expression *condition = choice->operands.items[0];
    data_value known;
    if (ast_is_scalar(condition->type) && values_evaluate(t, condition, &known))
        return translate_expression(t, choice->operands.items[*known.integers ? 1 : 2]);
    phrase *values = translate_operands(t, choice);
    values[0] = phrase_truth(t, values[0]);
    if (!is_single_number(values[0], condition) || values[1].is_batched != values[2].is_batched)
        return phrase_fill(t, "$.where({0}, {1}, {2})", values);
    if (values[1].is_symbolic != values[2].is_symbolic)
        for (size_t i = 1; i < 3; i++)
            values[i] = phrase_tensor(t, values[i]);
    return phrase_fill(t, "({1} if {0} else {2})", values);
}

static phrase translate_list(translator *t, const ast_expression *list) {
    size_t count = list->operands.count;
    phrase *items = JOB_ARRAY(t->job, phrase, count);
    for (size_t i = 0; i < count; i++)
        items[i] = translate_expression(t, list->operands.items[i]);
    phrase all = phrase_join(t, items, count);
    if (all.is_batched)
        return phrase_fill(t, "pt.stack(pt.broadcast_arrays({0}), axis=1)", &all);
    return phrase_fill(t, all.is_symbolic ? "pt.stack([{0}])" : "np.array([{0}])", &all);
}

/* An extent of a value. That of a saved variable is known, which a loop's bounds need. */
static phrase extent_of(translator *t, const ast_expression *expression, int axis) {
    expression = walk_unconverted(expression);
    const ast_variable *variable =
        expression->kind == EXPRESSION_VARIABLE ? expression->variable : NULL;
    if (variable && variable->role >= VARIABLE_PARAMETER)
        return phrase_integer((int64_t)values_description(t, variable)->shape.extents[axis]);
    phrase whole = translate_expression(t, expression);
    whole.offset = 0;
    const char *pattern = whole.is_symbolic          ? "int({0}.shape[{1}].eval())"
                          : axis || whole.is_batched ? "{0}.shape[{1}]"
                                                     : "len({0})";
    return phrase_of(
        phrase_fill(t, pattern, PHRASES(whole, phrase_integer(axis + whole.is_batched))).code);
}

static phrase element_count(translator *t, const ast_expression *expression) {
    phrase count = phrase_integer(1);
    for (int d = 0; d < ast_rank(expression->type); d++) {
        phrase extent = extent_of(t, expression, d);
        count = d ? phrase_fill(t, "{0} * {1}", PHRASES(count, extent)) : extent;
    }
    return count;
}

static phrase translate_builtin(translator *t, const ast_expression *call) {
    const ast_expression *operand = call->operands.count ? call->operands.items[0] : NULL;
    if (!operand)
        translator_refuse(t, "%s()", call->text);
    ast_type type = operand->type;
    phrase one = phrase_integer(1), value;
    switch (call->builtin) {
    case BUILTIN_SIZE: return type.depth ? extent_of(t, operand, 0) : element_count(t, operand);
    case BUILTIN_NUM_ELEMENTS: return element_count(t, operand);
    case BUILTIN_ROWS: return type.base == TYPE_ROW_VECTOR ? one : extent_of(t, operand, 0);
    case BUILTIN_COLS:
        return type.base == TYPE_VECTOR ? one : extent_of(t, operand, ast_rank(type) - 1);
    case BUILTIN_TRANSPOSE:
        value = translate_expression(t, operand);
        if (type.base != TYPE_MATRIX)
            return value;
        return phrase_fill(t, value.is_batched ? "{0}.swapaxes(1, 2)" : "{0}.T", &value);
    default: break;
    }
    data_value known;
    if (!values_evaluate(t, call, &known))
        translator_refuse(t, "'%s' of a value that is not data", call->text);
    return values_add(t, &known, call->type, call->text);
}

static phrase translate_by_kind(translator *t, const ast_expression *expression) {
    data_value known;
    switch (expression->kind) {
    case EXPRESSION_INTEGER: return phrase_integer(expression->integer);
    case EXPRESSION_REAL: return phrase_real(t, expression->real);
    case EXPRESSION_VARIABLE: return translate_variable(t, expression);
    case EXPRESSION_LABEL: return translate_label(t, expression);
    case EXPRESSION_LEVELS:
        return phrase_integer((int64_t)known_labels(t->model, expression->variable)->count);
    case EXPRESSION_CONVERT: return translate_expression(t, expression->operands.items[0]);
    case EXPRESSION_OPERATOR: return translate_operator(t, expression);
    case EXPRESSION_CHOICE: return translate_choice(t, expression);
    case EXPRESSION_INDEX: return translate_index(t, expression);
    case EXPRESSION_ARRAY:
    case EXPRESSION_ROW: return translate_list(t, expression);
    case EXPRESSION_CALL: return translate_call(t, expression);
    case EXPRESSION_BUILTIN: return translate_builtin(t, expression);
    case EXPRESSION_SOLVER: translator_refuse(t, "the solver '%s'", expression->text);
    default:
        if (!values_evaluate(t, expression, &known))
            translator_refuse(t, "a tuple");
        return values_add(t, &known, expression->type, "part");
    }
}

phrase translate_expression(translator *t, const ast_expression *expression) {
    span before = t->where;
    if (expression->where.source && !expression->where.source->is_library)
        t->where = expression->where;
    if (ast_is_complex(expression->type.base) ||
        (expression->operands.count && ast_is_complex(expression->operands.items[0]->type.base)))
        translator_refuse(t, "a complex number");
    phrase result = translate_by_kind(t, expression);
    t->where = before;
    return result;
}
