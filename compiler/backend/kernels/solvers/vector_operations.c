/* A state has few elements, so most of an implicit step goes on calls to SUNDIALS's vector
 * operations, which Debian builds with no optimisation. These replace those that its solvers use in
 * every step. Any output may be one of the inputs, but that of a combination only the first. */
#include "compiler/backend/kernels/solvers/vector_operations.h"

#include <math.h>

#define EACH_ELEMENT(i, vector) for (sunindextype i = 0; i < NV_LENGTH_S(vector); i++)

static void linear_sum(double a, N_Vector x, double b, N_Vector y, N_Vector z) {
    EACH_ELEMENT(i, z) NV_Ith_S(z, i) = a * NV_Ith_S(x, i) + b * NV_Ith_S(y, i);
}

static void scale(double c, N_Vector x, N_Vector z) {
    EACH_ELEMENT(i, z) NV_Ith_S(z, i) = c * NV_Ith_S(x, i);
}

static void fill(double c, N_Vector z) {
    EACH_ELEMENT(i, z) NV_Ith_S(z, i) = c;
}

static void magnitudes(N_Vector x, N_Vector z) {
    EACH_ELEMENT(i, z) NV_Ith_S(z, i) = fabs(NV_Ith_S(x, i));
}

static void invert(N_Vector x, N_Vector z) {
    EACH_ELEMENT(i, z) NV_Ith_S(z, i) = 1 / NV_Ith_S(x, i);
}

static void shift(N_Vector x, double b, N_Vector z) {
    EACH_ELEMENT(i, z) NV_Ith_S(z, i) = NV_Ith_S(x, i) + b;
}

static double weighted_norm(N_Vector x, N_Vector weights) {
    double squares = 0;
    EACH_ELEMENT(i, x) {
        double weighted = NV_Ith_S(x, i) * NV_Ith_S(weights, i);
        squares += weighted * weighted;
    }
    return sqrt(squares / (double)NV_LENGTH_S(x));
}

static int combine(int count, double *c, N_Vector *x, N_Vector z) {
    scale(c[0], x[0], z);
    for (int k = 1; k < count; k++)
        linear_sum(c[k], x[k], 1, z, z);
    return 0;
}

static int linear_sums(int count, double a, N_Vector *x, double b, N_Vector *y, N_Vector *z) {
    for (int k = 0; k < count; k++)
        linear_sum(a, x[k], b, y[k], z[k]);
    return 0;
}

static int scale_each(int count, double *c, N_Vector *x, N_Vector *z) {
    for (int k = 0; k < count; k++)
        scale(c[k], x[k], z[k]);
    return 0;
}

static int fill_each(int count, double c, N_Vector *z) {
    for (int k = 0; k < count; k++)
        fill(c, z[k]);
    return 0;
}

static int weighted_norms(int count, N_Vector *x, N_Vector *weights, double *norms) {
    for (int k = 0; k < count; k++)
        norms[k] = weighted_norm(x[k], weights[k]);
    return 0;
}

static int add_multiples(int count, double *a, N_Vector x, N_Vector *y, N_Vector *z) {
    for (int k = 0; k < count; k++)
        linear_sum(a[k], x, 1, y[k], z[k]);
    return 0;
}

static int add_multiples_of_each(int count, int multiples, double *a, N_Vector *x, N_Vector **y,
                                 N_Vector **z) {
    for (int k = 0; k < multiples; k++)
        linear_sums(count, a[k], x, 1, y[k], z[k]);
    return 0;
}

void vector_operations_install(N_Vector vector) {
    N_Vector_Ops ops = vector->ops;
    ops->nvlinearsum = linear_sum;
    ops->nvscale = scale;
    ops->nvconst = fill;
    ops->nvabs = magnitudes;
    ops->nvinv = invert;
    ops->nvaddconst = shift;
    ops->nvwrmsnorm = weighted_norm;
    ops->nvlinearcombination = combine;
    ops->nvlinearsumvectorarray = linear_sums;
    ops->nvscalevectorarray = scale_each;
    ops->nvconstvectorarray = fill_each;
    ops->nvwrmsnormvectorarray = weighted_norms;
    ops->nvscaleaddmulti = add_multiples;
    ops->nvscaleaddmultivectorarray = add_multiples_of_each;
}
