/* What rows.c and row_statements.c share: they follow the data's rows through a checked program. */
#pragma once

#include "compiler/analysis/rows.h"
#include "compiler/check/checker.h"

/* A variable, and its uses so far within the loop over rows that `loop` numbers. */
typedef struct {
    row_form form;
    size_t loop;
    bool is_fresh; /* This row has given it a value of its own. */
    bool is_read_stale, is_changed;
} traced_variable;

typedef struct {
    checker *checker;
    traced_variable *variables; /* By slot, in the function being followed. */
    ast_variable **data;        /* By slot, in the program. */
    row_form result;
    /* Loops over rows may nest, so each pass watches those at one depth. */
    int depth, watched_depth, deepest;
    axis loop_rows; /* What the watched loop runs over, or AXIS_NONE outside it. */
    size_t loop, call_count;
    int call_depth;
    bool may_be_skipped; /* Some rows may not reach the statement. */
    bool breaks_rows;    /* The innermost loop is the watched one. */
} tracer;

/* Each data variable has rows of its own, since only the data show which share a table. */
static inline ast_variable *rows_owner(const tracer *tracer, axis rows) {
    return tracer->data[(rows & ~(axis)AXIS_FLAT) - AXIS_ROWS];
}

/* Notes that the program depends on the positions of these rows, if there are any. */
void rows_couple(const tracer *tracer, axis rows, span where);
/* Notes that the rows meet, by position, a dimension of a value that runs over `other`. */
void rows_meet(const tracer *tracer, axis rows, const ast_expression *value, int dimension,
               axis other);
row_form rows_of_expression(tracer *tracer, const ast_expression *expression);
/* For a use that takes a value as a number, so that a position would depend on the other rows. */
row_form rows_of_value(tracer *tracer, const ast_expression *expression);
/* The form of the indexed part of a value. */
row_form rows_of_index(tracer *tracer, const ast_expression *expression, row_form base);

row_form rows_read(tracer *tracer, const ast_expression *variable);
/* Follows the body of a user's function. */
row_form rows_of_call(tracer *caller, const ast_expression *call, const row_form *arguments);
