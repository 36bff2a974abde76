#include "compiler/forms/predict/pieces.h"

static void follow_outcome(lowering *l, density_piece *p, bool is_mapped) {
    p->is_repeated = !is_mapped;
    for (size_t i = 0; is_mapped && i < PIECE_MOST_COMPANIONS; i++)
        if (p->companions[i])
            p->companions[i] = value_at(l, p->companions[i], &p->index, 1);
}

/* The body of a regression form ends by returning a plain density of the same outcome. */
static void visit_regression(lowering *l, density_piece p, piece_visitor *visit, void *context) {
    const ast_function *function = p.call->function;
    const ast_statements *body = &function->body->statements;
    call_frame *callee = function_push_frame(l, function, function->slot_count);
    for (size_t i = 0; i < p.count; i++)
        callee->slots[i] = value_settle(l, p.arguments[i]);
    const char *before = l->callee;
    l->callee = p.call->text;
    for (size_t i = 0; i + 1 < body->count; i++)
        lower_statement(l, body->items[i]);
    p.call = body->items[body->count - 1]->value;
    p.count = p.call->operands.count;
    pieces_visit(l, p, p.call->operands.items[0]->type.base == TYPE_INT ? callee->slots[0] : NULL,
                 visit, context);
    l->callee = before;
    l->frame = callee->caller;
}

/* The multivariate normals take their arrays whole, so that they factor the matrix once. */
static const bool *find_members(lowering *l, const density_piece *p) {
    if (!function_fact(p->call, FACT_TAKES_ARRAYS))
        return NULL;
    bool *is_array = JOB_ARRAY(l->job, bool, p->count), has_array = false;
    for (size_t i = 0; i < p->count; i++)
        has_array |= is_array[i] = p->types[i].depth > 0;
    return has_array ? is_array : NULL;
}

void pieces_visit(lowering *l, density_piece p, const value *outcome, piece_visitor *visit,
                  void *context) {
    const ast_function *function = p.call->function;
    span before = function_point_at(l, p.call->where);
    p.arguments = JOB_ARRAY(l->job, const value *, p.count);
    p.types = JOB_ARRAY(l->job, ast_type, p.count);
    for (size_t i = 0; i < p.count; i++) {
        p.arguments[i] =
            i == 0 && outcome ? outcome : lower_expression(l, p.call->operands.items[i]);
        p.types[i] = function->parameters.items[i]->type;
    }
    ast_expression mapping = *p.call;
    mapping.operands.count = p.count;
    if (!mapping.is_mapped)
        p.is_member = (mapping.is_mapped = find_members(l, &p)) != NULL;
    for (size_t i = 0; p.is_member && i < p.count; i++)
        p.types[i].depth = 0;
    if (mapping.is_mapped) {
        p.index = call_begin_mapping(l, &mapping, p.arguments);
        follow_outcome(l, &p, mapping.is_mapped[0]);
        visit(l, &p, context);
        ir_end(&l->b);
    } else if (function_fact(p.call, FACT_REGRESSION)) {
        visit_regression(l, p, visit, context);
    } else {
        visit(l, &p, context);
    }
    l->b.where = before;
}

ir_node *piece_density(lowering *l, const density_piece *p) {
    const value *density = p->is_member
                               ? call_library_named(l, p->call->function->name, p->call->text,
                                                    p->types, p->arguments, p->count)
                               : call_once(l, p->call, p->arguments);
    return value_scalar(l, density, IR_REAL);
}
