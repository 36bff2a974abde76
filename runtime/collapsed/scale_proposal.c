/* Most proposals are independent draws from a multivariate Student's t, stretched differently on
 * the two sides of each median, since the logarithm of a weakly determined scale is skewed. Some
 * are short steps, which serve where that fits badly, and a few are long steps of one element. The
 * kind is chosen without regard to the place, so each needs only its own Hastings ratio. */
#include "runtime/collapsed/scale_proposal.h"

#include "base/scratch.h"
#include "runtime/chain/metric_matrix.h"

#include <float.h>
#include <gsl/gsl_statistics_double.h>
#include <string.h>

#define FREEDOM 7.0
#define LONG_SHARE 0.03
#define SHORT_SHARE 0.07
#define LONG_STEP 4.0
#define SHORT_STEP 1.2
/* The width, over the mean distance from the median, that suits a normal best. */
#define WIDTH_A_DEVIATION 1.2
/* The draws that an earlier width counts for, and likewise a correlation of zero. */
#define EARLIER_DRAWS 6.0
#define UNCORRELATED_DRAWS 60.0

scale_proposal scale_proposal_new(job *job, const size_t *elements, size_t count) {
    metric identity = metric_new(job, count, 0);
    scale_proposal made = {count, elements, .correlation = JOB_KEEP(job, identity)};
    for (size_t side = 0; side < 2; side++)
        vector_fill(made.widths[side], count, 1);
    return made;
}

static double score_of(const scale_proposal *p, size_t j, double value) {
    return (value - p->centre[j]) / p->widths[value > p->centre[j]][j];
}

typedef struct {
    job *job;
    scale_proposal *proposal;
    const window *draws;
} proposal_fit;

static double drawn_value(const proposal_fit *f, size_t draw, size_t j) {
    const history *history = f->draws->chains[draw / f->draws->length];
    return history_position(history, draw % f->draws->length)[f->proposal->elements[j]];
}

static void fit_margin(const proposal_fit *f, size_t j, double *values, size_t total) {
    scale_proposal *p = f->proposal;
    for (size_t i = 0; i < total; i++)
        values[i] = drawn_value(f, i, j);
    p->centre[j] = gsl_stats_median(values, 1, total);
    double distances[2] = {0};
    for (size_t i = 0; i < total; i++)
        distances[values[i] > p->centre[j]] += fabs(values[i] - p->centre[j]);
    for (size_t side = 0; side < 2; side++)
        p->widths[side][j] =
            (WIDTH_A_DEVIATION * distances[side] + EARLIER_DRAWS * p->widths[side][j]) /
            ((double)total / 2 + EARLIER_DRAWS);
}

static void fit(job *scratch, void *context) {
    const proposal_fit *f = context;
    scale_proposal *p = f->proposal;
    size_t total = f->draws->chain_count * f->draws->length, stride = vector_stride(p->count);
    double *values = JOB_ARRAY(scratch, double, total);
    for (size_t j = 0; j < p->count; j++)
        fit_margin(f, j, values, total);
    double *products = vectors_new(scratch, p->count, stride);
    double *rows = vectors_new(scratch, p->count, stride);
    for (size_t i = 0; i < total; i++) {
        hyper_vector scores = {0};
        for (size_t j = 0; j < p->count; j++)
            scores[j] = score_of(p, j, drawn_value(f, i, j));
        for (size_t j = 0; j < p->count; j++)
            vector_add_scaled(products + j * stride, scores[j], scores, stride);
    }
    for (size_t j = 0; j < p->count; j++)
        for (size_t k = 0; k < p->count; k++)
            rows[j * stride + k] = j == k
                                       ? 1
                                       : products[j * stride + k] /
                                             sqrt((products[j * stride + j] + UNCORRELATED_DRAWS) *
                                                  (products[k * stride + k] + UNCORRELATED_DRAWS));
    const metric *correlation = metric_of_covariance(f->job, rows, p->count);
    p->correlation = correlation ? correlation : p->correlation;
}

void scale_proposal_fit(job *job, scale_proposal *proposal, const window *draws) {
    if (proposal->count > 0)
        scratch_run(job, fit, &(proposal_fit){job, proposal, draws});
}

static double log_density(const scale_proposal *p, const double *place) {
    hyper_vector scores = {0}, whitened = {0};
    double volume = 1;
    for (size_t j = 0; j < p->count; j++) {
        scores[j] = score_of(p, j, place[j]);
        volume *= p->widths[place[j] > p->centre[j]][j];
    }
    metric_whiten(p->correlation, (hyper_vector){0}, scores, whitened);
    double square = vector_dot(whitened, whitened, vector_stride(p->count));
    return -(FREEDOM + (double)p->count) / 2 * log1p(square / FREEDOM) - log(volume);
}

double scale_proposal_draw(const scale_proposal *p, const double *from, random_stream *random,
                           double *to) {
    double kind = random_uniform(random);
    if (kind < LONG_SHARE) {
        memcpy(to, from, p->count * sizeof *to);
        size_t j = random_below(random, p->count);
        to[j] += LONG_STEP * random_normal(random);
        return 0;
    }
    hyper_vector whitened = {0}, scores = {0};
    random_fill_normal(random, whitened, p->count);
    metric_colour(p->correlation, whitened, scores);
    if (kind < LONG_SHARE + SHORT_SHARE) {
        for (size_t j = 0; j < p->count; j++)
            to[j] = from[j] + SHORT_STEP / sqrt((double)p->count) * scores[j] *
                                  (p->widths[0][j] + p->widths[1][j]) / 2;
        return 0;
    }
    double stretch = sqrt(FREEDOM / 2 / random_gamma(random, FREEDOM / 2));
    for (size_t j = 0; j < p->count; j++)
        to[j] = p->centre[j] + stretch * scores[j] * p->widths[scores[j] > 0][j];
    return log_density(p, from) - log_density(p, to);
}

void scale_proposal_transfer(archive *archive, scale_proposal *p) {
    for (size_t j = 0; j < p->count; j++) {
        archive_real_within(archive, &p->centre[j], -DBL_MAX, DBL_MAX);
        for (size_t side = 0; side < 2; side++)
            archive_real_within(archive, &p->widths[side][j], 0, DBL_MAX);
    }
    if (p->count == 0)
        return;
    p->correlation = metric_transfer(archive, p->correlation, p->count);
    archive_require(archive, p->correlation && p->correlation->dimension == p->count);
}
