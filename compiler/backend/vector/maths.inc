/* Maths on blocks. No lane's result depends on its neighbours, which is why SLEEF's deterministic
 * variants are used, so a value is the same whichever rounds are skipped. */
#include <math.h>

#include "base/simd_maths.inc"

/* Rare branches are usually needed by no round in a whole block. */
IN_LINE bool is_needless(const int64_t *need, size_t count) {
    return need && !has(&(lanes_operand){(const ir_scalar *)need, LANES}, true, count);
}

/* The loop over the rounds that have the need, which has no branch on each round. */
#define EACH_NEEDED(i, need, count)                                                                \
    for (size_t start_ = 0, end_ = is_needless(need, count) ? 0 : (count); start_ < end_;          \
         start_ += WORD_BITS)                                                                      \
        for (uint64_t bits_ = needed_rounds(need, start_, count), i;                               \
             bits_ && (i = start_ + (size_t)__builtin_ctzll(bits_), true); bits_ &= bits_ - 1)

enum { WORD_BITS = 64 };

IN_LINE uint64_t needed_rounds(const int64_t *need, size_t start, size_t count) {
    size_t size = MIN(count - start, (size_t)WORD_BITS);
    uint64_t bits = need ? 0 : UINT64_MAX;
    for (size_t i = 0; need && i < size; i += WIDTH)
        bits |= (uint64_t)TRUE_LANES(*(const ints *)(need + start + i)) << i;
    return bits & UINT64_MAX >> (WORD_BITS - size);
}

static void block_special(const special_info *special, double *out, const double *const *inputs,
                          const int64_t *need, size_t count) {
    EACH_NEEDED (i, need, count) {
        double arguments[SPECIAL_MAX_ARITY];
        for (int k = 0; k < special->arity; k++)
            arguments[k] = inputs[k][i];
        out[i] = special->pure(arguments);
    }
}

IN_LINE void map_ordinary(reals (*ordinary)(reals, ints *), lanes_maths *general, double *out,
                          const double *a, const int64_t *need, size_t count) {
    for (size_t i = 0; i < count; i += LANES) {
        reals results[PARTS];
        ints is_ordinary[PARTS], all = ~(ints){0}, any_need = {0};
        if (need) {
            EACH_PART (part)
                any_need |= ((const ints *)(need + i))[part];
            if (!TRUE_LANES(any_need))
                continue;
        }
        EACH_PART (part) {
            results[part] = ordinary(((const reals *)(a + i))[part], &is_ordinary[part]);
            all &= is_ordinary[part];
        }
        if (__builtin_expect(TRUE_LANES(all) != ALL_LANES, 0)) {
            int64_t is_left[LANES];
            double others[LANES] = {0};
            EACH_PART (part) {
                ints left = ~is_ordinary[part] & within(i + part * WIDTH, count);
                if (need)
                    left &= ((const ints *)(need + i))[part];
                ((ints *)is_left)[part] = left;
            }
            general(others, a + i, NULL, is_left, LANES);
            EACH_PART (part)
                results[part] =
                    (reals)CHOOSE(is_ordinary[part], results[part], ((reals *)others)[part]);
        }
        EACH_PART (part)
            ((reals *)(out + i))[part] = results[part];
    }
}

#define OPERANDS_1(a, b) a
#define OPERANDS_2(a, b) a, b

#define MATHS_ROUTINE(routine)                                                                     \
    static void routine(double *out, const double *a, __attribute__((unused)) const double *b,     \
                        __attribute__((unused)) const int64_t *need, size_t count)

#define FROM_LIBM(routine, name, arity)                                                            \
    MATHS_ROUTINE(routine) {                                                                       \
        EACH_NEEDED (i, need, count)                                                               \
            out[i] = name(OPERANDS_##arity(a[i], b[i]));                                           \
    }

#ifdef SLEEF
#include <sleef.h>
#define FROM_SLEEF(routine, name, arity, accuracy)                                                 \
    MATHS_ROUTINE(routine) {                                                                       \
        for (size_t i = 0; i < count; i += WIDTH)                                                  \
            if (!need || TRUE_LANES(*(const ints *)(need + i)))                                    \
                *(reals *)(out + i) = SLEEF(name, accuracy)(                                       \
                    OPERANDS_##arity(*(const reals *)(a + i), *(const reals *)(b + i)));           \
    }
#else
#define FROM_SLEEF(routine, name, arity, accuracy) FROM_LIBM(routine, name, arity)
#endif

#define BY_LANE(name, arity) FROM_LIBM(block_##name, name, arity)
#define BY_SLEEF(name, arity, accuracy) FROM_SLEEF(block_##name, name, arity, accuracy)
#define MOSTLY_ORDINARY(name)                                                                      \
    MATHS_ROUTINE(block_##name) {                                                                  \
        if (!need)                                                                                 \
            map_ordinary(ordinary_##name, general_##name, out, a, NULL, count);                    \
        else if (!is_needless(need, count))                                                        \
            map_ordinary(ordinary_##name, general_##name, out, a, need, count);                    \
    }

// clang-format off
FROM_SLEEF(general_exp, exp, 1, u10)
FROM_SLEEF(general_expm1, expm1, 1, u10)
FROM_SLEEF(general_log, log, 1, u35)
FROM_LIBM(general_log1p, log1p, 1)
MOSTLY_ORDINARY(exp)
MOSTLY_ORDINARY(expm1)
MOSTLY_ORDINARY(log)
MOSTLY_ORDINARY(log1p)

BY_SLEEF(pow, 2, u10)
BY_SLEEF(cbrt, 1, u10)
BY_SLEEF(sin, 1, u35)
BY_SLEEF(cos, 1, u35)
BY_SLEEF(tan, 1, u35)
BY_SLEEF(asin, 1, u35)
BY_SLEEF(acos, 1, u35)
BY_SLEEF(atan, 1, u35)
BY_SLEEF(atan2, 2, u35)
BY_SLEEF(tanh, 1, u35)
BY_SLEEF(atanh, 1, u10)
BY_SLEEF(floor, 1, )
BY_SLEEF(ceil, 1, )
BY_SLEEF(round, 1, )
BY_SLEEF(trunc, 1, )

/* SLEEF's versions of these are no quicker, or do not cover every argument. */
BY_LANE(erf, 1)
BY_LANE(erfc, 1)
BY_LANE(sinh, 1)
BY_LANE(cosh, 1)
BY_LANE(asinh, 1)
BY_LANE(acosh, 1)
BY_LANE(fmod, 2)
// clang-format on

/* Multiplies up to LANES_POOL / LANES factors in each lane, and returns whether all were safe: the
 * bounds keep the product from overflowing. For log1p the product is carried less one, which keeps
 * tiny terms, and is accurate so long as the product stays well above zero. */
IN_LINE bool multiply(reals *products, const double *x, size_t count, bool is_log1p) {
    const reals neutral = SPREAD_REAL(is_log1p ? 0.0 : 1.0);
    const reals least = SPREAD_REAL(is_log1p ? -0x1p-4 : 0x1p-60), most = SPREAD_REAL(0x1p60);
    ints is_safe = SPREAD_INT((int64_t)-1);
    EACH_PART (part)
        products[part] = neutral;
    for (size_t i = 0; i < count; i += LANES) {
        EACH_PART (part) {
            reals a = ((const reals *)(x + i))[part], p = products[part];
            if (i + LANES > count)
                a = (reals)CHOOSE(within(i + part * WIDTH, count), a, neutral);
            is_safe &= (ints)(a >= least) & (ints)(a <= most);
            if (is_log1p)
                products[part] = MULTIPLY_ADD(p, a + 1, a);
            else
                products[part] = p * a;
        }
    }
    return TRUE_LANES(is_safe) == ALL_LANES;
}

/* Gives values with the same sum as the logarithms. */
IN_LINE void pool(double *out, const double *x, size_t count, bool is_log1p) {
    lanes_maths *logarithm = is_log1p ? block_log1p : block_log;
    for (size_t start = 0; start < count; start += LANES_POOL) {
        size_t size = MIN(count - start, (size_t)LANES_POOL);
        reals products[PARTS];
        if (!multiply(products, x + start, size, is_log1p)) {
            logarithm(out + start, x + start, NULL, NULL, size);
            continue;
        }
        EACH_PART (part)
            ((reals *)(out + start))[part] = products[part];
        logarithm(out + start, out + start, NULL, NULL, LANES);
        for (size_t i = LANES; i < size; i += LANES)
            EACH_PART (part)
                ((reals *)(out + start + i))[part] = (reals){0};
    }
}

MATHS_ROUTINE(pooled_log) {
    pool(out, a, count, false);
}

MATHS_ROUTINE(pooled_log1p) {
    pool(out, a, count, true);
}
