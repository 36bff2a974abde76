/* List scheduling: each step goes as early as its inputs and memory order allow, and arithmetic
 * then sinks to its first user. Dependences are kept, so the stages compute what the loop did. */
#include "compiler/backend/native/stages.h"

#include <limits.h>

/* So many sums, and the addresses of their columns, fit in the registers. */
enum { MOST_COLUMN_SUMS = 8 };

static bool must_keep_order(const lanes_step *step) {
    return step->kind == STEP_LOAD ? !step->is_stable
                                   : step->kind == STEP_WRITE && step->pattern != PATTERN_INDEXED;
}

/* Each step goes as early as its inputs and the earlier uses of its buffer allow. */
static void schedule_early(staged_plan *s) {
    const lanes_step *steps = s->plan.steps;
    for (size_t i = 0; i < s->plan.count; i++) {
        int stage = 0;
        for (size_t k = 0; k <= steps[i].input_count; k++) {
            ptrdiff_t source = steps[i].sources[k];
            if (source >= 0)
                stage = MAX(stage, s->steps[source].stage + (steps[source].kind == STEP_CALL));
        }
        for (size_t k = 0; must_keep_order(&steps[i]) && k < i; k++)
            if (must_keep_order(&steps[k]) &&
                steps[k].node->operands[0] == steps[i].node->operands[0])
                stage = MAX(stage, s->steps[k].stage);
        bool is_plain_load = steps[i].kind == STEP_LOAD && steps[i].is_stable &&
                             steps[i].pattern == PATTERN_CONTIGUOUS;
        s->steps[i] = (staged_step){stage, is_plain_load || steps[i].kind == STEP_INDEX, NO_BLOCK};
        s->stage_count = MAX(s->stage_count, stage + 2);
    }
}

static bool is_column_sum(const staged_plan *s, size_t position) {
    const lanes_step *step = &s->plan.steps[position];
    for (size_t k = 0; step->kind == STEP_SUM && k < step->input_count; k++)
        if (step->sources[k] >= 0 && s->steps[step->sources[k]].is_repeated)
            return true;
    return false;
}

/* The gradient of a linear predictor has a sum for each column. Many get stages of their own. */
static void spread_column_sums(staged_plan *s) {
    int count = 0;
    for (size_t i = 0; i < s->plan.count; i++)
        count += is_column_sum(s, i);
    if (count <= MOST_COLUMN_SUMS)
        return;
    int added = (count + MOST_COLUMN_SUMS - 1) / MOST_COLUMN_SUMS, placed = 0;
    for (size_t i = 0; i < s->plan.count; i++)
        if (is_column_sum(s, i))
            s->steps[i].stage = s->stage_count - 1 + placed++ * added / count;
    s->stage_count += added;
    s->revisited_count = count;
}

/* Then arithmetic waits for its first user, so that fewer values have to cross between stages. */
static void schedule_late(job *job, staged_plan *s) {
    int *first_use = JOB_ARRAY(job, int, s->plan.count);
    for (size_t i = 0; i < s->plan.count; i++)
        first_use[i] = INT_MAX;
    for (size_t i = s->plan.count; i-- > 0;) {
        const lanes_step *step = &s->plan.steps[i];
        if (step->kind == STEP_WRITE && step->pattern == PATTERN_INDEXED)
            s->steps[i].stage = s->stage_count - 1;
        else if (step->kind == STEP_ARITHMETIC || (step->kind == STEP_LOAD && step->is_stable))
            s->steps[i].stage = MIN(first_use[i], s->stage_count - 2);
        for (size_t k = 0; k <= step->input_count; k++) {
            ptrdiff_t source = step->sources[k];
            if (source >= 0)
                first_use[source] = MIN(first_use[source], s->steps[i].stage);
        }
    }
}

static void give_blocks(staged_plan *s) {
    for (size_t i = 0; i < s->plan.count; i++) {
        bool is_call = s->plan.steps[i].kind == STEP_CALL;
        if (is_call)
            s->steps[i].block = s->block_count++;
        for (size_t k = 0; k <= s->plan.steps[i].input_count; k++) {
            ptrdiff_t position = s->plan.steps[i].sources[k];
            if (position < 0 || s->steps[position].block != NO_BLOCK)
                continue;
            staged_step *source = &s->steps[position];
            if (is_call || (!source->is_repeated && source->stage != s->steps[i].stage))
                source->block = s->block_count++;
        }
    }
}

staged_plan stages_plan(job *job, const ir_node *loop, uint32_t *numbers) {
    staged_plan staged = {.plan = lanes_plan_new(job, loop, numbers)};
    staged.steps = JOB_ARRAY(job, staged_step, staged.plan.count);
    schedule_early(&staged);
    spread_column_sums(&staged);
    schedule_late(job, &staged);
    give_blocks(&staged);
    return staged;
}
