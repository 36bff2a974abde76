#include "runtime/chain/directions.h"

#include "base/blas.h"

#include <gsl/gsl_eigen.h>
#include <math.h>
#include <string.h>

enum { SUBSPACE_PASSES = 2 };
#define RIDGE 1e-11

/* Its rows are padded vectors. */
typedef struct {
    size_t rows, columns, stride;
    double *values;
} matrix;

static matrix matrix_new(job *job, size_t rows, size_t columns) {
    size_t stride = vector_stride(columns);
    return (matrix){rows, columns, stride, vectors_new(job, rows, stride)};
}

static double *row_of(matrix a, size_t row) {
    return a.values + row * a.stride;
}

/* Adds sign * a' b to the sum. */
VECTORISED static void add_cross(matrix sum, double sign, matrix a, matrix b) {
    for (size_t k = 0; k < a.rows; k++)
        for (size_t i = 0; i < a.columns; i++)
            vector_add_scaled(row_of(sum, i), sign * row_of(a, k)[i], row_of(b, k), b.stride);
}

/* a' b */
static matrix cross(job *job, matrix a, matrix b) {
    matrix product = matrix_new(job, a.columns, b.columns);
    add_cross(product, 1, a, b);
    return product;
}

/* a b' */
VECTORISED static matrix project(job *job, matrix a, matrix b) {
    matrix product = matrix_new(job, a.rows, b.rows);
    for (size_t i = 0; i < a.rows; i++)
        for (size_t j = 0; j < b.rows; j++)
            row_of(product, i)[j] = vector_dot(row_of(a, i), row_of(b, j), a.stride);
    return product;
}

/* Gram-Schmidt, twice over for accuracy. A row that depends on the earlier ones becomes zero. */
VECTORISED static void orthonormalise(matrix a) {
    for (size_t i = 0; i < a.rows; i++) {
        double *row = row_of(a, i), before = vector_dot(row, row, a.stride);
        for (size_t j = 0; j < 2 * i; j++) {
            const double *earlier = row_of(a, j % i);
            vector_add_scaled(row, -vector_dot(row, earlier, a.stride), earlier, a.stride);
        }
        double after = vector_dot(row, row, a.stride);
        double factor = after > 1e-28 * before ? 1 / sqrt(after) : 0;
        for (size_t k = 0; k < a.stride; k += VECTOR_LANES)
            LANES(row, k) *= factor;
    }
}

/* Subspace iteration on Cov(draw) - Cov(gradient). Where the posterior is already white, a draw is
 * minus its gradient, so the sampling noise of the two cancels. */
static matrix find_subspace(job *job, matrix draws, matrix gradients, size_t count) {
    matrix basis = matrix_new(job, count, draws.columns);
    for (size_t k = 0; k < draws.rows; k++) {
        vector_add_scaled(row_of(basis, k % count), 1, row_of(draws, k), basis.stride);
        vector_add_scaled(row_of(basis, k % count), 1, row_of(gradients, k), basis.stride);
    }
    for (int pass = 0; pass < SUBSPACE_PASSES; pass++) {
        orthonormalise(basis);
        matrix of_draws = project(job, draws, basis), of_gradients = project(job, gradients, basis);
        memset(basis.values, 0, count * basis.stride * sizeof *basis.values);
        add_cross(basis, 1, of_draws, draws);
        add_cross(basis, -1, of_gradients, gradients);
    }
    orthonormalise(basis);
    return basis;
}

static double *decompose(job *job, matrix a) {
    size_t size = a.rows;
    if (!isfinite(vector_dot(a.values, a.values, size * a.stride)))
        return NULL;
    blas_require(job);
    double *values = JOB_ARRAY(job, double, 5 * size);
    gsl_eigen_symmv_workspace work = {size, values + size, values + 2 * size, values + 3 * size,
                                      values + 4 * size};
    gsl_matrix_view input = gsl_matrix_view_array_with_tda(a.values, size, size, a.stride);
    gsl_matrix_view vectors = gsl_matrix_view_array(JOB_ARRAY(job, double, size *size), size, size);
    gsl_vector_view output = gsl_vector_view_array(values, size);
    gsl_eigen_symmv(&input.matrix, &output.vector, &vectors.matrix, &work);
    gsl_matrix_transpose_memcpy(&input.matrix, &vectors.matrix);
    return values;
}

const double *directions_decompose(job *job, double *rows, size_t size) {
    return decompose(job, (matrix){size, size, vector_stride(size), rows});
}

/* Scales each eigenvector by a power of its eigenvalue, kept clear of zero. */
static matrix weigh(job *job, matrix vectors, const double *values, double power) {
    matrix weighed = matrix_new(job, vectors.rows, vectors.columns);
    double greatest = 0;
    for (size_t k = 0; k < vectors.rows; k++)
        greatest = fmax(greatest, values[k]);
    for (size_t k = 0; k < vectors.rows; k++)
        vector_add_scaled(row_of(weighed, k), pow(fmax(values[k], RIDGE * greatest), power),
                          row_of(vectors, k), vectors.stride);
    return weighed;
}

/* With Cov(gradient) = F' F, S is inverse(F) sqrt(F Cov(draw) F') inverse(F)'. */
static bool solve(job *job, matrix draws, matrix gradients, matrix *axes) {
    matrix stiff = cross(job, gradients, gradients);
    const double *stiffnesses = decompose(job, stiff);
    if (!stiffnesses)
        return false;
    matrix whitened = project(job, draws, weigh(job, stiff, stiffnesses, 0.5));
    matrix middle = cross(job, whitened, whitened);
    const double *widths = decompose(job, middle);
    if (!widths)
        return false;
    matrix half = weigh(job, middle, widths, 0.25), inverse = weigh(job, stiff, stiffnesses, -0.5);
    *axes = cross(job, inverse, cross(job, cross(job, half, half), inverse));
    return decompose(job, *axes) != NULL;
}

const double *directions_find(job *job, const warmup_sample *sample, size_t count) {
    matrix draws = {sample->training_count, sample->dimension, sample->stride, sample->coordinates};
    matrix gradients = draws, axes;
    gradients.values = sample->gradients;
    if (count == sample->dimension)
        return solve(job, draws, gradients, &axes) ? axes.values : NULL;

    matrix basis = find_subspace(job, draws, gradients, count);
    if (!solve(job, project(job, draws, basis), project(job, gradients, basis), &axes))
        return NULL;
    matrix found = matrix_new(job, count, sample->dimension);
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < count; k++)
            vector_add_scaled(row_of(found, i), row_of(axes, i)[k], row_of(basis, k), basis.stride);
    /* A zero row of the basis would leave these less than orthonormal. */
    orthonormalise(found);
    return found.values;
}

double directions_cost(const warmup_sample *sample, size_t count) {
    double size = (double)count;
    double products = count == sample->dimension ? 4 : 4 * SUBSPACE_PASSES + 3;
    return 30 * size * size * size +
           products * (double)sample->training_count * (double)sample->stride * size / 2;
}
