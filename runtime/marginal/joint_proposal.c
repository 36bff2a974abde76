/* Most proposals are independent draws from a mixture. One part is a normal copula on the scanned
 * densities, which fits skewed margins. Each other part draws one hyperparameter from its scan,
 * with heavier tails, and the rest from a normal about the scan's ridge, which fits a curved
 * dependence.
 *
 * Such a sampler sticks wherever the mixture is too thin. So a few proposals instead take an
 * autoregressive step in the copula's normal scores, which is reversible for the copula's density
 * (Cotter, Roberts, Stuart and White, 2013). */
#include "runtime/marginal/joint_proposal.h"

#include "runtime/chain/metric_matrix.h"

#include <gsl/gsl_cdf.h>

#define COPULA_SHARE 0.6
#define STEP_CHANCE 0.06
#define STEP_CORRELATION 0.7
/* A share near 1 has few digits, so the copula ends at this score. */
#define FURTHEST_SCORE 6.0

const joint_proposal *joint_proposal_new(job *job, const exploration *e) {
    const peak *peak = e->peaks.items;
    size_t count = e->partition->hyper_count, stride = vector_stride(count);
    joint_proposal made = {.count = count};
    for (const scan *s = e->scans.items; s < e->scans.items + e->scans.count; s++)
        if (s->peak == 0)
            made.scans[s->hyper] = s;
    double rows[MOST_HYPERPARAMETERS * MOST_HYPERPARAMETERS] = {0};
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count; j++)
            rows[i * stride + j] =
                peak->covariance[i * stride + j] / (peak->widths[i] * peak->widths[j]);
    made.correlation = metric_of_covariance(job, rows, count);
    return made.correlation ? JOB_KEEP(job, made) : NULL;
}

/* It also gives the whitened scores. */
static double copula_log_density(const joint_proposal *p, const double *hypers, double *whitened) {
    hyper_vector scores = {0};
    double total = -metric_log_volume(p->correlation);
    for (size_t j = 0; j < p->count; j++) {
        const profile *margin = &p->scans[j]->density;
        scores[j] = gsl_cdf_ugaussian_Pinv(profile_share_below(margin, hypers[j]));
        if (!(fabs(scores[j]) < FURTHEST_SCORE))
            return -INFINITY;
        total += profile_log_density(margin, hypers[j]) + scores[j] * scores[j] / 2;
    }
    metric_whiten(p->correlation, (hyper_vector){0}, scores, whitened);
    return total - vector_dot(whitened, whitened, MOST_HYPERPARAMETERS) / 2;
}

/* Steps from whitened scores. Returns false if that leaves the copula. */
static bool draw_from_copula(const joint_proposal *p, double correlation, double *whitened,
                             random_stream *random, double *hypers) {
    hyper_vector scores = {0};
    for (size_t j = 0; j < p->count; j++)
        whitened[j] =
            correlation * whitened[j] + sqrt(1 - correlation * correlation) * random_normal(random);
    metric_colour(p->correlation, whitened, scores);
    for (size_t j = 0; j < p->count; j++) {
        if (!(fabs(scores[j]) < FURTHEST_SCORE))
            return false;
        hypers[j] = profile_quantile(&p->scans[j]->density, gsl_cdf_ugaussian_P(scores[j]));
    }
    return true;
}

static double ridge_log_density(const scan *scan, const double *hypers) {
    double total = profile_log_density(&scan->proposal, hypers[scan->hyper]);
    if (!scan->axes || !isfinite(total))
        return total;
    knot between = scan_between(scan, hypers[scan->hyper]);
    hyper_vector others;
    scan_whiten(scan, &between, hypers, others);
    return total - scan_log_volume(&between) - metric_log_volume(scan->axes) -
           (vector_dot(others, others, MOST_HYPERPARAMETERS) +
            (double)(scan->axes->dimension - 1) * log(2 * M_PI)) /
               2;
}

static void draw_from_ridge(const joint_proposal *p, random_stream *random, double *hypers) {
    const scan *scan = p->scans[random_below(random, p->count)];
    knot between = scan_between(scan, profile_quantile(&scan->proposal, random_uniform(random)));
    hyper_vector others = {0};
    random_fill_normal(random, others, p->count);
    others[scan->hyper] = 0;
    scan_colour(scan, &between, others, hypers);
}

static double mixture_density(const joint_proposal *p, const double *hypers) {
    double total = COPULA_SHARE * exp(copula_log_density(p, hypers, (hyper_vector){0}));
    for (size_t j = 0; j < p->count; j++)
        total +=
            (1 - COPULA_SHARE) / (double)p->count * exp(ridge_log_density(p->scans[j], hypers));
    return total;
}

double joint_proposal_draw(const joint_proposal *p, const double *from, random_stream *random,
                           double *to) {
    hyper_vector whitened = {0};
    if (random_uniform(random) < STEP_CHANCE) {
        double before = copula_log_density(p, from, whitened);
        return isfinite(before) && draw_from_copula(p, STEP_CORRELATION, whitened, random, to)
                   ? before - copula_log_density(p, to, whitened)
                   : NAN;
    }
    if (random_uniform(random) >= COPULA_SHARE)
        draw_from_ridge(p, random, to);
    else if (!draw_from_copula(p, 0, whitened, random, to))
        return NAN;
    return log(mixture_density(p, from) / mixture_density(p, to));
}
