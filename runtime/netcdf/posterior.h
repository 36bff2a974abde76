/* Draws from InferenceData. */
#pragma once

#include "runtime/draws/draws.h"
#include "runtime/netcdf/inference_data.h"

/* ArviZ's name for each of the sampler's values. */
extern const char *const posterior_stat_names[STAT_COUNT];

/* Reads the posterior group or, if there is none, the prior. The verdict is the record that an
 * export left in that group, or NULL. */
draws *posterior_read(job *job, const inference_data *data, bool *is_prior, const char **verdict);

/* An array with a value of some shape for each draw, whatever the order of its dimensions. */
typedef struct {
    const double *values;
    size_t chain_count, length;
    size_t chain_stride, draw_stride;
    shape shape;
    const size_t *offsets; /* Of each element within a draw; the first index varies fastest. */
} drawn_array;

/* An array without the dimensions "chain" and "draw" has no chains. */
drawn_array posterior_describe(job *job, const mapped_array *array);

static inline const double *posterior_draw(const drawn_array *array, size_t chain, size_t draw) {
    return array->values + chain * array->chain_stride + draw * array->draw_stride;
}
