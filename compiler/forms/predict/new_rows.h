/* What predicting other rows takes: twins for them, and their data. */
#pragma once

#include "compiler/forms/predict/drawing.h"
#include "compiler/forms/predict/measurements.h"
#include "compiler/forms/predict/predict.h"
#include "runtime/data/labels.h"

struct new_rows {
    row_clones clones;
    drawn_list outcomes; /* The twins of the wanted ones. */
    /* The twins that those read and that the data do not give: parameters of rows and of levels,
     * and outcomes. */
    drawn_list fed;
    drawn_list measured; /* The twins of the supplied outcomes that predictions are given. */
    ast_statements guards,
        preparation_guards;          /* The twins of those that bear on the predictions. */
    bool guards_rows, guards_levels; /* They read something of these that is drawn. */
    bool draws_processes;            /* Which ties all the rows together. */
    bool *needs;                     /* By slot. */
    bool *must_exist; /* By slot: what transformed data reads, so that it cannot be drawn. */
    ast_statements preparation;
    size_t row_count, all_row_count; /* Of the plan, and of the new data. */

    /* These come from the data. */
    input_columns inputs;
    const value **supplied; /* By the fit's slot: NULL, or 1 at each cell that is not blank. */
    const measurements *measurements;
    /* NULL, or the plan for as many rows as must be drawn together, if they are to be drawn again
     * and again: either one, or all of them. */
    const new_rows *block;
    bool is_single_row; /* The query's row says which of the data's rows this plan is for. */
    const label_dictionary *levels; /* By a factor's slot: the fit's, and then the new ones. */
};

/* Makes the twins, and finds which are needed. It fails if they cannot be proved right. */
new_rows *new_rows_plan(const outcome_tables *all, const bool *is_wanted, clone_request request,
                        const measurements *given);
/* Draws and binds what the rows need and the data do not give, and returns those variables. */
drawn_list new_rows_feed(query *query, const new_rows *rows);
/* By slot, all that the density of any outcome may need. */
const bool *new_rows_may_need(const model_info *info, const new_rows *rows);
/* The statements that the density of a measured outcome needs. */
slice new_rows_weighing_slice(const model_info *info, const new_rows *rows, const drawn *measured);
/* The plan's part of known values, or NULL, that have the variable's shape for all the new rows. */
const value *new_rows_of_block(const query *query, const new_rows *rows,
                               const ast_variable *original, const value *all);

/* New rows as they were read, in the fit's codes. */
typedef struct {
    const data_value **values; /* By the fit's slot, or NULL. A `by` column has every level's. */
    size_t row_count;
    const size_t *level_counts; /* As in clone_request. */
    input_columns inputs;
} new_columns;

/* For a caller that makes its own twins. Of the plan it takes the clones, `needs`, `fed` and
 * `must_exist`. */
new_columns new_rows_read_columns(const model_info *info, const new_rows *plan, data_files *files,
                                  bool allows_new_levels, column_changes *changes);
