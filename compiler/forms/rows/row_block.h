/* Runs row programs on blocks of rows, as runtime/model/rowwise_form.h describes. */
#pragma once

#include "compiler/forms/rows/row_program.h"

row_block *row_block_new(job *job, const rowwise_form *form, const row_program *programs);
const row_coefficients *row_block_load(row_block *block, size_t loop, const int64_t *rows);
const double *row_block_evaluate(row_block *block, const row_values *predictors);
const row_expansion *row_block_expand(row_block *block, const row_values *predictors,
                                      const row_values *radii);
