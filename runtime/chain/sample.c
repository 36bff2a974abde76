#include "runtime/chain/sample.h"

#include <string.h>

/* Successive rows belong to successive chains. */
static void remove_means(const warmup_sample *sample, double *rows, size_t groups, double *mean) {
    size_t stride = sample->stride;
    double share = (double)groups / (double)sample->count;
    for (size_t group = 0; group < groups; group++) {
        memset(mean, 0, stride * sizeof *mean);
        for (size_t row = group; row < sample->count; row += groups)
            vector_add_scaled(mean, share, rows + row * stride, stride);
        for (size_t row = group; row < sample->count; row += groups)
            vector_add_scaled(rows + row * stride, -1, mean, stride);
    }
}

VECTORISED warmup_sample sample_new(job *job, const window *window, const centring *centring,
                                    bool are_apart) {
    size_t stride = window->chains[0]->stride, count = window->length * window->chain_count;
    warmup_sample made = {.dimension = window->chains[0]->dimension,
                          .stride = stride,
                          .count = count,
                          .training_count = count * 2 / 3,
                          .coordinates = JOB_BLOCK(job, double, count *stride),
                          .gradients = JOB_BLOCK(job, double, count *stride)};
    double *scratch = vectors_new(job, CENTRING_VECTORS, stride);
    for (size_t row = 0; row < count; row++) {
        const history *chain = window->chains[row % window->chain_count];
        size_t age = window->length - 1 - row / window->chain_count;
        double *coordinates = made.coordinates + row * stride;
        double *gradient = made.gradients + row * stride;
        if (centring) {
            centring_invert(centring, history_position(chain, age), coordinates, scratch);
            centring_pull_back(centring, scratch, history_gradient(chain, age), gradient);
        } else {
            memcpy(coordinates, history_position(chain, age), stride * sizeof(double));
            memcpy(gradient, history_gradient(chain, age), stride * sizeof(double));
        }
    }
    size_t groups = are_apart ? window->chain_count : 1;
    remove_means(&made, made.coordinates, groups, scratch);
    remove_means(&made, made.gradients, groups, scratch);
    return made;
}

VECTORISED double *sample_squares(job *job, const warmup_sample *sample, const double *rows) {
    double *squares = vectors_new(job, 1, sample->stride);
    for (size_t row = 0; row < sample->count; row++, rows += sample->stride)
        for (size_t i = 0; i < sample->stride; i += VECTOR_LANES)
            LANES(squares, i) += LANES(rows, i) * LANES(rows, i);
    return squares;
}
