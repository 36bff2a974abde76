/* Splits a loop's rows by the lengths of the short loops and vectors inside it, such as the number
 * of categories of each row's item. In each part those lengths are constants, and can be unrolled.
 * Rows may be reordered because the loop's only outside effects are terms and checks. */
#include "compiler/ir/rows/grouping.h"
#include "compiler/ir/rows/term.h"
#include "compiler/ir/usage.h"
#include "compiler/passes/pass.h"

enum { MOST_PARTS = 12, FEWEST_ROWS_IN_PART = 8, LONGEST = 32, LARGEST_COPIES = 4000 };

typedef struct {
    ir_copier c;
    row_finder finder;
    const ir_usage *usage;
    const ir_node *loop;
    grouper grouper;
    const row_grouping *parts;
} specialiser;

static bool needs_order(const ir_node *node, const void *context) {
    const specialiser *s = context;
    if (!ir_is_write(node))
        return node->op != IR_LOAD && node->op != IR_ALLOC && node->op != IR_CHECK &&
               node->op != IR_FOR && node->op != IR_IF && !ir_is_pure(node);
    return node->operands[0]->block->depth == 0 && !term_is_addition(s->c.old, node);
}

static void note_length(void *context, ir_node *node) {
    specialiser *s = context;
    const ir_node *length = node->op == IR_FOR || node->op == IR_ALLOC ? node->operands[0] : NULL;
    if (length && length->is_known && length->block == s->loop->body && length->high <= LONGEST)
        s->parts = grouping_join(&s->grouper, s->parts, grouping_of(&s->grouper, length));
}

static bool find_parts(specialiser *s, const ir_node *loop) {
    s->loop = loop;
    const rows *rows =
        loop->op == IR_FOR && loop->block->depth == 0 ? rows_of(&s->finder, loop->body) : NULL;
    if (!rows || rows->count < FEWEST_ROWS_IN_PART || ir_block_any(loop->body, needs_order, s))
        return false;
    s->grouper = grouping_begin(&s->finder, rows);
    s->parts = s->grouper.whole;
    ir_walk(loop->body, note_length, s);
    size_t size = s->usage[loop->id].end - s->usage[loop->id].position;
    return s->parts && s->parts->count > 1 && s->parts->count <= MOST_PARTS &&
           s->parts->count * FEWEST_ROWS_IN_PART <= rows->count &&
           s->parts->count * size <= LARGEST_COPIES;
}

static void visit(ir_copier *c, const ir_node *node) {
    specialiser *s = (specialiser *)c;
    if (node->block->depth > 0 || !find_parts(s, node)) {
        ir_copy_node(c, node);
        return;
    }
    ir_column all = ir_column_counting(s->parts->group.count);
    for (size_t part = 0; part < s->parts->count; part++) {
        ir_column chosen =
            ir_column_rows_where(s->finder.store, &all, &s->parts->group, (int64_t)part);
        c->b.where = node->where;
        ir_node *round = ir_begin_for(&c->b, ir_int(&c->b, (int64_t)chosen.count));
        c->copies[node->body->index->id] = ir_column_emit(s->finder.store, &c->b, &chosen, round);
        ir_copy_block(c, node->body);
        ir_end(&c->b);
    }
}

static bool has_uneven_length(const ir_node *node) {
    return node->op == IR_FOR && node->block->depth > 0 && !ir_is_constant(node->operands[0]);
}

const ir_function *pass_specialise(optimiser *o, const ir_function *function) {
    if (!ir_block_has(function->body, has_uneven_length))
        return function;
    specialiser s = {
        .c = ir_copier_new(o->job, function, visit),
        .finder = rows_begin(&o->columns, function),
        .usage = ir_find_usage(o->job, function),
    };
    return pass_tabulate(o, ir_copy_function(&s.c));
}
