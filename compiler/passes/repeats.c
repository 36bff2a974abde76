/* Common subexpression elimination for kernels, as when a program takes the eigenvectors and then
 * the eigenvalues of one matrix. A repeat becomes a copy of the first run's outputs. That run must
 * dominate it and have no effects, and its buffers must not be written afterwards. */
#include "compiler/backend/kernels/kernel.h"
#include "compiler/ir/usage.h"
#include "compiler/passes/pass.h"

#include <string.h>

/* Only this many earlier runs are searched, which keeps the time linear. */
enum { MOST_COMPARED = 64 };

typedef struct {
    ir_copier c;
    const ir_usage *usage;
    ir_nodes settled;          /* Runs whose buffers never change afterwards. */
    const ir_node **originals; /* By the id of a repeat. */
    bool found_repeat;
} repeat_finder;

static bool repeats(const ir_node *node, const ir_node *earlier) {
    if (node->detail.kernel != earlier->detail.kernel ||
        !ir_block_within(node->block, earlier->block))
        return false;
    for (size_t i = 0; i < node->operand_count; i++)
        if (!ir_writes_operand(node, i) && node->operands[i] != earlier->operands[i])
            return false;
    return true;
}

static bool is_settled(const repeat_finder *f, const ir_node *node) {
    for (size_t i = 0; i < node->operand_count; i++)
        if (f->usage[node->operands[i]->id].last_write > f->usage[node->id].position)
            return false;
    return true;
}

static bool fills_own_buffers(const ir_node *node) {
    const kernel_info *kernel = node->detail.kernel;
    for (size_t i = 0; i < node->operand_count; i++)
        if (ir_writes_operand(node, i) && node->operands[i]->op != IR_ALLOC)
            return false;
    /* A function that it calls may print. */
    return !kernel->has_effects && !strpbrk(kernel->signature, "af");
}

static void find(void *context, ir_node *node) {
    repeat_finder *f = context;
    if (node->op != IR_KERNEL || !fills_own_buffers(node))
        return;
    for (size_t back = 1; back <= MIN(f->settled.count, MOST_COMPARED); back++) {
        const ir_node *earlier = f->settled.items[f->settled.count - back];
        if (repeats(node, earlier)) {
            f->originals[node->id] = earlier;
            f->found_repeat = true;
            return;
        }
    }
    if (is_settled(f, node))
        LIST_PUSH(f->c.b.job, f->settled, node);
}

static void visit(ir_copier *c, const ir_node *node) {
    const ir_node *original = ((repeat_finder *)c)->originals[node->id];
    if (!original) {
        ir_copy_node(c, node);
        return;
    }
    for (size_t i = 0; i < node->operand_count; i++) {
        if (!ir_writes_operand(node, i))
            continue;
        const ir_node *output = node->operands[i];
        ir_node *index = ir_begin_for(&c->b, ir_copied(c, output->operands[0]));
        ir_store(&c->b, ir_copied(c, output), index,
                 ir_load(&c->b, ir_copied(c, original->operands[i]), index));
        ir_end(&c->b);
    }
}

const ir_function *pass_repeats(optimiser *o, const ir_function *function) {
    repeat_finder f = {.c = ir_copier_new(o->job, function, visit),
                       .usage = ir_find_usage(o->job, function),
                       .originals = JOB_ARRAY(o->job, const ir_node *, function->node_count)};
    ir_walk(function->body, find, &f);
    return f.found_repeat ? pass_prune(o, ir_copy_function(&f.c)) : function;
}
