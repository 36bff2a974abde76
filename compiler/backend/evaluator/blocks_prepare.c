/* Linear-scan allocation of blocks for a vector loop. The body is straight-line code, so a block
 * can be reused as soon as its value's last user has run. */
#include "compiler/backend/evaluator/block_code.h"
#include "compiler/ir/cost.h"

/* Marks the slots of shared values until the number of blocks is known. */
static const uint32_t SHARED = 1U << 30;

typedef struct {
    job *job;
    lanes_plan plan;
    blocks_loop *loop;
    const uint32_t *numbers;
    blocks_register_finder *find;
    void *context;
    uint32_t *slots;  /* By step. */
    size_t *last_use; /* By step. */
    LIST(uint32_t) spare;
    LIST(uint32_t) borrowed; /* Blocks for the current step alone. */
} slotter;

static uint32_t take_block(slotter *s) {
    return s->spare.count ? s->spare.items[--s->spare.count] : (uint32_t)s->loop->block_count++;
}

static uint32_t slot_of(slotter *s, const ir_node *node) {
    if (lanes_varies(s->plan.loop, node))
        return s->slots[s->numbers[node->id] - 1];
    uint32_t number = s->find(s->context, node), i = 0;
    while (i < s->loop->shared.count && s->loop->shared.items[i].number != number)
        i++;
    if (i == s->loop->shared.count)
        LIST_PUSH(s->job, s->loop->shared, (shared_value){number, node->type == IR_BOOL});
    return SHARED | i;
}

/* For routines that cannot take a shared value. */
static uint32_t block_of(slotter *s, const ir_node *node) {
    if (lanes_varies(s->plan.loop, node))
        return slot_of(s, node);
    block_code spread = {BLOCK_SPREAD, .target = take_block(s), .inputs = {slot_of(s, node)}};
    LIST_PUSH(s->job, s->loop->codes, spread);
    LIST_PUSH(s->job, s->borrowed, spread.target);
    return spread.target;
}

static void release_inputs(slotter *s, size_t position) {
    const lanes_step *step = &s->plan.steps[position];
    for (size_t i = 0; i <= step->input_count; i++) {
        ptrdiff_t source = step->sources[i];
        if (source >= 0 && s->last_use[source] == position) {
            s->last_use[source] = 0;
            LIST_PUSH(s->job, s->spare, s->slots[source]);
        }
    }
    while (s->borrowed.count)
        LIST_PUSH(s->job, s->spare, s->borrowed.items[--s->borrowed.count]);
}

static block_kind kind_of(const lanes_step *step) {
    switch (step->kind) {
    case STEP_INDEX: return BLOCK_INDEX;
    case STEP_ARITHMETIC: return BLOCK_ARITHMETIC;
    case STEP_CALL: return step->node->op == IR_SPECIAL ? BLOCK_SPECIAL : BLOCK_MATHS;
    case STEP_LOAD:
        return step->is_stable && step->pattern == PATTERN_CONTIGUOUS ? BLOCK_POINT : BLOCK_LOAD;
    case STEP_WRITE: return BLOCK_WRITE;
    case STEP_SUM: return step->input_count == 2 ? BLOCK_SUM_PRODUCTS : BLOCK_SUM;
    default: return BLOCK_CHECK;
    }
}

static void add_code(slotter *s, size_t position) {
    const lanes_step *step = &s->plan.steps[position];
    const ir_node *node = step->node;
    block_code code = {kind_of(step), node->op, .need = NO_NEED, .node = node};
    bool takes_blocks = step->kind == STEP_CALL || step->pattern != PATTERN_CONTIGUOUS;
    for (size_t i = 0; i < step->input_count; i++)
        code.inputs[i] = takes_blocks ? block_of(s, step->inputs[i]) : slot_of(s, step->inputs[i]);
    if (step->kind == STEP_CALL && node->need && lanes_varies(s->plan.loop, node->need))
        code.need = slot_of(s, node->need);
    if (step->kind == STEP_LOAD || step->kind == STEP_WRITE) {
        code.pattern = step->pattern;
        code.buffer = s->find(s->context, node->operands[0]);
        code.stride = s->find(s->context, step->stride);
        for (size_t i = 0; i < STEP_MOST_OFFSETS; i++)
            code.offsets[i] = s->find(s->context, step->offsets[i]);
        code.has_slack = node->operands[0]->op != IR_ARGUMENT;
    }
    if (step->kind == STEP_SUM) {
        code.target = (uint32_t)s->loop->sums.count;
        LIST_PUSH(s->job, s->loop->sums,
                  (sum_target){s->find(s->context, node->operands[0]),
                               s->find(s->context, node->operands[1])});
    }
    release_inputs(s, position);
    if (node->type != IR_VOID)
        code.target = s->slots[position] = take_block(s);
    LIST_PUSH(s->job, s->loop->codes, code);
}

static void add_codes(slotter *s) {
    for (size_t position = 0; position < s->plan.count;) {
        const ir_node *need = s->plan.steps[position].node->need;
        size_t skip = s->loop->codes.count;
        if (need)
            LIST_PUSH(s->job, s->loop->codes,
                      (block_code){BLOCK_SKIP, .inputs = {slot_of(s, need)}});
        while (position < s->plan.count && s->plan.steps[position].node->need == need)
            add_code(s, position++);
        if (need)
            s->loop->codes.items[skip].target = (uint32_t)(s->loop->codes.count - skip - 1);
    }
}

const blocks_loop *blocks_prepare(job *job, const ir_node *node, uint32_t *numbers,
                                  blocks_register_finder *find, void *context) {
    blocks_loop *loop = JOB_NEW(job, blocks_loop);
    slotter s = {job, lanes_plan_new(job, node, numbers), loop, numbers, find, .context = context};
    s.slots = JOB_ARRAY(job, uint32_t, s.plan.count);
    s.last_use = JOB_ARRAY(job, size_t, s.plan.count);
    for (size_t position = 0; position < s.plan.count; position++) {
        const lanes_step *step = &s.plan.steps[position];
        for (size_t i = 0; i <= step->input_count; i++)
            if (step->sources[i] >= 0)
                s.last_use[step->sources[i]] = position;
    }
    add_codes(&s);
    for (size_t c = 0; c < loop->codes.count; c++)
        for (uint32_t i = 0, *inputs = loop->codes.items[c].inputs; i < SPECIAL_MAX_ARITY; i++)
            if (inputs[i] & SHARED)
                inputs[i] += (uint32_t)loop->block_count - SHARED;
    loop->count = find(context, node->operands[0]);
    loop->block_size = lanes_block_size(node, loop->block_count);
    loop->long_loop = ir_may_run_long(node) ? node : NULL;
    return loop;
}
