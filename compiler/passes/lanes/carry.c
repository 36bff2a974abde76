/* Scalar replacement for recurrences. An element that one round writes and the next reads is also
 * passed on in a variable, which avoids the latency of memory. The stores remain, and all indices
 * into the buffer must differ by constants, so no other write can change the element. */
#include "compiler/passes/lanes/affine_index.h"
#include "compiler/passes/lanes/lanes.h"

enum { MOST_ELEMENTS = 64, MOST_CARRIED = 12, FEWEST_ROUNDS = 8 };

/* An element that each round touches, at a place that moves with the round. */
typedef struct carried_element {
    const ir_node *buffer;
    affine_index form;
    bool starts_with_read, is_written;
    struct carried_element
        *source; /* What this element was in the round before, if it is carried. */
    bool is_source;
    ir_node *variable, *value;
} carried_element;

typedef struct {
    ir_copier copier;
    bool *varies, *is_irregular; /* By the old node's id; the second is for buffers. */
    const ir_node *loop;
    carried_element elements[MOST_ELEMENTS];
    size_t count;
} recurrence_rewriter;

static carried_element *find_element(recurrence_rewriter *c, const ir_node *buffer,
                                     const affine_index *form, int64_t shift) {
    for (carried_element *e = c->elements; e < c->elements + c->count; e++)
        if (e->buffer == buffer && e->form.constant == form->constant + shift)
            return e;
    return NULL;
}

/* Elements of one buffer must differ only by constants, so that they are known to be distinct. */
static bool note_access(recurrence_rewriter *c, const ir_node *node) {
    const ir_node *buffer = node->operands[0], *index = node->operands[1];
    affine_index form = affine_of(index, c->loop, c->varies);
    if (form.stride == 0 || form.term_count > 0 || !ir_is_in_bounds(c->copier.old, buffer, index))
        return false;
    for (size_t i = 0; i < c->count; i++)
        if (c->elements[i].buffer == buffer && c->elements[i].form.stride != form.stride)
            return false;
    carried_element *e = find_element(c, buffer, &form, 0);
    if (!e && c->count == MOST_ELEMENTS)
        return false;
    if (!e) {
        e = &c->elements[c->count++];
        *e = (carried_element){buffer, form, .starts_with_read = node->op != IR_STORE};
    }
    e->is_written |= ir_is_write(node);
    return true;
}

static void note_node(void *context, ir_node *node) {
    recurrence_rewriter *c = context;
    for (size_t i = 0; i < node->operand_count; i++) {
        const ir_node *buffer = node->operands[i];
        if (ir_is_buffer(buffer) && !ir_is_read_only(c->copier.old, buffer))
            c->is_irregular[buffer->id] |= !ir_is_access(node) || node->block != c->loop->body ||
                                           ir_block_within(buffer->block, c->loop->body) ||
                                           !note_access(c, node);
    }
}

static void forget_node(void *context, ir_node *node) {
    for (size_t i = 0; i < node->operand_count; i++)
        ((recurrence_rewriter *)context)->is_irregular[node->operands[i]->id] = false;
}

static bool find_carried(recurrence_rewriter *c, const ir_node *loop) {
    if (loop->op != IR_FOR || loop->detail.in_lanes || loop->operands[0]->high < FEWEST_ROUNDS)
        return false;
    IR_EACH (node, loop->body)
        if (node->op == IR_FOR || node->op == IR_WHILE)
            return false;
    c->loop = loop;
    c->count = 0;
    ir_walk(loop->body, forget_node, c);
    ir_walk(loop->body, note_node, c);
    size_t carried = 0;
    for (carried_element *e = c->elements; e < c->elements + c->count && carried < MOST_CARRIED;
         e++) {
        carried_element *source = find_element(c, e->buffer, &e->form, e->form.stride);
        if (c->is_irregular[e->buffer->id] || !e->starts_with_read || !source ||
            !source->is_written)
            continue;
        e->source = source;
        source->is_source = true;
        carried++;
    }
    return carried > 0;
}

static void copy_access(recurrence_rewriter *c, const ir_node *node, carried_element *e) {
    ir_copier *copier = &c->copier;
    ir_node *buffer = ir_copied(copier, e->buffer), *index = ir_copied(copier, node->operands[1]);
    if (!e->value && node->op != IR_STORE)
        e->value = ir_load(&copier->b, buffer, index);
    if (node->op == IR_LOAD) {
        copier->copies[node->id] = e->value;
        return;
    }
    ir_node *value = ir_copied(copier, node->operands[2]);
    e->value = node->op == IR_STORE ? value : ir_binary(&copier->b, IR_ADD, e->value, value);
    ir_store(&copier->b, buffer, index, e->value);
}

static void copy_body(recurrence_rewriter *c) {
    IR_EACH (node, c->loop->body) {
        c->copier.b.where = node->where;
        carried_element *e = NULL;
        if (ir_is_access(node)) {
            affine_index form = affine_of(node->operands[1], c->loop, c->varies);
            e = find_element(c, node->operands[0], &form, 0);
        }
        if (e && (e->source || e->is_source))
            copy_access(c, node, e);
        else
            ir_copy_node(&c->copier, node);
    }
}

static void visit(ir_copier *copier, const ir_node *node) {
    recurrence_rewriter *c = (recurrence_rewriter *)copier;
    if (!find_carried(c, node)) {
        ir_copy_node(copier, node);
        return;
    }
    ir_builder *b = &copier->b;
    ir_node *zero = ir_int(b, 0);
    carried_element *end = c->elements + c->count;
    for (carried_element *e = c->elements; e < end; e++) {
        if (!e->source)
            continue;
        e->variable = ir_alloc(b, e->buffer->type, ir_int(b, 1), IR_FILL_NONE, "carried");
        ir_node *first = ir_load(b, ir_copied(copier, e->buffer), ir_int(b, e->form.constant));
        ir_store(b, e->variable, zero, first);
    }
    copier->copies[node->body->index->id] = ir_begin_for(b, ir_copied(copier, node->operands[0]));
    for (carried_element *e = c->elements; e < end; e++)
        e->value = e->source ? ir_load(b, e->variable, zero) : NULL;
    copy_body(c);
    for (carried_element *e = c->elements; e < end; e++)
        if (e->source)
            ir_store(b, e->variable, zero, e->source->value);
    ir_end(b);
}

const ir_function *lanes_carry(optimiser *o, const ir_function *function) {
    recurrence_rewriter *c = JOB_NEW(o->job, recurrence_rewriter);
    c->copier = ir_copier_new(o->job, function, visit);
    c->varies = JOB_ARRAY(o->job, bool, function->node_count);
    c->is_irregular = JOB_ARRAY(o->job, bool, function->node_count);
    return ir_copy_function(&c->copier);
}
