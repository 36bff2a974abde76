#include "compiler/backend/kernels/saving.h"

#include "compiler/backend/machine/machine_state.h"

#include <string.h>

static run_status push(machine *machine, const kernel_operand *operands) {
    machine_cursors *tape = &machine->cursors;
    const double *from = operands[0].reals;
    for (int64_t left = operands[1].integer; left > 0;) {
        if (tape->tape_top == tape->tape_end && machine_grow_tape(machine) != RUN_OK)
            return RUN_FATAL;
        int64_t count = MIN(left, tape->tape_end - tape->tape_top);
        memcpy(tape->tape_top, from, (size_t)count * sizeof *from);
        tape->tape_top += count;
        from += count;
        left -= count;
    }
    return RUN_OK;
}

static run_status pop(machine *machine, const kernel_operand *operands) {
    size_t count = (size_t)MAX(operands[1].integer, 0);
    machine->cursors.tape_top -= count;
    memcpy(operands[0].reals, machine->cursors.tape_top, count * sizeof(double));
    return RUN_OK;
}

const kernel_info *saving_push(ir_type type) {
    static const kernel_info reals = {"push", "bi", push, .has_effects = true};
    static const kernel_info integers = {"push", "Bi", push, .has_effects = true};
    return type == IR_REAL ? &reals : &integers;
}

const kernel_info *saving_pop(ir_type type) {
    static const kernel_info reals = {"pop", "oi", pop, .has_effects = true};
    static const kernel_info integers = {"pop", "Oi", pop, .has_effects = true};
    return type == IR_REAL ? &reals : &integers;
}
