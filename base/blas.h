/* OpenBLAS cannot report a lack of memory for its work buffers: it tries for ever, or exits. So one
 * buffer is made ahead of its use. */
#pragma once

#include "base/job.h"

/* Call this before any use of BLAS or LAPACK, through GSL too. */
void blas_require(job *job);
