#include "compiler/kernels/algebra/dense.h"

#include <cblas.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

/* The serial build of OpenBLAS hands out its work buffers from one table with no lock, so two
 * chains could be given the same buffer. The linker sends its calls through these. */
static pthread_mutex_t buffer_table_lock = PTHREAD_MUTEX_INITIALIZER;

void *__real_blas_memory_alloc(int position);
void __real_blas_memory_free(void *buffer);

void *__wrap_blas_memory_alloc(int position) {
    pthread_mutex_lock(&buffer_table_lock);
    void *buffer = __real_blas_memory_alloc(position);
    pthread_mutex_unlock(&buffer_table_lock);
    return buffer;
}

void __wrap_blas_memory_free(void *buffer) {
    pthread_mutex_lock(&buffer_table_lock);
    __real_blas_memory_free(buffer);
    pthread_mutex_unlock(&buffer_table_lock);
}

/* A build of OpenBLAS for one processor has neither. */
__attribute__((weak)) void __real_gotoblas_dynamic_init(void);
__attribute__((weak)) void gotoblas_dynamic_quit(void);

/* OpenBLAS takes QEMU's default processor, which many virtual machines have, for an early Opteron,
 * and would stop on its first 3DNow! instruction. Only the environment can overrule its choice. */
void __wrap_gotoblas_dynamic_init(void) {
    __real_gotoblas_dynamic_init();
#ifdef __x86_64__
    unsigned unused, features;
    if (strncmp(openblas_get_corename(), "Opteron", strlen("Opteron")) != 0 ||
        !__get_cpuid(0x80000001, &unused, &unused, &unused, &features) || features & bit_3DNOW ||
        setenv("OPENBLAS_CORETYPE", "Prescott", true) != 0)
        return;
    gotoblas_dynamic_quit();
    __real_gotoblas_dynamic_init();
    unsetenv("OPENBLAS_CORETYPE");
#endif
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

dense dense_new(machine *machine, int64_t rows, int64_t columns) {
    return dense_of(kernel_reals(machine, (size_t)(rows * columns)), rows, columns);
}

static CBLAS_TRANSPOSE orientation(dense a) {
    return a.is_transposed ? CblasTrans : CblasNoTrans;
}

/* The distance from one element of a column to the next. */
static int step_down(dense a) {
    return a.is_transposed ? a.stride : 1;
}

void dense_copy(dense to, dense from) {
    for (int j = 0; j < to.columns; j++)
        cblas_dcopy(to.rows, dense_at(from, 0, j), step_down(from), dense_at(to, 0, j), 1);
}

void dense_add(dense to, double scale, dense from) {
    for (int j = 0; to.values && j < to.columns; j++)
        cblas_daxpy(to.rows, scale, dense_at(from, 0, j), step_down(from), dense_at(to, 0, j), 1);
}

static void multiply_column(dense y, double keep, double scale, dense a, dense x) {
    dense stored = a.is_transposed ? dense_transpose(a) : a;
    cblas_dgemv(CblasColMajor, orientation(a), stored.rows, stored.columns, scale, a.values,
                a.stride, x.values, step_down(x), keep, y.values, step_down(y));
}

void dense_multiply(dense c, double keep, double scale, dense a, dense b) {
    if (!c.values || dense_size(c) == 0)
        return;
    if (a.columns == 1 && keep == 1)
        cblas_dger(CblasColMajor, c.rows, c.columns, scale, a.values, step_down(a), b.values,
                   step_down(dense_transpose(b)), c.values, c.stride);
    else if (a.columns > 0 && c.columns == 1)
        multiply_column(c, keep, scale, a, b);
    else if (a.columns > 0 && c.rows == 1)
        multiply_column(dense_transpose(c), keep, scale, dense_transpose(b), dense_transpose(a));
    else
        cblas_dgemm(CblasColMajor, orientation(a), orientation(b), c.rows, c.columns, a.columns,
                    scale, a.values, a.stride, b.values, b.stride, keep, c.values, c.stride);
}

void dense_square(dense c, double keep, double scale, dense a) {
    cblas_dsyrk(CblasColMajor, CblasLower, orientation(a), c.rows, a.columns, scale, a.values,
                a.stride, keep, c.values, c.stride);
}

void dense_solve_left(dense b, dense l) {
    if (b.columns == 1)
        cblas_dtrsv(CblasColMajor, CblasLower, orientation(l), CblasNonUnit, b.rows, l.values,
                    l.stride, b.values, 1);
    else
        cblas_dtrsm(CblasColMajor, CblasLeft, CblasLower, orientation(l), CblasNonUnit, b.rows,
                    b.columns, 1, l.values, l.stride, b.values, b.stride);
}

void dense_mirror_lower(dense a) {
    for (int j = 0; j < a.columns; j++)
        for (int i = 0; i < j; i++)
            *dense_at(a, i, j) = *dense_at(a, j, i);
}

void dense_zero_upper(dense a) {
    for (int j = 1; j < a.columns; j++)
        memset(dense_at(a, 0, j), 0, (size_t)MIN(j, a.rows) * sizeof(double));
}
