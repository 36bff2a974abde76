/* Newton's method finds the peak and its curvature. For a quadratic that gives the integral.
 * Otherwise it gives a proposal: the integral is estimated by importance sampling from a Student t,
 * and its reciprocal by the identity of Gelfand and Dey (1994), with a normal. Both are unbiased
 * for any proposal, so the climb need not be precise.
 *
 * The derivatives are central differences of the terms. All the variables of one colour move at
 * once, since each term sees only one of them (Curtis, Powell and Reid, 1974). */
#include "runtime/predict/cubature.h"

#include <gsl/gsl_sf_gamma.h>
#include <math.h>
#include <string.h>

enum { MOST_CLIMBS = 100, MOST_CUTS = 24, PAIRS_OF_DRAWS = 4 };
#define FIRST_STEP 0.3
/* Of the differences, in conditional standard deviations. */
#define BEST_STEP 0.3

typedef struct {
    const term_sum *f;
    size_t count, term_count;
    double *x, height;
    double *steps, *slope, *move, *trial;
    double *factor; /* Minus the Hessian, and then its Cholesky factor, by rows. */
    double *curvature;
    /* The terms at x, at two trial points, and a step up and down for each colour. */
    double *here, *above, *below, *sides;
} climber;

bool cubature_colour(job *job, term_pattern *p) {
    uint8_t *colours = JOB_ARRAY(job, uint8_t, p->count + 1);
    bool *meet = JOB_ZEROED_BLOCK(job, bool, p->count * p->count + 1);
    for (size_t t = 0; t < p->term_count; t++)
        for (size_t i = p->starts[t]; i < p->starts[t + 1]; i++)
            for (size_t k = p->starts[t]; k < p->starts[t + 1]; k++)
                meet[p->reads[i] * p->count + p->reads[k]] = true;
    for (size_t i = 0; i < p->count; i++) {
        bool is_taken[CUBATURE_MOST_VARIABLES + 1] = {false};
        for (size_t k = 0; k < i; k++)
            is_taken[colours[k]] |= meet[i * p->count + k];
        while (is_taken[colours[i]])
            colours[i]++;
        p->colour_count = MAX(p->colour_count, colours[i] + 1U);
    }
    job_block_free(job, meet);
    p->colours = colours;
    return p->colour_count <= CUBATURE_MOST_COLOURS;
}

size_t cubature_room(const term_pattern *p) {
    return (5 + 2 * p->count) * p->count + (3 + 2 * p->colour_count) * p->term_count;
}

static climber climber_of(const term_sum *f, double *x, double *scratch) {
    size_t n = f->pattern->count, terms = f->pattern->term_count;
    double *matrices = scratch + 5 * n, *tables = matrices + 2 * n * n;
    return (climber){f,
                     n,
                     terms,
                     .x = x,
                     .steps = scratch + n,
                     .slope = scratch + 2 * n,
                     .move = scratch + 3 * n,
                     .trial = scratch + 4 * n,
                     .factor = matrices,
                     .curvature = matrices + n * n,
                     .here = tables,
                     .above = tables + terms,
                     .below = tables + 2 * terms,
                     .sides = tables + 3 * terms};
}

static double value_at(const climber *c, const double *x, double *terms) {
    c->f->fill_terms(c->f->context, x, terms);
    double sum = 0;
    for (size_t t = 0; t < c->term_count; t++)
        sum += terms[t];
    return isfinite(sum) ? sum : -INFINITY;
}

/* Steps in the variables of two colours, which may be the same. Returns whether it is finite. */
static bool step_in(const climber *c, size_t colour, size_t other, double sign, double *terms) {
    const uint8_t *colours = c->f->pattern->colours;
    for (size_t i = 0; i < c->count; i++)
        c->trial[i] =
            c->x[i] + (colours[i] == colour || colours[i] == other ? sign * c->steps[i] : 0);
    return isfinite(value_at(c, c->trial, terms));
}

static double *side_of(const climber *c, size_t colour, bool is_up) {
    return c->sides + (2 * colour + is_up) * c->term_count;
}

static double bend_of(const climber *c, size_t colour, size_t t) {
    return 2 * c->here[t] - side_of(c, colour, true)[t] - side_of(c, colour, false)[t];
}

static void add_mixed_differences(const climber *c, size_t colour, size_t other) {
    const term_pattern *p = c->f->pattern;
    for (size_t t = 0; t < c->term_count; t++) {
        size_t i = SIZE_MAX, j = SIZE_MAX;
        for (size_t k = p->starts[t]; k < p->starts[t + 1]; k++) {
            i = p->colours[p->reads[k]] == colour ? p->reads[k] : i;
            j = p->colours[p->reads[k]] == other ? p->reads[k] : j;
        }
        if (i == SIZE_MAX || j == SIZE_MAX)
            continue;
        double both = 2 * c->here[t] - c->above[t] - c->below[t];
        c->curvature[MAX(i, j) * c->count + MIN(i, j)] +=
            (both - bend_of(c, colour, t) - bend_of(c, other, t)) / (2 * c->steps[i] * c->steps[j]);
    }
}

static bool differentiate(const climber *c) {
    const term_pattern *p = c->f->pattern;
    memset(c->slope, 0, c->count * sizeof *c->slope);
    memset(c->curvature, 0, c->count * c->count * sizeof *c->curvature);
    for (size_t colour = 0; colour < p->colour_count; colour++) {
        if (!step_in(c, colour, colour, 1, side_of(c, colour, true)) ||
            !step_in(c, colour, colour, -1, side_of(c, colour, false)))
            return false;
        for (size_t other = 0; other < colour; other++) {
            if (!step_in(c, colour, other, 1, c->above) || !step_in(c, colour, other, -1, c->below))
                return false;
            add_mixed_differences(c, colour, other);
        }
    }
    for (size_t t = 0; t < c->term_count; t++) {
        for (size_t k = p->starts[t]; k < p->starts[t + 1]; k++) {
            size_t i = p->reads[k], colour = p->colours[i];
            double step = c->steps[i];
            c->slope[i] +=
                (side_of(c, colour, true)[t] - side_of(c, colour, false)[t]) / (2 * step);
            c->curvature[i * c->count + i] += bend_of(c, colour, t) / (step * step);
        }
    }
    return true;
}

/* Returns whether the last steps were near enough to these. A quadratic has only rounding to fear.
 */
static bool fit_steps(const climber *c) {
    double slack = c->f->pattern->is_quadratic ? 100 : 3;
    bool were_good = true;
    for (size_t i = 0; i < c->count; i++) {
        double bend = fabs(c->curvature[i * c->count + i]);
        double ratio = fmin(BEST_STEP / (sqrt(bend) * c->steps[i]), 3 * slack);
        were_good &= ratio < slack && ratio > 1 / slack;
        c->steps[i] *= fmax(ratio, 1 / (3 * slack));
    }
    return were_good;
}

static bool factor_with(const climber *c, double damping) {
    size_t n = c->count;
    for (size_t i = 0; i < n; i++) {
        for (size_t j = 0; j <= i; j++) {
            double sum = c->curvature[i * n + j];
            sum += i == j ? damping / (c->steps[i] * c->steps[i]) : 0;
            for (size_t k = 0; k < j; k++)
                sum -= c->factor[i * n + k] * c->factor[j * n + k];
            if (i == j && !(sum > 0))
                return false;
            c->factor[i * n + j] = i == j ? sqrt(sum) : sum / c->factor[j * n + j];
        }
    }
    return true;
}

/* Turns standard normal values into a move with the peak's covariance. */
static void unwhiten(const climber *c, double *values) {
    size_t n = c->count;
    for (size_t i = n; i-- > 0;) {
        for (size_t k = i + 1; k < n; k++)
            values[i] -= c->factor[k * n + i] * values[k];
        values[i] /= c->factor[i * n + i];
    }
}

/* Returns the rise that the quadratic promises. */
static double find_move(const climber *c) {
    double rise = 0;
    for (size_t i = 0; i < c->count; i++) {
        c->move[i] = c->slope[i];
        for (size_t k = 0; k < i; k++)
            c->move[i] -= c->factor[i * c->count + k] * c->move[k];
        c->move[i] /= c->factor[i * c->count + i];
        rise += c->move[i] * c->move[i] / 2;
    }
    unwhiten(c, c->move);
    return rise;
}

static bool move_uphill(climber *c) {
    double share = 1;
    for (int cut = 0; cut < MOST_CUTS; cut++, share /= 3) {
        for (size_t i = 0; i < c->count; i++)
            c->trial[i] = c->x[i] + share * c->move[i];
        double there = value_at(c, c->trial, c->above);
        if (there > c->height) {
            c->height = there;
            memcpy(c->x, c->trial, c->count * sizeof *c->x);
            memcpy(c->here, c->above, c->term_count * sizeof *c->here);
            return true;
        }
    }
    return false;
}

/* Returns Laplace's approximation to the log integral, or NaN. */
static double climb(climber *c) {
    bool is_quadratic = c->f->pattern->is_quadratic;
    for (size_t i = 0; i < c->count; i++)
        c->steps[i] = FIRST_STEP;
    c->height = value_at(c, c->x, c->here);
    for (int round = 0; round < MOST_CLIMBS && isfinite(c->height); round++) {
        if (!differentiate(c)) {
            for (size_t i = 0; i < c->count; i++)
                c->steps[i] /= 4;
            continue;
        }
        bool is_settled = fit_steps(c), is_concave = factor_with(c, 0);
        for (int tries = 0; !is_concave && !factor_with(c, 0.02 * pow(4, tries)); tries++)
            if (tries == MOST_CUTS)
                return NAN;
        double rise = find_move(c);
        bool has_arrived = rise < (is_quadratic ? 1e4 : 0.05);
        if ((has_arrived && is_concave) || !move_uphill(c)) {
            if (!is_settled || !is_concave)
                continue;
            double area = c->height + rise + (double)c->count * log(2 * M_PI) / 2;
            for (size_t i = 0; i < c->count; i++) {
                c->x[i] += has_arrived ? c->move[i] : 0;
                area -= log(c->factor[i * c->count + i]);
            }
            c->height += rise;
            return area;
        }
    }
    return NAN;
}

double cubature_integrate(const term_sum *f, double *x, double *scratch, random_stream *random) {
    climber c = climber_of(f, x, scratch);
    double area = climb(&c), n = (double)c.count;
    if (f->pattern->is_quadratic || isnan(area))
        return area;
    double freedom = 4 + 2 * n, sum = 0;
    double constant =
        n * log(freedom / 2) / 2 + gsl_sf_lngamma(freedom / 2) - gsl_sf_lngamma((freedom + n) / 2);
    for (int pair = 0; pair < PAIRS_OF_DRAWS; pair++) {
        double stretch = sqrt(freedom / (2 * random_gamma(random, freedom / 2))), squares = 0;
        for (size_t i = 0; i < c.count; i++) {
            c.move[i] = stretch * random_normal(random);
            squares += c.move[i] * c.move[i];
        }
        unwhiten(&c, c.move);
        double offset = constant + (freedom + n) / 2 * log1p(squares / freedom) - c.height;
        for (int sign = -1; sign <= 1; sign += 2) {
            for (size_t i = 0; i < c.count; i++)
                c.trial[i] = x[i] + sign * c.move[i];
            sum += exp(value_at(&c, c.trial, c.above) + offset);
        }
    }
    return area + log(sum / (2 * PAIRS_OF_DRAWS));
}

double cubature_normalise(const term_sum *f, double *x, double *scratch) {
    climber c = climber_of(f, x, scratch);
    const double *drawn = memcpy(scratch, x, c.count * sizeof *x);
    double area = climb(&c), squares = 0;
    if (f->pattern->is_quadratic || isnan(area))
        return area;
    for (size_t j = 0; j < c.count; j++) {
        double whitened = 0;
        for (size_t i = j; i < c.count; i++)
            whitened += c.factor[i * c.count + j] * (drawn[i] - x[i]);
        squares += whitened * whitened;
    }
    return area + value_at(&c, drawn, c.above) - c.height + squares / 2;
}
