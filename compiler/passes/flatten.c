/* Turns a nest whose loops and branches depend on data alone into flat loops: one for each stretch
 * of straight code, over all the rows of its block. Variables inside the nest get a copy for each
 * row. That changes the order of work, so loop_order.h first proves it safe on the actual
 * indices. */
#include "compiler/ir/rows/loop_order.h"
#include "compiler/ir/rows/row_view.h"
#include "compiler/ir/usage.h"
#include "compiler/passes/pass.h"

enum { LONG_INNER_LOOP = 48, LARGEST_SPREAD_BUFFER = 1 << 22 };

typedef struct {
    ir_copier c;
    row_finder finder;
} flattener;

static bool cannot_flatten(const ir_node *node, const void *context) {
    row_finder *finder = (row_finder *)context;
    switch (node->op) {
    case IR_FOR: return !rows_of(finder, node->body);
    case IR_IF: return !rows_of(finder, node->body) || !rows_of(finder, node->other);
    case IR_ALLOC:
        return !ir_is_constant(node->operands[0]) ||
               node->operands[0]->high >
                   LARGEST_SPREAD_BUFFER / (int64_t)(rows_of(finder, node->block)->count + 1);
    case IR_CHECK: return node->detail.message->failure == RUN_FATAL;
    default: return !ir_is_pure(node) && !ir_is_access(node);
    }
}

static bool is_control(const ir_node *node) {
    return node->body != NULL;
}

/* Long inner loops are good vector code as they are, with no need of gathers. */
static bool is_worth_flattening(const ir_node *node, const void *context) {
    row_finder *finder = (row_finder *)context;
    if (node->op != IR_FOR)
        return node->op == IR_IF;
    const rows *inner = rows_of(finder, node->body);
    return !ir_block_has(node->body, is_control) &&
           inner->count < LONG_INNER_LOOP * inner->parent->count;
}

static ir_node *spread_address(row_view *view, const ir_node *access, ir_node **buffer) {
    const ir_node *variable = access->operands[0];
    if (variable->block->depth == 0)
        return NULL;
    ir_column all = order_addresses(view->finder, view->rows, access);
    *buffer = ir_copied(view->copier, variable);
    return view_column(view, &all);
}

static void emit_stretch(flattener *f, const stretch *s) {
    ir_builder *b = &f->c.b;
    for (size_t i = 0; i < s->count; i++) {
        const ir_node *node = s->nodes[i];
        if (node->op == IR_ALLOC)
            f->c.copies[node->id] =
                ir_alloc(b, node->type, ir_int(b, order_spread_size(&f->finder, f->c.old, node)),
                         node->detail.fill, node->name);
    }
    if (s->rows->count == 0)
        return;
    row_view view = view_begin(&f->finder, s->rows, ir_column_counting(s->rows->count), &f->c);
    view.address = spread_address;
    for (size_t i = 0; i < s->count; i++) {
        /* Loads keep their places among the writes. */
        if (s->nodes[i]->op == IR_LOAD && !s->nodes[i]->is_known)
            view_value(&view, s->nodes[i]);
        else if (s->nodes[i]->type == IR_VOID)
            view_effect(&view, s->nodes[i]);
    }
    view_end(&view);
}

static void visit(ir_copier *c, const ir_node *node) {
    flattener *f = (flattener *)c;
    stretches parts = {0};
    bool flattens = node->op == IR_FOR && node->block->depth == 0 &&
                    rows_of(&f->finder, node->body) &&
                    !ir_block_any(node->body, cannot_flatten, &f->finder) &&
                    ir_block_any(node->body, is_worth_flattening, &f->finder) &&
                    order_allows_stretches(&f->finder, c->old, node, &parts);
    if (!flattens)
        ir_copy_node(c, node);
    for (size_t i = 0; flattens && i < parts.count; i++)
        emit_stretch(f, &parts.items[i]);
}

const ir_function *pass_flatten(optimiser *o, const ir_function *function) {
    flattener f = {ir_copier_new(o->job, function, visit), rows_begin(&o->columns, function)};
    return pass_prune(o, ir_copy_function(&f.c));
}
