/* A buffer ends with its block, so a value whose size is known only inside a branch or a call
 * leaves it through a spill slot in the machine. Each put is followed at once by its take, so a
 * slot is never overwritten while live. The adjoint goes back the same way, in the next slot. */
#include "compiler/backend/kernels/kernel.h"
#include "compiler/lower/lowering.h"

#include <string.h>

enum { TOKENS, ELEMENTS, COUNT, SPILL, TOKEN_NUMBER, OPERAND_COUNT };

static size_t size_of(const kernel_operand *x) {
    return (size_t)x[COUNT].integer * sizeof(ir_scalar);
}

static run_status put(machine *machine, const kernel_operand *x) {
    x[TOKENS].reals[0] = 0;
    size_t spill = (size_t)x[SPILL].integer;
    return machine_spill(machine, spill, x[ELEMENTS].reals, size_of(x)) ? RUN_OK : RUN_FATAL;
}

static run_status take(machine *machine, const kernel_operand *x) {
    const void *kept = machine_spill(machine, (size_t)x[SPILL].integer, NULL, 0);
    if (kept)
        memcpy(x[ELEMENTS].reals, kept, size_of(x));
    return kept ? RUN_OK : RUN_FATAL;
}

/* The token's adjoint signals that an adjoint has been spilled. */
static run_status take_adjoint(machine *machine, const kernel_operand *x, double *const *adjoints) {
    if (!adjoints[TOKENS])
        return RUN_OK;
    adjoints[TOKENS][x[TOKEN_NUMBER].integer] += 1;
    size_t spill = (size_t)x[SPILL].integer + 1;
    return machine_spill(machine, spill, adjoints[ELEMENTS], size_of(x)) ? RUN_OK : RUN_FATAL;
}

static run_status put_adjoint(machine *machine, const kernel_operand *x, double *const *adjoints) {
    if (adjoints[TOKENS][0] == 0 || !adjoints[ELEMENTS])
        return RUN_OK;
    const double *kept = machine_spill(machine, (size_t)x[SPILL].integer + 1, NULL, 0);
    for (int64_t i = 0; kept && i < x[COUNT].integer; i++)
        adjoints[ELEMENTS][i] += kept[i];
    return kept ? RUN_OK : RUN_FATAL;
}

static const kernel_info PUT_REALS = {"stash_put", "obiii", put, put_adjoint, .has_effects = true};
static const kernel_info TAKE_REALS = {"stash_take", "boiii", take, take_adjoint,
                                       .has_effects = true};
static const kernel_info PUT_INTEGERS = {"stash_put_integers", "oBiii", put, NULL,
                                         .has_effects = true};
static const kernel_info TAKE_INTEGERS = {"stash_take_integers", "bOiii", take, NULL,
                                          .has_effects = true};

spill_handle spill_new(lowering *l, const value *shape, size_t more_tokens) {
    ir_builder *b = &l->b;
    size_t count = shape ? value_leaves(l, shape).count : 0;
    spill_handle where = {.shape = shape, .first_spill = l->unit->spill_count};
    l->unit->spill_count += 2 * count;
    where.tokens =
        ir_alloc(b, IR_REAL, ir_int(b, (int64_t)(count + more_tokens)), IR_FILL_ZERO, NULL);
    where.extents =
        ir_alloc(b, IR_INT, ir_int(b, (int64_t)count * SHAPE_MAX_RANK), IR_FILL_ZERO, NULL);
    return where;
}

static void emit(lowering *l, const kernel_info *kernel, ir_node *tokens, const value *whole,
                 spill_handle where, size_t number) {
    ir_node *operands[OPERAND_COUNT] = {tokens, whole->buffer, value_size(l, whole)};
    operands[SPILL] = ir_int(&l->b, (int64_t)(where.first_spill + 2 * number));
    operands[TOKEN_NUMBER] = ir_int(&l->b, (int64_t)number);
    ir_emit(&l->b, IR_KERNEL, IR_VOID, (ir_detail){.kernel = kernel}, operands, OPERAND_COUNT);
}

static ir_node *extent_index(lowering *l, size_t number, int d) {
    return ir_int(&l->b, (int64_t)number * SHAPE_MAX_RANK + d);
}

void spill_put(lowering *l, spill_handle where, const value *v) {
    ir_builder *b = &l->b;
    value_list leaves = value_leaves(l, v);
    for (size_t i = 0; i < leaves.count; i++)
        leaves.items[i] = value_whole(l, leaves.items[i]);
    for (size_t i = 0; i < leaves.count; i++) {
        const value *whole = leaves.items[i];
        ir_node *token = ir_alloc(b, IR_REAL, ir_int(b, 1), IR_FILL_NONE, NULL);
        emit(l, whole->type == IR_REAL ? &PUT_REALS : &PUT_INTEGERS, token, whole, where, i);
        ir_store(b, where.tokens, ir_int(b, (int64_t)i), ir_load(b, token, ir_int(b, 0)));
        for (int d = 0; d < SHAPE_MAX_RANK; d++)
            ir_store(b, where.extents, extent_index(l, i, d),
                     d < whole->rank ? whole->extents[d] : ir_int(b, 0));
    }
}

const value *spill_take(lowering *l, spill_handle where) {
    value_list leaves = value_leaves(l, where.shape);
    for (size_t i = 0; i < leaves.count; i++) {
        value *shape = value_shape(l, leaves.items[i]);
        for (int d = 0; d < shape->rank; d++)
            shape->extents[d] = ir_load(&l->b, where.extents, extent_index(l, i, d));
        leaves.items[i] = value_new(l, shape, IR_FILL_NONE, NULL);
        emit(l, shape->type == IR_REAL ? &TAKE_REALS : &TAKE_INTEGERS, where.tokens,
             leaves.items[i], where, i);
    }
    return value_read(l, value_with_leaves(l, where.shape, leaves.items));
}
