/* The statements that some results depend on. */
#pragma once

#include "base/hash.h"
#include "compiler/analysis/terms.h"

typedef struct slice_index slice_index;

typedef struct {
    job *job;
    term_list roots;       /* The terms that are wanted. */
    bool draws_roots;      /* Their outcomes are to be drawn, so only their arguments are read. */
    ast_statements guards; /* The other statements that are wanted; see slice_want_guards. */
    const bool *is_given; /* NULL, or by slot: what has its value already, so needs no statement. */
    /* By slot: first the variables that are wanted, and at the end all that are read. */
    bool *needs;
    slice_index *index; /* NULL unless it is from slice_begin. */
    hash_table root_numbers;

    ast_statements statements;
    /* The first poison among their values; see compiler/forms/predict/clones.h. */
    const ast_expression *poison;
} slice;

/* With nothing wanted yet. */
slice slice_new(job *job, size_t slot_count);

/* For taking many slices of one body, each in time and memory for what it holds. */
slice_index *slice_index_new(job *job, size_t slot_count, ast_statements body);
/* As slice_new, but only the slice_want functions may add to its needs, which last until the index
 * begins another slice. */
slice slice_begin(slice_index *index);
/* The variables that the index's latest slice needs, for as long as its needs last. */
ast_variables slice_index_needed(const slice_index *index);

void slice_want_variable(slice *slice, ast_variable *variable);
/* Wants all that the expression reads. */
void slice_want(slice *slice, const ast_expression *expression);
/* Wants these guards, and the variables whose constraints they declare. */
void slice_want_guards(slice *slice, ast_statements guards);
/* Fills in the statements, which declare no parameter. */
void slice_cut(slice *slice, ast_statements body);
/* After the cut, the root that is this statement, or NULL. */
const term *slice_find_root(const slice *slice, const ast_statement *statement);
