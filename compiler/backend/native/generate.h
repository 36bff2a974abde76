/* IR as C that needs no header. Whatever depends on the data's values or on this process is reached
 * through a table of links, so the same text serves other data of the same shape. */
#pragma once

#include "compiler/backend/machine/machine_state.h"

typedef union {
    const void *pointer;
    void (*function)(void);
    double real;
} native_link;

typedef run_status native_entry(const native_link *links, machine *machine, void *const *arguments);

/* The text defines an array with this name: a native_entry for each routine, or NULL. */
#define NATIVE_ENTRIES "mcmcc_entries"

typedef struct {
    const char *text;
    const native_link *links;
    bool lacks_derivative; /* One would take too long to build. */
} native_source;

/* The width is the number of lanes in a vector: 2, 4 or 8. */
native_source native_generate(job *job, const ir_program *program, const lanes_routines *routines,
                              int width);
