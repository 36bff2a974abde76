/* Exact draws from conjugate conditionals. */
#pragma once

#include "runtime/model/conditionals.h"

/* Consumes a prepared update's coefficients. Returns false, with the state unchanged, if they make
 * no proper distribution. */
bool exact_draw(const conditionals *all, conditional_space *space, size_t index,
                double *coefficients, random_stream *random);

static inline double within(interval range, double value) {
    return value < range.low ? range.low : value > range.high ? range.high : value;
}
