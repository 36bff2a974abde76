/* Functions of a draw that follow from a model's `~` statements. They last as long as the job,
 * which need not be the model's, and fail it where a statement cannot be given the meaning asked
 * for. A count of calls says how much optimising is worth while. */
#pragma once

#include "compiler/forms/original.h"
#include "runtime/predict/outcomes.h"

typedef struct outcome_tables outcome_tables;

outcome_tables *predict_tables(job *job, original_model original);
/* With no censoring. */
outcome_list predict_outcomes(const outcome_tables *all);
constant_data predict_constant_data(const outcome_tables *all);
bool predict_share_rows(const outcome_tables *all, size_t outcome, size_t other);
/* As in pointwise; the context is the tables. */
const char *predict_locate_unit(job *job, const void *context, size_t unit);

typedef struct {
    const draw_function *log_likelihood; /* By unit. */
    const draw_function *term_counts;    /* How many terms each unit has. */
} pointwise_functions;

pointwise_functions predict_pointwise(const outcome_tables *all, size_t call_count);

typedef struct {
    const size_t *units; /* The most needed first. */
    size_t unit_count;
    size_t most_effects;  /* Once there are so many, the other units are passed over. */
    const bool *is_saved; /* For each of the model's variables. */
} own_effect_request;

/* Lists the own effects of those units, as far as they can be proved, and gives a function with a
 * column for each. It is NULL if there are none. */
const draw_function *predict_own_effects(const outcome_tables *all, own_effect_request request,
                                         own_effect_list *effects);
/* Fills in the parts, but not their table. */
const draw_function *predict_parts(const outcome_tables *all, density_parts *parts,
                                   bool with_likelihood, size_t call_count);
/* The least value of each column of the predictions, then the most, and then the entry, as in
 * censored_value. They are NaN where there is no censoring. NULL if there is none at all. */
const draw_function *predict_censoring(const outcome_tables *all);
/* The weight of each column of the predictions in the likelihood. NULL if none is weighted. */
const draw_function *predict_weights(const outcome_tables *all);

typedef struct {
    const bool *is_wanted; /* For each outcome; NULL is all that can be predicted. */
    bool is_expected;
    bool spreads_levels; /* A factor gets a last dimension, for its levels' probabilities. */
    size_t call_count;
} prediction_request;

typedef struct {
    const draw_function *function;
    outcome_list outcomes; /* The wanted ones, with their shapes and offsets in the function. */
} prediction_function;

/* Other rows for the table of the wanted outcomes. */
typedef struct new_rows new_rows;
typedef struct column_changes column_changes;

/* The changes, which may be NULL, are made to the rows as they are read. */
new_rows *predict_read_rows(const outcome_tables *all, const bool *is_wanted, data_files *files,
                            bool allows_new_levels, column_changes *changes);
/* With no new rows, it is for the fitted ones. */
prediction_function predict_function(const outcome_tables *all, const new_rows *rows,
                                     prediction_request request);
/* The data that have the same rows as an outcome. */
input_columns predict_inputs(const outcome_tables *all, const new_rows *rows, size_t outcome);

/* Gives the model's output row, with the parameters and what is derived from them. Sets a refusal,
 * as in prior_draws, for each of the model's variables. For a simulation, one is an error, and
 * the parameters that follow the outcomes are left for later. */
const draw_function *predict_prior(const outcome_tables *all, const char **refusals,
                                   bool is_simulation, size_t call_count);
/* Later statements read the simulated outcomes in place of the data. */
void predict_simulation(const outcome_tables *all, size_t call_count,
                        const draw_function *steps[SIMULATION_STEP_COUNT]);
/* Fails unless a fit to simulated outcomes would have the density that they were drawn from. */
void predict_require_refittable(const outcome_tables *all);
/* The data for such a fit, from the outcomes' columns of one draw. Any thread may call it. */
const simulated_data *predict_simulated_data(job *job, const outcome_tables *all,
                                             const double *values);
