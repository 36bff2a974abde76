/* The transforms between a position and a value with constant bounds, as in Stan. */
#pragma once

#include "runtime/model/model.h"

#include <math.h>

static inline bool bounds_are_open(interval bounds) {
    return isinf(bounds.low) && isinf(bounds.high);
}

static inline double bounds_value(interval bounds, double position) {
    if (isinf(bounds.low))
        return isinf(bounds.high) ? position : bounds.high - exp(position);
    if (isinf(bounds.high))
        return bounds.low + exp(position);
    return bounds.low + (bounds.high - bounds.low) / (1 + exp(-position));
}

static inline double bounds_position(interval bounds, double value) {
    if (isinf(bounds.low))
        return isinf(bounds.high) ? value : log(bounds.high - value);
    if (isinf(bounds.high))
        return log(value - bounds.low);
    return log((value - bounds.low) / (bounds.high - value));
}

/* The slope of the value by the position, up to a constant factor. */
static inline double bounds_slope(interval bounds, double value) {
    return (isinf(bounds.low) ? 1 : value - bounds.low) *
           (isinf(bounds.high) ? 1 : bounds.high - value);
}
