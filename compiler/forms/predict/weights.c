/* How much each value of an outcome counts in the likelihood, for the predictive checks. */
#include "compiler/forms/predict/marks.h"
#include "compiler/forms/predict/predict.h"

/* The call's operands are the outcome and then the tree's leaves, which this counts. Gives the
 * number of the weight, or 0. */
static size_t find_weight(const ast_expression *tree, size_t *count) {
    if (tree->type.base != TYPE_DISTRIBUTION) {
        ++*count;
        return 0;
    }
    size_t found = 0;
    for (size_t i = 0; i < tree->operands.count; i++)
        found += find_weight(tree->operands.items[i], count);
    return tree->function && function_fact(tree, FACT_WEIGHS) ? *count : found;
}

static size_t wrapped_weight(const term *term) {
    return term->parts.wrapper ? find_weight(term->parts.wrapper, &(size_t){0}) : 0;
}

/* A restated term's last operand is its value, which is then the weight times a density. */
static const ast_expression *written_weight(const term *term) {
    const ast_expression *value =
        term->is_restated ? term->call->operands.items[term->call->operands.count - 1] : NULL;
    return value && value->kind == EXPRESSION_OPERATOR && value->operation == OPERATOR_MULTIPLY
               ? value->operands.items[0]
               : NULL;
}

static void fill(lowering *l, const value *place, const value *weight) {
    ir_node *at[SHAPE_MAX_RANK] = {0}, *x = value_scalar(l, weight, IR_REAL);
    value_begin_loops(l, place, place->rank, at);
    value_put(l, place, at, x);
    value_end_loops(l, place->rank);
}

static void mark_piece(lowering *l, density_piece *p, void *context) {
    fill(l, p->companions[0], p->arguments[wrapped_weight(context)]);
}

static void mark_weights(lowering *l, const term *term, density_piece whole) {
    if (wrapped_weight(term))
        pieces_visit(l, whole, NULL, mark_piece, (void *)term);
    else
        fill(l, whole.companions[0], lower_expression(l, written_weight(term)));
}

static bool is_weighted(const term *term) {
    return term->is_distribution && (wrapped_weight(term) || written_weight(term));
}

const draw_function *predict_weights(const outcome_tables *all) {
    return marks_function(all, (marking){1, 1, is_weighted, mark_weights});
}
