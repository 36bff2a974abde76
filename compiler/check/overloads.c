/* Overload resolution, which picks the least total cost of conversions, and the vectorising of
 * calls as docs/internals/library.md describes. */
#include "compiler/check/checker.h"

static bool is_number(ast_type type) {
    return ast_is_scalar(type_as_real(type));
}

static bool is_scalar_function(const ast_function *function) {
    for (size_t i = 0; i < function->parameters.count; i++)
        if (!is_number(function->parameters.items[i]->type))
            return false;
    return is_number(function->result);
}

static bool is_transform(const ast_function *function) {
    return function->where.source->is_library &&
           (has_suffix(function->name, "_constrain") || has_suffix(function->name, "_jacobian") ||
            has_suffix(function->name, "_unconstrain"));
}

static ast_map map_of(const ast_function *function) {
    if (has_suffix(function->name, "_rng"))
        return function->result.base == TYPE_VOID ? MAP_NONE : MAP_ARRAY;
    if (call_is_density(function->name) && type_equal(function->result, REAL_TYPE))
        return has_suffix(function->name, "_cdf") ? MAP_PRODUCT : MAP_SUM;
    if (has_suffix(function->name, "cdf_unnorm"))
        return MAP_SUM;
    if (is_scalar_function(function))
        return MAP_ELEMENTS;
    return is_transform(function) ? MAP_ARRAY : MAP_NONE;
}

/* How one argument reaches its parameter. */
typedef struct {
    int cost;
    bool is_mapped;
    ast_type type; /* What it is converted to. */
} passing;

static passing pass(ast_type argument, const ast_function *function, size_t number, ast_map map,
                    bool allows_stand_ins) {
    ast_type parameter = function->parameters.items[number]->type;
    int cost = type_cost(argument, parameter, allows_stand_ins);
    passing direct = {cost, false, type_is_generic(parameter) ? argument : parameter};
    if (parameter.base == TYPE_COMPLEXES)
        direct.type = type_as_complex(argument);
    /* A density that takes arrays whole is mapped only for a matrix, and then over them all. */
    if (parameter.base == TYPE_VECTORS && map == MAP_SUM && cost < COST_IMPOSSIBLE)
        direct.is_mapped = argument.depth == 1;
    if (cost < COST_IMPOSSIBLE || map == MAP_NONE || !type_is_numeric(type_as_real(argument)))
        return direct;
    if (is_number(parameter) && (map == MAP_ELEMENTS || ast_rank(argument) == 1)) {
        cost = type_cost(ARRAY_TYPE(type_scalar(argument), 0), parameter, false);
        return (passing){cost + COST_MAPPED_ARGUMENT, true,
                         type_with_scalar(argument, parameter.base)};
    }
    /* A matrix has a row for each term of a density, or for each draw. */
    if (allows_stand_ins && (map == MAP_SUM || map == MAP_ARRAY) && !is_transform(function)) {
        bool is_vector = type_equal(parameter, VECTOR_TYPE);
        if (type_equal(argument, ARRAY_TYPE(TYPE_MATRIX, 0)) &&
            (is_vector || (parameter.base == TYPE_VECTORS && map == MAP_SUM)))
            return (passing){COST_STAND_IN, true, ARRAY_TYPE(TYPE_VECTOR, 1)};
        if (type_equal(parameter, ARRAY_TYPE(TYPE_INT, 1)) &&
            type_equal(argument, ARRAY_TYPE(TYPE_INT, 2)))
            return (passing){COST_STAND_IN, true, argument};
    }
    bool holds_vectors = argument.base == TYPE_VECTOR || argument.base == TYPE_ROW_VECTOR;
    if (type_equal(parameter, VECTOR_TYPE) && holds_vectors && argument.depth <= 1)
        return (passing){COST_MAPPED_ARGUMENT, argument.depth == 1,
                         ARRAY_TYPE(TYPE_VECTOR, argument.depth)};
    if (map == MAP_ARRAY && ast_rank(parameter) > 0 &&
        type_equal(parameter, ARRAY_TYPE(argument.base, 0)) &&
        (argument.depth == 1 || is_transform(function)))
        return (passing){COST_MAPPED_ARGUMENT, true, argument};
    return direct;
}

static int call_cost(const ast_function *function, ast_expressions arguments, ast_map map,
                     bool allows_stand_ins) {
    if (function->parameters.count != arguments.count)
        return COST_IMPOSSIBLE;
    int cost = map == MAP_NONE ? 0 : COST_MAPPING, mapped_rank = 0;
    for (size_t i = 0; i < arguments.count && cost < COST_IMPOSSIBLE; i++) {
        ast_type argument = arguments.items[i]->type;
        passing way = pass(argument, function, i, map, allows_stand_ins);
        cost += way.cost;
        if (!way.is_mapped || map != MAP_ELEMENTS)
            continue;
        if (mapped_rank && mapped_rank != ast_rank(argument))
            return COST_IMPOSSIBLE;
        mapped_rank = ast_rank(argument);
    }
    return cost;
}

overload overload_among(const routines *candidates, ast_expressions arguments, bool may_map,
                        bool allows_stand_ins) {
    overload best = {.cost = COST_IMPOSSIBLE};
    for (size_t i = 0; candidates && i < candidates->count; i++) {
        const ast_function *function = &candidates->items[i]->function;
        overload next = {.definition = candidates->items[i]};
        next.cost = call_cost(function, arguments, MAP_NONE, allows_stand_ins);
        if (next.cost >= COST_IMPOSSIBLE && may_map) {
            next.map = map_of(function);
            next.cost = call_cost(function, arguments, next.map, allows_stand_ins);
        }
        best.is_ambiguous |= best.definition && next.cost == best.cost;
        if (next.cost < best.cost)
            best = next;
    }
    return best;
}

static ast_expressions real_parts(checker *checker, ast_expressions arguments) {
    ast_expressions parts = node_list(checker, arguments.items, arguments.count);
    for (size_t i = 0; i < parts.count; i++)
        if (ast_is_complex(parts.items[i]->type.base))
            parts.items[i] = builtin_apply(checker, BUILTIN_GET_REAL, parts.items[i]->where,
                                           LIST_OF(checker, parts.items[i]));
    return parts;
}

overload overload_in_library(checker *checker, const char *name, ast_expressions arguments,
                             bool allows_stand_ins) {
    if (!type_any_complex(arguments))
        return overload_among(function_library(checker, name), arguments, true, allows_stand_ins);
    overload chosen =
        overload_among(function_library_complex(checker, name), arguments, true, allows_stand_ins);
    const char *facts = library_facts(name);
    if (chosen.definition || !(fact_find(facts, FACT_LINEAR) || fact_find(facts, FACT_BILINEAR)))
        return chosen;
    chosen = overload_in_library(checker, name, real_parts(checker, arguments), allows_stand_ins);
    chosen.is_by_parts = true;
    return chosen;
}

overload overload_find(checker *checker, const char *name, ast_expressions arguments) {
    bool is_extended = checker->frame->is_extended;
    const routines *own = function_user(checker, name);
    overload user = overload_among(own, arguments, is_extended, is_extended);
    /* Stan adds a user's overloads to its own. In a .model file they hide the library's. */
    if (own && is_extended)
        return user;
    /* A program that Stan accepts cannot mean one of our additions, however well that fits. */
    if (user.definition && fact_find(library_facts(name), FACT_NOT_IN_STAN))
        return user;
    overload library = overload_in_library(checker, name, arguments, is_extended);
    library.is_ambiguous = false;
    return user.cost <= library.cost ? user : library;
}

static ast_type mapped_result(const ast_expression *call) {
    ast_type result = call->function->result;
    if (call->map == MAP_ARRAY)
        result.depth +=
            is_transform(call->function) ? MAX(call->operands.items[0]->type.depth, 1) : 1;
    if (call->map != MAP_ELEMENTS)
        return result;
    /* A vector or a matrix among the arguments decides the container. */
    ast_type shape = {.depth = SHAPE_MAX_RANK + 1};
    for (size_t i = 0; i < call->operands.count; i++)
        if (call->is_mapped[i] && call->operands.items[i]->type.depth < shape.depth)
            shape = call->operands.items[i]->type;
    return type_with_scalar(shape, result.base);
}

/* As in Stan, an int counts as data wherever it comes from. */
static bool may_depend_on_parameters(const ast_expression *value) {
    if (value->is_data || value->type.base == TYPE_INT)
        return false;
    if (value->kind == EXPRESSION_VARIABLE)
        return true;
    for (size_t i = 0; i < value->operands.count; i++)
        if (may_depend_on_parameters(value->operands.items[i]))
            return true;
    return false;
}

bool overload_is_active(const checker *checker, const ast_expression *value) {
    ast_block block = checker->frame->block;
    return !checker->frame->is_library && block != BLOCK_TRANSFORMED_DATA &&
           block != BLOCK_GENERATED_QUANTITIES && may_depend_on_parameters(value);
}

static void note_argument(checker *checker, const ast_function *function,
                          const ast_variable *parameter, const ast_expression *argument) {
    if (parameter->takes_only_data && overload_is_active(checker, argument))
        check_fail(checker, argument->where,
                   "the argument '%s' of %s is marked data, but this may depend on parameters",
                   parameter->name, function->name);
    ast_variable *variable = walk_root(argument);
    if (!function->body && ast_rank(parameter->type) > 0 && variable &&
        variable->role == VARIABLE_LOCAL)
        variable->is_reassigned = true;
}

/* The call for the real parts, with the whole numbers in their places. Ints only give sizes. */
static ast_expression *call_by_parts(checker *checker, overload chosen, const char *name,
                                     span where, ast_expressions arguments) {
    chosen.is_by_parts = false;
    ast_expression *call =
        overload_call(checker, chosen, name, where, real_parts(checker, arguments));
    for (size_t i = 0; i < arguments.count; i++) {
        ast_type type = call->operands.items[i]->type;
        if (type.base != TYPE_INT || type.depth > 0)
            call->operands.items[i] =
                node_convert(checker, arguments.items[i], type_as_complex(type));
    }
    call->type = type_as_complex(call->type);
    return call;
}

ast_expression *overload_call(checker *checker, overload chosen, const char *name, span where,
                              ast_expressions arguments) {
    if (chosen.is_by_parts)
        return call_by_parts(checker, chosen, name, where, arguments);
    const ast_function *definition = &chosen.definition->function;
    if (chosen.is_ambiguous && !definition->where.source->is_library)
        check_fail(checker, where, "two definitions of %s fit (%s) equally well", name,
                   type_list(checker, arguments));
    ast_expression *call = node_new(checker, EXPRESSION_CALL, where, REAL_TYPE,
                                    node_list(checker, arguments.items, arguments.count));
    call->text = name;
    bool *is_mapped = JOB_ARRAY(checker->job, bool, arguments.count);
    for (size_t i = 0; i < arguments.count; i++) {
        const ast_variable *parameter = definition->parameters.items[i];
        passing way = pass(arguments.items[i]->type, definition, i, chosen.map, true);
        note_argument(checker, definition, parameter, arguments.items[i]);
        call->operands.items[i] = node_convert(checker, arguments.items[i], way.type);
        is_mapped[i] = way.is_mapped;
        if (way.is_mapped) {
            call->map = chosen.map;
            call->is_mapped = is_mapped;
        }
    }
    call->function = function_instance(checker, chosen.definition, call);
    call->type = mapped_result(call);
    call->is_data &= call->function->body && !has_suffix(definition->name, "_rng") &&
                     !has_suffix(definition->name, "_lp");
    type_require_rank(checker, call->type, where);
    for (size_t i = 0; i < arguments.count; i++)
        if (is_mapped[i])
            node_follow(call, arguments.items[i]);
    return call;
}
