/* The mean, the spreads and every entry of the factor are interpolated through the peak, a point on
 * each side along each of its whitened axes, and one point off each pair of axes. The result is
 * still a triangular map that depends on the hyperparameters alone, and its volume is that of the
 * interpolated spreads. So moves through it are exact, and its errors only cost acceptance. That is
 * also why the coefficients can be kept in single precision, which halves the memory read. */
#include "runtime/marginal/interpolant.h"

#include "runtime/chain/metric_matrix.h"
#include "runtime/marginal/laplace_space.h"
#include "runtime/marginal/stand_in.h"

#include <string.h>

enum { MOST_TERMS = MOST_HYPERPARAMETERS * (MOST_HYPERPARAMETERS + 3) / 2 };
enum { STRIP = 2 * WIDE_LANES, TESTS = 6, MOST_COEFFICIENTS = 1 << 26 };
/* In the peak's standard deviations: of the points, and beyond a typical draw. */
#define SPACING 1.5
#define TESTED_EXCESS 1.0
#define USED_EXCESS 3.0
/* In log density, on average over the tests. */
#define MOST_ERROR 0.1
#define COEFFICIENT_COST 0.5
#define LEAST_SAVING 2.0

struct interpolant {
    const peak *peak;
    size_t hyper_count, term_count;
    size_t count;        /* Of the numbers that are interpolated, in whole strips. */
    double *centre;      /* Those at the peak. */
    float *coefficients; /* For each strip, each term's. */
};

/* The mean, the spreads and the cells lie one after another in a fit. */
static double *numbers_of(const laplace *fit) {
    return fit->mode.position;
}

/* Lists t_i and t_i^2 for each axis, and then each t_i t_j with j < i. */
static void list_terms(size_t count, const double *t, float *terms) {
    for (size_t i = 0; i < count; i++) {
        *terms++ = (float)t[i];
        *terms++ = (float)(t[i] * t[i]);
    }
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < i; j++)
            *terms++ = (float)(t[i] * t[j]);
}

WIDELY_VECTORISED static void add_terms(const interpolant *in, const float *terms,
                                        double *restrict numbers) {
    const float *coefficients = in->coefficients;
    const double *centre = in->centre;
    for (size_t first = 0; first < in->count; first += STRIP) {
        float low[WIDE_LANES] = {0}, high[WIDE_LANES] = {0};
        for (size_t k = 0; k < in->term_count; k++, coefficients += STRIP) {
            FOR_WIDE_LANES (lane)
                low[lane] += terms[k] * coefficients[lane];
            FOR_WIDE_LANES (lane)
                high[lane] += terms[k] * coefficients[WIDE_LANES + lane];
        }
        FOR_WIDE_LANES (lane)
            numbers[first + lane] = centre[first + lane] + low[lane];
        FOR_WIDE_LANES (lane)
            numbers[first + WIDE_LANES + lane] = centre[first + WIDE_LANES + lane] + high[lane];
    }
}

bool interpolant_fit(const interpolant *in, laplace_space *space, laplace *fit,
                     const double *hypers) {
    hyper_vector t = {0};
    metric_whiten(in->peak->shape, in->peak->hypers, hypers, t);
    double reach = sqrt((double)in->hyper_count) + USED_EXCESS;
    if (!(vector_dot(t, t, MOST_HYPERPARAMETERS) < reach * reach))
        return false;
    float terms[MOST_TERMS];
    list_terms(in->hyper_count, t, terms);
    add_terms(in, terms, numbers_of(fit));
    for (size_t j = 0; j < in->hyper_count; j++)
        fit->mode.position[space->partition->hypers[j]] = fit->hypers[j] = hypers[j];
    if (space->kept_factors)
        assembly_set_hyperparameters(space->partition->assembly, &space->values,
                                     fit->mode.position);
    return laplace_measure_volume(space, fit);
}

double interpolant_cost(const interpolant *in) {
    return (2 + COEFFICIENT_COST * (double)in->term_count) * (double)in->count;
}

typedef struct {
    interpolant *made;
    marginal *marginal;
    const assembly *frozen;
} interpolator;

/* Fits the climber's own place, at whitened hyperparameters. */
static bool fit_exactly(const interpolator *b, const double *t) {
    const peak *peak = b->made->peak;
    hyper_vector hypers = {0};
    metric_colour(peak->shape, t, hypers);
    vector_add_scaled(hypers, 1, peak->hypers, MOST_HYPERPARAMETERS);
    laplace *fit = b->marginal->here;
    return stand_in_fit(b->marginal->space, b->frozen, fit, hypers) && fit->is_sound;
}

/* Adds a multiple of that fit's difference from the base to a term's coefficients. */
static void add_difference(const interpolator *b, size_t term, double weight, const double *base) {
    const interpolant *in = b->made;
    const double *numbers = numbers_of(b->marginal->here);
    for (size_t i = 0; i < in->count; i++)
        in->coefficients[(i / STRIP * in->term_count + term) * STRIP + i % STRIP] +=
            (float)(weight * (numbers[i] - base[i]));
}

static bool fit_terms(const interpolator *b) {
    const interpolant *in = b->made;
    if (!fit_exactly(b, (hyper_vector){0}))
        return false;
    memcpy(in->centre, numbers_of(b->marginal->here), in->count * sizeof *in->centre);
    for (size_t k = 0; k < 2 * in->hyper_count; k++) {
        hyper_vector t = {0};
        t[k / 2] = k % 2 ? SPACING : -SPACING;
        if (!fit_exactly(b, t))
            return false;
        add_difference(b, k / 2 * 2, 0.5 / t[k / 2], in->centre);
        add_difference(b, k / 2 * 2 + 1, 0.5 / (SPACING * SPACING), in->centre);
    }
    for (size_t i = 0, term = 2 * in->hyper_count; i < in->hyper_count; i++)
        for (size_t j = 0; j < i; j++, term++) {
            hyper_vector t = {0};
            float terms[MOST_TERMS];
            t[i] = t[j] = 1;
            list_terms(in->hyper_count, t, terms);
            add_terms(in, terms, numbers_of(b->marginal->trial));
            if (!fit_exactly(b, t))
                return false;
            add_difference(b, term, 1, numbers_of(b->marginal->trial));
        }
    return true;
}

/* How far the log densities of the two normals differ, at a draw from the interpolated one. */
static double error_at_random(const interpolator *b, random_stream *random) {
    const interpolant *in = b->made;
    marginal *m = b->marginal;
    laplace_space *space = m->space;
    hyper_vector t = {0};
    random_fill_normal(random, t, in->hyper_count);
    double stretch = (sqrt((double)in->hyper_count) + TESTED_EXCESS) /
                     sqrt(vector_dot(t, t, MOST_HYPERPARAMETERS));
    vector_add_scaled(t, stretch - 1, t, MOST_HYPERPARAMETERS);
    if (!fit_exactly(b, t) || !interpolant_fit(in, space, m->trial, m->here->hypers))
        return INFINITY;
    size_t stride = m->chain->stride;
    double *whitened = memset(space->step, 0, stride * sizeof *whitened);
    random_fill_normal(random, whitened, m->partition->latent_count);
    double error = vector_dot(whitened, whitened, stride) / 2 + m->trial->log_volume;
    laplace_colour(space, m->trial, whitened, space->trial.position);
    laplace_whiten(space, m->here, space->trial.position, whitened);
    return fabs(error - vector_dot(whitened, whitened, stride) / 2 - m->here->log_volume);
}

/* Its count is zero if it would be too large, or save too little. */
static interpolant lay_out(const marginal *marginal, const assembly *frozen) {
    size_t hyper_count = marginal->partition->hyper_count;
    const laplace *fit = marginal->here;
    size_t count = (size_t)(fit->cells - numbers_of(fit)) + factor_diagonal_place(frozen->plan);
    interpolant made = {NULL, hyper_count, hyper_count * (hyper_count + 3) / 2,
                        .count = (count + STRIP - 1) / STRIP * STRIP};
    if (made.count * made.term_count > MOST_COEFFICIENTS ||
        LEAST_SAVING * interpolant_cost(&made) > stand_in_cost(frozen))
        made.count = 0;
    return made;
}

double interpolant_hoped_cost(const marginal *marginal, const assembly *frozen) {
    interpolant planned = lay_out(marginal, frozen);
    return planned.count ? interpolant_cost(&planned) : stand_in_cost(frozen);
}

const interpolant *interpolant_new(job *job, marginal *marginal, const assembly *frozen,
                                   const peak *peak, random_stream random) {
    interpolant made = lay_out(marginal, frozen);
    if (made.count == 0)
        return NULL;
    made.peak = peak;
    made.centre = JOB_BLOCK(job, double, made.count);
    made.coefficients = JOB_ZEROED_BLOCK(job, float, made.count *made.term_count);
    interpolator b = {&made, marginal, frozen};
    double error = fit_terms(&b) ? 0 : INFINITY;
    for (int test = 0; test < TESTS && error < MOST_ERROR; test++)
        error += error_at_random(&b, &random) / TESTS;
    if (error < MOST_ERROR)
        return JOB_KEEP(job, made);
    job_block_free(job, made.centre);
    job_block_free(job, made.coefficients);
    return NULL;
}
