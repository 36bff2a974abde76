/* Evaluates a function of a draw over a fit's draws. */
#pragma once

#include "compiler/forms/predict/predict.h"
#include "interfaces/api/fit.h"

outcome_tables *outcomes_tables(job *job, mc_fit *fit);
size_t outcomes_draw_count(const mc_fit *fit);
/* Fails if the fit lacks a parameter that the function reads. */
quantity *outcomes_table(job *job, mc_fit *fit, const draw_function *function, uint64_t seed);
/* Fails if the model has no outcome that can be predicted. */
void outcomes_require_some(job *job, const mc_fit *fit, outcome_list outcomes);
