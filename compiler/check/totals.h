/* Densities that add up a whole column, and the uses of them that must be mistakes. */
#pragma once

#include "compiler/analysis/rows.h"
#include "compiler/check/checker.h"

typedef struct {
    ast_variable *const *data; /* By slot, the owner of each axis. */
    /* Within the present statement: the variables whose rows go on to a column or a total; the
     * first total to be misused; and the mixture that took it, or NULL if it met a column. */
    LIST(const ast_expression *) columns;
    const ast_expression *misused, *mixture;
} totals;

/* The density whose total the expression holds, or NULL. */
const ast_expression *totals_step(totals *t, const ast_expression *e, const row_form *parts,
                                  const row_step *step);
/* A misuse is an error in a .model file, and a warning in a .stan file. */
void totals_end_statement(checker *checker, totals *t, const ast_statement *s);
