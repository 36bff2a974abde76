/* Evaluates a function of a draw over a fit's draws. */
#pragma once

#include "compiler/forms/predict/predict.h"
#include "interfaces/api/fit.h"

outcome_tables *outcomes_tables(job *job, mc_fit *fit);
size_t outcomes_draw_count(const mc_fit *fit);
/* Fails if the fit lacks a parameter that the function reads. */
quantity *outcomes_table(job *job, mc_fit *fit, const draw_function *function, uint64_t seed);
/* As fit_log_likelihood, for the tables' scored outcomes. It may pass over the model's log_lik. */
pointwise outcomes_log_likelihood(job *job, mc_fit *fit, const outcome_tables *all,
                                  bool takes_statements, size_t call_count);
/* By unit, whether some statement reaches it. */
const bool *outcomes_observed_units(job *job, mc_fit *fit, const outcome_tables *all);
/* Whether the model's own log_lik is, in every draw, what its statements give for each unit. */
bool outcomes_repeat_statements(job *job, mc_fit *fit, const outcome_tables *all, quantity *own);
/* For each outcome, whether --outcome names it; NULL if that names none. An error starts with the
 * fit's name, unless that is NULL. */
bool *outcomes_choose(job *job, outcome_list outcomes, name_list names, const char *fit_name);
/* Fails if the model has no outcome that can be predicted. */
void outcomes_require_some(job *job, const mc_fit *fit, outcome_list outcomes);
