/* Cautions for priors that are far from the data. */
#pragma once

#include "runtime/model/priors.h"
#include "runtime/verdict/verdict.h"

/* Adds them to the verdict. The probe is that of the model that made the draws, and the row size is
 * that of its output row. */
void conflicts_find(job *job, prior_probe *probe, size_t row_size, const draws *draws,
                    verdict *verdict);
