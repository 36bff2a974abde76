/* The other forms of a model that samplers ask for, as runtime/model.h describes them. */
#pragma once

#include "runtime/model.h"

const model *variants_sum_out(job *job, const model *model);
const conditionals *variants_find_conditionals(job *job, const model *base,
                                               conditional_scope scope);
const symmetries *variants_find_symmetries(job *job, const model *model, const double *position);
