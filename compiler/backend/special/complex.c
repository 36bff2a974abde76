/* The complex functions whose branch cuts, infinities and accuracy are best left to libm. */
#include "compiler/backend/special/special.h"

#include <complex.h>

static double part_of(double _Complex (*function)(double _Complex), const double *x) {
    double _Complex result = function(__builtin_complex(x[0], x[1]));
    return x[2] == 0 ? creal(result) : cimag(result);
}

double special_complex_sqrt(const double *x) {
    return part_of(csqrt, x);
}

double special_complex_tanh(const double *x) {
    return part_of(ctanh, x);
}

double special_complex_asin(const double *x) {
    return part_of(casin, x);
}

double special_complex_acos(const double *x) {
    return part_of(cacos, x);
}

double special_complex_acosh(const double *x) {
    return part_of(cacosh, x);
}

double special_complex_atanh(const double *x) {
    return part_of(catanh, x);
}
