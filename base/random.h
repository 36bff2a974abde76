/* Seeded random streams. Each chain and purpose has its own, so draws do not depend on threads. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t state[4];
} random_stream;

typedef enum {
    RANDOM_DATA,
    RANDOM_START,
    RANDOM_SAMPLER,
    RANDOM_OUTPUT,
    RANDOM_SEARCH,
    RANDOM_GUIDE
} random_purpose;

random_stream random_seeded(uint64_t seed, uint64_t chain, random_purpose purpose);
uint64_t random_bits(random_stream *stream);
/* From 0 to count - 1. The bias is of the order of count / 2^64. */
static inline uint64_t random_below(random_stream *stream, uint64_t count) {
    return random_bits(stream) % count;
}
/* In the open interval (0, 1). */
double random_uniform(random_stream *stream);
double random_normal(random_stream *stream);
void random_fill_normal(random_stream *stream, double *values, size_t count);
/* Makes a normal of each random word. The stream serves the few that need more. */
void random_normals(random_stream *stream, const uint64_t *words, double *values, size_t count);
/* With a shape of at least 1, and a rate of 1. */
double random_gamma(random_stream *stream, double shape);
/* The logarithm of such a draw, for any positive shape; it never underflows. */
double random_log_gamma(random_stream *stream, double shape);
/* Chooses among log weights that lie a stride apart, and overwrites them. NaN counts as no weight.
 * Gives the chosen one's share of the total, which is NaN if none has any weight. */
size_t random_choice(random_stream *stream, double *log_weights, size_t count, size_t stride,
                     double *share);
