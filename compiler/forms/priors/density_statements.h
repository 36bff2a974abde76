/* The densities that a program adds to its target, each as a statement of its own. */
#pragma once

#include "compiler/forms/predict/model_info.h"

/* A study whose terms are only those that are one call of a density. A sum of several gives a term
 * for each, and so does a variable that collects them for the target, as brms's `lprior` does. */
model_info *densities_model_info(job *job, original_model original);

/* Calls visit for each addend of a sum, or for the expression if it is no sum. Those that are
 * subtracted are left out. */
void densities_visit_addends(const ast_expression *sum, expression_visitor *visit, void *context);
