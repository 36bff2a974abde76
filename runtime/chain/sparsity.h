/* Finds which outputs of a sparse function move with which of its inputs, from few calls. */
#pragma once

#include "base/job.h"

/* An output that moves with more inputs than this may be given up on. */
enum { SPARSITY_MOST_INPUTS = 128 };

typedef struct {
    const double *inputs, *outputs; /* Where the function is probed, and its value there. */
    size_t input_count, output_count;
    size_t width; /* The numbers in one output. */
    double most_calls;
    void *context;
    /* Returns the outputs, or NULL if the function fails. */
    const double *(*call)(void *context, const double *inputs);
    /* Hears that an output became this when one input alone moved by the step. */
    void (*note)(void *context, size_t output, size_t input, const double *value, double step);
} sparse_function;

/* Returns a flag for each output that was given up on, and whose notes are incomplete; or NULL if
 * the work would be too great. The calls for a hierarchy grow with the logarithm of its size. */
const bool *sparsity_find(job *job, const sparse_function *function);
