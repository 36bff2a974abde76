/* A program for other rows, and for more levels, than the fit had.
 *
 * Each variable with an entry for every row gets a twin for the new rows. The twin is computed by
 * the same statements, wherever it can be proved that those treat each row by itself. Every other
 * value, such as mean(x) or sum(x) / size(x), stays the fit's: it is computed from the fitted data
 * and parameters. Where a statement can be read neither way, its twin holds an obstacle: an
 * EXPRESSION_STRING that gives the reason. That is an error only if a slice needs the statement. */
#pragma once

#include "compiler/analysis/rows.h"
#include "compiler/forms/predict/model_info.h"

typedef struct {
    const ast_variable *column; /* Data whose first dimension is the rows. */
    size_t row_count;
    const size_t
        *level_counts; /* NULL, or by a factor's slot: its new count, or 0 for no change. */
} clone_request;

/* The twin of a term, and the variable of the term's own loop over the rows, if it is in one. */
typedef struct {
    const term *original;
    term clone;
    const ast_variable *position;
    row_axis axis; /* What it is a sum over, if it is vectorised. */
} clone_term;

typedef struct {
    ast_statement *original, *clone;
} clone_guard;

typedef LIST(clone_guard) clone_guards;

typedef struct {
    ast_statements preparation; /* For transformed data. Both have the fit's statements too. */
    ast_statements body;
    LIST(clone_term) terms;
    clone_guards guards, preparation_guards;
    struct cloner *cloner;
} row_clones;

row_clones clones_make(const model_info *info, clone_request request);

/* The beginning of a twin: a variable that is not saved. */
ast_variable *clones_new_variable(job *job, const ast_variable *variable, size_t first_clone);

term_list clones_terms(job *job, const row_clones *clones);
/* NULL if the variable has no twin. */
ast_variable *clones_variable(const row_clones *clones, const ast_variable *variable);
row_axis clones_axis(const row_clones *clones, const ast_variable *variable, int dimension);
bool clones_have_rows(const row_clones *clones, const ast_variable *variable);
/* Whether the variable is an int that counts the rows. */
bool clones_counts_rows(const row_clones *clones, const ast_variable *variable);
/* The fit's shape of the variable, with the new extents. */
const value *clones_shape(lowering *l, const row_clones *clones, const ast_variable *variable);

/* standardize(x) or bspline(x, K), with x as one more operand, to learn from. */
const ast_expression *clones_name_sample(const model_info *info, const ast_expression *call);

/* Data whose rows are those of an outcome, or NULL. */
const ast_variable *clones_find_column(const model_info *info, const ast_variable *outcome);
