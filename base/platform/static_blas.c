/* OpenBLAS, linked statically. GNU's linkers can send the calls between its files through the
 * wrappers here, which mend its handling of memory, threads and its choice of kernels. */
#include "base/platform/platform.h"

#include <cblas.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

/* OpenBLAS's table has 50 places or more. */
enum { MOST_BUFFERS = 48, BUFFER_BYTES = PLATFORM_BLAS_BYTES };

/* The serial build keeps that table for the whole process, with no lock, so two chains could be
 * given the same buffer. A thread that cannot have another waits for its turn. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_spare;
    int made, lent;
    // NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables)
} buffers = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, 0};

void *__real_blas_memory_alloc(int position);
void __real_blas_memory_free(void *buffer);

static bool has_room_for_buffer(void) {
    void *trial =
        mmap(NULL, BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return trial != MAP_FAILED && munmap(trial, BUFFER_BYTES) == 0;
}

bool platform_prepare_blas(void) {
    pthread_mutex_lock(&buffers.lock);
    if (!buffers.made && has_room_for_buffer()) {
        __real_blas_memory_free(__real_blas_memory_alloc(0));
        buffers.made = 1;
    }
    bool has_buffer = buffers.made > 0;
    pthread_mutex_unlock(&buffers.lock);
    return has_buffer;
}

void *__wrap_blas_memory_alloc(int position) {
    pthread_mutex_lock(&buffers.lock);
    if (buffers.lent == buffers.made &&
        (!buffers.made || (buffers.made < MOST_BUFFERS && has_room_for_buffer())))
        buffers.made++;
    while (buffers.lent == buffers.made)
        pthread_cond_wait(&buffers.has_spare, &buffers.lock);
    buffers.lent++;
    void *buffer = __real_blas_memory_alloc(position);
    pthread_mutex_unlock(&buffers.lock);
    return buffer;
}

void __wrap_blas_memory_free(void *buffer) {
    pthread_mutex_lock(&buffers.lock);
    __real_blas_memory_free(buffer);
    buffers.lent--;
    pthread_cond_signal(&buffers.has_spare);
    pthread_mutex_unlock(&buffers.lock);
}

/* A threaded build would start a thread and map a buffer for each core as it is loaded, and its
 * sums would round differently with the number of cores. */
int __wrap_openblas_num_threads_env(void) {
    return 1;
}

int __wrap_blas_thread_init(void) {
    return 0;
}

/* A build of OpenBLAS for one processor has neither. */
__attribute__((weak)) void __real_gotoblas_dynamic_init(void);
__attribute__((weak)) void gotoblas_dynamic_quit(void);

#ifdef __x86_64__
static bool is_core(const char *prefix) {
    return strncmp(openblas_get_corename(), prefix, strlen(prefix)) == 0;
}

/* OpenBLAS goes by a processor's model number, so one that is newer than the library gets slow
 * kernels, and so does every Zen with AVX-512. It also takes QEMU's default processor, which many
 * virtual machines have, for an early Opteron, and would stop on its first 3DNow! instruction. */
static const char *better_core(void) {
    unsigned unused, features;
    __builtin_cpu_init();
    if (is_core("Opteron") && __get_cpuid(0x80000001, &unused, &unused, &unused, &features) &&
        !(features & bit_3DNOW))
        return "Prescott";
    if (getenv("OPENBLAS_CORETYPE") || is_core("SkylakeX") || is_core("Cooperlake") ||
        is_core("Sapphire"))
        return NULL;
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw"))
        return "SkylakeX";
    bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    return has_avx2 && (is_core("Prescott") || is_core("Barcelona")) ? "Haswell" : NULL;
}
#else
static const char *better_core(void) {
    return NULL;
}
#endif

/* Only the environment can overrule OpenBLAS's choice. */
void __wrap_gotoblas_dynamic_init(void) {
    __real_gotoblas_dynamic_init();
    const char *core = better_core();
    if (!core || setenv("OPENBLAS_CORETYPE", core, true) != 0)
        return;
    gotoblas_dynamic_quit();
    __real_gotoblas_dynamic_init();
    unsetenv("OPENBLAS_CORETYPE");
}

/* This is all that LAPACK uses of the Fortran runtime, whose static build cannot go into a shared
 * library. Fortran pads a string with spaces. */
void _gfortran_concat_string(size_t length, char *joined, size_t first_length, const char *first,
                             size_t second_length, const char *second) {
    first_length = MIN(first_length, length);
    memset(joined, ' ', length);
    memcpy(joined, first, first_length);
    memcpy(joined + first_length, second, MIN(second_length, length - first_length));
}
