/* The coefficients are the natural parameters of a normal, gamma, beta or Dirichlet conditional.
 * Drawing from it exactly is a Gibbs update, which leaves the posterior invariant. */
#include "runtime/gibbs/exact.h"

#include <math.h>

/* A Cholesky pivot far below its diagonal entry has lost digits to cancellation. Below the first
 * ratio, the block is refactored in double-double arithmetic; below the second, it is singular. */
#define LEAST_PIVOT 1e-6
#define LEAST_WIDE_PIVOT 1e-27
/* Likewise if rounding a shift could move the mean by more than 1e-5 standard deviations. */
#define MOST_SCALED_SHIFT 1e11

static bool is_positive(double x) {
    return x > 0 && x < INFINITY;
}

/* Envelope Cholesky in place, storing reciprocal diagonals, with a forward solve of the shifts.
 * Returns false if double precision is not enough. */
static bool factor(const update *update, double *shifts, double *cells) {
    const size_t *first = update->first_columns;
    for (size_t i = 0; i < update->count; i++) {
        double *row = cells + update->row_starts[i];
        double pivot = row[i - first[i]], shift = shifts[i];
        for (size_t j = first[i]; j < i; j++) {
            const double *above = cells + update->row_starts[j];
            double rest = row[j - first[i]];
            for (size_t k = MAX(first[i], first[j]); k < j; k++)
                rest -= row[k - first[i]] * above[k - first[j]];
            double cell = row[j - first[i]] = rest * above[j - first[j]];
            pivot -= cell * cell;
            shift -= cell * shifts[j];
        }
        if (!is_positive(pivot) || !isfinite(shift) || pivot < LEAST_PIVOT * row[i - first[i]])
            return false;
        double scale = row[i - first[i]] = 1 / sqrt(pivot);
        if (update->count > 1 && fabs(shifts[i]) * scale > MOST_SCALED_SHIFT)
            return false;
        shifts[i] = shift * scale;
    }
    return true;
}

/* With L L' the precision and b the shifts, x solves L' x = inverse(L) b + noise (Rue, 2001). */
static bool draw_normal(const update *update, double *shifts, random_stream *random,
                        double *state) {
    const size_t *first = update->first_columns;
    double *cells = shifts + update->count;
    if (!factor(update, shifts, cells))
        return false;
    for (size_t i = update->count; i-- > 0;) {
        const double *row = cells + update->row_starts[i];
        double x = (shifts[i] + random_normal(random)) * row[i - first[i]];
        for (size_t j = first[i]; j < i; j++)
            shifts[j] -= row[j - first[i]] * x;
        state[update->slots[i]] = within(update->range, x);
    }
    return true;
}

static bool factor_wide(const update *update, wide *shifts, wide *cells) {
    const size_t *first = update->first_columns;
    for (size_t i = 0; i < update->count; i++) {
        wide *row = cells + update->row_starts[i], *diagonal = &row[i - first[i]];
        double least = LEAST_WIDE_PIVOT * diagonal->high;
        for (size_t j = first[i]; j < i; j++) {
            const wide *above = cells + update->row_starts[j];
            wide *cell = &row[j - first[i]];
            for (size_t k = MAX(first[i], first[j]); k < j; k++)
                *cell = wide_less_product(*cell, row[k - first[i]], above[k - first[j]]);
            *cell = wide_multiply(*cell, above[j - first[j]]);
            *diagonal = wide_less_product(*diagonal, *cell, *cell);
            shifts[i] = wide_less_product(shifts[i], *cell, shifts[j]);
        }
        if (!is_positive(diagonal->high) || diagonal->high < least || !isfinite(shifts[i].high))
            return false;
        *diagonal = wide_divide(wide_of(1), wide_sqrt(*diagonal));
        shifts[i] = wide_multiply(shifts[i], *diagonal);
    }
    return true;
}

/* Each element is drawn given the later ones as they were rounded. */
static bool draw_wide_normal(const update *update, wide *shifts, random_stream *random,
                             double *state) {
    wide *cells = shifts + update->count;
    if (!factor_wide(update, shifts, cells))
        return false;
    for (size_t i = update->count; i-- > 0;) {
        size_t first = update->first_columns[i];
        const wide *row = cells + update->row_starts[i];
        wide noisy = wide_add(shifts[i], wide_of(random_normal(random)));
        double x = within(update->range, wide_multiply(noisy, row[i - first]).high);
        state[update->slots[i]] = x;
        for (size_t j = first; j < i; j++)
            shifts[j] = wide_less_product(shifts[j], row[j - first], wide_of(x));
    }
    return true;
}

/* The element's power has a gamma distribution. */
static bool draw_gamma(const update *update, const double *coefficients, random_stream *random,
                       double *state) {
    double shape = (coefficients[0] + 1) / update->power, rate = -coefficients[1];
    if (!is_positive(shape) || !is_positive(rate))
        return false;
    double x = shape >= 1 && update->power == 1
                   ? random_gamma(random, shape) / rate
                   : exp((random_log_gamma(random, shape) - log(rate)) / update->power);
    state[update->slots[0]] = within(update->range, x);
    return true;
}

/* The odds of a beta draw are a ratio of gamma draws. */
static bool draw_beta(const update *update, const double *shapes, random_stream *random,
                      double *state) {
    if (!is_positive(shapes[0]) || !is_positive(shapes[1]))
        return false;
    double first = random_log_gamma(random, shapes[0]);
    state[update->slots[0]] = within(update->range, first - random_log_gamma(random, shapes[1]));
    return true;
}

static bool draw_shares(const update *update, double *shares, random_stream *random,
                        double *state) {
    size_t count = update->count;
    double most = -INFINITY, total = 0;
    for (size_t k = 0; k < count; k++) {
        if (!is_positive(shares[k] + 1))
            return false;
        shares[k] = random_log_gamma(random, shares[k] + 1);
        most = MAX(most, shares[k]);
    }
    for (size_t k = 0; k < count; k++)
        total += shares[k] = shares[k] == most ? 1 : exp(shares[k] - most);
    for (size_t k = 0; k < count; k++)
        state[update->slots[k]] = within(update->range, shares[k] / total);
    return true;
}

bool exact_draw(const conditionals *all, conditional_space *space, size_t index,
                double *coefficients, random_stream *random) {
    const update *update = &all->updates[index];
    double *state = all->state(space);
    if (update->kind == UPDATE_NORMAL)
        return draw_normal(update, coefficients, random, state) ||
               (update->count > 1 &&
                draw_wide_normal(update, all->prepare_wide(space, index), random, state));
    if (update->kind == UPDATE_GAMMA)
        return draw_gamma(update, coefficients, random, state);
    if (update->kind == UPDATE_BETA)
        return draw_beta(update, coefficients, random, state);
    return draw_shares(update, coefficients, random, state);
}
