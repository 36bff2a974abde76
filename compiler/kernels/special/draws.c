#include "compiler/kernels/special/special.h"

double special_uniform_draw(random_stream *stream, const double *x) {
    (void)x;
    return random_uniform(stream);
}

double special_normal_draw(random_stream *stream, const double *x) {
    (void)x;
    return random_normal(stream);
}
