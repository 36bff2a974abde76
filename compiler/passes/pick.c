/* A row often fills a short vector and then reads one element that the data choose, such as the
 * probability of its category. Reading every element and selecting one lets the vector become plain
 * values, and the rows run in lanes. */
#include "compiler/ir/usage.h"
#include "compiler/passes/pass.h"

enum { LONGEST_VECTOR = 16 };

typedef struct {
    const ir_block *filled_in; /* Where the last write is. */
    bool has_other_writes;     /* To elements that are not constant. */
} buffer_state;

typedef struct {
    ir_copier c;
    buffer_state *buffers; /* By the old node's id. */

} picker;

static void note_writes(void *context, ir_node *node) {
    picker *p = context;
    IR_EACH_WRITTEN (written, node) {
        buffer_state *buffer = &p->buffers[written->id];
        buffer->filled_in = node->block;
        buffer->has_other_writes |= !ir_is_write(node) || !ir_is_constant(node->operands[1]);
    }
}

static const ir_block *round_of(const ir_block *block) {
    while (block->owner && block->owner->op == IR_IF)
        block = block->parent;
    return block;
}

static bool is_pick(const ir_node *node, const void *context) {
    const picker *p = context;
    if (node->op != IR_LOAD || node->operands[0]->op != IR_ALLOC ||
        ir_is_constant(node->operands[1]))
        return false;
    const buffer_state *buffer = &p->buffers[node->operands[0]->id];
    const ir_node *size = node->operands[0]->operands[0];
    const ir_block *round = round_of(node->block);
    return ir_is_constant(size) && size->low >= 1 && size->low <= LONGEST_VECTOR && round->owner &&
           buffer->filled_in && !buffer->has_other_writes && round_of(buffer->filled_in) == round;
}

static void visit(ir_copier *c, const ir_node *node) {
    if (!is_pick(node, c)) {
        ir_copy_node(c, node);
        return;
    }
    ir_builder *b = &c->b;
    ir_node *buffer = ir_copied(c, node->operands[0]), *index = ir_copied(c, node->operands[1]);
    ir_node *value = ir_load(b, buffer, ir_int(b, 0));
    for (int64_t k = 1; k < buffer->operands[0]->low; k++)
        value = ir_select(b, ir_binary(b, IR_IEQ, index, ir_int(b, k)),
                          ir_load(b, buffer, ir_int(b, k)), value);
    c->copies[node->id] = value;
}

const ir_function *pass_pick(optimiser *o, const ir_function *function) {
    picker p = {.buffers = JOB_ARRAY(o->job, buffer_state, function->node_count)};
    ir_walk(function->body, note_writes, &p);
    if (!ir_block_any(function->body, is_pick, &p))
        return function;
    p.c = ir_copier_new(o->job, function, visit);
    return ir_copy_function(&p.c);
}
