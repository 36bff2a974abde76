/* The terms that Stan leaves out of `~`, _lupdf and _lupmf: those that read only fixed arguments.
 * The library's densities keep every term, so the same terms are subtracted again here. They read
 * only data, so the optimiser adds them up once.
 *
 * Stan decides what is fixed by C++ types. Integers and data are. A real in the model block is not,
 * whatever it was computed from. A function's arguments are as they were at its call, and its local
 * variables are fixed only if all its arguments are. */
#include "compiler/lower/lowering.h"

#include <string.h>

#define FLAG_PREFIX "fixed_"

static bool is_fixed(const call_frame *frame, const ast_expression *e) {
    if (e->type.base == TYPE_INT)
        return true;
    if (e->kind == EXPRESSION_VARIABLE && !frame->function)
        return e->variable->is_data;
    if (e->kind == EXPRESSION_VARIABLE)
        return e->variable->role == VARIABLE_ARGUMENT ? frame->manner.is_fixed[e->variable->slot]
                                                      : frame->manner.are_all_fixed;
    if (function_is_call(e, SUFFIX_TARGET) ||
        (e->kind == EXPRESSION_BUILTIN && e->builtin == BUILTIN_TARGET))
        return false;
    for (size_t i = 0; i < e->operands.count; i++)
        if (!is_fixed(frame, e->operands.items[i]))
            return false;
    return true;
}

static bool is_spelt_unnormalised(const ast_expression *call) {
    const char *suffix = call->text ? strrchr(call->text, '_') : NULL;
    return suffix && (strcmp(suffix, "_lupdf") == 0 || strcmp(suffix, "_lupmf") == 0);
}

static const ast_function *dropped_terms(job *job, const ast_function *density) {
    return library_parse_part(job, function_stem(job, density), "dropped");
}

/* A regression form that has no terms of its own hands the matter to its plain distribution. */
static bool hands_on(job *job, const ast_function *density) {
    return fact_find(density->facts, FACT_REGRESSION) && !dropped_terms(job, density);
}

/* Within a function that is called as _lpdf, every _lupdf is normalised too. */
call_manner unnormalised_manner(lowering *l, const ast_expression *call, bool is_tilde) {
    const call_frame *frame = l->frame;
    bool is_allowed = frame->function ? frame->manner.is_unnormalised : !frame->caller;
    if (!l->unit->options.drops_constants || !is_allowed)
        return (call_manner){0};
    bool is_asked = is_tilde || is_spelt_unnormalised(call) ||
                    (function_is_users(call->function) && function_is_call(call, SUFFIX_LP));
    if (frame->function && !function_is_users(frame->function))
        is_asked = function_is_call(call, SUFFIX_DENSITY) && hands_on(l->job, frame->function);
    if (!is_asked)
        return (call_manner){0};
    bool *flags = JOB_ARRAY(l->job, bool, call->operands.count), are_all = true;
    for (size_t i = 0; i < call->operands.count; i++)
        are_all &= flags[i] = is_fixed(frame, call->operands.items[i]);
    return (call_manner){true, flags, are_all};
}

/* The definition takes the density's arguments, and then a flag fixed_X for any of them, X. */
static const value *call_dropped(lowering *l, const ast_function *density,
                                 const ast_function *definition, const value **given,
                                 const bool *are_fixed) {
    size_t count = definition->parameters.count, own = density->parameters.count;
    const value **arguments = JOB_ARRAY(l->job, const value *, count);
    ast_type *types = JOB_ARRAY(l->job, ast_type, count);
    for (size_t i = 0; i < own; i++) {
        arguments[i] = given[i];
        types[i] = density->parameters.items[i]->type;
    }
    for (size_t i = own; i < count; i++) {
        const char *name = definition->parameters.items[i]->name + strlen(FLAG_PREFIX);
        size_t flagged = 0;
        while (flagged + 1 < own && strcmp(definition->parameters.items[flagged]->name, name) != 0)
            flagged++;
        arguments[i] = value_of(l, ir_int(&l->b, are_fixed[flagged]));
        types[i] = (ast_type){.base = TYPE_INT};
    }
    return call_library_named(l, definition->name, l->callee, types, arguments, count);
}

/* A truncation keeps all its own terms, and loses those of the density within it. */
const value *unnormalised_result(lowering *l, const ast_expression *call, call_manner manner,
                                 const value **arguments, const value *whole) {
    if (!manner.is_unnormalised)
        return whole;
    const ast_density_parts *parts = call->function->parts;
    const ast_function *density = parts ? parts->family : call->function;
    if (function_is_users(density) || hands_on(l->job, density) || (parts && parts->wrapper))
        return whole;
    size_t count = density->parameters.count;
    const value **own = JOB_ARRAY(l->job, const value *, count);
    bool *are_fixed = JOB_ARRAY(l->job, bool, count), are_all_fixed = true;
    for (size_t i = 0; i < count; i++) {
        size_t place = parts && i > 0 ? parts->first + i - 1 : i;
        own[i] = arguments[place];
        are_all_fixed &= are_fixed[i] = manner.is_fixed[place];
    }
    if (are_all_fixed && !parts)
        return value_of(l, ir_real(&l->b, 0));
    const ast_function *definition = dropped_terms(l->job, density);
    if (!are_all_fixed && !definition)
        return whole;
    const value *dropped = are_all_fixed ? call_inline(l, density, own)
                                         : call_dropped(l, density, definition, own, are_fixed);
    return value_of(l, ir_binary(&l->b, IR_SUB, value_scalar(l, whole, IR_REAL),
                                 value_scalar(l, dropped, IR_REAL)));
}
