/* Arithmetic modulo a prime of 63 bits, in Montgomery's form. The prime has no pattern in its bits,
 * so that no two numbers that a person would write are congruent. */
#pragma once

#include <stdint.h>

typedef uint64_t residue;

#define RESIDUE_PRIME 0x6a09e667f3bcc91dU
#define RESIDUE_ONE 0x2bec333018866dc6U           /* 2^64 */
#define RESIDUE_RADIX_SQUARED 0x27fc381648eaa576U /* 2^128 */
#define RESIDUE_REDUCER 0xe5b2945796ddbecbU       /* Minus the prime's inverse, modulo 2^64. */

static inline residue residue_add(residue a, residue b) {
    return a + b >= RESIDUE_PRIME ? a + b - RESIDUE_PRIME : a + b;
}

static inline residue residue_subtract(residue a, residue b) {
    return a >= b ? a - b : a + RESIDUE_PRIME - b;
}

static inline residue residue_negate(residue a) {
    return residue_subtract(0, a);
}

static inline residue residue_multiply(residue a, residue b) {
    __uint128_t product = (__uint128_t)a * b;
    uint64_t multiple = (uint64_t)product * RESIDUE_REDUCER;
    return residue_add((residue)((product + (__uint128_t)multiple * RESIDUE_PRIME) >> 64), 0);
}

static inline residue residue_of_count(uint64_t count) {
    return residue_multiply(count % RESIDUE_PRIME, RESIDUE_RADIX_SQUARED);
}

static inline residue residue_power(residue base, uint64_t power) {
    residue result = RESIDUE_ONE;
    for (; power; power >>= 1, base = residue_multiply(base, base))
        result = power & 1 ? residue_multiply(result, base) : result;
    return result;
}

/* The inverse of zero is zero. */
static inline residue residue_invert(residue a) {
    return residue_power(a, RESIDUE_PRIME - 2);
}

/* The same for a residue and its negative. */
static inline residue residue_magnitude(residue a) {
    return a > RESIDUE_PRIME / 2 ? RESIDUE_PRIME - a : a;
}

/* A function with no algebraic structure, and another for each salt. */
residue residue_hash(uint64_t value, uint64_t salt);
/* A finite double is a fraction, and this is its exact value. */
residue residue_of_real(double value);
