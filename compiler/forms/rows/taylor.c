/* The arithmetic of Makino and Berz, "Taylor models and other validated functional inclusion
 * methods" (2003), cut to the second order and to symmetric remainders. A product moves its terms
 * of higher degree into the remainder, and a function adds Lagrange's remainder, with its third
 * derivative bounded over the argument's whole range.
 *
 * If the radii shrink by a factor s, the three bounds shrink by at least s, s^2 and s^3. That holds
 * for a predictor, and each formula below keeps it. Rounding is to nearest, so the bounds hold to
 * rounding error, as the density itself does. */
#include "compiler/forms/rows/taylor.h"

#include "base/platform/attributes.h"

#include <string.h>

#define EACH_MONOMIAL(monomial, set)                                                               \
    for (uint64_t left_##monomial = (set), monomial;                                               \
         left_##monomial && (monomial = (uint64_t)__builtin_ctzll(left_##monomial), true);         \
         left_##monomial &= left_##monomial - 1)

/* Past this, the model's own exp would overflow. */
#define LARGEST_EXPONENT 709.0

static const taylor_block zeros;

size_t taylor_size(size_t predictor_count) {
    return sizeof(taylor) + row_monomial(0, predictor_count + 1) * sizeof(taylor_block);
}

static inline bool has(const taylor *x, size_t monomial) {
    return x->monomials >> monomial & 1;
}

static inline const double *coefficient(const taylor *x, size_t monomial) {
    return x && has(x, monomial) ? x->coefficients[monomial] : zeros;
}

/* These give the second number if either is NaN. */
static inline double least(double a, double b) {
    return a < b ? a : b;
}

static inline double greatest(double a, double b) {
    return a > b ? a : b;
}

static inline void add_product(taylor *out, size_t monomial, const double *restrict a,
                               const double *restrict b) {
    double *restrict sum = out->coefficients[monomial];
    if (has(out, monomial))
        ROW_EACH (r)
            sum[r] += a[r] * b[r];
    else
        ROW_EACH (r)
            sum[r] = a[r] * b[r];
    out->monomials |= (uint64_t)1 << monomial;
}

/* Measures the polynomial, and narrows the range that interval arithmetic gave to what it allows.
 */
static inline void finish(const taylor_space *s, taylor *restrict x) {
    ROW_EACH (r)
        x->linear[r] = x->quadratic[r] = 0;
    for (size_t l = 1; l <= s->predictor_count; l++) {
        const double *restrict radius = s->radii->of[l - 1];
        if (has(x, row_monomial(0, l)))
            ROW_EACH (r)
                x->linear[r] += fabs(x->coefficients[row_monomial(0, l)][r]) * radius[r];
        for (size_t k = 1; k <= l; k++)
            if (has(x, row_monomial(k, l)))
                ROW_EACH (r)
                    x->quadratic[r] += fabs(x->coefficients[row_monomial(k, l)][r]) * radius[r] *
                                       s->radii->of[k - 1][r];
    }
    ROW_EACH (r) {
        double reach = x->linear[r] + x->quadratic[r] + x->error[r], value = x->coefficients[0][r];
        double nan_unless_finite = reach - reach;
        x->low[r] = greatest(x->low[r], value - reach) + nan_unless_finite;
        x->high[r] = least(x->high[r], value + reach) + nan_unless_finite;
    }
}

void taylor_constant(const taylor_space *s, taylor *out, const double *values) {
    out->monomials = 1;
    memcpy(out->coefficients[0], values, sizeof zeros);
    if (!s->radii)
        return;
    memcpy(out->low, values, sizeof zeros);
    memcpy(out->high, values, sizeof zeros);
    memset(out->linear, 0, sizeof zeros);
    memset(out->quadratic, 0, sizeof zeros);
    memset(out->error, 0, sizeof zeros);
}

WIDELY_VECTORISED void taylor_predictor(const taylor_space *s, taylor *restrict out,
                                        const double *values, size_t predictor) {
    size_t own = row_monomial(0, predictor + 1);
    taylor_constant(s, out, values);
    out->monomials |= (uint64_t)1 << own;
    ROW_EACH (r) {
        out->coefficients[own][r] = 1;
        out->low[r] = out->high[r] = NAN;
    }
    if (s->radii)
        finish(s, out);
}

WIDELY_VECTORISED void taylor_add(const taylor_space *s, taylor *restrict out, const taylor *x,
                                  double sign, const taylor *y) {
    out->monomials = (x ? x->monomials : 0) | y->monomials;
    EACH_MONOMIAL (m, out->monomials) {
        const double *restrict a = coefficient(x, m), *restrict b = coefficient(y, m);
        ROW_EACH (r)
            out->coefficients[m][r] = a[r] + sign * b[r];
    }
    if (!s->radii)
        return;
    const double *error = x ? x->error : zeros, *low = x ? x->low : zeros;
    const double *high = x ? x->high : zeros;
    const double *lower = sign > 0 ? y->low : y->high, *higher = sign > 0 ? y->high : y->low;
    ROW_EACH (r) {
        out->error[r] = error[r] + y->error[r];
        out->low[r] = low[r] + sign * lower[r];
        out->high[r] = high[r] + sign * higher[r];
    }
    finish(s, out);
}

/* Adds the product of two linear parts, the first of which is scaled. */
static inline void add_linear_products(const taylor_space *s, taylor *out, const double *scale,
                                       const taylor *x, const taylor *y) {
    for (size_t k = 1; k <= s->predictor_count; k++) {
        if (!has(x, row_monomial(0, k)))
            continue;
        taylor_block scaled;
        const double *first = x->coefficients[row_monomial(0, k)];
        if (scale)
            ROW_EACH (r)
                scaled[r] = scale[r] * first[r];
        for (size_t l = 1; l <= s->predictor_count; l++)
            if (has(y, row_monomial(0, l)))
                add_product(out, row_monomial(MIN(k, l), MAX(k, l)), scale ? scaled : first,
                            y->coefficients[row_monomial(0, l)]);
    }
}

WIDELY_VECTORISED void taylor_multiply(const taylor_space *s, taylor *restrict out, const taylor *x,
                                       const taylor *y) {
    out->monomials = 0;
    EACH_MONOMIAL (m, y->monomials)
        add_product(out, m, x->coefficients[0], y->coefficients[m]);
    EACH_MONOMIAL (m, x->monomials & ~(uint64_t)1)
        add_product(out, m, x->coefficients[m], y->coefficients[0]);
    add_linear_products(s, out, NULL, x, y);
    if (!s->radii)
        return;
    double floor = x == y ? 0 : -INFINITY;
    ROW_EACH (r) {
        double x_size = fabs(x->coefficients[0][r]) + x->linear[r] + x->quadratic[r];
        double y_size = fabs(y->coefficients[0][r]) + y->linear[r] + y->quadratic[r];
        out->error[r] = x->error[r] * (y_size + y->error[r]) + x_size * y->error[r] +
                        x->linear[r] * y->quadratic[r] +
                        x->quadratic[r] * (y->linear[r] + y->quadratic[r]);
        double a = x->low[r] * y->low[r], b = x->low[r] * y->high[r];
        double c = x->high[r] * y->low[r], d = x->high[r] * y->high[r];
        out->low[r] = greatest(floor, least(least(a, b), least(c, d)));
        out->high[r] = greatest(greatest(a, b), greatest(c, d));
    }
    finish(s, out);
}

static inline void blend(double *restrict out, const ir_scalar *restrict condition,
                         const double *restrict x, const double *restrict y) {
    ROW_EACH (r) {
        ir_scalar a = {x[r]}, b = {y[r]};
        a.integer = (a.integer & condition[r].integer) | (b.integer & ~condition[r].integer);
        out[r] = a.real;
    }
}

WIDELY_VECTORISED void taylor_select(const taylor_space *s, taylor *out, const ir_scalar *condition,
                                     const taylor *x, const taylor *y) {
    out->monomials = x->monomials | y->monomials;
    EACH_MONOMIAL (m, out->monomials)
        blend(out->coefficients[m], condition, coefficient(x, m), coefficient(y, m));
    if (!s->radii)
        return;
    blend(out->linear, condition, x->linear, y->linear);
    blend(out->quadratic, condition, x->quadratic, y->quadratic);
    blend(out->error, condition, x->error, y->error);
    blend(out->low, condition, x->low, y->low);
    blend(out->high, condition, x->high, y->high);
}

/* A function's first derivative and half its second at the centre, and the greatest size of a sixth
 * of its third over the range. */
typedef struct {
    taylor_block slope, half_curvature, cubic;
} derivatives;

static inline void compute(const taylor_space *s, ir_op op, double *restrict out,
                           const double *restrict x) {
    if (op == IR_DIV)
        ROW_EACH (r)
            out[r] = 1 / x[r];
    else if (op == IR_SQRT)
        ROW_EACH (r)
            out[r] = sqrt(x[r]);
    else
        s->routines->maths[op](out, x, x, NULL, ROW_BLOCK);
}

/* The derivative of erf is 2 / sqrt(pi) exp(-x^2), and its third is (4 x^2 - 2) times that. */
static inline void differentiate_erf(const taylor_space *s, derivatives *restrict d, double sign,
                                     const taylor *x) {
    taylor_block exponent, height;
    ROW_EACH (r)
        exponent[r] = -x->coefficients[0][r] * x->coefficients[0][r];
    compute(s, IR_EXP, height, exponent);
    ROW_EACH (r) {
        d->slope[r] = sign * M_2_SQRTPI * height[r];
        d->half_curvature[r] = -x->coefficients[0][r] * d->slope[r];
    }
    if (!s->radii)
        return;
    ROW_EACH (r) {
        double nearest = greatest(0, greatest(x->low[r], -x->high[r]));
        exponent[r] = -nearest * nearest;
    }
    compute(s, IR_EXP, height, exponent);
    ROW_EACH (r) {
        double furthest = greatest(-x->low[r], x->high[r]);
        d->cubic[r] = M_2_SQRTPI / 6 * greatest(2, 4 * furthest * furthest - 2) * height[r];
    }
}

/* For these, the third derivative is greatest at the end of the range that is nearest to the pole.
 * It is infinite if the range reaches the pole. */
static inline void differentiate_power(const taylor_space *s, derivatives *restrict d, ir_op op,
                                       const taylor *out, const taylor *x) {
    const double *value = out->coefficients[0], *centre = x->coefficients[0];
    double shift = op == IR_LOG1P, power = op == IR_DIV ? -1 : op == IR_SQRT ? 0.5 : 0;
    ROW_EACH (r) {
        double inverse = 1 / (shift + centre[r]), scale = power * value[r];
        d->slope[r] = (power == 0 ? 1 : scale) * inverse;
        d->half_curvature[r] = (power - 1) / 2 * d->slope[r] * inverse;
    }
    if (!s->radii)
        return;
    taylor_block inverse;
    ROW_EACH (r) {
        double below = -x->high[r], gap = greatest(op == IR_DIV ? below : 0, shift + x->low[r]);
        inverse[r] = 1 / (greatest(0, gap) + 0.0);
        d->cubic[r] = inverse[r] * inverse[r] * inverse[r] / 3;
    }
    if (op == IR_DIV)
        ROW_EACH (r)
            d->cubic[r] *= 3 * inverse[r];
    if (op == IR_SQRT)
        ROW_EACH (r)
            d->cubic[r] *= 3.0 / 16 * out->low[r];
}

static inline void differentiate_exp(const taylor_space *s, derivatives *restrict d, double shift,
                                     const taylor *out) {
    ROW_EACH (r) {
        d->slope[r] = out->coefficients[0][r] + shift;
        d->half_curvature[r] = d->slope[r] / 2;
    }
    if (s->radii)
        ROW_EACH (r)
            d->cubic[r] = (out->high[r] + shift) / 6;
}

static void know_nothing(const taylor_space *s, taylor *out) {
    taylor_block nans;
    ROW_EACH (r)
        nans[r] = NAN;
    taylor_constant(s, out, nans);
    memcpy(out->error, nans, sizeof nans);
}

/* The value and its range are set already. */
static inline void compose(const taylor_space *s, taylor *restrict out,
                           const derivatives *restrict d, const taylor *x) {
    EACH_MONOMIAL (m, x->monomials & ~(uint64_t)1)
        add_product(out, m, d->slope, x->coefficients[m]);
    add_linear_products(s, out, d->half_curvature, x, x);
    if (!s->radii)
        return;
    ROW_EACH (r) {
        double curved = x->quadratic[r] + x->error[r], reach = x->linear[r] + curved;
        out->error[r] = fabs(d->slope[r]) * x->error[r] +
                        fabs(d->half_curvature[r]) * curved * (reach + x->linear[r]) +
                        d->cubic[r] * reach * reach * reach;
    }
    finish(s, out);
}

/* Every function here is monotone, so the ends of the range give its own. */
WIDELY_VECTORISED void taylor_apply(const taylor_space *s, taylor *restrict out, ir_op op,
                                    const taylor *x) {
    bool is_exp = op == IR_EXP || op == IR_EXPM1, is_erf = op == IR_ERF || op == IR_ERFC;
    if (!is_exp && !is_erf && op != IR_LOG && op != IR_LOG1P && op != IR_DIV && op != IR_SQRT) {
        know_nothing(s, out);
        return;
    }
    out->monomials = 1;
    compute(s, op, out->coefficients[0], x->coefficients[0]);
    if (s->radii) {
        bool falls = op == IR_DIV || op == IR_ERFC;
        compute(s, op, out->low, falls ? x->high : x->low);
        compute(s, op, out->high, falls ? x->low : x->high);
    }
    derivatives d;
    if (is_exp)
        differentiate_exp(s, &d, op == IR_EXPM1, out);
    else if (is_erf)
        differentiate_erf(s, &d, op == IR_ERF ? 1 : -1, x);
    else
        differentiate_power(s, &d, op, out, x);
    compose(s, out, &d, x);
}

/* With p = inv_logit(x), the derivatives are p, p (1 - p) and p (1 - p) (1 - 2 p). The last is
 * never more than sqrt(3) / 18 in size, nor than exp(-|x|). */
WIDELY_VECTORISED void taylor_log1p_exp(const taylor_space *s, taylor *restrict out,
                                        const taylor *x) {
    taylor_block odds, exponent;
    derivatives d;
    out->monomials = 1;
    compute(s, IR_EXP, odds, x->coefficients[0]);
    compute(s, IR_LOG1P, out->coefficients[0], odds);
    ROW_EACH (r) {
        double complement = 1 / (1 + odds[r]);
        d.slope[r] = odds[r] * complement;
        d.half_curvature[r] = d.slope[r] * complement / 2;
    }
    if (s->radii) {
        ROW_EACH (r) {
            exponent[r] = -greatest(0, greatest(x->low[r], -x->high[r]));
            out->low[r] = 0;
            out->high[r] = greatest(0, x->high[r]) + M_LN2;
        }
        compute(s, IR_EXP, odds, exponent);
        ROW_EACH (r)
            d.cubic[r] =
                x->high[r] < LARGEST_EXPONENT ? least(sqrt(3) / 18, odds[r]) / 6 : INFINITY;
    }
    compose(s, out, &d, x);
}
