/* Calls: what a name's suffix allows and requires, and which kind of function it names. */
#include "compiler/check/checker.h"
#include "compiler/check/stan_rules.h"

bool call_is_density(const char *name) {
    return has_suffix(name, "_lpdf") || has_suffix(name, "_lpmf") || has_suffix(name, "_cdf") ||
           has_suffix(name, "_lcdf") || has_suffix(name, "_lccdf");
}

static const char *with_suffix(checker *checker, const char *name, const char *suffix) {
    return job_format(checker->job, "%.*s%s", (int)(strrchr(name, '_') - name), name, suffix);
}

const char *call_normalised_name(checker *checker, const char *name) {
    if (has_suffix(name, "_lupdf"))
        return with_suffix(checker, name, "_lpdf");
    return has_suffix(name, "_lupmf") ? with_suffix(checker, name, "_lpmf") : name;
}

static bool is_inside(const checker *checker, const char *suffix) {
    const check_frame *frame = checker->frame;
    return frame->is_library ||
           (frame->routine && has_suffix(frame->routine->function.name, suffix));
}

void call_require_target(checker *checker, const char *what, span where) {
    ast_block block = checker->frame->block;
    if ((block >= BLOCK_PRIORS && block <= BLOCK_MODEL) || is_inside(checker, "_lp"))
        return;
    bool is_drawing = block == BLOCK_GENERATED_QUANTITIES || block == BLOCK_TRANSFORMED_DATA;
    check_fail(checker, where, "%s belongs in %s, or in a function whose name ends in _lp%s", what,
               checker->frame->is_extended ? "priors, likelihood or model" : "the model block",
               is_drawing ? "\nTo draw a random value, write as in: x = normal_rng(0, 1);" : "");
}

void call_require_jacobian(checker *checker, const char *what, span where) {
    ast_block block = checker->frame->block;
    if (block != BLOCK_TRANSFORMED_PARAMETERS && block != BLOCK_PRIORS &&
        !is_inside(checker, "_jacobian"))
        check_fail(checker, where,
                   "%s belongs in transformed parameters, or in a function whose name ends in "
                   "_jacobian",
                   what);
}

static void require_place(checker *checker, const char *name, span where) {
    ast_block block = checker->frame->block;
    if (has_suffix(name, "_rng") && block != BLOCK_TRANSFORMED_DATA &&
        block != BLOCK_GENERATED_QUANTITIES && !is_inside(checker, "_rng"))
        check_fail(checker, where,
                   "%s draws a random value, so it belongs in transformed data, generated "
                   "quantities, or a function whose name ends in _rng",
                   name);
    if ((has_suffix(name, "_lp") || same_text(name, "target")) &&
        block != BLOCK_TRANSFORMED_PARAMETERS)
        call_require_target(checker, name, where);
    if (has_suffix(name, "_jacobian"))
        call_require_jacobian(checker, name, where);
}

static ast_expression *call_named(checker *checker, const char *name, const char *shown, span where,
                                  ast_expressions arguments) {
    overload chosen = overload_find(checker, name, arguments);
    if (chosen.definition)
        return overload_call(checker, chosen, shown, where, arguments);
    ast_builtin builtin;
    if (builtin_find(name, &builtin))
        return builtin_apply(checker, builtin, where, arguments);
    if (function_exists(checker, name))
        hint_no_overload(checker, name, shown, where, arguments);
    const char *log_name = has_suffix(name, "_cdf") ? with_suffix(checker, name, "_lcdf") : name;
    if (!function_exists(checker, log_name) || function_user(checker, log_name))
        hint_unknown_function(checker, name, where);
    ast_expression *log_cdf = call_named(checker, log_name, shown, where, arguments);
    return call_library(checker, "exp", where, LIST_OF(checker, log_cdf));
}

ast_expression *call_library(checker *checker, const char *name, span where,
                             ast_expressions arguments) {
    overload chosen = overload_in_library(checker, name, arguments, true);
    if (!chosen.definition)
        hint_no_overload(checker, name, name, where, arguments);
    return overload_call(checker, chosen, name, where, arguments);
}

static void check_bar(checker *checker, const ast_expression *node, const char *name) {
    if (node->has_bar && !call_is_density(name))
        check_fail(checker, node->where,
                   "%s separates its arguments with commas\n| is for densities, as in "
                   "normal_lpdf(y | 0, 1); 'or' is written ||.",
                   node->text);
    if (!node->has_bar && call_is_density(name) && node->operands.count > 1 &&
        !checker->frame->is_library)
        check_fail(checker, node->where, "%s takes a | after its first argument, as in %s(y | ...)",
                   node->text, node->text);
}

void call_check_spelling(checker *checker, const ast_expression *node, const char *name) {
    check_bar(checker, node, name);
    require_place(checker, name, node->where);
}

static ast_expression *check_levels(checker *checker, const ast_expression *node) {
    const ast_variable *factor =
        node->operands.count == 1 ? factor_named(checker, node->operands.items[0]) : NULL;
    if (!factor)
        check_fail(checker, node->where, "levels takes the name of a factor");
    return factor_levels(checker, node->where, factor);
}

static void skip_blanks(ast_expression *data) {
    data->skips_blanks = true;
    data->variable->is_summarised = ast_rank(data->type) == 1 && !data->type.factor;
}

static bool is_data_list(const ast_variable *variable) {
    return variable && variable->role == VARIABLE_DATA && ast_rank(variable->type) == 1;
}

/* A column's scale and knots come from its data, and never from the parameters for its blanks. */
static ast_expression *learn_from_present_cells(checker *checker, ast_expression *call,
                                                const char *name, ast_expressions arguments) {
    const ast_variables *parameters = &call->function->parameters;
    bool is_named = same_text(parameters->items[parameters->count - 1]->name, "sample");
    ast_expression *sample = arguments.items[is_named ? arguments.count - 1 : 0];
    if (sample->kind == EXPRESSION_VARIABLE && is_data_list(sample->variable))
        skip_blanks(sample = job_copy(checker->job, sample, 1, sizeof *sample));
    else if (!is_named)
        return call;
    ast_expressions all = node_list(checker, arguments.items, arguments.count - is_named);
    LIST_PUSH(checker->job, all, sample);
    return call_named(checker, job_format(checker->job, "_%s", name), name, call->where, all);
}

/* sum(normal_lpdf(y | ...)) says that one number for all the rows is meant. See totals.c. */
static bool states_total(const checker *checker, const char *name, ast_expressions arguments) {
    const ast_expression *call = arguments.count == 1 ? arguments.items[0] : NULL;
    return checker->frame->is_extended && call && call->kind == EXPRESSION_CALL &&
           ast_is_scalar(call->type) && (call_is_density(call->text) || call->map != MAP_NONE) &&
           same_text(name, call->map == MAP_PRODUCT ? "prod" : "sum");
}

static void spare_blanks_of_sample(checker *checker, ast_expressions arguments) {
    ast_expression **last = arguments.count > 1 ? &arguments.items[arguments.count - 1] : NULL;
    if (last && (*last)->kind == EXPRESSION_VARIABLE &&
        is_data_list(scope_find(checker, (*last)->text)))
        *last = expression_check_sparing_blanks(checker, *last);
}

ast_expression *call_check(checker *checker, ast_expression *node) {
    ast_expression *in_template = template_check_call(checker, node);
    if (in_template)
        return in_template;
    stan_rules_callee(checker, node);
    const char *name = call_normalised_name(checker, node->text);
    bool is_users = function_user(checker, name) != NULL;
    const char *facts = is_users ? NULL : library_facts(name);
    if (!is_users && checker->frame->is_extended && same_text(name, "levels"))
        return check_levels(checker, node);
    ast_expression *solved = is_users ? NULL : solver_check(checker, node);
    if (solved)
        return solved;
    ast_builtin builtin;
    bool is_builtin = !is_users && builtin_find(name, &builtin);
    if (!is_builtin && !is_users && !facts && !has_suffix(name, "_cdf"))
        hint_unknown_function(checker, name, node->where);
    call_check_spelling(checker, node, name);

    ast_expressions arguments = node->operands;
    const ast_variable *sole =
        arguments.count == 1 && arguments.items[0]->kind == EXPRESSION_VARIABLE
            ? scope_find(checker, arguments.items[0]->text)
            : NULL;
    bool skips_blanks = sole && sole->role == VARIABLE_DATA && fact_find(facts, FACT_SKIPS_BLANKS);
    if (skips_blanks || (sole && is_builtin && builtin <= BUILTIN_NUM_ELEMENTS))
        arguments.items[0] = expression_check_sparing_blanks(checker, arguments.items[0]);
    if (fact_find(facts, FACT_LEARNS))
        spare_blanks_of_sample(checker, arguments);
    expression_check_all(checker, arguments);
    if (skips_blanks)
        skip_blanks(arguments.items[0]);
    if (!is_users && states_total(checker, name, arguments)) {
        arguments.items[0]->is_meant_as_total = true;
        return arguments.items[0];
    }
    if (is_builtin)
        return builtin_apply(checker, builtin, node->where, arguments);
    if (!is_users && arguments.count > 0 &&
        (has_suffix(name, "_lpmf") || has_suffix(name, "_lpdf")))
        factor_check_outcome(checker, arguments.items[0], name);
    else if (!is_users && arguments.count == 1 && !fact_find(facts, FACT_TAKES_FACTOR))
        factor_refuse(checker, arguments.items[0]);
    for (size_t i = 1; i < arguments.count && !is_users && call_is_density(name); i++)
        factor_refuse(checker, arguments.items[i]);
    ast_expression *call = call_named(checker, name, node->text, node->where, arguments);
    if (fact_find(facts, FACT_LEARNS))
        call = learn_from_present_cells(checker, call, name, arguments);
    if (fact_find(facts, FACT_KEEPS_LABELS))
        node_follow(call, arguments.items[0]);
    return call;
}
