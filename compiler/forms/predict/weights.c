/* How much each value of an outcome counts in the likelihood, for the predictive checks. */
#include "compiler/forms/predict/outcome_tables.h"
#include "compiler/forms/predict/pieces.h"
#include "compiler/forms/predict/predict.h"
#include "compiler/forms/predict/query.h"

typedef struct {
    const outcome_tables *all;
    query query;
    slice slice;
    size_t operand; /* That of the current term's call which is its weight. */
} weight_marker;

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
    const weight_marker *m = context;
    fill(l, p->companions[0], p->arguments[m->operand]);
}

static bool mark_term(lowering *l, const ast_statement *statement) {
    weight_marker *m = l->context;
    const term *term = slice_find_root(&m->slice, statement);
    if (!term)
        return false;
    const model_info *info = m->all->info;
    size_t offset = m->all->outcomes.items[outcome_tables_find_outcome(info, term->subject)].offset;
    value *shape = value_shape(l, model_info_shape(info, term->subject));
    shape->type = IR_REAL;
    density_piece whole = {.call = term->call, .count = term->call->operands.count};
    whole.companions[0] = density_locate(l, term->call->operands.items[0],
                                         saved_place(l, shape, m->query.values, offset));
    m->operand = wrapped_weight(term);
    if (m->operand)
        pieces_visit(l, whole, NULL, mark_piece, m);
    else
        fill(l, whole.companions[0], lower_expression(l, written_weight(term)));
    return true;
}

const draw_function *predict_weights(const outcome_tables *all) {
    const model_info *info = all->info;
    weight_marker m = {all, .slice = model_info_slice(info)};
    for (const term *each = info->terms.items; each < info->terms.items + info->terms.count;
         each++) {
        size_t outcome = outcome_tables_find_outcome(info, each->subject);
        if (each->is_distribution && outcome != SIZE_MAX && !all->outcomes.items[outcome].refusal &&
            (wrapped_weight(each) || written_weight(each)))
            LIST_PUSH(info->job, m.slice.roots, *each);
    }
    if (m.slice.roots.count == 0)
        return NULL;
    m.query = query_begin(info, all->width, 1);
    slice_cut(&m.slice, info->body);
    query_fill(&m.query, 1);
    query_lower(&m.query, &m.slice, mark_term, &m);
    return query_finish(&m.query);
}
