/* What clones.c, clone_statements.c and clone_expressions.c share. */
#pragma once

#include "compiler/forms/predict/clones.h"

/* What an expression is for the new rows. */
typedef struct {
    ast_expression *clone; /* NULL if it has the fit's value. */
    row_form rows;         /* A length, as a number, is the fit's. */
    bool is_local; /* It changes within a loop over an axis, so the fit has no value for it. */
    ast_expression *poison;
    span loss; /* If it has a place, the value was made there from several rows at once. */
} clone_form;

typedef struct {
    clone_form form; /* With no twin. */
    ast_variable *clone;
    bool is_stale; /* In this round of the loop over an axis, it may hold another round's value. */
} clone_slot;

typedef struct cloner {
    const model_info *info;
    clone_request request;
    clone_slot *slots;
    size_t first_clone;
    LIST(struct axis_loop) loops; /* Those around the statement. */
    bool may_break;               /* The innermost loop is not over an axis. */
    ast_expression *exit;         /* An obstacle, if the innermost loop over an axis stops early. */
    row_clones *result;           /* NULL inside a function. */
    LIST(clone_form) returns;
    int call_depth;
} cloner;

struct axis_loop {
    row_axis axis;
    const ast_variable *variable;
};

/* clone_expressions.c */

clone_form clone_expression(cloner *t, const ast_expression *e);
/* The expression to compute, as a number: the twin, the fit's own, or an obstacle. */
ast_expression *clone_value(const cloner *t, const ast_expression *e, const clone_form *f);
/* The same for a size, which follows the new rows. */
ast_expression *clone_size(const cloner *t, const ast_expression *e, const clone_form *f);
/* The twin of what a statement adds to the target, if that is a sum over an axis or is within a
 * loop over one. */
clone_form clone_addition(cloner *t, const ast_expression *e);
ast_expression *clone_poison(const cloner *t, span where, const char *reason);
/* The obstacle for a value that should have followed the new rows. */
ast_expression *clone_coupling(const cloner *t, const ast_expression *e, const clone_form *f);
size_t clone_length(const cloner *t, row_axis axis);
row_axis clone_level_axis(const cloner *t, const ast_variable *factor);

/* clone_statements.c */

/* Adds the statement's twin, if it has one. Outside the loops over an axis, the fit's follows. */
void clone_statement(cloner *t, ast_statement *s, ast_statements *out);
/* A call of the user's function. The result has no twin if the function couples rows. */
clone_form clone_call(cloner *t, const ast_expression *call, const clone_form *operands);
