/* The statements that some results depend on. */
#pragma once

#include "compiler/analysis/terms.h"

typedef struct {
    job *job;
    const dependencies *dependencies;
    term_list roots;   /* The terms that are wanted. */
    bool draws_roots;  /* Their outcomes are to be drawn, so only their arguments are read. */
    bool keeps_guards; /* So are the rejections that look at no column of the data. */
    /* By slot: first the variables that are wanted, and at the end all that are read. */
    bool *needs;

    ast_statements statements;
    /* The first poison among their values; see compiler/forms/predict/clones.h. */
    const ast_expression *poison;
} slice;

/* With nothing wanted yet. */
slice slice_new(job *job, const dependencies *dependencies, size_t slot_count);
/* Wants all that the expression reads. */
void slice_want(slice *slice, const ast_expression *expression);
/* Fills in the statements, which declare no parameter. */
void slice_cut(slice *slice, ast_statements body);
