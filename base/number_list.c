/* Many doubles as their shortest exact text. Writing the draws is most of the time of many fits,
 * and for the sizes that they nearly always have, this is several times quicker than number_write,
 * whose text it matches.
 *
 * A double is scaled by the power of ten that makes the gap g to its neighbours between 1 and 10,
 * which gives it 16 or 17 digits before the point. Any number within g / 2 reads back as it. At
 * most one multiple of 10 is that near, and is then the shortest; otherwise it is the nearest whole
 * number (Giulietti, "The Schubfach way to render doubles", 2020). In our range that power is an
 * exact double, the scaled number is exactly the sum of two (Dekker, 1971), and it has under 48
 * binary places. So every comparison is exact, and no whole number is exactly g / 2 away.
 *
 * Each step is a loop over a batch with no branches, which compilers turn into vector code. */
#include "base/number.h"

#include "base/platform/attributes.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a word's first character is its lowest");

enum { BATCH = 128, EIGHT_DIGITS = 100000000, FRACTION_BITS = 52, EXPONENT_BIAS = 1023 };
/* Sizes between these take no exponent, and their point comes within eight characters. */
#define LEAST_SIZE 0x1p-9
#define MOST_SIZE 0x1p23
#define ZEROS 0x3030303030303030U

/* Each number's 17 digits are the first and two groups of eight. */
typedef struct {
    double values[BATCH], sizes[BATCH], scales[BATCH];
    int32_t upper[BATCH], lower[BATCH]; /* The first is zero for a number left to the writer. */
    uint32_t first[BATCH];
    int32_t exponent[BATCH]; /* The first digit's power of ten. */
    uint32_t eights[2 * BATCH];
    union {
        uint16_t pairs[8 * BATCH];
        uint64_t words[2 * BATCH]; /* The groups, with a byte for each digit. */
    };
    uint64_t head[BATCH], leading_zeros[BATCH];
} digit_batch;

typedef union {
    double real;
    uint64_t bits;
} double_bits;

/* Compilers keep a comparison of doubles as a branch, since it might trap. */
static double if_negative(double test, double a, double b) {
    uint64_t mask = -((double_bits){test}.bits >> 63);
    return (double_bits){.bits = ((double_bits){a}.bits & mask) | ((double_bits){b}.bits & ~mask)}
        .real;
}

/* To even at a tie. */
static double round_small(double x) {
    return x + 0x1.8p52 - 0x1.8p52;
}

static double leading_half(double x) {
    double spread = x * (0x1p27 + 1);
    return spread - (spread - x);
}

static double product_error(double a, double b) {
    double a1 = leading_half(a), a2 = a - a1, b1 = leading_half(b), b2 = b - b1;
    return a1 * b1 - a * b + a1 * b2 + a2 * b1 + a2 * b2;
}

static double power_of_two_below(double size) {
    return (double_bits){.bits = (double_bits){size}.bits >> FRACTION_BITS << FRACTION_BITS}.real;
}

static double scale_further(double scale, double gap, double factor) {
    return if_negative(gap * scale * factor - 10, scale * factor, scale);
}

/* Gives 1 for a value that is left to the writer. Those include whole numbers, and powers of two,
 * whose neighbours are not equally far. */
static double covered_size(double value) {
    double_bits size = {fabs(value)};
    uint64_t is_in_range = -((size.bits - (double_bits){MOST_SIZE}.bits) >> 63) &
                           -(((double_bits){LEAST_SIZE}.bits - size.bits) >> 63);
    size.real = if_negative((double_bits){.bits = is_in_range}.real, size.real, 1);
    size.real = if_negative(power_of_two_below(size.real) - size.real, size.real, 1);
    return if_negative(DBL_MIN - fabs(size.real - round_small(size.real)), size.real, 1);
}

static void find_scale(digit_batch *batch, size_t i) {
    double gap = power_of_two_below(batch->sizes[i]) * 0x1p-52,
           scale = scale_further(1e10, gap, 1e8);
    batch->scales[i] =
        scale_further(scale_further(scale_further(scale, gap, 1e4), gap, 1e2), gap, 1e1);
}

/* The digits are those of upper 10^8 + lower, where the lower part may be negative. */
static void find_shortest(digit_batch *batch, size_t i) {
    double size = batch->sizes[i], scale = batch->scales[i],
           gap = power_of_two_below(size) * 0x1p-52;
    double scaled = size * scale, upper = round_small(scaled * 1e-8), rest = scaled - upper * 1e8;
    double tens = 10 * round_small(rest * 0.1), units = rest - tens + product_error(size, scale);
    double shorter = 10 * round_small(units * 0.1),
           excess = fabs(units - shorter) - gap * scale * 0.5;
    batch->upper[i] = (int32_t)if_negative(DBL_MIN - fabs(size - 1), upper, 0);
    batch->lower[i] = (int32_t)(tens + if_negative(excess, shorter, round_small(units)));
    batch->exponent[i] = (int32_t)((double_bits){scale}.bits >> FRACTION_BITS) - EXPONENT_BIAS;
}

static void group_digits(digit_batch *batch, size_t i) {
    uint32_t borrows = -(uint32_t)(batch->lower[i] < 0), high = (uint32_t)batch->upper[i] + borrows;
    uint32_t low = (uint32_t)batch->lower[i] + (borrows & EIGHT_DIGITS);
    uint32_t is_short = -(uint32_t)(high < EIGHT_DIGITS), carried = low / (EIGHT_DIGITS / 10);
    high += (9 * high + carried) & is_short;
    low += (9 * low - carried * EIGHT_DIGITS) & is_short;
    /* The scale's binary exponent gives its decimal one, as 1233 / 4096 is near log10(2). */
    batch->exponent[i] = 15 - (batch->exponent[i] * 1233 >> 12) + (int32_t)is_short;
    batch->first[i] = high / EIGHT_DIGITS;
    batch->eights[2 * i] = high % EIGHT_DIGITS;
    batch->eights[2 * i + 1] = low;
}

static void split_digits(digit_batch *batch) {
    uint16_t fours[4 * BATCH];
    for (size_t i = 0; i < 2 * (size_t)BATCH; i++) {
        fours[2 * i] = (uint16_t)(batch->eights[i] / 10000);
        fours[2 * i + 1] = (uint16_t)(batch->eights[i] % 10000);
    }
    for (size_t i = 0; i < 4 * (size_t)BATCH; i++) {
        batch->pairs[2 * i] = fours[i] / 100;
        batch->pairs[2 * i + 1] = fours[i] % 100;
    }
    for (size_t i = 0; i < 8 * (size_t)BATCH; i++)
        batch->pairs[i] = (uint16_t)(batch->pairs[i] / 10 | batch->pairs[i] % 10 << 8);
}

/* The first eight characters, which hold the point. */
static void make_head(digit_batch *batch, size_t i) {
    int64_t exponent = batch->exponent[i];
    uint64_t zeros = (uint64_t)(-exponent & -(int64_t)(exponent < 0));
    uint64_t point = 8 * ((uint64_t)exponent + zeros + 1);
    uint64_t digits = (batch->first[i] | batch->words[2 * i] << 8) << 8 * zeros | ZEROS;
    uint64_t after = digits >> point << point;
    batch->head[i] = (digits - after) | ((digits >> point << 8 | '.') << point);
    batch->leading_zeros[i] = zeros;
}

WIDELY_VECTORISED static void prepare(digit_batch *batch) {
    for (size_t i = 0; i < BATCH; i++)
        batch->sizes[i] = covered_size(batch->values[i]);
    for (size_t i = 0; i < BATCH; i++)
        find_scale(batch, i);
    for (size_t i = 0; i < BATCH; i++)
        find_shortest(batch, i);
    for (size_t i = 0; i < BATCH; i++)
        group_digits(batch, i);
    split_digits(batch);
    for (size_t i = 0; i < BATCH; i++)
        make_head(batch, i);
}

/* The digits after the point go straight to their places, and the head goes over them. It may write
 * 22 bytes, whatever the length of the text. */
static char *lay_out(char *out, const digit_batch *batch, size_t i) {
    uint64_t middle = batch->words[2 * i], last = batch->words[2 * i + 1], head = batch->head[i];
    size_t count = last     ? 17 - (size_t)__builtin_clzll(last) / 8
                   : middle ? 9 - (size_t)__builtin_clzll(middle) / 8
                            : 1;
    char *start = out + ((double_bits){batch->values[i]}.bits >> 63);
    char *digits = start + batch->leading_zeros[i] + 1;
    *out = '-';
    memcpy(digits + 1, &(uint64_t){middle | ZEROS}, sizeof middle);
    memcpy(digits + 9, &(uint64_t){last | ZEROS}, sizeof last);
    memcpy(start, &head, sizeof head);
    return digits + count;
}

char *number_write_list(char *out, const double *values, const char *separators, size_t count,
                        number_writer *write) {
    digit_batch batch;
    for (size_t size; count > 0; count -= size, values += size) {
        size = count < BATCH ? count : BATCH;
        memset(batch.values, 0, sizeof batch.values);
        memcpy(batch.values, values, size * sizeof *values);
        prepare(&batch);
        for (size_t i = 0; i < size; i++) {
            out = batch.upper[i] ? lay_out(out, &batch, i) : write(out, values[i]);
            *out++ = *separators++;
        }
    }
    return out;
}
