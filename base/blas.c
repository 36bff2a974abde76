#include "base/blas.h"

#include "base/platform/platform.h"

#include <lapacke.h>

void blas_require(job *job) {
    if (!platform_prepare_blas())
        job_fail(job, "error: out of memory: linear algebra needs %d MB of address space",
                 PLATFORM_BLAS_BYTES >> 20);
}

/* LAPACKE's own would print on standard output. The status says the same. */
void LAPACKE_xerbla(const char *name, lapack_int status) {
    (void)name, (void)status;
}
