/* The statements that some results depend on. */
#pragma once

#include "compiler/analysis/terms.h"

typedef struct {
    job *job;
    term_list roots;       /* The terms that are wanted. */
    bool draws_roots;      /* Their outcomes are to be drawn, so only their arguments are read. */
    ast_statements guards; /* The other statements that are wanted; see slice_want_guards. */
    const bool *is_given; /* NULL, or by slot: what has its value already, so needs no statement. */
    /* By slot: first the variables that are wanted, and at the end all that are read. */
    bool *needs;

    ast_statements statements;
    /* The first poison among their values; see compiler/forms/predict/clones.h. */
    const ast_expression *poison;
} slice;

/* With nothing wanted yet. */
slice slice_new(job *job, size_t slot_count);
/* Wants all that the expression reads. */
void slice_want(slice *slice, const ast_expression *expression);
/* Wants these guards, and the variables whose constraints they declare. */
void slice_want_guards(slice *slice, ast_statements guards);
/* Fills in the statements, which declare no parameter. */
void slice_cut(slice *slice, ast_statements body);
