/* Implements runtime/model/conditionals.h, by running the code of an update plan. */
#pragma once

#include "compiler/forms/conditionals/update_plan.h"

/* Where the plan needs the whole density, that is a model whose position is the continuous part of
 * the state; otherwise it is NULL. */
const conditionals *conditionals_new(job *job, const plan_request *request, const update_plan *plan,
                                     const model *whole);
