/* Finds negative weights, with which a term is no distribution.
 *
 * A weight stands inside a loop, as in `1 - ended[n]`, so it cannot be evaluated where it is. But
 * if it is arithmetic on single numbers and on one row of some columns, the same arithmetic on the
 * whole columns gives its value in every row. */
#include "compiler/forms/idioms/restater.h"

#include <math.h>

/* What cannot be worked out is one NaN. */
typedef struct {
    double *items;
    size_t count;
} row_values;

static row_values one_value(job *job, double value) {
    return (row_values){JOB_KEEP(job, value), 1};
}

/* Every column must have the same index, which is kept in `row`. */
static row_values column_values(const restater *r, const ast_expression *e,
                                const ast_expression **row) {
    const ast_expression *base = e->operands.items[0], *index = e->indices.items[0].first;
    const global *g = base->kind == EXPRESSION_VARIABLE && term_is_data(base->variable)
                          ? &r->unit->globals[base->variable->slot]
                          : NULL;
    if (!g || g->absence || ast_rank(base->type) != 1 || (*row && !tree_same(*row, index)))
        return one_value(r->job, NAN);
    *row = index;
    size_t count = value_count_of(g->known->extents[0]);
    row_values all = {JOB_ARRAY(r->job, double, count + 1), count};
    for (size_t i = 0; i < count; i++) {
        ir_scalar cell = evaluate_element(g->known, i);
        all.items[i] = g->known->type == IR_REAL ? cell.real : (double)cell.integer;
    }
    return all;
}

static double operate(ast_operator operation, double a, double b) {
    switch (operation) {
    case OPERATOR_ADD: return a + b;
    case OPERATOR_SUBTRACT: return a - b;
    case OPERATOR_MULTIPLY: return a * b;
    case OPERATOR_DIVIDE: return a / b;
    default: return NAN;
    }
}

static row_values values_of(const restater *r, const ast_expression *e,
                            const ast_expression **row) {
    e = walk_unconverted(e);
    double known = tree_evaluate(r, e);
    if (!isnan(known) || !ast_is_scalar(e->type))
        return one_value(r->job, known);
    if (e->kind == EXPRESSION_VARIABLE && e->variable->value && !e->variable->is_reassigned)
        return values_of(r, e->variable->value, row);
    if (e->kind == EXPRESSION_INDEX)
        return column_values(r, e, row);
    if (e->kind != EXPRESSION_OPERATOR || e->operands.count != 2 ||
        (e->operation == OPERATOR_DIVIDE && e->type.base == TYPE_INT))
        return one_value(r->job, NAN);
    row_values a = values_of(r, e->operands.items[0], row);
    row_values b = values_of(r, e->operands.items[1], row);
    row_values result = a.count == 1 ? b : a;
    if (b.count != 1 && b.count != result.count)
        return one_value(r->job, NAN);
    for (size_t i = 0; i < result.count; i++)
        result.items[i] =
            operate(e->operation, a.items[a.count == 1 ? 0 : i], b.items[b.count == 1 ? 0 : i]);
    return result;
}

bool weights_are_negative(const restater *r, const ast_expression *weight) {
    const ast_expression *row = NULL;
    row_values all = values_of(r, weight, &row);
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i] < 0)
            return true;
    return false;
}
