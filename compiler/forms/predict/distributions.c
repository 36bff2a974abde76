#include "compiler/forms/predict/distributions.h"

#include <string.h>

static bool is_defined(const model_info *info, const term *term, const char *part) {
    const char *name = job_format(info->job, "%s_%s", term->family, part);
    const ast_functions *functions = &info->unit->options.program->functions;
    for (size_t i = 0; term->is_users && i < functions->count; i++)
        if (strcmp(functions->items[i]->name, name) == 0)
            return true;
    return !term->is_users && library_facts(name);
}

static bool is_enumerated(const term *term) {
    return term->parts.drawn && strcmp(term->parts.drawn->function->name, "_enumerated_lpmf") == 0;
}

const char *distribution_refusal(const model_info *info, const term *term) {
    if (is_defined(info, term, "rng") || is_enumerated(term) ||
        function_fact(term->call, FACT_REGRESSION))
        return NULL;
    return job_format(info->job, "there is no %s_rng to draw with%s", term->family,
                      term->is_users ? "\nDefine it in the functions block." : "");
}

bool distribution_can_be_bounded(const model_info *info, const term *term) {
    return !term->parts.wrapper && ast_is_scalar(term->call->function->parameters.items[0]->type) &&
           is_defined(info, term, "lcdf") && is_defined(info, term, "lccdf");
}

/* The tighter of the caller's bound and the operand with this number, if there is either. */
static const value *tighter(lowering *l, const value *bound, const density_piece *p, size_t number,
                            ir_op op) {
    const value *own = number ? value_as_reals(l, p->arguments[number]) : NULL;
    if (!bound || !own)
        return bound ? value_as_reals(l, bound) : own;
    return value_of(
        l, ir_binary(&l->b, op, value_scalar(l, bound, IR_REAL), value_scalar(l, own, IR_REAL)));
}

static distribution_use truncated(lowering *l, distribution_use use) {
    ast_density_parts parts = function_parts(use.piece->call->function);
    use.upper = tighter(l, use.upper, use.piece, parts.upper, IR_FMIN);
    use.lower = tighter(l, use.lower, use.piece, parts.lower, IR_FMAX);
    return use;
}

typedef struct {
    value_list values;
    LIST(ast_type) types;
} part_arguments;

static void add_argument(lowering *l, part_arguments *all, ast_type type, const value *argument) {
    if (!argument)
        return;
    LIST_PUSH(l->job, all->types, type);
    LIST_PUSH(l->job, all->values, argument);
}

/* Calls a part of the piece's distribution, within the bounds of `use`. The caller gives the
 * request its wrapper, result and message. */
static const value *call_part(lowering *l, distribution_use use, const char *part,
                              part_request request) {
    const ast_type integer = {.base = TYPE_INT}, real = {.base = TYPE_REAL};
    const density_piece *p = use.piece;
    ast_density_parts parts = function_parts(p->call->function);
    const char *name = function_stem(l->job, parts.family), *facts = parts.family->facts;
    part_arguments all = {0};
    if (request.has_outcome)
        add_argument(l, &all, p->types[0], p->arguments[0]);
    if (fact_has_word(facts, FACT_DRAW_NEEDS, "size"))
        add_argument(l, &all, integer, value_of(l, p->arguments[0]->extents[0]));
    size_t end = request.wrapper == parts.drawn ? parts.drawn_end : parts.count;
    for (size_t i = request.wrapper ? 1 : parts.first; i < (request.wrapper ? end : parts.end); i++)
        add_argument(l, &all, p->types[i], p->arguments[i]);
    if (fact_has_word(facts, FACT_DRAW_NEEDS, "total")) {
        if (!use.given)
            span_fail(l->job, l->b.where,
                      "%s takes its total from '%s', so the data must give that", name,
                      use.term->subject->name);
        add_argument(l, &all, integer,
                     call_library_named(l, "_total_count", name, p->types, &use.given, 1));
    }
    add_argument(l, &all, real, use.lower);
    add_argument(l, &all, real, use.upper);
    request.family = parts.family;
    request.has_lower = use.lower;
    request.has_upper = use.upper;
    if (request.result.base == TYPE_ROW_VECTOR && request.result.depth == 0)
        request.result.base = TYPE_VECTOR;
    const ast_expression *call =
        check_resolve_part(l->job, l->unit->options.checker, part, &request, all.types.items,
                           all.types.count, l->b.where);
    return call_resolved(l, call, name, all.values.items);
}

static const value *draw(lowering *l, distribution_use use, const ast_expression *wrapper) {
    return call_part(l, use, "rng",
                     (part_request){.wrapper = wrapper,
                                    .result = use.piece->types[0],
                                    .lacking_format = "predicting from this needs a function %s"});
}

const value *distribution_draw(lowering *l, distribution_use use) {
    return draw(l, truncated(l, use), use.term->parts.drawn);
}

const value *distribution_draw_untruncated(lowering *l, distribution_use use) {
    use.lower = use.upper = NULL;
    return draw(l, use, NULL);
}

void distribution_truncate(lowering *l, distribution_use use, ir_node **low, ir_node **high) {
    use.lower = value_of(l, *low);
    use.upper = value_of(l, *high);
    use = truncated(l, use);
    *low = use.lower->scalar;
    *high = use.upper->scalar;
}

const value *distribution_mean(lowering *l, distribution_use use) {
    use = truncated(l, use);
    const char *refusal =
        job_format(l->job,
                   "--expected has no formula for the mean of %s%s\nLeave it out: the mean of the "
                   "predictions estimates the same value.",
                   use.lower || use.upper ? "a truncated " : "", use.term->family);
    int rank = ast_rank(use.piece->types[0]);
    ast_type result = {.base = rank == 0 ? TYPE_REAL : rank == 1 ? TYPE_VECTOR : TYPE_MATRIX};
    return call_part(l, use, "mean",
                     (part_request){.wrapper = use.term->parts.drawn,
                                    .result = result,
                                    .lacking_format = refusal});
}

ir_node *distribution_log_density(lowering *l, distribution_use use) {
    if (!use.term->parts.wrapper && !use.term->is_restated)
        return piece_density(l, use.piece);
    part_request request = {
        .wrapper = use.term->parts.drawn, .has_outcome = true, .result.base = TYPE_REAL};
    return value_scalar(l, call_part(l, use, "lpdf", request), IR_REAL);
}

const value *distribution_ends(lowering *l, distribution_use use) {
    part_request request = {
        .wrapper = use.term->parts.wrapper, .has_outcome = true, .result.base = TYPE_VECTOR};
    return call_part(l, use, "ends", request);
}
