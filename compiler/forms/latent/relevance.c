/* Dependence flows forwards from the position and need flows backwards from the terms, each to a
 * fixed point, with one flag for a whole buffer. Both can only err towards keeping an operation. */
#include "compiler/forms/latent/relevance.h"

#include "compiler/lower/lower.h"

typedef struct {
    const size_t *latents_before; /* Each element of the position, and its end. */
    int64_t dimension;
    bool *is_latent, *is_needed;
    bool has_changed;
} relevance_analysis;

static void set(relevance_analysis *a, bool *flags, const ir_node *node) {
    a->has_changed |= !flags[node->id];
    flags[node->id] = true;
}

static bool reads_latents(const relevance_analysis *a, const ir_node *node,
                          const ir_node *operand) {
    if (operand->op != IR_ARGUMENT)
        return a->is_latent[operand->id];
    if (operand->detail.number != LOWERED_POSITION || node->op != IR_LOAD)
        return operand->detail.number == LOWERED_POSITION;
    int64_t low = MAX(node->operands[1]->low, 0);
    int64_t high = MIN(node->operands[1]->high, a->dimension - 1);
    return low <= high && a->latents_before[high + 1] > a->latents_before[low];
}

static void spread_dependence(void *context, ir_node *node) {
    relevance_analysis *a = context;
    const ir_node *owner = node->block->owner;
    bool is_latent = owner && a->is_latent[owner->id];
    for (size_t i = 0; i < node->operand_count; i++)
        is_latent |= reads_latents(a, node, node->operands[i]);
    if (!is_latent)
        return;
    set(a, a->is_latent, node);
    IR_EACH_WRITTEN (buffer, node)
        set(a, a->is_latent, buffer);
}

static void spread_need(relevance_analysis *a, const ir_block *block) {
    IR_EACH_REVERSED (node, block) {
        IR_EACH_INNER (inner, node)
            spread_need(a, inner);
        IR_EACH_WRITTEN (buffer, node)
            if (buffer->op == IR_ALLOC ? a->is_needed[buffer->id] : a->is_latent[node->id])
                set(a, a->is_needed, node);
        if (!a->is_needed[node->id])
            continue;
        if (block->owner)
            set(a, a->is_needed, block->owner);
        for (size_t i = 0; i < node->operand_count; i++)
            set(a, a->is_needed, node->operands[i]);
    }
}

const bool *relevance_find(job *job, const ir_function *density, const bool *is_hyper,
                           size_t dimension) {
    size_t *latents_before = JOB_ZEROED_BLOCK(job, size_t, dimension + 1);
    for (size_t i = 0; i < dimension; i++)
        latents_before[i + 1] = latents_before[i] + !is_hyper[i];
    relevance_analysis a = {latents_before, (int64_t)dimension,
                            JOB_ARRAY(job, bool, density->node_count),
                            JOB_ARRAY(job, bool, density->node_count), true};
    while (a.has_changed) {
        a.has_changed = false;
        ir_walk(density->body, spread_dependence, &a);
        spread_need(&a, density->body);
    }
    job_block_free(job, latents_before);
    return a.is_needed;
}
