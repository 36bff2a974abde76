/* Double-double arithmetic: a real with about 32 digits, as the unrounded sum of two doubles. Each
 * operation finds its own rounding error exactly, by Knuth's two-sum or by a fused multiply-add,
 * and keeps it in the low part. Errors are relative to the operands, as for a sum of doubles. */
#pragma once

#include <math.h>

typedef struct {
    double high, low; /* The first is the value, rounded. */
} wide;

static inline wide wide_of(double x) {
    return (wide){x, 0};
}

/* The correction is far smaller than the value, unless that has cancelled. */
static inline wide wide_corrected(double value, double correction) {
    if (!isfinite(value))
        return wide_of(value);
    double high = value + correction;
    return (wide){high, correction - (high - value)};
}

static inline wide wide_negate(wide x) {
    return (wide){-x.high, -x.low};
}

static inline wide wide_add(wide x, wide y) {
    double sum = x.high + y.high, taken = sum - x.high;
    return wide_corrected(sum, ((x.high - (sum - taken)) + (y.high - taken)) + (x.low + y.low));
}

static inline wide wide_multiply(wide x, wide y) {
    double product = x.high * y.high;
    return wide_corrected(product,
                          fma(x.high, y.high, -product) + (x.high * y.low + x.low * y.high));
}

/* x - y z */
static inline wide wide_less_product(wide x, wide y, wide z) {
    return wide_add(x, wide_negate(wide_multiply(y, z)));
}

static inline wide wide_divide(wide x, wide y) {
    double quotient = x.high / y.high;
    if (quotient == 0)
        return wide_of(quotient);
    return wide_corrected(quotient, wide_less_product(x, y, wide_of(quotient)).high / y.high);
}

static inline wide wide_sqrt(wide x) {
    wide root = wide_of(sqrt(x.high));
    if (root.high == 0)
        return root;
    return wide_corrected(root.high, wide_less_product(x, root, root).high / (2 * root.high));
}
