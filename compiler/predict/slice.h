/* The statements that some results depend on. */
#pragma once

#include "compiler/predict/study.h"

typedef struct {
    term_list roots;   /* The terms that are wanted. */
    bool draws_roots;  /* Their outcomes are to be drawn, so only their arguments are read. */
    bool keeps_guards; /* So are the rejections that look at no column of the data. */
    bool *
        needs; /* By slot: first the variables that are wanted, and at the end all that are read. */

    ast_statements statements;
    const ast_expression *obstacle; /* NULL, or the first among them; see twins.h. */
} slice;

/* With nothing wanted yet. */
slice slice_new(const study *study);
/* Wants all that the expression reads. */
void slice_want(slice *slice, const ast_expression *expression);
/* By slot, what one of the study's terms depends on. */
const bool *slice_reads_of(const study *study, const term *term);
bool slice_has_outcome(const study *study, const bool *needs);
/* Fills in the statements, which declare no parameter. */
void slice_cut(const study *study, slice *slice, ast_statements body);
