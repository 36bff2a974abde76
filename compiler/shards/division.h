/* The proof that a density is a sum over one table's rows, plus a part that reads none of them. */
#pragma once

#include "grammar/ast.h"

/* What a value is to a process that holds only some of the rows. */
typedef enum {
    SHARE_COMMON, /* The same in every process. */
    SHARE_COUNT,  /* The number of its rows. */
    SHARE_SUM,    /* A sum over its rows. */
    SHARE_ROWS,   /* Has an entry for each of its rows, which depends on no other row. */
    SHARE_INDEX,  /* The variable of a loop over its rows. */
    SHARE_ROW     /* In such a loop, depends on the present row and no other. */
} share;

/* Takes a share for each slot, set for the data. Returns the statements whose terms belong to rows,
 * or fails at the first place that the proof does not cover. */
ast_statements division_find(job *job, const ast_program *program, share *shares);

_Noreturn void division_refuse(job *job, span where, const char *reason);
