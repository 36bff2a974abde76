/* What the passes share. Each takes a function and returns a copy, or the same function if it has
 * nothing to change. compiler/pipeline/passes.c gives their order. */
#pragma once

#include "compiler/ir/copy.h"
#include "compiler/ir/rows/ir_column.h"
#include "compiler/passes/session.h"

typedef struct {
    job *job;
    pass_session *session;
    ir_column_store columns;
    /* Set when a check on data alone fails. Indices may then be wild, so rows are left alone. */
    bool data_is_invalid;
    const ir_program *program; /* As it was given. */
    size_t routine;            /* The one in hand, numbered as for an entry's caller. */
    LIST(ir_entry) blocks;     /* New functions, whose numbers follow those of the program. */
} optimiser;

typedef const ir_function *pass(optimiser *o, const ir_function *function);

pass pass_running_sum, pass_prune, pass_promote, pass_repeats, pass_relax, pass_sift, pass_stage,
    pass_products, pass_hoist, pass_prefix, pass_rounds, pass_specialise, pass_powers, pass_sums,
    pass_unroll, pass_pick, pass_tabulate, pass_flatten, pass_forward, pass_split, pass_squares,
    pass_collapse, pass_factor, pass_fuse, pass_differentiate, pass_strip, pass_unfill;

/* Forward mode. The result also takes a tangent for each argument that would have an adjoint, and
 * its sums receive their tangents in place of their values. NULL if it would need a kernel's. */
pass pass_tangent;

/* Notes that a statement's rows were reduced to fewer of a thing, such as "group". */
void pass_note_reduction(optimiser *o, span where, size_t rows, size_t fewer, const char *thing);
