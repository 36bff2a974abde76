/* Vectors of doubles, padded with zeros to whole groups of lanes. Sums run lane by lane in a fixed
 * order, so they give the same bits on every instruction set. */
#pragma once

#include "base/job.h"
#include "base/platform/attributes.h"

enum { VECTOR_LANES = 4, CACHE_LINE = 64 };

typedef double lanes __attribute__((vector_size(VECTOR_LANES * sizeof(double)), aligned(8)));

#define LANES(vector, index) (*(lanes *)((vector) + (index)))
#define LANES_SUM(sums) (((sums)[0] + (sums)[2]) + ((sums)[1] + (sums)[3]))

/* A WIDELY_VECTORISED function loops over so many lanes of an array. The compiler fits that loop to
 * whatever registers there are, and unrolls what is left, so the array stays in them. */
enum { WIDE_LANES = 8 };
#define FOR_WIDE_LANES(lane)                                                                       \
    _Pragma("GCC unroll 4") for (size_t lane = 0; lane < WIDE_LANES; lane++)

static inline double vector_sum_wide(const double sums[WIDE_LANES]) {
    return LANES_SUM(LANES(sums, 0) + LANES(sums, VECTOR_LANES));
}

/* The padded length of a vector. */
static inline size_t vector_stride(size_t dimension) {
    return (dimension + VECTOR_LANES - 1) / VECTOR_LANES * VECTOR_LANES;
}

static inline double vector_dot(const double *a, const double *b, size_t stride) {
    lanes sums = {0};
    for (size_t i = 0; i < stride; i += VECTOR_LANES)
        sums += LANES(a, i) * LANES(b, i);
    return LANES_SUM(sums);
}

static inline void vector_add_scaled(double *sum, double factor, const double *term,
                                     size_t stride) {
    for (size_t i = 0; i < stride; i += VECTOR_LANES)
        LANES(sum, i) += factor * LANES(term, i);
}

/* These two take a count, and need no padding. */
static inline void vector_fill(double *values, size_t count, double value) {
    for (size_t i = 0; i < count; i++)
        values[i] = value;
}

bool vector_is_finite(const double *values, size_t count);

/* These work on the padding too, and the output may be the input. */
void vector_exp(double *out, const double *x, size_t count);
void vector_expm1(double *out, const double *x, size_t count);

/* Zeroed vectors, one after another, that share no cache line with any other allocation. */
static inline double *vectors_new(job *job, size_t count, size_t stride) {
    char *bytes =
        job_alloc(job, count * stride + 2 * (CACHE_LINE / sizeof(double)), sizeof(double));
    return (double *)(bytes + CACHE_LINE - (size_t)bytes % CACHE_LINE);
}
