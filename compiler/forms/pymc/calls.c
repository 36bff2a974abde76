/* Calls. The user's functions are inlined, and the library's state their spelling, as in
 *
 *   @pymc (rv) {0} @ {1}; ({0} * {1}).sum(axis=-1)
 *
 * The first that fits is taken. Each argument is given by its rank, or by v, r or m for a vector, a
 * row vector or a matrix, * for anything, or x for a scalar of a function that also works element
 * by element. A pattern has {0}, {1} and so on for the arguments, and $ for np or pt, whichever
 * they need. Other names are those of helpers.py. A second pattern, or `same`, is for arguments
 * with a batch's axis. */
#include "compiler/forms/pymc/translator.h"

#include <string.h>

enum { MOST_NESTED_CALLS = 50 };

typedef struct {
    const char *pattern, *batched_pattern;
    bool is_of_scalars;
} call_spelling;

static bool fits(char letter, ast_type type) {
    switch (letter) {
    case 'v': return type.depth == 0 && type.base == TYPE_VECTOR;
    case 'r': return type.depth == 0 && type.base == TYPE_ROW_VECTOR;
    case 'm': return type.depth == 0 && type.base == TYPE_MATRIX;
    case 'x': return ast_rank(type) == 0;
    case '*': return type.base != TYPE_TUPLE;
    default: return ast_rank(type) == letter - '0';
    }
}

/* It has no pattern if none fits. */
static call_spelling find_spelling(job *job, const ast_expression *call) {
    size_t count = call->operands.count;
    for (const char *at = function_fact(call, FACT_PYMC); at; at = fact_next(at, FACT_PYMC)) {
        bool matches = *at == '(' && strcspn(at + 1, ")") == count;
        for (size_t i = 0; matches && i < count; i++)
            matches = fits(at[i + 1], call->function->parameters.items[i]->type);
        bool is_of_scalars = at[1] == 'x' || count == 0;
        if (!matches || (!is_of_scalars && call->map != MAP_NONE))
            continue;
        const char *text = at + count + strlen("() "), *second = strstr(text, "; ");
        const char *pattern = job_string(job, text, strcspn(text, ";"));
        return (call_spelling){pattern,
                               !second                    ? NULL
                               : strcmp(second, "; same") ? second + 2
                                                          : pattern,
                               is_of_scalars};
    }
    return (call_spelling){0};
}

static phrase translate_spelt(translator *t, const ast_expression *call,
                              const call_spelling *spelling) {
    if (spelling->is_of_scalars)
        return phrase_fill(t, spelling->pattern, translate_operands(t, call));
    phrase *values = JOB_ARRAY(t->job, phrase, call->operands.count + 1);
    bool is_batched = false, has_symbolic_place = false;
    for (size_t i = 0; i < call->operands.count; i++) {
        values[i] = translate_expression(t, call->operands.items[i]);
        is_batched |= values[i].is_batched;
        has_symbolic_place |=
            values[i].is_symbolic && call->operands.items[i]->type.base == TYPE_INT;
    }
    if (has_symbolic_place)
        values[0] = phrase_tensor(t, values[0]);
    if (is_batched && !spelling->batched_pattern)
        translator_refuse(t, "'%s' in a loop", call->text);
    return phrase_fill(t, is_batched ? spelling->batched_pattern : spelling->pattern, values);
}

/* A call that is mapped over containers becomes a batch of its own. */
static void begin_mapping(translator *t, const ast_expression *call, phrase *values) {
    if (t->at.batch || (call->map != MAP_SUM && ast_rank(call->type) != 1))
        translator_refuse(t, "this call of '%s' on containers", call->text);
    for (size_t i = 0; i < call->operands.count; i++) {
        if (!call->is_mapped[i])
            continue;
        values[i] = phrase_settle(t, values[i], call->function->parameters.items[i]->name);
        values[i].is_batched = true;
        t->at.batch =
            phrase_fill(t, values[i].is_symbolic ? "range({0}.shape[0].eval())" : "{0}", &values[i])
                .code;
    }
}

static phrase end_mapping(translator *t, const ast_expression *call, phrase result) {
    if (!result.is_batched)
        result = phrase_fill(t, "$.full({1}, {0})", PHRASES(result, translator_batch_size(t)));
    if (call->map != MAP_ELEMENTS)
        result = phrase_fill(t, call->map == MAP_SUM ? "{0}.sum()" : "{0}.prod()", &result);
    result.is_batched = false;
    return result;
}

static phrase inline_call(translator *t, const ast_expression *call) {
    const ast_function *function = call->function;
    if (function->is_recursive || t->at.depth > MOST_NESTED_CALLS)
        translator_refuse(t, "the recursive function '%s'", call->text);
    phrase *values = JOB_ARRAY(t->job, phrase, call->operands.count + 1);
    for (size_t i = 0; i < call->operands.count; i++)
        values[i] = translate_expression(t, call->operands.items[i]);
    context outside = t->at;
    if (call->map != MAP_NONE)
        begin_mapping(t, call, values);
    t->at.bindings = JOB_ARRAY(t->job, python_binding, function->slot_count + 1);
    t->at.depth++;
    for (size_t i = 0; i < call->operands.count; i++)
        translator_bind(t, function->parameters.items[i], values[i]);
    ast_statements body = function->body->statements;
    if (function->body->kind != STATEMENT_BLOCK)
        body = (ast_statements){(ast_statement **)&function->body, 1, 1};
    const ast_statement *last = body.count ? body.items[body.count - 1] : NULL;
    bool returns = last && last->kind == STATEMENT_RETURN;
    body.count -= returns;
    translate_statements(t, body);
    phrase result = returns && last->value ? translate_expression(t, last->value) : phrase_of("");
    if (call->map != MAP_NONE)
        result = end_mapping(t, call, result);
    t->at = outside;
    return result;
}

phrase translate_call(translator *t, const ast_expression *call) {

    call_spelling spelling = find_spelling(t->job, call);
    /* NumPy repeats simple work on the data. The rest, the compiler has the means to do now. */
    bool is_simple =
        spelling.pattern && !strstr(spelling.pattern, "pt.") && !strstr(spelling.pattern, "pm.");
    data_value known;
    if (!is_simple && values_evaluate(t, call, &known))
        return values_add(t, &known, call->type, job_format(t->job, "%s_values", call->text));
    if (function_is_users(call->function) || function_fact(call, FACT_PYMC_INLINE))
        return inline_call(t, call);
    if (density_is_spelt(call))
        return density_translate_call(t, call);
    if (!spelling.pattern)
        translator_refuse(t, "'%s'%s", call->text,
                          call->operands.count ? " with these arguments" : "");
    return translate_spelt(t, call, &spelling);
}
