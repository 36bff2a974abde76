/* What rerun_statements.c and rerun_expressions.c share. */
#pragma once

#include "compiler/forms/forecast/rerun.h"

typedef struct {
    ast_expression *twin; /* NULL if it has the fit's value. */
    row_form rows;        /* The only axis is AXIS_ROWS, which stands for new levels too. */
    bool is_local;        /* The fit has no value for it here. */
    bool is_stepping;     /* It is an int that moves with the variable of a loop. */
} rerun_form;

typedef struct {
    rerun_form form; /* With no twin. */
    ast_variable *twin;
    /* These only grow, and the statements are taken again until they stop. */
    bool follows, is_lost; /* It needs a twin; the fit never has a value for it. */
} rerun_slot;

typedef struct {
    const model_info *info;
    const rerun_request *request;
    rerun_slot *slots;
    size_t slot_count; /* A twin's slot is this much after its own. */
    bool has_grown;
    int apart;          /* How many branches and loops around the statement are the twins' alone. */
    bool is_in_one_row; /* Within a branch such as `if (t == 1)`. */
    int call_depth;
    rerun_program *result; /* NULL inside a function. */
    rerun_form returned;
    ast_expression *poison; /* The first that was made. */
} rerunner;

/* rerun_expressions.c */

rerun_form rerun_expression(rerunner *r, const ast_expression *e);
/* A density as a term, which is no summary although it adds up the rows. */
rerun_form rerun_density(rerunner *r, const ast_expression *call);
/* What a twin statement computes in place of the expression. */
ast_expression *rerun_value(rerunner *r, const ast_expression *e, rerun_form form);

/* rerun_statements.c */

/* A call of the user's function, given the forms of its operands. */
rerun_form rerun_call(rerunner *r, const ast_expression *call, const rerun_form *operands);
