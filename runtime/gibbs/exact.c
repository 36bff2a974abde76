#include "runtime/gibbs/exact.h"

#include <math.h>

static bool is_positive(double x) {
    return x > 0 && x < INFINITY;
}

/* Each row of the envelope becomes a row of the Cholesky factor, with the reciprocal of its
 * diagonal, and the shifts are solved against it on the way. */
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
        if (!is_positive(pivot) || !isfinite(shift))
            return false;
        row[i - first[i]] = 1 / sqrt(pivot);
        shifts[i] = shift * row[i - first[i]];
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

/* A beta is the first share of two. */
static bool draw_shares(const update *update, double *shares, random_stream *random,
                        double *state) {
    size_t count = MAX(update->count, 2);
    double most = -INFINITY, total = 0;
    for (size_t k = 0; k < count; k++) {
        if (!is_positive(shares[k] + 1))
            return false;
        shares[k] = random_log_gamma(random, shares[k] + 1);
        most = MAX(most, shares[k]);
    }
    for (size_t k = 0; k < count; k++)
        total += shares[k] = shares[k] == most ? 1 : exp(shares[k] - most);
    for (size_t k = 0; k < update->count; k++)
        state[update->slots[k]] = within(update->range, shares[k] / total);
    return true;
}

bool exact_draw(const update *update, double *coefficients, random_stream *random, double *state) {
    if (update->kind == UPDATE_NORMAL)
        return draw_normal(update, coefficients, random, state);
    if (update->kind == UPDATE_GAMMA)
        return draw_gamma(update, coefficients, random, state);
    return draw_shares(update, coefficients, random, state);
}
