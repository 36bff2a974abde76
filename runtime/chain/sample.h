/* Warm-up draws and their gradients, in the sampler's coordinates and less their means. */
#pragma once

#include "runtime/chain/history.h"

typedef struct {
    size_t dimension, stride;
    size_t count;
    size_t training_count; /* These rows come first; the rest are later draws, held out. */
    double *coordinates, *gradients;
} warmup_sample;

/* The centring may be NULL. Chains that are apart are each measured from their own mean. */
warmup_sample sample_new(job *job, const window *window, const centring *centring, bool are_apart);

/* The sum of each element's squares over the rows. */
double *sample_squares(job *job, const warmup_sample *sample, const double *rows);
