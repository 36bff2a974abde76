#include "compiler/lanes/scatter.h"

#include "compiler/kernels/kernel.h"

#include <string.h>

enum { SHORTEST_MEAN_RUN = 3, SMALLEST_MEAN_LIST = 12, LONGEST_LISTED_LOOP = 1 << 16 };

struct scatter_groups {
    const ir_data *places, *ends; /* Of each group. */
    const ir_data *members;       /* The rounds in order of group, or NULL for runs of rounds. */
};

enum { TARGET, OFFSET, VALUES, GROUP_COUNT, PLACES, ENDS, MEMBERS, OPERAND_COUNT };

/* Four sums at once hide the latency of addition. */
static inline __attribute__((always_inline)) run_status add_groups(const kernel_operand *x,
                                                                   bool is_listed) {
    const double *values = x[VALUES].reals;
    int64_t i = 0;
#define VALUE(at) values[is_listed ? x[MEMBERS].integers[at] : (at)]
    for (int64_t group = 0; group < x[GROUP_COUNT].integer; group++) {
        int64_t end = x[ENDS].integers[group];
        typedef double pair __attribute__((vector_size(2 * sizeof(double))));
        pair first = {0}, second = {0};
        for (; i + 4 <= end; i += 4) {
            first += (pair){VALUE(i), VALUE(i + 1)};
            second += (pair){VALUE(i + 2), VALUE(i + 3)};
        }
        first += second;
        double sum = first[0] + first[1];
        for (; i < end; i++)
            sum += VALUE(i);
        x[TARGET].reals[x[OFFSET].integer + x[PLACES].integers[group]] += sum;
    }
#undef VALUE
    return RUN_OK;
}

static run_status add_runs(machine *machine, const kernel_operand *x) {
    (void)machine;
    return add_groups(x, false);
}

static run_status add_lists(machine *machine, const kernel_operand *x) {
    (void)machine;
    return add_groups(x, true);
}

static const kernel_info RUNS = {.name = "add_runs", .signature = "aibiBB", .run = add_runs};
static const kernel_info LISTS = {.name = "add_lists", .signature = "aibiBBB", .run = add_lists};

static bool fill_places(int64_t *places, const affine *index, row_finder *finder,
                        const rows *rows) {
    for (size_t i = 0; i < rows->count; i++)
        places[i] = index->stride * (int64_t)i;
    for (const affine_term *term = index->terms; term < index->terms + index->term_count; term++) {
        if (!term->varies)
            continue;
        if (!term->node->is_known)
            return false;
        column values = rows_column(finder, rows, term->node);
        for (size_t i = 0; i < rows->count; i++) {
            int64_t part;
            if (__builtin_mul_overflow(term->factor, column_at(&values, i).integer, &part) ||
                __builtin_add_overflow(places[i], part, &places[i]))
                return false;
        }
    }
    return true;
}

static const ir_data *integers(job *job, const int64_t *values, size_t count, const char *name) {
    return ir_data_new(job, IR_INT, values, count, name);
}

static scatter_groups *group_runs(job *job, const int64_t *places, size_t count) {
    size_t run_count = 1;
    for (size_t i = 1; i < count; i++)
        run_count += places[i] != places[i - 1];
    if (run_count * SHORTEST_MEAN_RUN > count)
        return NULL;
    int64_t *run_places = JOB_BLOCK(job, int64_t, run_count);
    int64_t *ends = JOB_BLOCK(job, int64_t, run_count);
    for (size_t i = 0, run = 0; i < count; i++) {
        run += i > 0 && places[i] != places[i - 1];
        run_places[run] = places[i];
        ends[run] = (int64_t)i + 1;
    }
    scatter_groups *groups = JOB_NEW(job, scatter_groups);
    groups->places = integers(job, run_places, run_count, "places");
    groups->ends = integers(job, ends, run_count, "ends");
    return groups;
}

/* A counting sort, which keeps each group's rounds in order. */
static scatter_groups *group_lists(job *job, const int64_t *places, size_t count) {
    const ir_data *range = integers(job, places, count, NULL);
    uint64_t spread = (uint64_t)range->high - (uint64_t)range->low;
    if (count > LONGEST_LISTED_LOOP || spread >= count / SMALLEST_MEAN_LIST)
        return NULL;
    size_t group_count = spread + 1;
    int64_t *group_places = JOB_BLOCK(job, int64_t, group_count);
    int64_t *ends = JOB_BLOCK(job, int64_t, group_count + 1);
    int64_t *members = JOB_BLOCK(job, int64_t, count);
    memset(ends, 0, (group_count + 1) * sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[places[i] - range->low + 1]++;
    for (size_t group = 0; group < group_count; group++) {
        group_places[group] = range->low + (int64_t)group;
        ends[group + 1] += ends[group];
    }
    for (size_t i = 0; i < count; i++)
        members[ends[places[i] - range->low]++] = (int64_t)i;
    scatter_groups *groups = JOB_NEW(job, scatter_groups);
    groups->places = integers(job, group_places, group_count, "places");
    groups->ends = integers(job, ends, group_count, "ends");
    groups->members = integers(job, members, count, "members");
    return groups;
}

const scatter_groups *scatter_group(row_finder *finder, const affine *index, const ir_node *loop) {
    if (!ir_is_constant(loop->operands[0]) || !affine_is_irregular(index) || loop->block->depth > 0)
        return NULL;
    job *job = finder->store->job;
    const rows *rows = rows_of(finder, loop->body);
    size_t count = rows->count;
    int64_t *places = JOB_BLOCK(job, int64_t, count);
    scatter_groups *groups = NULL;
    if (fill_places(places, index, finder, rows)) {
        groups = group_runs(job, places, count);
        if (!groups || groups->places->count * SMALLEST_MEAN_LIST > count) {
            scatter_groups *lists = group_lists(job, places, count);
            groups = lists ? lists : groups;
        }
    }
    job_block_free(job, places);
    return groups;
}

void scatter_emit(ir_builder *b, const scatter_groups *groups, ir_node *target, ir_node *offset,
                  ir_node *values) {
    ir_node *operands[OPERAND_COUNT] = {
        [TARGET] = target,
        [OFFSET] = offset,
        [VALUES] = values,
        [GROUP_COUNT] = ir_int(b, (int64_t)groups->places->count),
        [PLACES] = ir_data_buffer(b, groups->places),
        [ENDS] = ir_data_buffer(b, groups->ends),
        [MEMBERS] = groups->members ? ir_data_buffer(b, groups->members) : NULL,
    };
    const kernel_info *kernel = groups->members ? &LISTS : &RUNS;
    ir_emit(b, IR_KERNEL, IR_VOID, (ir_detail){.kernel = kernel}, operands,
            strlen(kernel->signature));
}
