/* Runs a vector loop one block of rounds at a time, each step on the whole block. The rounds are
 * independent, so the result is that of running them in order. */
#include "compiler/backend/evaluator/block_code.h"

/* The scratch memory holds these four arrays, in this order. */
typedef struct {
    ir_scalar *blocks, *shared, *sums;
    lanes_operand *slots;
    const kernel_operand *registers;
    const lanes_routines *routines;
    size_t block_size;
} block_workspace;

int64_t blocks_scratch_count(const blocks_loop *loop) {
    size_t slot_count = loop->block_count + loop->shared.count;
    return (int64_t)(loop->block_count * loop->block_size +
                     (loop->shared.count + loop->sums.count) * LANES +
                     slot_count * sizeof(lanes_operand) / sizeof(ir_scalar));
}

/* Points the code's slot back at its own block, once the inputs have been noted. */
static ir_scalar *claim(const block_workspace *w, const block_code *code) {
    ir_scalar *block = w->blocks + code->target * w->block_size;
    w->slots[code->target].values = block;
    return block;
}

static const ir_scalar *input(const block_workspace *w, const block_code *code, size_t i) {
    return w->slots[code->inputs[i]].values;
}

static int64_t stride_of(const block_workspace *w, const block_code *code) {
    return code->pattern == PATTERN_CONTIGUOUS ? 1 : w->registers[code->stride].integer;
}

/* Where the block's first round is, or where its indices count from. */
static ir_scalar *address(const block_workspace *w, const block_code *code, int64_t start) {
    const kernel_operand *r = w->registers;
    int64_t offset = r[code->offsets[0]].integer + r[code->offsets[1]].integer;
    if (code->pattern != PATTERN_INDEXED)
        offset += start * stride_of(w, code);
    return (ir_scalar *)r[code->buffer].reals + offset;
}

static void load_block(const block_workspace *w, const block_code *code, int64_t start,
                       size_t count) {
    const ir_scalar *from = address(w, code, start), *places = input(w, code, 0);
    if (code->pattern == PATTERN_INDEXED)
        w->routines->gather(claim(w, code), from, places, count);
    else if (code->pattern == PATTERN_STRIDED || count % LANES)
        w->routines->stride(claim(w, code), from, stride_of(w, code), count);
    else
        w->routines->store(claim(w, code), &(lanes_operand){from, LANES}, count);
}

static void write_block(const block_workspace *w, const block_code *code, int64_t start,
                        size_t count) {
    ir_scalar *to = address(w, code, start);
    bool is_store = code->op == IR_STORE;
    if (code->pattern == PATTERN_CONTIGUOUS) {
        (is_store ? w->routines->store : w->routines->add_to)(to, &w->slots[code->inputs[0]],
                                                              count);
        return;
    }
    const ir_scalar *values = input(w, code, 0);
    const ir_scalar *places = code->pattern == PATTERN_INDEXED ? input(w, code, 1) : NULL;
    int64_t stride = stride_of(w, code);
    for (size_t i = 0; i < count; i++) {
        ir_scalar *element = to + (places ? places[i].integer : (int64_t)i * stride);
        if (is_store)
            *element = values[i];
        else
            element->real += values[i].real;
    }
}

static void call(const block_workspace *w, const block_code *code, size_t count) {
    const int64_t *need = code->need == NO_NEED ? NULL : &w->slots[code->need].values->integer;
    const double *inputs[SPECIAL_MAX_ARITY] = {0};
    for (size_t i = 0; i < code->node->operand_count; i++)
        inputs[i] = &input(w, code, i)->real;
    double *out = &claim(w, code)->real;
    if (code->kind == BLOCK_SPECIAL)
        w->routines->special(code->node->detail.special, out, inputs, need, count);
    else
        lanes_maths_for(w->routines, code->node)(out, inputs[0], inputs[1], need, count);
}

static void run_other(const block_workspace *w, const block_code *code, int64_t start,
                      size_t count) {
    switch (code->kind) {
    case BLOCK_INDEX: w->routines->count_from(claim(w, code), start, count); break;
    case BLOCK_SPREAD: w->routines->spread(claim(w, code), *input(w, code, 0), count); break;
    case BLOCK_POINT:
    case BLOCK_LOAD: load_block(w, code, start, count); break;
    case BLOCK_WRITE: write_block(w, code, start, count); break;
    default: call(w, code, count);
    }
}

/* Returns the check that failed, or NULL. The common kinds are told apart by plain tests, which
 * cost less than a jump through a table. */
static const ir_node *run_block(const blocks_loop *loop, const block_workspace *w, int64_t start,
                                size_t count) {
    const lanes_routines *routines = w->routines;
    lanes_operand *slots = w->slots;
    for (const block_code *code = loop->codes.items, *end = code + loop->codes.count; code < end;
         code++) {
        const lanes_operand *a = &slots[code->inputs[0]], *b = &slots[code->inputs[1]];
        if (__builtin_expect(code->kind == BLOCK_ARITHMETIC, true)) {
            routines->arithmetic[code->op](w->blocks + code->target * w->block_size, a, b,
                                           &slots[code->inputs[2]], count);
            claim(w, code);
        } else if (code->kind == BLOCK_POINT && (code->has_slack || count % LANES == 0)) {
            slots[code->target].values = address(w, code, start);
        } else if (code->kind == BLOCK_SUM_PRODUCTS) {
            routines->sum_products(w->sums + (size_t)code->target * LANES, a, b, count);
        } else if (code->kind == BLOCK_SUM) {
            routines->sum(w->sums + (size_t)code->target * LANES, a, count);
        } else if (code->kind == BLOCK_SKIP) {
            code += routines->has(a, true, count) ? 0 : code->target;
        } else if (code->kind != BLOCK_CHECK) {
            run_other(w, code, start, count);
        } else if (routines->has(a, false, count)) {
            return code->node;
        }
    }
    return NULL;
}

run_status blocks_run(const blocks_loop *loop, const kernel_operand *registers, ir_scalar *scratch,
                      machine *machine) {
    int64_t count = registers[loop->count].integer, size = (int64_t)loop->block_size;
    if (count < 1 || loop->codes.count == 0)
        return RUN_OK;
    block_workspace w = {scratch, .registers = registers, machine->routines, loop->block_size};
    w.shared = w.blocks + loop->block_count * loop->block_size;
    w.sums = w.shared + loop->shared.count * LANES;
    w.slots = (lanes_operand *)(w.sums + loop->sums.count * LANES);
    for (size_t i = 0; i < loop->block_count; i++)
        w.slots[i] = (lanes_operand){w.blocks + i * loop->block_size, LANES};
    for (size_t i = 0; i < loop->shared.count; i++) {
        int64_t bits = registers[loop->shared.items[i].number].integer;
        ir_scalar value = {.integer = loop->shared.items[i].is_boolean ? -(bits & 1) : bits};
        w.routines->spread(w.shared + i * LANES, value, LANES);
        w.slots[loop->block_count + i] = (lanes_operand){w.shared + i * LANES, 0};
    }
    w.routines->spread(w.sums, (ir_scalar){0}, loop->sums.count * LANES);
    for (int64_t start = 0; start < count; start += size) {
        const ir_node *failed = run_block(loop, &w, start, (size_t)MIN(size, count - start));
        if (failed)
            return machine_perform(machine, failed, NULL);
        if (loop->long_loop && *machine->cursors.interrupt)
            return machine_perform(machine, loop->long_loop, NULL);
    }
    for (size_t i = 0; i < loop->sums.count; i++) {
        sum_target target = loop->sums.items[i];
        registers[target.buffer].reals[registers[target.index].integer] +=
            w.routines->total(w.sums + i * LANES);
    }
    return RUN_OK;
}
