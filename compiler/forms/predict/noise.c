#include "compiler/forms/predict/noise.h"

#include "compiler/forms/predict/batches.h"
#include "compiler/ir/copy.h"
#include "compiler/ir/usage.h"

enum { FEWEST_ROUNDS = 16 };

/* The arrays are by an old node's id. */
typedef struct {
    ir_copier copier;
    ir_node **buffers; /* For a draw or an argument that has been found for every round. */
    bool *is_early;    /* Whether it can be found ahead of its loop. */
} noise_hoister;

/* The loop's checks stay behind, so an index must be in range without them. */
static bool is_safe_load(const noise_hoister *h, const ir_node *node) {
    const ir_node *buffer = node->operands[0], *index = node->operands[1];
    return index->low >= 0 && index->high < ir_buffer_size(h->copier.old, buffer) &&
           !ir_block_writes(node->block, buffer);
}

static bool can_go_early(const noise_hoister *h, const ir_node *node) {
    for (size_t i = 0; i < node->operand_count; i++) {
        const ir_node *operand = node->operands[i];
        if (operand->block == node->block && operand->op != IR_INDEX && !h->is_early[operand->id])
            return false;
    }
    if (node->op == IR_RANDOM)
        return batches_kernel(node->detail.special) != NULL;
    return node->op == IR_LOAD ? is_safe_load(h, node) : ir_is_pure(node);
}

static void copy_or_load(noise_hoister *h, const ir_node *node) {
    ir_copier *c = &h->copier;
    if (h->buffers[node->id])
        c->copies[node->id] =
            ir_load(&c->b, h->buffers[node->id], ir_copied(c, node->block->index));
    else
        ir_copy_node(c, node);
}

/* Copies all that goes before the draw, and leaves it to later passes to drop what is not used. */
static void find_arguments(noise_hoister *h, const ir_node *draw, ir_node *count,
                           ir_node **buffers) {
    ir_copier *c = &h->copier;
    for (size_t i = 0; i < draw->operand_count; i++)
        buffers[i] = ir_alloc(&c->b, IR_REAL, count, IR_FILL_NONE, NULL);
    ir_node *round = c->copies[draw->block->index->id] = ir_begin_for(&c->b, count);
    for (ir_node **node = draw->block->nodes.items; *node != draw; node++)
        if (h->is_early[(*node)->id])
            copy_or_load(h, *node);
    for (size_t i = 0; i < draw->operand_count; i++) {
        const ir_node *argument = draw->operands[i];
        ir_store(&c->b, buffers[i], round, ir_copied(c, argument));
        if (argument->block == draw->block)
            h->buffers[argument->id] = buffers[i];
    }
    ir_end(&c->b);
}

static void draw_for_loop(noise_hoister *h, const ir_node *loop) {
    ir_builder *b = &h->copier.b;
    ir_node *count = ir_copied(&h->copier, loop->operands[0]);
    IR_EACH (node, loop->body) {
        h->is_early[node->id] = can_go_early(h, node);
        if (node->op != IR_RANDOM || !h->is_early[node->id])
            continue;
        ir_node *operands[SPECIAL_MAX_ARITY + 2] = {
            ir_alloc(b, IR_REAL, count, IR_FILL_NONE, NULL)};
        if (node->operand_count)
            find_arguments(h, node, count, operands + 1);
        operands[node->operand_count + 1] = count;
        ir_emit(b, IR_KERNEL, IR_VOID, (ir_detail){.kernel = batches_kernel(node->detail.special)},
                operands, node->operand_count + 2);
        h->buffers[node->id] = operands[0];
    }
}

/* A count that becomes an integer and then a real again is unchanged, and the first of those steps
 * would keep its loop out of vector code. */
static const ir_node *count_behind(const ir_node *node) {
    if (node->op != IR_TO_REAL || node->operands[0]->op != IR_TO_INT)
        return NULL;
    const ir_node *draw = node->operands[0]->operands[0];
    bool is_count =
        draw->op == IR_RANDOM && (draw->detail.special->random == special_poisson_draw ||
                                  draw->detail.special->random == special_binomial_draw);
    return is_count ? draw : NULL;
}

static void visit(ir_copier *c, const ir_node *node) {
    noise_hoister *h = (noise_hoister *)c;
    if (node->op == IR_FOR && ir_is_constant(node->operands[0]) &&
        node->operands[0]->low >= FEWEST_ROUNDS)
        draw_for_loop(h, node);
    if (count_behind(node))
        c->copies[node->id] = ir_copied(c, count_behind(node));
    else
        copy_or_load(h, node);
}

const ir_function *noise_draw_ahead(job *job, const ir_function *function) {
    noise_hoister h = {ir_copier_new(job, function, visit),
                       JOB_ARRAY(job, ir_node *, function->node_count + 1),
                       JOB_ARRAY(job, bool, function->node_count + 1)};
    return ir_copy_function(&h.copier);
}
