/* Predictions from the twins of rerun.h: for rows that follow the fitted ones, or for the fitted
 * rows with changed columns. */
#pragma once

#include "compiler/forms/forecast/rerun.h"
#include "compiler/forms/predict/changes.h"
#include "compiler/forms/predict/drawing.h"
#include "compiler/forms/predict/new_rows.h"

typedef struct {
    const bool *is_wanted;
    data_files *files; /* NULL predicts the fitted rows. */
    bool allows_new_levels;
    column_changes *changes;
    /* How often the new rows are appended or, with none, the fitted ones; see joint.h. */
    size_t copies;
    bool is_given_outcomes; /* The draws are from the posterior. */
    const char *refusal;    /* What a message starts with, if it cannot be done. */
} forecast_request;

typedef struct {
    const outcome_tables *all;
    const model_info *info;
    forecast_request request;
    row_clones clones; /* Only to say which data have the outcomes' rows. */
    size_t fitted_count;
    new_columns added;
    rerun_program program;
    ast_statements body; /* The twins', after the transformed data that follow drawn outcomes. */
    drawn_list outcomes; /* The twins of the wanted ones. */
    drawn_list fed;      /* The twins of parameters and outcomes that need more values. */
    ast_statements guards;
    bool *needs;    /* By slot. */
    bool *is_moved; /* By the fit's slot: the parameters whose priors a change to the fitted rows
                       moves. */
} forecast;

/* forecast_plan.c */

const forecast *forecast_new(const outcome_tables *all, forecast_request request);
_Noreturn void forecast_refuse(const forecast *s, span where, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* By slot, all that the slice of the body needs, through transformed data too. */
const bool *forecast_reads(const forecast *s, slice part);
/* Whether any of these needs is a column that was changed. Gives the first, or NULL. */
const ast_variable *forecast_find_changed(const forecast *s, const bool *needs);

/* forecast_panels.c */

/* Refuses, or warns of, new rows that belong among the fitted ones and not after them. */
void forecast_screen_panels(const forecast *s);

/* forecast_data.c */

/* Gives the twins of the data their values. The rows that nothing supplies repeat the last. */
void forecast_bind_data(const forecast *s);
/* Works out the twins of transformed data, and the shapes of what is drawn. */
void forecast_prepare(forecast *s, ast_statements guards);
/* Whether the new rows give the outcome, or all that it is made from. */
bool forecast_is_supplied(const forecast *s, const ast_variable *outcome);
/* Stores a value in part of a larger place, from this index of one dimension. */
void forecast_put_block(lowering *l, const value *place, const value *block, int dimension,
                        size_t first);

/* forecast_draws.c */

prediction_function forecast_function(const forecast *s, prediction_request request);
/* Has no results, but fails unless the longer program gives each fitted row the distribution that
 * the fit gave it. */
const draw_function *forecast_check(const forecast *s);
