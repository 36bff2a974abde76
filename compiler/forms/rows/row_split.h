/* Splits a density into its long loops over rows and the rest. */
#pragma once

#include "compiler/ir/ir.h"
#include "runtime/model/rowwise_form.h"

/* The density must be one that is yet to be differentiated. Returns NULL if it has no long loop, or
 * one that is not a sum over rows. Otherwise it gives the function for the form's `rest`, which is
 * left for the caller to set. */
rowwise_form *row_split_find(job *job, const ir_function *density, size_t dimension,
                             const ir_function **rest);
