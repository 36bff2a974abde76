#include "compiler/predict/noise.h"

#include "compiler/ir/copy.h"
#include "compiler/kernels/kernel.h"
#include "compiler/kernels/special/special.h"

enum { FEWEST_ROUNDS = 16 };

typedef struct {
    ir_copier copier;
    ir_node **buffers; /* By the id of an old draw. */
} hoister;

static run_status draw_normals(machine *machine, const kernel_operand *operands) {
    random_normals(machine_random(machine), operands[0].reals, (size_t)operands[1].integer);
    return RUN_OK;
}

static run_status draw_uniforms(machine *machine, const kernel_operand *operands) {
    random_uniforms(machine_random(machine), operands[0].reals, (size_t)operands[1].integer);
    return RUN_OK;
}

static const kernel_info *kernel_for(const ir_node *node) {
    static const kernel_info normals = {"normal_draws", "oi", draw_normals, NULL, true};
    static const kernel_info uniforms = {"uniform_draws", "oi", draw_uniforms, NULL, true};
    if (node->op != IR_RANDOM)
        return NULL;
    return node->detail.special == special_find("normal_draw")    ? &normals
           : node->detail.special == special_find("uniform_draw") ? &uniforms
                                                                  : NULL;
}

static void draw_for_loop(hoister *h, const ir_node *loop) {
    ir_builder *b = &h->copier.b;
    ir_node *count = ir_copied(&h->copier, loop->operands[0]);
    IR_EACH (node, loop->body) {
        if (!kernel_for(node))
            continue;
        ir_node *operands[] = {ir_alloc(b, IR_REAL, count, IR_FILL_NONE, NULL), count};
        ir_emit(b, IR_KERNEL, IR_VOID, (ir_detail){.kernel = kernel_for(node)}, operands, 2);
        h->buffers[node->id] = operands[0];
    }
}

static void visit(ir_copier *c, const ir_node *node) {
    hoister *h = (hoister *)c;
    if (node->op == IR_FOR && ir_is_constant(node->operands[0]) &&
        node->operands[0]->low >= FEWEST_ROUNDS)
        draw_for_loop(h, node);
    if (h->buffers[node->id])
        c->copies[node->id] =
            ir_load(&c->b, h->buffers[node->id], ir_copied(c, node->block->index));
    else
        ir_copy_node(c, node);
}

const ir_function *noise_draw_ahead(job *job, const ir_function *function) {
    hoister h = {ir_copier_new(job, function, visit),
                 JOB_ARRAY(job, ir_node *, function->node_count + 1)};
    return ir_copy_function(&h.copier);
}
