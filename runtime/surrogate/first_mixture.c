/* Each peak has a normal approximation in the whole position, in which the latent values' mode
 * moves linearly with the hyperparameters. The learning parts start about those. The fixed parts
 * are each approximation itself, a far wider copy, and one along each stretch of a scan whose tail
 * reaches further than a normal's. A latent value has no scan, so its tails must be light. */
#include "runtime/surrogate/first_mixture.h"

#include "runtime/chain/metric_matrix.h"

#include <gsl/gsl_cdf.h>
#include <string.h>

enum { PARTS_OF_GREATEST = 4, PARTS_OF_LESSER = 2 };
#define FREEDOM 6.0
#define WIDE_FREEDOM 2.0
#define WIDE_VARIANCE 4.0
/* Before they are made to add up to one. */
#define LEARNING_SHARE 0.8
#define PEAK_SHARE 0.05
#define WIDE_SHARE 0.08
#define TAIL_SHARE 0.015
/* The spline has few knots in a faint peak and may rule it out, so its fixed part is enlarged. */
#define FAINT_BOOST 8.0
/* In standard deviations: how far the learning parts start from their peak. */
#define SCATTER 0.4
/* A tail gets a part if its squared distance from the peak is this many times a normal's. */
#define LEAST_EXCESS 1.5
/* So many standard deviations out, a light tail has fallen this far in log density. */
#define FAR_DISTANCE 12.0
#define LEAST_FAR_DROP 10.0

static const double tail_shares[] = {0.02, 0.002, 1e-4};

typedef struct {
    small_vector centre;
    small_matrix covariance;
} peak_normal;

/* Sets the position to the latent values' mode at those hyperparameters. */
static bool find_mode(const exploration *e, const double *hypers, size_t peak, double *position) {
    marginal *m = e->marginal;
    if (!marginal_enter(m, hypers, *exploration_warm_start(e, hypers, peak)) || !m->here->is_sound)
        return false;
    laplace_colour(m->space, m->here, (small_vector){0}, position);
    return true;
}

static bool approximate(const exploration *e, size_t index, size_t dimension, peak_normal *made) {
    const peak *peak = &e->peaks.items[index];
    small_vector moved = {0};
    if (!find_mode(e, peak->hypers, index, made->centre))
        return false;
    for (size_t k = 0; k < e->partition->latent_count; k++) {
        small_vector unit = {0};
        unit[k] = 1;
        laplace_colour(e->marginal->space, e->marginal->here, unit, moved);
        small_matrix_add_outer(made->covariance, dimension, 1, made->centre, moved);
    }
    for (size_t k = 0; k < 2 * e->partition->hyper_count; k++) {
        hyper_vector unit = {0}, hypers = {0};
        unit[k / 2] = k % 2 ? 1 : -1;
        metric_colour(peak->shape, unit, hypers);
        vector_add_scaled(hypers, 1, peak->hypers, MOST_HYPERPARAMETERS);
        if (find_mode(e, hypers, index, moved))
            small_matrix_add_outer(made->covariance, dimension, 0.5, made->centre, moved);
    }
    return true;
}

/* The mixture's tails widen every element at once, so it would seldom propose a long tail of one,
 * as a rare category has under a Student-t prior. The draws would lack it and still seem to mix. */
static bool has_light_tails(const exploration *e, size_t dimension, const peak_normal *normal) {
    chain *chain = e->marginal->chain;
    point *tried = chain->here;
    memcpy(tried->position, normal->centre, dimension * sizeof(double));
    chain_try_density(chain, tried);
    double top = tried->lp;
    for (size_t k = 0; k < 2 * e->partition->latent_count; k++) {
        size_t j = e->partition->latents[k / 2];
        double size =
            (k % 2 ? FAR_DISTANCE : -FAR_DISTANCE) / sqrt(normal->covariance[j * dimension + j]);
        for (size_t i = 0; i < dimension; i++)
            tried->position[i] =
                normal->centre[i] + size * normal->covariance[MAX(i, j) * dimension + MIN(i, j)];
        if (chain_try_density(chain, tried) && tried->lp > top - LEAST_FAR_DROP)
            return false;
    }
    return true;
}

static bool add_learning(job *job, t_mixture *m, const peak_normal *normal, double share,
                         size_t count, random_stream *random) {
    for (size_t k = 0; k < count; k++) {
        t_mixture_add(job, m, share / (double)count, FREEDOM, normal->centre, normal->covariance);
        if (m->count == m->learning_count)
            return false;
        student_t *t = &m->parts[m->learning_count++].t;
        small_vector whitened;
        random_fill_normal(random, whitened, m->dimension);
        student_t_step(t, t->centre, SCATTER, whitened, t->centre);
    }
    return true;
}

static void add_fixed(job *job, t_mixture *m, const peak_normal *normal, double share) {
    small_matrix wide;
    for (size_t i = 0; i < COUNT_OF(wide); i++)
        wide[i] = WIDE_VARIANCE * normal->covariance[i];
    t_mixture_add(job, m, PEAK_SHARE * fmin(FAINT_BOOST * share, 1), FREEDOM, normal->centre,
                  normal->covariance);
    t_mixture_add(job, m, WIDE_SHARE * share, WIDE_FREEDOM, normal->centre, wide);
}

static void add_tail(job *job, t_mixture *m, const exploration *e, const scan *scan,
                     const peak_normal *normal, bool is_low) {
    small_vector nearer, centre = {0};
    memcpy(nearer, normal->centre, sizeof nearer);
    for (size_t k = 0; k < COUNT_OF(tail_shares); k++) {
        double share = tail_shares[k], score = gsl_cdf_ugaussian_Pinv(share);
        knot far = scan_between(scan, profile_quantile(&scan->density, is_low ? share : 1 - share));
        if (peak_distance(&e->peaks.items[scan->peak], far.centre) < LEAST_EXCESS * score * score ||
            !find_mode(e, far.centre, scan->peak, centre))
            continue;
        peak_normal stretched = *normal;
        small_matrix_add_outer(stretched.covariance, m->dimension, 0.25, nearer, centre);
        t_mixture_add(job, m, TAIL_SHARE, FREEDOM, centre, stretched.covariance);
        memcpy(nearer, centre, sizeof nearer);
    }
}

bool first_mixture_fill(job *job, t_mixture *m, const exploration *e, random_stream *random) {
    peak_normal normals[MOST_SCANNED_PEAKS] = {0};
    double shares[MOST_SCANNED_PEAKS];
    size_t count = MIN(e->peaks.count, MOST_SCANNED_PEAKS);
    for (size_t k = 0; k < count; k++) {
        /* Laplace's estimate of a lesser peak may be far too low. */
        shares[k] = sqrt(exploration_share(e, &e->peaks.items[k]));
        if (!approximate(e, k, m->dimension, &normals[k]) ||
            !has_light_tails(e, m->dimension, &normals[k]) ||
            !add_learning(job, m, &normals[k], LEARNING_SHARE * shares[k],
                          k ? PARTS_OF_LESSER : PARTS_OF_GREATEST, random))
            return false;
    }
    for (size_t k = 0; k < count; k++)
        add_fixed(job, m, &normals[k], shares[k]);
    for (const scan *s = e->scans.items; s < e->scans.items + e->scans.count; s++)
        for (int side = 0; side < 2 && s->peak == 0; side++)
            add_tail(job, m, e, s, normals, side);
    t_mixture_finish(m);
    return true;
}
