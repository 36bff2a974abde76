#include "compiler/passes/lanes/scatter.h"

#include "compiler/backend/kernels/kernel.h"

/* With this many slots for each group, taken in turn, no addition has to wait. */
enum { SLOTS_PER_GROUP = 4, FEWEST_ROUNDS_PER_SLOT = 4, SHORTEST_MEAN_RUN = 3 };

enum { TARGET, OFFSET, VALUES, FIRST_RUN, END_RUN, PLACES, ENDS, OPERAND_COUNT };

/* Four sums at once hide the latency of addition. */
static run_status add_runs(machine *machine, const kernel_operand *x) {
    (void)machine;
    typedef double pair __attribute__((vector_size(2 * sizeof(double))));
    const double *values = x[VALUES].reals;
    for (int64_t run = x[FIRST_RUN].integer, i = 0; run < x[END_RUN].integer; run++) {
        int64_t end = x[ENDS].integers[run];
        pair first = {0}, second = {0};
        for (; i + 4 <= end; i += 4) {
            first += (pair){values[i], values[i + 1]};
            second += (pair){values[i + 2], values[i + 3]};
        }
        first += second;
        double sum = first[0] + first[1];
        for (; i < end; i++)
            sum += values[i];
        x[TARGET].reals[x[OFFSET].integer + x[PLACES].integers[run]] += sum;
    }
    return RUN_OK;
}

static const kernel_info ADD_RUNS = {.name = "add_runs", .signature = "aibiiBB", .run = add_runs};

static bool fill_places(int64_t *places, const affine_index *index, row_finder *finder,
                        const rows *rows) {
    for (size_t i = 0; i < rows->count; i++)
        places[i] = index->stride * (int64_t)i;
    for (const affine_term *term = index->terms; term < index->terms + index->term_count; term++) {
        if (!term->varies)
            continue;
        if (!term->node->is_known)
            return false;
        ir_column values = rows_column(finder, rows, term->node);
        for (size_t i = 0; i < rows->count; i++) {
            int64_t part;
            if (__builtin_mul_overflow(term->factor, ir_column_at(&values, i).integer, &part) ||
                __builtin_add_overflow(places[i], part, &places[i]))
                return false;
        }
    }
    return true;
}

static const ir_data *integers(job *job, const int64_t *values, size_t count, const char *name) {
    return ir_data_new(job, IR_INT, values, count, name);
}

static scatter_plan *plan_runs(job *job, const int64_t *places, size_t count, size_t length) {
    size_t run_count = 0, block_count = (count + length - 1) / length;
    for (size_t first = 0; first < count; first += length)
        for (size_t i = first; i < MIN(first + length, count); i++)
            run_count += i == first || places[i] != places[i - 1];
    if (run_count * SHORTEST_MEAN_RUN > count)
        return NULL;
    int64_t *run_places = JOB_BLOCK(job, int64_t, run_count);
    int64_t *ends = JOB_BLOCK(job, int64_t, run_count);
    int64_t *firsts = JOB_BLOCK(job, int64_t, block_count + 1), runs = 0;
    for (size_t first = 0; first < count; first += length) {
        firsts[first / length] = runs;
        for (size_t i = first; i < MIN(first + length, count); i++) {
            runs += i == first || places[i] != places[i - 1];
            run_places[runs - 1] = places[i];
            ends[runs - 1] = (int64_t)(i - first) + 1;
        }
    }
    firsts[block_count] = runs;
    return JOB_KEEP(job, (scatter_plan){NULL, integers(job, run_places, run_count, "places"),
                                        integers(job, ends, run_count, "ends"),
                                        integers(job, firsts, block_count + 1, "firsts")});
}

static bool often_waits(const int64_t *places, size_t count) {
    size_t waits = 0;
    for (size_t i = 2; i < count; i++)
        waits += places[i] == places[i - 1] || places[i] == places[i - 2];
    return 4 * waits > count;
}

static scatter_plan *plan_slots(job *job, const int64_t *places, size_t count, size_t length) {
    const ir_data *range = integers(job, places, count, NULL);
    uint64_t spread = (uint64_t)range->high - (uint64_t)range->low;
    if (spread >= length / SLOTS_PER_GROUP / FEWEST_ROUNDS_PER_SLOT || !often_waits(places, count))
        return NULL;
    size_t group_count = spread + 1;
    int64_t *group_places = JOB_BLOCK(job, int64_t, group_count);
    int64_t *ends = JOB_BLOCK(job, int64_t, group_count);
    int64_t *slots = JOB_BLOCK(job, int64_t, count);
    for (size_t group = 0; group < group_count; group++) {
        group_places[group] = range->low + (int64_t)group;
        ends[group] = ((int64_t)group + 1) * SLOTS_PER_GROUP;
    }
    for (size_t i = 0; i < count; i++)
        slots[i] = (places[i] - range->low) * SLOTS_PER_GROUP + (int64_t)(i % SLOTS_PER_GROUP);
    return JOB_KEEP(job, (scatter_plan){integers(job, slots, count, "slots"),
                                        integers(job, group_places, group_count, "places"),
                                        integers(job, ends, group_count, "ends"), NULL});
}

const scatter_plan *scatter_choose(row_finder *finder, const affine_index *index,
                                   const ir_node *loop, int64_t block_length) {
    if (!ir_is_constant(loop->operands[0]) || !affine_is_irregular(index) || loop->block->depth > 0)
        return NULL;
    job *job = finder->store->job;
    const rows *rows = rows_of(finder, loop->body);
    if (!rows)
        return NULL;
    int64_t *places = JOB_BLOCK(job, int64_t, rows->count);
    const scatter_plan *plan = NULL;
    if (fill_places(places, index, finder, rows)) {
        plan = plan_runs(job, places, rows->count, (size_t)block_length);
        plan = plan ? plan : plan_slots(job, places, rows->count, (size_t)block_length);
    }
    job_block_free(job, places);
    return plan;
}

ir_node *scatter_begin(ir_builder *b, const scatter_plan *plan) {
    return ir_alloc(b, IR_REAL, ir_int(b, plan->ends->high),
                    plan->slots ? IR_FILL_ZERO : IR_FILL_NONE, "runs");
}

void scatter_add(ir_builder *b, const scatter_plan *plan, ir_node *buffer, ir_node *round,
                 ir_node *row, ir_node *value) {
    if (plan->slots)
        ir_accumulate(b, buffer, ir_load(b, ir_data_buffer(b, plan->slots), row), value);
    else
        ir_store(b, buffer, round, value);
}

void scatter_finish(ir_builder *b, const scatter_plan *plan, ir_node *buffer, ir_node *block,
                    ir_node *target, ir_node *offset) {
    ir_node *firsts = plan->firsts ? ir_data_buffer(b, plan->firsts) : NULL;
    ir_node *operands[OPERAND_COUNT] = {
        [TARGET] = target,
        [OFFSET] = offset,
        [VALUES] = buffer,
        [FIRST_RUN] = firsts ? ir_load(b, firsts, block) : ir_int(b, 0),
        [END_RUN] = firsts ? ir_load(b, firsts, ir_binary(b, IR_IADD, block, ir_int(b, 1)))
                           : ir_int(b, (int64_t)plan->places->count),
        [PLACES] = ir_data_buffer(b, plan->places),
        [ENDS] = ir_data_buffer(b, plan->ends),
    };
    ir_emit(b, IR_KERNEL, IR_VOID, (ir_detail){.kernel = &ADD_RUNS}, operands, OPERAND_COUNT);
}
