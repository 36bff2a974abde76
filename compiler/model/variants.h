/* The other forms of a model that samplers ask for, as runtime/model/model.h describes them. */
#pragma once

#include "compiler/lower/parts.h"
#include "runtime/model/model.h"

const model *variants_sum_out(job *job, const model *model);
const model *variants_sum_out_by_size(job *job, const model *model);
const conditionals *variants_find_conditionals(job *job, const model *base,
                                               conditional_scope scope);
const latent_form *variants_find_latent_form(job *job, const model *model, const bool *is_hyper);
const rowwise_form *variants_find_rowwise_form(job *job, const model *model);
const model *variants_find_jacobian(job *job, const model *model, const bool *is_counted);
/* It works in the job that compiled the model. */
const model *variants_find_part(const model *model, program_part part);
const prior_sampler *variants_find_prior_sampler(job *job, const model *model);
const symmetries *variants_find_symmetries(job *job, const model *model, const double *position);
