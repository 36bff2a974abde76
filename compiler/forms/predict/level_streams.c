#include "compiler/forms/predict/level_streams.h"

#include "compiler/backend/engine/engine.h"

#include <string.h>
#include <xxhash.h>

static uint64_t hash_text(const char *text, uint64_t seed) {
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

const value *level_streams_keys(lowering *l, const char *name, const value *shape,
                                const char *const *const *labels) {
    size_t count = value_count_of(value_size(l, shape));
    uint64_t *keys = JOB_BLOCK(l->job, uint64_t, count + 1);
    int rank = shape->rank;
    for (size_t i = 0; i < count; i++) {
        uint64_t key = hash_text(name, 0);
        size_t rest = i;
        for (int k = rank - 1; k >= 0; k--) {
            /* A matrix's first index varies faster than its second. */
            int d = shape->is_matrix && k >= rank - 2 ? 2 * rank - 3 - k : k;
            size_t extent = value_count_of(shape->extents[d]), index = rest % extent;
            rest /= extent;
            key = labels[d] ? hash_text(labels[d][index], key)
                            : XXH3_64bits_withSeed(&index, sizeof index, key);
        }
        keys[i] = key >> 2; /* The IR's analysis of ranges needs room to spare. */
    }
    value *integers = value_shape(l, shape);
    integers->type = IR_INT;
    return evaluate_contents(l, integers, keys, NULL);
}

static run_status enter(machine *machine, const kernel_operand *operands) {
    random_stream *stream = machine_random(machine);
    memcpy(operands[0].integers, stream, sizeof *stream);
    *stream =
        random_seeded((uint64_t)operands[1].integer, (uint64_t)operands[2].integer, RANDOM_OUTPUT);
    return RUN_OK;
}

static run_status leave(machine *machine, const kernel_operand *operands) {
    memcpy(machine_random(machine), operands[0].integers, sizeof(random_stream));
    return RUN_OK;
}

ir_node *level_streams_enter(lowering *l, ir_node *key) {
    static const kernel_info kernel = {"enter_stream", "Oii", enter, .has_effects = true};
    ir_builder *b = &l->b;
    ir_node *size = ir_int(b, sizeof(random_stream) / sizeof(int64_t));
    ir_node *operands[] = {ir_alloc(b, IR_INT, size, IR_FILL_NONE, NULL), key,
                           ir_load(b, ir_argument_buffer(b, QUERY_DRAW_KEY), ir_int(b, 0))};
    ir_emit(b, IR_KERNEL, IR_VOID, (ir_detail){.kernel = &kernel}, operands, COUNT_OF(operands));
    return operands[0];
}

void level_streams_leave(lowering *l, ir_node *saved) {
    static const kernel_info kernel = {"leave_stream", "B", leave, .has_effects = true};
    ir_emit(&l->b, IR_KERNEL, IR_VOID, (ir_detail){.kernel = &kernel}, &saved, 1);
}
