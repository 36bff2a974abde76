/* Exact draws from conjugate conditionals. */
#pragma once

#include "runtime/conditionals.h"

/* Consumes the update's coefficients. Returns false, with the state unchanged, if they make no
 * proper distribution. */
bool exact_draw(const update *update, double *coefficients, random_stream *random, double *state);

static inline double within(interval range, double value) {
    return value < range.low ? range.low : value > range.high ? range.high : value;
}
