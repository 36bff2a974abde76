/* The rows that are to be predicted, and what is to be different about them. This chooses among
 * the three ways to predict: the fit's own program, the clones for rows that stand alone, and the
 * twins of a forecast. */
#pragma once

#include "base/text.h"
#include "compiler/forms/predict/predict.h"
#include "runtime/predict/shown_rows.h"

typedef struct scenario scenario;

typedef struct {
    const bool *is_wanted; /* For each outcome. */
    data_files *files;     /* NULL for the fitted rows. */
    bool allows_new_levels, continues, is_expected;
    bool is_from_prior;
    name_list replacements, without;
    const char *contrast; /* NULL, or as "treat=0,1". */
    size_t side;          /* Of the contrast: 0 or 1. */
    /* Runs a function on one draw of the fit, and fails the job if that does. */
    void (*try_out)(void *context, const draw_function *function);
    void *context;
} scenario_request;

/* Whether the outcome's rows share one multivariate normal, so that only a scenario predicts them
 * given their fitted values. */
bool scenario_is_joint(const outcome_tables *all, size_t outcome);
/* It keeps its values in the tables, so each scenario needs its own. */
const scenario *scenario_new(outcome_tables *all, scenario_request request);
prediction_function scenario_function(const scenario *made, prediction_request request);
/* With no groups yet. */
shown_rows scenario_rows(const scenario *made);
/* Those that the rows are from. */
const data_files *scenario_files(const scenario *made);
