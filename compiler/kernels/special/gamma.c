#include "compiler/kernels/special/special.h"

#include <math.h>

double special_tgamma(const double *x) {
    return tgamma(x[0]);
}
