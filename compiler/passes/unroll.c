/* Unrolls short loops of known length, so that small vectors become values and the loop over rows
 * around them becomes straight-line code. The rounds keep their order. Loops over rows stay, and so
 * do all but the shortest in a statement that would grow too large to gain from it. */
#include "compiler/ir/rows/loop_rows.h"
#include "compiler/ir/usage.h"
#include "compiler/passes/pass.h"

enum {
    TINY_COUNT = 4,
    SHORT_COUNT = 6, /* For a loop with nothing costly, which vector code would do better. */
    TINY_SIZE = 200,
    INNER_COUNT = 32,
    INNER_SIZE = 1200,
    MOST_UNROLLED_NODES = 8000, /* Before promotion, which often removes most of it. */
    WORTHWHILE_ROUNDS = 8,      /* Of the loops around. */
    FEW_COLUMNS = 8,
    LONG_COUNT = 48,
    HOLDS_A_LOOP = 1 << 20
};

typedef struct {
    ir_copier c;
    bool *is_unrolled;
    bool found;
    row_finder finder;
    bool is_large; /* The statement in hand. */
} unroller;

/* Such a loop cannot join the one around it as more rows; it is part of each row's work. */
static bool shares_row_state(const ir_node *node, const void *context) {
    const ir_node *loop = context;
    if (!ir_is_access(node))
        return false;
    const ir_node *buffer = node->operands[0];
    if (buffer->op != IR_ALLOC || buffer->block->depth > loop->block->depth)
        return false;
    if (buffer->block->depth > 0 ||
        (ir_is_write(node) && node->operands[1]->block->depth <= loop->block->depth))
        return true;
    return ir_block_writes(loop->block, buffer) && ir_block_reads(loop->block, buffer);
}

static bool is_costly(const ir_node *node) {
    return ir_is_costly(node) && !node->is_known;
}

/* In a large statement, code that seldom runs or that is long anyway would only slow the build. */
static bool is_worth_the_room(unroller *u, const ir_node *loop, int64_t size) {
    const rows *rows = rows_of(&u->finder, loop->block);
    int64_t count = loop->operands[0]->high;
    if (rows && rows->count < WORTHWHILE_ROUNDS)
        return false;
    return count <= TINY_COUNT || (count <= 2 * TINY_COUNT && count * size <= TINY_SIZE / 2 &&
                                   !ir_block_has(loop->body, ir_is_loop));
}

/* The count need not be constant yet: unrolling the loops around may make it so. */
static bool should_unroll(unroller *u, const ir_node *loop, int64_t size, int64_t outer_rounds) {
    int64_t count = loop->operands[0]->high;
    if (loop->op != IR_FOR || !loop->operands[0]->is_known || count > INNER_COUNT)
        return false;
    if (u->is_large && !is_worth_the_room(u, loop, size))
        return false;
    if (count * size <= TINY_SIZE &&
        (count <= TINY_COUNT || (count <= SHORT_COUNT && !ir_block_has(loop->body, is_costly))))
        return true;
    bool is_too_large_to_flatten = outer_rounds * count > ROWS_MOST_NESTED;
    return outer_rounds >= WORTHWHILE_ROUNDS && count * size <= INNER_SIZE &&
           (is_too_large_to_flatten || ir_block_any(loop->body, shares_row_state, loop));
}

/* Returns the size that the block will have. */
static int64_t choose(unroller *u, const ir_block *block, int64_t outer_rounds) {
    int64_t size = 0;
    IR_EACH (node, block) {
        if (node->op == IR_IF) {
            size += choose(u, node->body, outer_rounds) + choose(u, node->other, outer_rounds);
        } else if (node->body) {
            int64_t count = node->op == IR_FOR ? node->operands[0]->high : WORTHWHILE_ROUNDS;
            /* A count that is not constant may have no useful bound. */
            int64_t most = ir_is_constant(node->operands[0]) ? ROWS_MOST_NESTED : WORTHWHILE_ROUNDS;
            int64_t rounds = MIN(outer_rounds * MIN(MAX(count, 0), most), ROWS_MOST_NESTED);
            int64_t inner = choose(u, node->body, rounds);
            u->is_unrolled[node->id] = should_unroll(u, node, inner, outer_rounds);
            u->found |= u->is_unrolled[node->id];
            size += u->is_unrolled[node->id] ? count * inner : HOLDS_A_LOOP;
        } else {
            size += !node->is_known;
        }
    }
    return size;
}

static int64_t unrolled_size(const unroller *u, const ir_node *node) {
    int64_t size = !node->is_known;
    IR_EACH_INNER (block, node)
        IR_EACH (inner, block)
            size += unrolled_size(u, inner);
    return u->is_unrolled[node->id] ? size * node->operands[0]->high : size;
}

static bool is_not_for_filling(const ir_node *node) {
    return (node->body && node->op != IR_FOR) || ir_is_costly(node) ||
           (node->op == IR_ACCUMULATE && node->operands[0]->block->depth == 0);
}

/* Whether the statement fills a few long columns with cheap values, as a matrix product does. With
 * a flat loop for each column, `forward` can fuse them all into a loop that reads whole rows. */
static bool fills_few_columns(const unroller *u, const ir_node *statement) {
    if (statement->op != IR_FOR || !ir_is_constant(statement->operands[0]) ||
        statement->operands[0]->high > FEW_COLUMNS || unrolled_size(u, statement) > TINY_SIZE ||
        ir_block_has(statement->body, is_not_for_filling))
        return false;
    IR_EACH (node, statement->body)
        if (node->op == IR_FOR && node->operands[0]->low >= LONG_COUNT)
            return ir_block_has(node->body, ir_is_write);
    return false;
}

static void choose_in_statement(unroller *u, ir_node *statement) {
    ir_block alone = {.nodes = {.items = &statement, .count = 1}};
    u->is_large = false;
    choose(u, &alone, 1);
    u->is_large = unrolled_size(u, statement) > MOST_UNROLLED_NODES;
    if (u->is_large)
        choose(u, &alone, 1);
    if (fills_few_columns(u, statement))
        u->is_unrolled[statement->id] = u->found = true;
}

static void visit(ir_copier *c, const ir_node *node) {
    ir_node *count =
        ((unroller *)c)->is_unrolled[node->id] ? ir_copied(c, node->operands[0]) : NULL;
    if (!count || !ir_is_constant(count)) {
        ir_copy_node(c, node);
        return;
    }
    for (int64_t round = 0; round < count->high; round++) {
        c->copies[node->body->index->id] = ir_int(&c->b, round);
        ir_copy_block(c, node->body);
    }
}

const ir_function *pass_unroll(optimiser *o, const ir_function *function) {
    unroller u = {.is_unrolled = JOB_ARRAY(o->job, bool, function->node_count),
                  .finder = rows_begin(&o->columns, function)};
    IR_EACH (node, function->body)
        choose_in_statement(&u, node);
    if (!u.found)
        return function;
    u.c = ir_copier_new(o->job, function, visit);
    return ir_copy_function(&u.c);
}
