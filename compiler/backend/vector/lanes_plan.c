#include "compiler/backend/vector/lanes_plan.h"

enum { CACHED_SCALARS = 2048 };

static void add_input(lanes_step *step, const ir_node *input) {
    step->inputs[step->input_count++] = input;
}

/* If one operand of the node is the same in every round, sets fixed to it and returns the other. */
static const ir_node *split(const ir_node *loop, const ir_node *node, ir_op op,
                            const ir_node **fixed) {
    if (node->op != op || !lanes_varies(loop, node))
        return NULL;
    for (size_t i = 0; i < 2; i++) {
        if (!lanes_varies(loop, node->operands[i])) {
            *fixed = node->operands[i];
            return node->operands[1 - i];
        }
    }
    return NULL;
}

static void describe_access(const ir_node *loop, lanes_step *step) {
    const ir_node *index = step->node->operands[1];
    for (size_t i = 0; i < STEP_MOST_OFFSETS; i++) {
        const ir_node *rest = split(loop, index, IR_IADD, &step->offsets[i]);
        index = rest ? rest : index;
    }
    if (index == loop->body->index) {
        step->pattern = PATTERN_CONTIGUOUS;
    } else if (split(loop, index, IR_IMUL, &step->stride) == loop->body->index &&
               (step->kind == STEP_LOAD || ir_is_constant(step->stride))) {
        /* Any other stride may be zero, and then the order of the writes matters. */
        step->pattern = PATTERN_STRIDED;
    } else {
        step->pattern = PATTERN_INDEXED;
        add_input(step, index);
    }
}

static void describe_write(const ir_node *loop, lanes_step *step) {
    const ir_node *node = step->node, *value = node->operands[2];
    bool is_sum = node->op == IR_ACCUMULATE && !lanes_varies(loop, node->operands[1]);
    step->kind = is_sum ? STEP_SUM : STEP_WRITE;
    if (is_sum && value->op == IR_MUL && lanes_varies(loop, value) &&
        lanes_routines_up_to(LANES)->has_fma) {
        add_input(step, value->operands[0]);
        add_input(step, value->operands[1]);
        return;
    }
    add_input(step, value);
    if (!is_sum)
        describe_access(loop, step);
}

static bool is_written(const ir_node *loop, const ir_node *buffer) {
    if (buffer->op == IR_DATA)
        return false;
    IR_EACH (node, loop->body)
        if (ir_is_write(node) && node->operands[0] == buffer)
            return true;
    return false;
}

static lanes_step describe(const ir_node *loop, const ir_node *node) {
    lanes_step step = {.node = node};
    if (ir_is_write(node)) {
        describe_write(loop, &step);
    } else if (node->op == IR_LOAD) {
        step.kind = STEP_LOAD;
        step.is_stable = !is_written(loop, node->operands[0]);
        describe_access(loop, &step);
    } else {
        step.kind = node->op == IR_INDEX   ? STEP_INDEX
                    : node->op == IR_CHECK ? STEP_CHECK
                    : ir_is_costly(node)   ? STEP_CALL
                                           : STEP_ARITHMETIC;
        for (size_t i = 0; i < node->operand_count; i++)
            add_input(&step, node->operands[i]);
    }
    return step;
}

/* The value in the loop that is an input, or one past those the need; or NULL. */
static const ir_node *used_by(const ir_node *loop, const lanes_step *step, size_t i) {
    const ir_node *used = i < step->input_count ? step->inputs[i] : step->node->need;
    return used && lanes_varies(loop, used) ? used : NULL;
}

lanes_plan lanes_plan_new(job *job, const ir_node *loop, uint32_t *numbers) {
    const ir_nodes *nodes = &loop->body->nodes;
    lanes_step *end = JOB_ARRAY(job, lanes_step, nodes->count + 1) + nodes->count + 1, *first = end;
    for (size_t n = nodes->count + 1; n-- > 0;) {
        const ir_node *node = n ? nodes->items[n - 1] : loop->body->index;
        if (node->type != IR_VOID && !numbers[node->id])
            continue;
        *--first = describe(loop, node);
        for (size_t i = 0; i <= first->input_count; i++)
            if (used_by(loop, first, i))
                numbers[used_by(loop, first, i)->id] = 1;
    }

    for (lanes_step *step = first; step < end; step++) {
        numbers[step->node->id] = (uint32_t)(step - first) + 1;
        for (size_t i = 0; i <= step->input_count; i++)
            step->sources[i] =
                used_by(loop, step, i) ? (ptrdiff_t)numbers[used_by(loop, step, i)->id] - 1 : -1;
    }
    return (lanes_plan){loop, first, (size_t)(end - first)};
}

size_t lanes_block_size(const ir_node *loop, size_t block_count) {
    size_t size =
        block_count * LANES_LARGEST_BLOCK <= CACHED_SCALARS ? LANES_LARGEST_BLOCK : LANES_POOL;
    size_t rounds = (size_t)MAX(loop->operands[0]->high, 1);
    return rounds < size ? (rounds + LANES - 1) / LANES * LANES : size;
}
