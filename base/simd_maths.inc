/* exp, expm1, log and log1p of ordinary arguments, within two units in the last place. Densities
 * spend most of their time in these, and leaving every other argument to SLEEF lets them be short
 * enough to overlap. The polynomials are Chebyshev interpolants on the reduced ranges. */

#define IN_LINE static inline __attribute__((always_inline))

#if HAS_FMA
#define MULTIPLY_ADD(x, y, z) FUSED(x, y, z)
#else
#define MULTIPLY_ADD(x, y, z) ((x) * (y) + (z))
#endif

/* The first part of log 2 has so few bits that its product with an exponent is exact. */
static const double LOG2_HIGH = 0x1.62e42fefa2000p-1, LOG2_LOW = 0x1.9ef35793c7673p-41;
enum { FRACTION_BITS = 52, EXPONENT_BIAS = 1023 };

/* Even and odd terms are summed separately, which halves the dependency chain. */
IN_LINE reals polynomial(const double *factors, size_t count, reals x, reals square) {
    reals halves[2] = {SPREAD_REAL(factors[count - 2]), SPREAD_REAL(factors[count - 1])};
    _Pragma("GCC unroll 16") for (size_t i = count - 2; i-- > 0;) {
        reals *half = &halves[(count - i) % 2];
        *half = MULTIPLY_ADD(*half, square, SPREAD_REAL(factors[i]));
    }
    return MULTIPLY_ADD(halves[1 - count % 2], x, halves[count % 2]);
}

/* Writes x as k log 2 + r. Returns expm1(r), and sets scale to 2^k. */
IN_LINE reals reduce_exponent(reals x, reals *scale) {
    static const double factors[] = {0.5000000000000001,     0.16666666666666669,
                                     0.04166666666662413,    0.008333333333330062,
                                     0.0013888888917213717,  0.00019841269863053618,
                                     2.4801521295954376e-05, 2.7557268459997064e-06,
                                     2.7620088445409746e-07, 2.510038549551032e-08};
    /* Adding this rounds to a whole number, and leaves that in the low bits with the bias. */
    const reals rounder = SPREAD_REAL(0x1.8p52 + EXPONENT_BIAS);
    reals shifted = MULTIPLY_ADD(x, SPREAD_REAL(M_LOG2E), rounder), k = shifted - rounder;
    reals high = MULTIPLY_ADD(k, SPREAD_REAL(-LOG2_HIGH), x);
    reals r = MULTIPLY_ADD(k, SPREAD_REAL(-LOG2_LOW), high), square = r * r;
    *scale = (reals)((words)shifted << FRACTION_BITS);
    return MULTIPLY_ADD(polynomial(factors, COUNT_OF(factors), r, square), square, r);
}

IN_LINE reals ordinary_exp(reals x, ints *is_ordinary) {
    reals scale, excess = reduce_exponent(x, &scale);
    ints vanishes = (ints)(x < SPREAD_REAL(-746.0));
    *is_ordinary = vanishes | (ints)((reals)((ints)x & INT64_MAX) < SPREAD_REAL(700.0));
    return (reals)(~vanishes & (ints)MULTIPLY_ADD(scale, excess, scale));
}

IN_LINE reals ordinary_expm1(reals x, ints *is_ordinary) {
    reals scale, excess = reduce_exponent(x, &scale), size = (reals)((ints)x & INT64_MAX);
    *is_ordinary = (ints)(size < SPREAD_REAL(700.0)) & (ints)(size > (reals){0});
    return MULTIPLY_ADD(scale, excess, scale - 1);
}

/* Finds the k that brings x / 2^k between the root of a half and the root of 2. Returns 2^-k. */
IN_LINE reals reduce_logarithm(reals x, reals *k) {
    words offset = (words)SPREAD_REAL(1.0) - (words)SPREAD_REAL(M_SQRT1_2);
    words biased = ((words)x + offset) >> FRACTION_BITS;
    *k = (reals)(biased | (words)SPREAD_REAL(0x1p52)) - (0x1p52 + EXPONENT_BIAS);
    return (reals)((2 * EXPONENT_BIAS - biased) << FRACTION_BITS);
}

/* k log 2 + log1p(f), from log1p(f) = 2 atanh(s) and 2 s = f - s f, where s = f / (2 + f). */
IN_LINE reals finish_logarithm(reals k, reals f) {
    static const double factors[] = {0.666666666666667,   0.39999999999899444, 0.2857142862600327,
                                     0.22222211130259878, 0.18182889455674947, 0.15331710618210773,
                                     0.14616585424888623};
    reals s = f / (f + 2), z = s * s;
    reals rest = MULTIPLY_ADD(polynomial(factors, COUNT_OF(factors), z, z * z), z, -f);
    reals small = MULTIPLY_ADD(s, rest, k * LOG2_LOW);
    return MULTIPLY_ADD(k, SPREAD_REAL(LOG2_HIGH), f + small);
}

IN_LINE reals ordinary_log(reals x, ints *is_ordinary) {
    reals k, scale = reduce_logarithm(x, &k);
    *is_ordinary = (ints)(x > SPREAD_REAL(1e-300)) & (ints)(x < SPREAD_REAL(1e300));
    return finish_logarithm(k, MULTIPLY_ADD(x, scale, SPREAD_REAL(-1.0)));
}

IN_LINE reals ordinary_log1p(reals x, ints *is_ordinary) {
    reals k, scale = reduce_logarithm(x + 1, &k);
    *is_ordinary = (ints)(x > SPREAD_REAL(-1.0)) & (ints)(x < SPREAD_REAL(1e300));
    return finish_logarithm(k, MULTIPLY_ADD(x, scale, scale - 1));
}
