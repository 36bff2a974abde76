/* What twin_expressions.c and twins.c share. */
#pragma once

#include "compiler/forms/predict/twins.h"

/* What an expression is for the new rows. */
typedef struct {
    ast_expression *twin; /* NULL if it has the fit's value. */
    row_form rows;        /* A length, as a number, is the fit's. */
    bool is_local; /* It changes within a loop over an axis, so the fit has no value for it. */
    ast_expression *obstacle;
    span loss; /* If it has a place, the value was made there from several rows at once. */
} form;

typedef struct {
    form form; /* With no twin. */
    ast_variable *twin;
    bool is_stale; /* In this round of the loop over an axis, it may hold another round's value. */
} twin_slot;

typedef struct twinner {
    const study *study;
    twin_request request;
    twin_slot *slots;
    size_t first_twin;
    LIST(struct axis_loop) loops; /* Those around the statement. */
    bool may_break;               /* The innermost loop is not over an axis. */
    ast_expression *exit;         /* An obstacle, if the innermost loop over an axis stops early. */
    twins *result;                /* NULL inside a function. */
    LIST(form) returns;
    int call_depth;
} twinner;

struct axis_loop {
    axis axis;
    const ast_variable *variable;
};

/* twin_expressions.c */

form twin_expression(twinner *t, const ast_expression *e);
/* The expression to compute, as a number: the twin, the fit's own, or an obstacle. */
ast_expression *twin_value(const twinner *t, const ast_expression *e, const form *f);
/* The same for a size, which follows the new rows. */
ast_expression *twin_size(const twinner *t, const ast_expression *e, const form *f);
/* The twin of what a statement adds to the target, if that is a sum over an axis or is within a
 * loop over one. */
form twin_addition(twinner *t, const ast_expression *e);
ast_expression *twin_obstacle(const twinner *t, span where, const char *reason);
/* The obstacle for a value that should have followed the new rows. */
ast_expression *twin_coupling(const twinner *t, const ast_expression *e, const form *f);
size_t twin_length(const twinner *t, axis axis);
axis twin_level_axis(const twinner *t, const ast_variable *factor);

/* twins.c: a call of the user's function. The result has no twin if the function couples rows. */
form twin_call(twinner *t, const ast_expression *call, const form *operands);
