/* What rows.c and row_statements.c share: they follow the data's rows through a checked program. */
#pragma once

#include "compiler/check/checker.h"

/* What a value has to do with the rows of a data variable. */
typedef struct {
    enum {
        TRACE_NONE,
        TRACE_ONE,      /* The integer 1, where a loop over all the rows starts. */
        TRACE_COUNT,    /* Their number. */
        TRACE_POSITION, /* The variable of a loop over all of them. */
        TRACE_ALONG     /* A container whose first dimension has an entry for each. */
    } kind;
    ast_variable *rows;
} trace;

/* A variable, and its uses so far within the loop over rows that `loop` numbers. */
typedef struct {
    trace trace;
    size_t loop;
    bool is_fresh; /* This row has given it a value of its own. */
    bool is_read_stale, is_changed;
} traced_variable;

typedef struct {
    checker *checker;
    traced_variable *variables; /* By slot, in the function being followed. */
    trace result;
    /* Loops over rows may nest, so each pass watches those at one depth. */
    int depth, watched_depth, deepest;
    ast_variable *loop_rows; /* What the watched loop runs over, or NULL outside it. */
    size_t loop, call_count;
    int call_depth;
    bool may_be_skipped; /* Some rows may not reach the statement. */
    bool breaks_rows;    /* The innermost loop is the watched one. */
} tracer;

/* Notes that the program depends on the positions of the rows that a value follows, if any. */
void rows_couple(trace value, span where);
/* The trace of a container that goes element by element with the expression. */
trace rows_meet(tracer *tracer, trace so_far, const ast_expression *other, trace others);
trace rows_of_expression(tracer *tracer, const ast_expression *expression);
/* For a use that takes a value as a number, so that a position would depend on the other rows. */
trace rows_of_value(tracer *tracer, const ast_expression *expression);
/* The trace of the indexed part of a value. */
trace rows_of_index(tracer *tracer, const ast_expression *expression, trace base);

trace rows_read(tracer *tracer, const ast_expression *variable);
/* Follows the body of a user's function. */
trace rows_of_call(tracer *caller, const ast_expression *call, const trace *arguments);
