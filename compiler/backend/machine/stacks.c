/* A machine's two stacks: one of buffers, whose addresses never move, and the tape. */
#include "compiler/backend/machine/machine_state.h"

#include "base/capacity.h"

#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 64, FIRST_CHUNK_SIZE = 1 << 16, LARGEST_SPARE_CHUNK = 1 << 22 };
enum { FIRST_TAPE_COUNT = 1 << 10 };

struct stack_chunk {
    stack_chunk *previous, *next;
    char *end;
    _Alignas(ALIGNMENT) char bytes[];
};

run_status machine_out_of_memory(machine *machine) {
    machine->is_exhausted = true;
    machine->failed_at = (span){0};
    return RUN_FATAL;
}

bool machine_is_exhausted(const machine *machine) {
    return machine->is_exhausted;
}

static void free_chunks(stack_chunk *chunk) {
    while (chunk) {
        stack_chunk *next = chunk->next;
        free(chunk);
        chunk = next;
    }
}

static size_t chunk_size(const stack_chunk *chunk) {
    return chunk ? (size_t)(chunk->end - chunk->bytes) : 0;
}

static stack_chunk *chunk_after(stack_chunk *current, size_t size) {
    if (current && chunk_size(current->next) >= size)
        return current->next;
    size_t grown = MIN(2 * chunk_size(current), (size_t)LARGEST_SPARE_CHUNK);
    size = MAX(size, MAX(grown, (size_t)FIRST_CHUNK_SIZE));
    stack_chunk *chunk = aligned_alloc(ALIGNMENT, sizeof *chunk + size + JOB_BLOCK_SLACK);
    if (!chunk)
        return NULL;
    *chunk = (stack_chunk){.previous = current, .end = chunk->bytes + size};
    if (current) {
        free_chunks(current->next);
        current->next = chunk;
    }
    return chunk;
}

ir_scalar *machine_take(machine *machine, int64_t count) {
    if (!capacity_holds(count)) {
        machine_out_of_memory(machine);
        return NULL;
    }
    size_t size = ((size_t)MAX(count, 1) * sizeof(ir_scalar) + ALIGNMENT - 1) & -(size_t)ALIGNMENT;
    if (!machine->chunk || (size_t)(machine->chunk->end - machine->stack_top) < size) {
        stack_chunk *chunk = chunk_after(machine->chunk, size);
        if (!chunk) {
            machine_out_of_memory(machine);
            return NULL;
        }
        machine->chunk = chunk;
        machine->stack_top = chunk->bytes;
    }
    void *taken = machine->stack_top;
    machine->stack_top += size;
    return taken;
}

void machine_release(machine *machine, void *taken) {
    while ((uintptr_t)taken - (uintptr_t)machine->chunk->bytes > chunk_size(machine->chunk))
        machine->chunk = machine->chunk->previous;
    machine->stack_top = taken;
}

void machine_free_stack(machine *machine) {
    stack_chunk *first = machine->chunk;
    while (first && first->previous)
        first = first->previous;
    free_chunks(first);
}

void *machine_scratch(machine *machine, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        bytes = SIZE_MAX;
    return machine_take(machine, (int64_t)(bytes / sizeof(ir_scalar) + 1));
}

void machine_fill(ir_scalar *buffer, int64_t count, ir_scalar value) {
    count = MAX(count, 1);
    if (value.integer == 0) {
        memset(buffer, 0, (size_t)count * sizeof *buffer);
        return;
    }
    typedef int64_t integer_pair __attribute__((vector_size(2 * sizeof(int64_t)), may_alias));
    for (integer_pair *at = (integer_pair *)buffer; at < (integer_pair *)(buffer + count); at += 4)
        at[0] = at[1] = at[2] = at[3] = (integer_pair){value.integer, value.integer};
}

run_status machine_grow_tape(machine *machine) {
    size_t used = machine->tape ? (size_t)(machine->cursors.tape_top - machine->tape) : 0;
    size_t capacity = MAX(2 * used, (size_t)FIRST_TAPE_COUNT);
    ir_scalar *tape =
        capacity_holds((int64_t)used) ? realloc(machine->tape, capacity * sizeof *tape) : NULL;
    if (!tape)
        return machine_out_of_memory(machine);
    machine->tape = tape;
    machine->cursors.tape_top = tape + used;
    machine->cursors.tape_end = tape + capacity;
    return RUN_OK;
}
