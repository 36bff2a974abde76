/* Each hyperparameter is mapped through its scanned distribution to a normal score, and the scores
 * take an autoregressive step that is reversible for the copula's own density (Cotter, Roberts,
 * Stuart and White, 2013). So the Hastings ratio is the ratio of that density at the two places. */
#include "runtime/marginal/copula.h"

#include "runtime/chain/metric_matrix.h"

#include <gsl/gsl_cdf.h>

/* A share near 1 has few digits, so no move starts or ends at a more extreme score. */
#define FURTHEST_SCORE 6.0

const copula *copula_new(job *job, const exploration *e) {
    const peak *peak = e->peaks.items;
    size_t count = e->partition->hyper_count, stride = vector_stride(count);
    copula made = {.count = count};
    for (const scan *s = e->scans.items; s < e->scans.items + e->scans.count; s++)
        if (s->peak == 0)
            made.margins[s->hyper] = &s->density;
    double rows[MOST_HYPERPARAMETERS * MOST_HYPERPARAMETERS] = {0};
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count; j++)
            rows[i * stride + j] =
                peak->covariance[i * stride + j] / (peak->widths[i] * peak->widths[j]);
    made.correlation = metric_of_covariance(job, rows, count);
    return made.correlation ? JOB_KEEP(job, made) : NULL;
}

static double log_density(const copula *c, const double *hypers, const double *scores,
                          const double *whitened) {
    double total = 0;
    for (size_t j = 0; j < c->count; j++) {
        if (!(fabs(scores[j]) < FURTHEST_SCORE))
            return NAN;
        total += profile_log_density(c->margins[j], hypers[j]) +
                 (scores[j] * scores[j] - whitened[j] * whitened[j]) / 2;
    }
    return total;
}

double copula_propose(const copula *c, const double *from, double persistence,
                      random_stream *random, double *to) {
    hyper_vector scores = {0}, whitened = {0};
    for (size_t j = 0; j < c->count; j++)
        scores[j] = gsl_cdf_ugaussian_Pinv(profile_share_below(c->margins[j], from[j]));
    metric_whiten(c->correlation, (hyper_vector){0}, scores, whitened);
    double before = log_density(c, from, scores, whitened);
    if (!isfinite(before))
        return NAN;
    for (size_t j = 0; j < c->count; j++)
        whitened[j] =
            persistence * whitened[j] + sqrt(1 - persistence * persistence) * random_normal(random);
    metric_colour(c->correlation, whitened, scores);
    for (size_t j = 0; j < c->count; j++)
        to[j] = profile_quantile(c->margins[j], gsl_cdf_ugaussian_P(scores[j]));
    return before - log_density(c, to, scores, whitened);
}
