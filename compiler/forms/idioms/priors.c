/* Priors that tie a parameter's elements together, and whose scale is another parameter. */
#include "compiler/forms/idioms/restater.h"

static bool is_operation(const ast_expression *e, ast_operator operation) {
    return e->kind == EXPRESSION_OPERATOR && e->operation == operation;
}

static bool is_column(const ast_expression *e, const void *unused) {
    (void)unused;
    return e->kind == EXPRESSION_VARIABLE && term_is_data(e->variable) && ast_rank(e->type) > 0;
}

/* `x[t] - x[t - 1] ~ normal(m, s)` is `x[t] ~ normal(m + x[t - 1], s)`. With a fixed scale it is
 * left alone, as such a prior can be drawn on any graph, unless it is to run on. */
static ast_expression *as_walk(const restater *r, const ast_expression *call) {
    if (!function_is_call(call, SUFFIX_LPDF) || call->function->parts)
        return NULL;
    location_scale_form form = function_location_scale(call->function->facts);
    if (!form.location || form.is_on_log_scale ||
        (call->operands.items[form.scale]->is_data && !r->wants_walks) ||
        walk_find(call->operands.items[0], is_column, NULL))
        return NULL;
    ast_expressions arguments = tree_list(r->job, call->operands.items, call->operands.count);
    ast_expression **step = &arguments.items[0], **location = &arguments.items[form.location];
    while (is_operation(*step, OPERATOR_ADD) || is_operation(*step, OPERATOR_SUBTRACT)) {
        ast_operator inverse = is_operation(*step, OPERATOR_ADD) ? OPERATOR_SUBTRACT : OPERATOR_ADD;
        *location = tree_operator(r->job, inverse, *location, (*step)->operands.items[1]);
        *step = (*step)->operands.items[0];
    }
    *step = inlining_outcome(r, *step);
    const ast_variable *walk = term_subject_of(*step);
    bool is_walk = walk && walk->role == VARIABLE_PARAMETER && *step != call->operands.items[0] &&
                   ast_rank((*step)->type) == ast_rank(call->operands.items[0]->type) &&
                   tree_reads(*location, walk) &&
                   !tree_reads(call->operands.items[form.location], walk);
    return is_walk ? tree_call(r, call->function->name, arguments) : NULL;
}

static const ast_expression *without_fixed_factor(const ast_expression *e) {
    e = walk_unconverted(e);
    for (size_t i = 0; is_operation(e, OPERATOR_MULTIPLY) && i < 2; i++)
        if (e->operands.items[i]->is_data)
            return without_fixed_factor(e->operands.items[!i]);
    return is_operation(e, OPERATOR_DIVIDE) && e->operands.items[1]->is_data
               ? without_fixed_factor(e->operands.items[0])
               : e;
}

/* A sum of zero takes away one dimension, so `z ~ normal(0, s)` divides by s once too often. It is
 * a distribution if s is fixed, or if log(s) is added back. */
static ast_expression *as_zero_sum(const restater *r, const ast_expression *call,
                                   const ast_expression *correction) {
    if (!tree_calls(call, "normal_lpdf", 3))
        return NULL;
    ast_expression *z = call->operands.items[0], *scale = call->operands.items[2];
    const ast_variable *v = walk_root(z);
    bool is_whole = z->kind == EXPRESSION_VARIABLE ||
                    (v && z->indices.count == (size_t)v->type.depth && z->type.depth == 0 &&
                     z->operands.items[0]->kind == EXPRESSION_VARIABLE);
    if (!is_whole || v->role != VARIABLE_PARAMETER || z->type.base != TYPE_VECTOR ||
        v->layout->constraint != CONSTRAINT_SUM_TO_ZERO_VECTOR || !ast_is_scalar(scale->type) ||
        !tree_is_number(call->operands.items[1], 0) || tree_reads(scale, v))
        return NULL;
    bool is_normalised = correction
                             ? tree_calls(correction, "log", 1) &&
                                   tree_same(without_fixed_factor(correction->operands.items[0]),
                                             without_fixed_factor(scale))
                             : scale->is_data;
    return is_normalised ? tree_call(r, "_zero_sum_normal_lpdf", TREE_LIST(r->job, z, scale))
                         : NULL;
}

ast_expression *priors_restate(const restater *r, const ast_expression *term) {
    addend_list parts = tree_addends(r->job, term);
    if (parts.count == 0 || parts.count > 2 || parts.items[0].is_negative ||
        parts.items[parts.count - 1].is_negative)
        return NULL;
    const ast_expression *call = parts.items[0].value;
    if (parts.count == 2)
        return as_zero_sum(r, call, parts.items[1].value);
    ast_expression *made = as_zero_sum(r, call, NULL);
    return made ? made : as_walk(r, call);
}
