/* What kernels and callers ask of a machine, which is one thread's state as it runs IR. */
#pragma once

#include "compiler/ir/ir.h"
#include "compiler/ir/primitives.h"

#include <stdatomic.h>

typedef struct engine engine;

/* Memory that lasts until the current kernel returns, or NULL, which calls for RUN_FATAL. */
void *machine_scratch(machine *machine, size_t count, size_t size);
/* Stores a copy of the bytes in the numbered slot, replacing any earlier one. With no bytes, it
 * only looks the slot up. Returns the copy, or NULL, which calls for RUN_FATAL. */
void *machine_spill(machine *machine, size_t number, const void *bytes, size_t size);
/* Memory in which the Cholesky kernel keeps its last result between calls. It is zeroed whenever it
 * must grow. It is NULL if memory is short, which is no failure. */
void *machine_memo(machine *machine, size_t size);
/* Notes why a kernel failed, and returns the status. */
run_status machine_fail(machine *machine, run_status status, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* The same for a lack of memory, which is RUN_FATAL. */
run_status machine_out_of_memory(machine *machine);
/* Whether that was the last failure, which then says nothing about the program. */
bool machine_is_exhausted(const machine *machine);

/* The cause and place of the last failure. Optimised code keeps no values for its messages, so the
 * cause is complete only for a program as it was lowered. */
const char *machine_failure(const machine *machine, span *where);

/* What the `record` operations with this number have appended since the machine was made. */
const ir_scalar *machine_log(const machine *machine, size_t number, size_t *count);
