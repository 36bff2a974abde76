/* OpenBLAS, linked as a shared library. It must be a build that several threads may call, as those
 * of Fedora, conda-forge and Homebrew are. */
#include "base/platform/platform.h"

#include <cblas.h>
#include <pthread.h>

/* Its sums would round differently with the number of cores. */
static void keep_to_one_thread(void) {
    openblas_set_num_threads(1);
}

bool platform_prepare_blas(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    return pthread_once(&once, keep_to_one_thread) == 0;
}
