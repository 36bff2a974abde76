/* The inside of a machine, and the services that both back ends take from it. */
#pragma once

#include "compiler/backend/machine/machine.h"
#include "compiler/backend/vector/routines.h"

/* What running code reads and moves for itself. Generated C declares the same members. */
typedef struct {
    ir_scalar *tape_top, *tape_end;
    const atomic_bool *interrupt;
} machine_cursors;

typedef struct stack_chunk stack_chunk;

typedef struct {
    char *bytes;
    size_t size, capacity;
} machine_bytes;

struct machine {
    machine_cursors cursors; /* First, so that generated C can reach them. */
    ir_scalar *tape;
    stack_chunk *chunk;
    char *stack_top;

    const engine *engine;
    const lanes_routines *routines;
    int depth;
    struct evaluator_frame **spare_frames; /* A list for each routine. */
    random_stream *random;
    bool is_muted, is_exhausted;
    size_t thread_count;
    struct thread_pool *thread_pool;
    machine *lazy[IR_LAZY_KINDS]; /* For each kind of derivative; NULL until one is needed. */

    machine_bytes pending_line, failure;
    span failed_at;
    machine_bytes *logs, *spills;
    size_t log_count, spill_count;
    machine_bytes memo;
};

/* Function n is routine 2n, and its derivative, which may be NULL, is the next. */
static inline const ir_function *machine_routine(const ir_program *program, size_t number) {
    const ir_entry *entry = &program->entries.items[number / 2];
    return number % 2 ? entry->derivative : entry->function;
}

static inline size_t machine_routine_count(const ir_program *program) {
    return 2 * program->entries.count;
}

/* Whether a buffer may have a fixed place in the memory that a call allocates on entry. A huge one
 * is allocated only when reached, since its branch may never run. */
static inline bool machine_may_fix(int64_t size, int64_t fixed_so_far) {
    enum { LARGEST_BUFFER = 1 << 22, LARGEST_TOTAL = 1 << 28 };
    return size >= 0 && size <= LARGEST_BUFFER && fixed_so_far < LARGEST_TOTAL;
}

/* Takes room for at least one scalar from the stack, aligned for vectors and with JOB_BLOCK_SLACK
 * readable bytes after it. When memory is short it notes the failure and returns NULL. */
ir_scalar *machine_take(machine *machine, int64_t count);
/* Gives back what machine_take returned, and everything taken since. */
void machine_release(machine *machine, void *taken);
void machine_free_stack(machine *machine);

/* The buffer must be on the stack, where its size is rounded up to a whole vector. */
void machine_fill(ir_scalar *buffer, int64_t count, ir_scalar value);

/* Makes room to push onto a full tape. */
run_status machine_grow_tape(machine *machine);

/* Carries out a draw, record, print, kernel or adjoint, or reports a check that has failed or a
 * loop that was interrupted. A draw is left in the first value. */
run_status machine_perform(machine *machine, const ir_node *node, kernel_operand *values);
