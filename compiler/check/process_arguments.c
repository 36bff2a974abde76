/* The arguments of a process, which must suit the parameters of its definition. The first is the
 * input, or else the factor in brackets before the `~`. One of type `distribution` is a kernel, and
 * an array of ints is a factor. A last one named `level` may be left out. */
#include "compiler/check/processes.h"

#include "compiler/analysis/functions.h"

#include <string.h>

static _Noreturn void fail_usage(checker *checker, const ast_tilde *tilde, span where,
                                 const char *name, const char *facts) {
    bool is_over_levels = fact_find(facts, FACT_OVER_LEVELS);
    const char *kind = tilde->call->text;
    check_fail(checker, where, "%s is written as in: %s%s ~ %s(%s);%s", kind, name,
               is_over_levels ? "[area]" : "", kind, fact_find(facts, FACT_PROCESS),
               is_over_levels ? ""
                              : "\nFor one function a level, add a factor as a last argument.");
}

/* How each of the library's kernels is written. */
static const char *kernel_examples(job *job) {
    name_list all = {0};
    for (size_t i = 0; i < library_entry_count; i++) {
        const char *usage = fact_find(library_fact_lists + library_entries[i].facts, FACT_KERNEL);
        const char *name = usage ? library_name(job, &library_entries[i]) + 1 : NULL;
        if (name)
            text_push(job, &all, "%.*s(%s)", (int)(strrchr(name, '_') - name), name, usage);
    }
    return text_join(job, all);
}

/* A kernel is a tree, as a distribution is in templates.c. */
static ast_expression *read_kernel(checker *checker, const ast_expression *node) {
    bool is_operator = node->kind == EXPRESSION_OPERATOR;
    bool is_sum = is_operator && node->operation == OPERATOR_ADD;
    bool is_product = is_operator && (node->operation == OPERATOR_MULTIPLY ||
                                      node->operation == OPERATOR_ELEMENT_MULTIPLY);
    const char *name = job_format(checker->job, "_%s_kernel",
                                  is_sum                          ? "sum"
                                  : is_product                    ? "product"
                                  : node->kind == EXPRESSION_CALL ? node->text
                                                                  : "");
    const char *usage = fact_find(library_facts(name), FACT_KERNEL);
    if (!usage && !is_sum && !is_product)
        check_fail(checker, node->where,
                   "this is not a kernel\nWrite %s, or a sum or product of them.",
                   kernel_examples(checker->job));
    ast_expressions operands = node->operands;
    const ast_function *function = template_find(checker, name, operands.count + 1);
    if (!function)
        check_fail(checker, node->where, "%s is written as in %s(%s)", node->text, node->text,
                   usage);
    for (size_t i = 0; i < operands.count; i++)
        operands.items[i] =
            is_operator ? read_kernel(checker, operands.items[i])
                        : node_require(checker, expression_check(checker, operands.items[i]),
                                       REAL_TYPE, function->parameters.items[i + 1]->name);
    return template_tree(checker, node->where, function, operands);
}

static bool may_vary(const ast_expression *e, const void *unused) {
    (void)unused;
    if (e->kind == EXPRESSION_VARIABLE)
        return !e->variable->is_data;
    return function_is_call(e, SUFFIX_RNG | SUFFIX_TARGET) ||
           (e->kind == EXPRESSION_BUILTIN && e->builtin == BUILTIN_TARGET);
}

bool process_is_data(const ast_expression *value) {
    return !walk_find(value, may_vary, NULL);
}

/* An input may have been named in priors, which runs too late, so its value stands for it. */
static ast_expression *without_derived(checker *checker, ast_expression *e) {
    const ast_variable *v = e->kind == EXPRESSION_VARIABLE ? e->variable : NULL;
    if (v && v->role == VARIABLE_DERIVED && v->value && !v->is_reassigned && !v->process)
        return without_derived(checker, v->value);
    if (process_is_data(e))
        return e;
    e = walk_copy(checker->job, e);
    for (size_t i = 0; i < walk_part_count(e); i++)
        if (*walk_part(e, i))
            *walk_part(e, i) = without_derived(checker, *walk_part(e, i));
    return e;
}

static ast_expression *read_argument(checker *checker, const ast_process *process,
                                     const ast_variable *parameter, ast_expression *node) {
    if (parameter->type.base == TYPE_DISTRIBUTION)
        return read_kernel(checker, node);
    const char *what = job_format(checker->job, "the %s of %s", parameter->name, process->kind);
    ast_expression *value = expression_check(checker, node);
    value = parameter->takes_only_data ? without_derived(checker, value) : value;
    if (parameter->takes_only_data && !process_is_data(value))
        check_fail(checker, node->where,
                   "%s must be data\nIf it is worked out from the data, do that in transformed "
                   "data.",
                   what);
    if (parameter->type.depth && !value->type.factor)
        check_fail(checker, value->where, "this argument of %s must be a factor, but it is %s",
                   process->kind, type_phrase(checker, value->type));
    if (parameter->type.base == TYPE_MATRIX && type_is_sequence(value->type))
        return call_library(checker, "to_matrix", value->where,
                            LIST_OF(checker, node_require(checker, value, VECTOR_TYPE, what)));
    return node_require(checker, value, parameter->type, what);
}

/* The expression that gave the input its unit. */
static const ast_expression *source_of(const ast_expression *input) {
    if (input->kind == EXPRESSION_VARIABLE && input->variable->value &&
        !input->variable->is_reassigned)
        return source_of(input->variable->value);
    bool is_reshaped = input->kind == EXPRESSION_CALL && input->operands.count == 1 &&
                       (function_fact(input, FACT_FLATTENS) || same_text(input->text, "to_matrix"));
    return is_reshaped || input->kind == EXPRESSION_CONVERT ? source_of(input->operands.items[0])
                                                            : input;
}

static const char *calendar_of(const ast_expression *input) {
    input = source_of(input);
    const char *unit = function_fact(input, FACT_CALENDAR);
    if (unit)
        return calendar_of(input->operands.items[0]) ? unit : NULL;
    return input->kind == EXPRESSION_VARIABLE && input->variable->column == COLUMN_DATE ? "days"
                                                                                        : NULL;
}

static bool ends_with_level(const ast_function *definition) {
    return same_text(definition->parameters.items[definition->parameters.count - 1]->name, "level");
}

static ast_expression *read_areas(checker *checker, const ast_expression *outcome) {
    bool has_one_index =
        outcome->indices.count == 1 && outcome->indices.items->kind == INDEX_SINGLE;
    ast_variable *areas =
        has_one_index ? factor_named(checker, outcome->indices.items->first) : NULL;
    return areas ? node_variable(checker, outcome->indices.items->first->where, areas) : NULL;
}

ast_expressions process_arguments(checker *checker, const ast_tilde *tilde, ast_process *process,
                                  const ast_function **definition) {
    const char *name = job_format(checker->job, "_%s_process", process->kind);
    const char *facts = library_facts(name);
    bool is_over_levels = fact_find(facts, FACT_OVER_LEVELS);
    ast_expression *areas = read_areas(checker, tilde->outcome);
    if (is_over_levels ? !areas : tilde->outcome->kind != EXPRESSION_VARIABLE)
        fail_usage(checker, tilde, tilde->outcome->where, process->name, facts);
    ast_expressions given = tilde->call->operands, all = node_list(checker, &areas, is_over_levels);
    const ast_function *exact = template_find(checker, name, all.count + given.count);
    *definition = exact ? exact : template_find(checker, name, all.count + given.count + 1);
    if (!*definition || (!exact && !ends_with_level(*definition)) || tilde->call->has_bar)
        fail_usage(checker, tilde, tilde->call->where, process->name, facts);
    for (size_t i = 0; i < given.count; i++) {
        const ast_variable *parameter = (*definition)->parameters.items[all.count];
        ast_expression *value = read_argument(checker, process, parameter, given.items[i]);
        LIST_PUSH(checker->job, all, value);
    }
    ast_expression *input = all.items[0];
    process->input = is_over_levels ? input->where : given.items[0]->where;
    process->calendar = calendar_of(input);
    if (!exact)
        LIST_PUSH(checker->job, all,
                  call_library(checker, "_one_level", input->where, LIST_OF(checker, input)));
    else if (ends_with_level(exact))
        process->factor = all.items[all.count - 1]->type.factor;
    return all;
}
