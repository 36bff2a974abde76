#include "compiler/forms/predict/support.h"

#include "compiler/analysis/guards.h"

#include <float.h>
#include <math.h>

bool support_repeats(const term *term) {
    return function_fact(term->call, FACT_PERIODIC) && !term->call->function->parts;
}

bool support_may_reject(const term *term) {
    return term->is_users && guards_are_in(term->parts.family);
}

/* Angles are recorded either from -pi or from 0, and their predictions should match. */
static bool starts_at_zero(const model_info *info, const ast_variable *outcome) {
    const ast_variable *original = model_info_original(info, outcome);
    const global *g = model_info_global(info, original);
    const ast_expression *upper = original->layout ? original->layout->upper : NULL;
    const value *bound =
        upper && ast_is_scalar(upper->type) ? evaluate_expression(info->unit, upper) : NULL;
    double most = bound ? evaluate_element(bound, 0).real : 0;
    size_t count = 1;
    for (int d = 0; d < g->known->rank; d++)
        count *= value_count_of(g->known->extents[d]);
    for (size_t i = 0; g->known->type == IR_REAL && i < count; i++)
        most = fmax(most, evaluate_element(g->known, i).real);
    /* Pi may have been rounded up, to 3.2 at most. */
    return most > 3.2;
}

static const value *bound_or(lowering *l, const ast_expression *bound, double otherwise) {
    return bound && ast_is_scalar(bound->type) ? lower_expression(l, bound)
                                               : value_of(l, ir_real(&l->b, otherwise));
}

static const value *turned(lowering *l, const model_info *info, const ast_variable *variable,
                           const value *angle) {
    const ast_layout *layout = variable->role == VARIABLE_PARAMETER ? variable->layout : NULL;
    if (layout ? !layout->lower && !layout->upper : !starts_at_zero(info, variable))
        return angle;
    const ast_type real = {.base = TYPE_REAL};
    const value *arguments[] = {
        angle, layout ? bound_or(l, layout->lower, -INFINITY) : bound_or(l, NULL, 0),
        bound_or(l, layout ? layout->upper : NULL, INFINITY)};
    return call_library_named(l, "_turned_rng", variable->name, (ast_type[]){real, real, real},
                              arguments, COUNT_OF(arguments));
}

/* A continuous draw is never exactly 0 or infinite, but gamma(0.001, 0.001) rounds to 0 half of the
 * time. Rejecting those draws later would lose that half of the prior. */
static const value *rounded_inwards(lowering *l, const term *term, ir_node *x) {
    ir_builder *b = &l->b;
    x = ir_select(b, ir_binary(b, IR_EQ, x, ir_real(b, 0)), ir_real(b, DBL_MIN), x);
    if (term->subject->role == VARIABLE_PARAMETER)
        x = ir_select(b, ir_binary(b, IR_EQ, x, ir_real(b, INFINITY)), ir_real(b, DBL_MAX), x);
    return value_of(l, x);
}

/* Requires each element to be a number no larger than this. */
static void require_within(lowering *l, const term *term, const value *v, double largest,
                           const char *what) {
    if (v->type != IR_REAL)
        return;
    ir_builder *b = &l->b;
    ir_node *at[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, v, v->rank, at);
    ir_node *x = value_element(l, v, at);
    message_require(l, ir_binary(b, IR_LE, ir_unary(b, IR_FABS, x), ir_real(b, largest)),
                    l->marks_limits ? RUN_UNDEFINED : RUN_REJECT, &x, "%s of '%s' is {}", what,
                    term->subject->name);
    value_end_loops(l, v->rank);
}

/* The density is computed only for its rejections. A wrapper's own values, such as extra zeros,
 * are not the family's to judge. */
static void run_users_density(lowering *l, distribution_use use, const value *draw) {
    ast_density_parts parts = use.term->parts;
    if (parts.drawn)
        return;
    const value **arguments = JOB_ARRAY(l->job, const value *, parts.end - parts.first + 1);
    arguments[0] = draw;
    for (size_t i = parts.first; i < parts.end; i++)
        arguments[1 + i - parts.first] = use.piece->arguments[i];
    ast_expression call = *use.piece->call;
    call.function = (ast_function *)parts.family;
    call_once(l, &call, arguments);
}

const value *support_keep_draw(lowering *l, const model_info *info, distribution_use use,
                               const value *draw) {
    const term *term = use.term;
    draw = value_settle(l, draw);
    if (support_repeats(term))
        draw = turned(l, info, term->subject, draw);
    if (draw->rank == 0 && draw->type == IR_REAL && !term->is_users && !term->parts.drawn)
        draw = rounded_inwards(l, term, value_scalar(l, draw, IR_REAL));
    require_within(l, term, draw, DBL_MAX, "a draw");
    if (support_may_reject(term))
        run_users_density(l, use, draw);
    return draw;
}

const value *support_keep_mean(lowering *l, distribution_use use, const value *mean) {
    mean = value_settle(l, mean);
    require_within(l, use.term, mean, INFINITY, "the mean");
    return mean;
}
