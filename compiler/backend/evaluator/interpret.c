/* A direct-threaded bytecode interpreter. Each handler ends in its own jump, which processors
 * predict far better than the single jump of a switch. */
#include "compiler/backend/evaluator/bytecode.h"

#include <math.h>
#include <stdlib.h>

struct evaluator_frame {
    evaluator_frame *next;
    kernel_operand registers[]; /* Then room to line up the operands of a site. */
};

static kernel_operand *line_up(const evaluator_routine *routine, kernel_operand *r,
                               const bytecode_site *at) {
    kernel_operand *values = r + routine->register_count;
    for (size_t i = 0; i < at->node->operand_count; i++)
        values[i] = r[at->registers[i]];
    return values;
}

static run_status perform(const evaluator_routine *routine, kernel_operand *r,
                          const instruction *at, machine *machine) {
    const bytecode_site *site = &routine->sites.items[at->b];
    kernel_operand *values = line_up(routine, r, site);
    run_status status = machine_perform(machine, site->node, values);
    if (site->node->op == IR_RANDOM)
        r[at->target] = values[0];
    return status;
}

static double call_special(const evaluator_routine *routine, kernel_operand *r, uint32_t number) {
    const bytecode_site *site = &routine->sites.items[number];
    return site->node->detail.special->pure(&line_up(routine, r, site)->real);
}

#define TAKE_REAL(name) const double name __attribute__((unused)) = r[at->name].real;
#define TAKE_INT(name) const int64_t name = r[at->name].integer;
#define TAKE_BOOL TAKE_INT
#define TAKE_VOID(name)
#define GIVE_REAL real
#define GIVE_INT integer
#define GIVE_BOOL integer
#define MATHS_OPERANDS_1 r[at->a].real
#define MATHS_OPERANDS_2 r[at->a].real, r[at->b].real
#define ADDRESS ((kernel_operand *)r[at->a].reals)[r[at->b].integer + r[at->c].integer]
#define GO_ON() goto *handlers[(++at)->code]
#define JUMP_IF(condition)                                                                         \
    if (condition)                                                                                 \
        goto *handlers[(at = code + at->target)->code];                                            \
    GO_ON()

// NOLINTNEXTLINE(readability-function-size): threaded dispatch needs every handler in one function.
static run_status execute(const evaluator_routine *routine, kernel_operand *r, ir_scalar *fixed,
                          machine *machine) {
    // clang-format off
    static const void *const handlers[CODE_COUNT] = {
#define IR_ARITHMETIC(op, ...) [IR_##op] = &&do_##op,
#define IR_MATHS IR_ARITHMETIC
#include "compiler/ir/ops.def"
#define X(name) [CODE_##name] = &&do_##name,
        BYTECODES(X)
#undef X
    };
    const instruction *const code = routine->code.items, *at = code;
    machine_cursors *const cursors = &machine->cursors;
    run_status status;
    goto *handlers[at->code];

#define IR_ARITHMETIC(op, name, result, first, second, third, value)                               \
    do_##op: {                                                                                     \
        TAKE_##first(a) TAKE_##second(b) TAKE_##third(c)                                           \
        r[at->target].GIVE_##result = (value);                                                     \
        GO_ON();                                                                                   \
    }
#define IR_MATHS(op, name, arity)                                                                  \
    do_##op: r[at->target].real = name(MATHS_OPERANDS_##arity); GO_ON();
#include "compiler/ir/ops.def"

do_MOVE:       r[at->target] = r[at->a]; GO_ON();
do_LOAD:       r[at->target] = ADDRESS; GO_ON();
do_STORE:      ADDRESS = r[at->target]; GO_ON();
do_ACCUMULATE: ADDRESS.real += r[at->target].real; GO_ON();
do_PLACE:      r[at->target].reals = &fixed[at->a].real; GO_ON();
do_RELEASE:    machine_release(machine, r[at->a].reals); GO_ON();
do_POP:        r[at->target].integer = (--cursors->tape_top)->integer; GO_ON();
do_SPECIAL:    r[at->target].real = call_special(routine, r, at->b); GO_ON();
do_JUMP:       JUMP_IF(true);
do_UNLESS:     JUMP_IF(!r[at->a].integer);
do_FOR:        r[at->a].integer = 0; JUMP_IF(r[at->b].integer < 1);
do_NEXT:       JUMP_IF(++r[at->a].integer < r[at->b].integer);
do_RETURN:     return RUN_OK;
    // clang-format on
do_TAKE:
    if (!(r[at->target].reals = (double *)machine_take(machine, r[at->a].integer)))
        return RUN_FATAL;
    GO_ON();
do_FILL:
    machine_fill((ir_scalar *)r[at->a].reals, r[at->b].integer,
                 (ir_scalar){.integer = r[at->c].integer});
    GO_ON();
do_PUSH:
    if (cursors->tape_top == cursors->tape_end && machine_grow_tape(machine) != RUN_OK)
        return RUN_FATAL;
    (cursors->tape_top++)->integer = r[at->a].integer;
    GO_ON();
do_PERFORM:
    if ((status = perform(routine, r, at, machine)) != RUN_OK)
        return status;
    GO_ON();
do_LANES:
    if ((status = blocks_run(routine->loops.items[at->b], r, fixed + at->a, machine)) != RUN_OK)
        return status;
    GO_ON();
do_CHECK:
    if (!r[at->a].integer)
        return perform(routine, r, at, machine);
    GO_ON();
do_POLL:
    if (*cursors->interrupt)
        return perform(routine, r, at, machine);
    GO_ON();
}

static evaluator_frame *frame_new(const evaluator_routine *routine) {
    size_t count = (size_t)routine->register_count + routine->most_site_operands + 1;
    evaluator_frame *frame = calloc(1, sizeof *frame + count * sizeof(kernel_operand));
    for (size_t i = 0; frame && i < routine->presets.count; i++)
        frame->registers[routine->presets.items[i].number] = routine->presets.items[i].value;
    return frame;
}

run_status evaluator_run(const evaluator_routine *routine, evaluator_frame **spare,
                         machine *machine, void *const *arguments) {
    ir_scalar *fixed = routine->fixed_count ? machine_take(machine, routine->fixed_count) : NULL;
    if (routine->fixed_count && !fixed)
        return RUN_FATAL;
    evaluator_frame *frame = *spare ? *spare : frame_new(routine);
    if (!frame)
        return machine_out_of_memory(machine);
    *spare = frame->next;
    for (size_t i = 0; i < routine->argument_count; i++)
        frame->registers[i].reals = arguments[i];
    run_status status = execute(routine, frame->registers, fixed, machine);
    frame->next = *spare;
    *spare = frame;
    return status;
}

void evaluator_free_frames(evaluator_frame *spare) {
    while (spare) {
        evaluator_frame *next = spare->next;
        free(spare);
        spare = next;
    }
}
