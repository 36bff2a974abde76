/* Function definitions: finding them by name, checking their bodies, and instances of generics. */
#include "compiler/check/checker.h"
#include "compiler/check/stan_rules.h"
#include "compiler/library/library.h"
#include "grammar/parse.h"

/* Only a generic function that calls itself on ever deeper types gets this far. */
enum { MOST_INSTANCE_DEPTH = 64 };

static routine *routine_new(checker *checker, const ast_function *parsed) {
    routine *made = JOB_NEW(checker->job, routine);
    made->function = *parsed;
    if (parsed->name[0] == '_' && has_suffix(parsed->name, "_support")) {
        made->support_base = parsed->result.base;
        made->function.result = INT_TYPE;
    }
    return made;
}

static void add_overloads(checker *checker, routines *found, const char *name, bool are_complex) {
    size_t count = 0;
    const library_entry *entries = library_find(name, &count);
    for (size_t i = 0; i < count; i++)
        if (library_takes_complex(&entries[i]) == are_complex)
            LIST_PUSH(checker->job, *found,
                      routine_new(checker, library_parse(checker->job, &entries[i])));
}

routines *function_library(checker *checker, const char *name) {
    routines *found = names_get(&checker->library_functions, name);
    if (found)
        return found;
    found = JOB_NEW(checker->job, routines);
    add_overloads(checker, found, name, false);
    if (found->count == 0)
        add_overloads(checker, found, name, true);
    names_set(checker->job, &checker->library_functions, name, found);
    return found;
}

routines *function_library_complex(checker *checker, const char *name) {
    routines *found = names_get(&checker->complex_functions, name);
    if (found)
        return found;
    found = JOB_NEW(checker->job, routines);
    add_overloads(checker, found, name, true);
    add_overloads(checker, found, name, false);
    names_set(checker->job, &checker->complex_functions, name, found);
    return found;
}

routines *function_user(const checker *checker, const char *name) {
    return checker->frame->is_library ? NULL : names_get(&checker->user_functions, name);
}

bool function_exists(checker *checker, const char *name) {
    return library_facts(name) || function_user(checker, name);
}

/* The type of an `auto` result is the one that all its returns convert to. */
static void infer_result(checker *checker, ast_function *function) {
    ast_statements returns = checker->frame->returns;
    if (returns.count == 0)
        check_fail(checker, function->where, "%s never returns a value", function->name);
    ast_type result = returns.items[0]->value->type;
    for (size_t i = 1; i < returns.count; i++) {
        ast_type joined = type_join(checker, result, returns.items[i]->value->type);
        if (joined.base == TYPE_VOID)
            check_fail(
                checker, returns.items[i]->where, "this returns %s, but an earlier return gives %s",
                type_phrase(checker, returns.items[i]->value->type), type_phrase(checker, result));
        result = joined;
    }
    for (size_t i = 0; i < returns.count; i++)
        returns.items[i]->value = node_convert(checker, returns.items[i]->value, result);
    function->result = result;
}

static void check_body(checker *checker, routine *checked) {
    ast_function *function = &checked->function;
    bool is_library = function->where.source->is_library;
    check_frame *outer = checker->frame;
    checker->frame = JOB_NEW(checker->job, check_frame);
    *checker->frame = (check_frame){.routine = checked,
                                    .block = BLOCK_FUNCTIONS,
                                    .is_library = is_library,
                                    .is_extended = is_library || !checker->program->is_stan};
    checked->state = ROUTINE_CHECKING;
    LIST_PUSH(checker->job, checker->checked, checked);
    for (size_t i = 0; i < function->parameters.count; i++)
        scope_declare(checker, function->parameters.items[i], VARIABLE_ARGUMENT);
    if (function->body)
        statement_check(checker, function->body);
    if (function->result.base == TYPE_AUTO)
        infer_result(checker, function);
    if (function->body && function->result.base != TYPE_VOID &&
        !statement_always_leaves(function->body))
        check_fail(checker, function->where, "%s can reach its end without returning %s",
                   function->name, type_phrase(checker, function->result));
    function->slot_count = checker->frame->slot_count;
    checked->state = ROUTINE_CHECKED;
    checker->frame = outer;
}

bool function_has_same_parameters(const ast_function *a, const ast_function *b) {
    if (a->parameters.count != b->parameters.count)
        return false;
    for (size_t i = 0; i < a->parameters.count; i++)
        if (!type_equal(a->parameters.items[i]->type, b->parameters.items[i]->type))
            return false;
    return true;
}

static void check_signature(checker *checker, const ast_function *function) {
    const char *name = function->name;
    if (function->result_constraint)
        check_fail(checker, function->where, "a function's result has no constraint; write '%s'",
                   check_type_name(checker->job, function->result));
    type_require_rank(checker, function->result, function->where);
    if (has_suffix(name, "_lupdf") || has_suffix(name, "_lupmf"))
        check_fail(checker, function->where,
                   "define this as %s; it can then be called by both names",
                   call_normalised_name(checker, name));
    if (!has_suffix(name, "_lpdf") && !has_suffix(name, "_lpmf"))
        return;
    if (!type_equal(function->result, REAL_TYPE) || function->parameters.count == 0)
        check_fail(checker, function->where,
                   "a density takes its outcome first, and returns a real");
    ast_base outcome = function->parameters.items[0]->type.base;
    if (outcome != TYPE_TUPLE && (outcome == TYPE_INT) != has_suffix(name, "_lpmf"))
        check_fail(
            checker, function->where,
            "a density's name ends in _lpmf for an int outcome, and in _lpdf for a real one");
}

static void add_user_function(checker *checker, ast_function *function) {
    check_signature(checker, function);
    stan_rules_function(checker, function);
    routines *overloads = names_get(&checker->user_functions, function->name);
    if (!overloads) {
        overloads = JOB_NEW(checker->job, routines);
        names_set(checker->job, &checker->user_functions, function->name, overloads);
    }
    for (size_t i = 0; i < overloads->count; i++) {
        ast_function *earlier = &overloads->items[i]->function;
        if (!function_has_same_parameters(earlier, function))
            continue;
        if ((earlier->body && function->body) || !type_equal(earlier->result, function->result))
            check_fail(checker, function->where, "%s already has these argument types, on line %d",
                       function->name, span_line(earlier->where));
        stan_rules_redeclaration(checker, earlier, function);
        if (function->body)
            *earlier = *function;
        return;
    }
    routine *added = routine_new(checker, function);
    LIST_PUSH(checker->job, *overloads, added);
    LIST_PUSH(checker->job, checker->program->functions, &added->function);
}

void function_check_users(checker *checker) {
    ast_functions parsed = checker->program->functions;
    checker->program->functions = (ast_functions){0};
    for (size_t i = 0; i < parsed.count; i++)
        add_user_function(checker, parsed.items[i]);
    for (size_t i = 0; i < checker->program->functions.count; i++) {
        ast_function *function = checker->program->functions.items[i];
        check_body(checker, (routine *)function);
    }
}

static bool is_generic(const ast_function *function) {
    for (size_t i = 0; i < function->parameters.count; i++)
        if (type_is_generic(function->parameters.items[i]->type))
            return true;
    return false;
}

/* What one call of the function gets for a generic parameter. */
static ast_type given_type(const ast_expression *call, size_t number) {
    ast_type type = call->operands.items[number]->type;
    return call->is_mapped && call->is_mapped[number] ? type_element(type) : type;
}

static bool is_instance_for(const routine *definition, const routine *instance,
                            const ast_expression *call) {
    for (size_t i = 0; i < call->operands.count; i++)
        if (type_is_generic(definition->function.parameters.items[i]->type) &&
            !type_equal(instance->function.parameters.items[i]->type, given_type(call, i)))
            return false;
    return true;
}

routine *function_copy(checker *checker, const ast_function *definition) {
    routine *copy = routine_new(checker, parse_definition(checker->job, definition->whole));
    copy->function.facts = definition->facts;
    return copy;
}

static routine *instantiate(checker *checker, routine *definition, const ast_expression *call) {
    for (size_t i = 0; i < definition->instances.count; i++)
        if (is_instance_for(definition, definition->instances.items[i], call))
            return definition->instances.items[i];
    routine *instance = function_copy(checker, &definition->function);
    for (size_t i = 0; i < call->operands.count; i++) {
        ast_type *type = &instance->function.parameters.items[i]->type;
        if (type_is_generic(*type))
            *type = given_type(call, i);
        type->factor = NULL;
    }
    LIST_PUSH(checker->job, definition->instances, instance);
    return instance;
}

ast_function *function_instance(checker *checker, routine *definition, const ast_expression *call) {
    if (!definition->function.body && function_is_users(&definition->function))
        check_fail(checker, definition->function.where, "%s is declared but has no body",
                   definition->function.name);
    routine *callee =
        is_generic(&definition->function) ? instantiate(checker, definition, call) : definition;
    if (callee->state == ROUTINE_UNCHECKED && callee->function.where.source->is_library) {
        const ast_expression *outer_call = checker->user_call;
        if (!checker->frame->is_library)
            checker->user_call = call;
        if (++checker->instance_depth > MOST_INSTANCE_DEPTH)
            check_fail(checker, call->where, "library calls are nested too deeply");
        check_body(checker, callee);
        checker->instance_depth--;
        checker->user_call = outer_call;
    }
    if (callee->function.result.base == TYPE_AUTO)
        check_fail(checker, call->where, "a function that calls itself cannot return 'auto'");
    checker->may_recurse |= callee->state != ROUTINE_CHECKED;
    if (checker->frame->routine)
        LIST_PUSH(checker->job, checker->frame->routine->callees, callee);
    return &callee->function;
}

/* Every cycle has a call of a function that was not yet checked, so most programs skip this. */
void function_find_recursion(checker *checker) {
    routines pending = {0};
    for (size_t i = 0; checker->may_recurse && i < checker->checked.count; i++) {
        routine *start = checker->checked.items[i];
        LIST_PUSH(checker->job, pending, start);
        while (pending.count > 0) {
            const routine *caller = pending.items[--pending.count];
            for (size_t c = 0; c < caller->callees.count; c++) {
                routine *callee = caller->callees.items[c];
                start->function.is_recursive |= callee == start;
                if (callee->reached_from != start)
                    LIST_PUSH(checker->job, pending, callee);
                callee->reached_from = start;
            }
        }
    }
    checker->may_recurse = false;
    checker->checked.count = 0;
}
