/* What a finished exploration says: the shares of its peaks, how far it can be relied on, and where
 * chains should start. */
#include "runtime/chain/metric_matrix.h"
#include "runtime/marginal/exploration.h"

#include <string.h>

enum { MOST_SHRINKS = 8 };
/* In log density. */
#define NEGLIGIBLE_DROP 15.0
/* A plateau with this share of the mass or of the variance calls for long moves. Where they are
 * cheap, so does any tail beyond the basin with that share of the variance. The audit covers the
 * rest. */
#define LEAST_PLATEAU_SHARE 5e-5
/* The log of the factor by which a poor fit in the neck may shrink that share. */
#define MOST_UNDERESTIMATE 8.0
#define PLATEAU_PART 0.05
#define LEAST_PLATEAU_VARIANCE 0.03
#define LEAST_VARIANCE_OFF_BASIN 0.1
/* With more, Laplace's method may be wrong about a neck's mass many times over. */
#define MOST_RELIABLE_MISFIT 2.0

double exploration_share(const exploration *e, const peak *peak) {
    double total = 0;
    for (size_t k = 0; k < e->peaks.count; k++)
        total += exp(e->peaks.items[k].log_mass - peak->log_mass);
    return 1 / total;
}

double exploration_scanned_share(const exploration *e, const scan *scan) {
    double total = e->peaks.items[0].log_mass - log(exploration_share(e, e->peaks.items));
    for (size_t k = 0; k < e->scans.count; k++)
        total = fmax(total, scan_log_mass(&e->scans.items[k]));
    return exp(scan_log_mass(scan) - total);
}

size_t exploration_separate_peaks(const exploration *e) {
    size_t count = 0;
    for (size_t k = 1; k < e->peaks.count; k++)
        count += !e->peaks.items[k].is_scanned;
    return count;
}

bool exploration_needs_long_moves(const exploration *e) {
    bool needs = e->peaks.count > 1 || e->has_jumps || e->may_hide_shoulder ||
                 exploration_corrected_scans(e) > 0;
    for (const scan *s = e->scans.items; s < e->scans.items + e->scans.count; s++)
        needs |= scan_plateau_share(s) * exp(fmin(2 * s->far_misfit, MOST_UNDERESTIMATE)) >
                     LEAST_PLATEAU_SHARE ||
                 (scan_plateau_share(s) > PLATEAU_PART * scan_share_off_basin(s) &&
                  scan_variance_off_basin(s) > LEAST_PLATEAU_VARIANCE) ||
                 (e->partition->is_normal && scan_variance_off_basin(s) > LEAST_VARIANCE_OFF_BASIN);
    return needs;
}

size_t exploration_corrected_scans(const exploration *e) {
    size_t count = 0;
    for (size_t k = 0; k < e->scans.count; k++)
        count += e->scans.items[k].corrected_side != 0;
    return count;
}

bool exploration_is_reliable(const exploration *e, bool is_guided) {
    if (!e->is_complete || e->partition->has_latent_scales)
        return false;
    /* Down a neck such effects have only their normal prior, for which the method is exact. Their
     * misfit elsewhere grows with their number, but so does the depth of the neck. The other tails
     * have been tested by the guide, or corrected. */
    if (e->partition->is_log_concave &&
        (is_guided || (e->scans.count > 0 && exploration_corrected_scans(e) == e->scans.count)))
        return true;
    double misfit = e->peaks.items[0].misfit;
    for (size_t k = 0; k < e->scans.count; k++)
        misfit = fmax(misfit, e->scans.items[k].far_misfit);
    return misfit < MOST_RELIABLE_MISFIT;
}

static double scaled_distance(const exploration *e, const double *hypers, const double *other) {
    double squares = 0;
    for (size_t j = 0; j < e->partition->hyper_count; j++) {
        double distance = (hypers[j] - other[j]) / e->peaks.items[0].widths[j];
        squares += distance * distance;
    }
    return squares;
}

const latent_point *exploration_warm_start(const exploration *e, const double *hypers,
                                           size_t peak) {
    const latent_point *nearest =
        &e->peaks.items[peak == SIZE_MAX || e->partition->is_normal ? 0 : peak].mode;
    if (e->partition->is_normal)
        return nearest;
    double least = INFINITY;
    for (size_t k = 0; k < e->peaks.count; k++) {
        double distance = scaled_distance(e, hypers, e->peaks.items[k].hypers);
        if ((peak == SIZE_MAX || peak == k) && distance < least) {
            least = distance;
            nearest = &e->peaks.items[k].mode;
        }
    }
    for (const scan *s = e->scans.items; s < e->scans.items + e->scans.count; s++)
        for (size_t k = 0; (peak == SIZE_MAX || peak == s->peak) && k < s->knots.count; k++) {
            const knot *knot = &s->knots.items[k];
            double distance =
                knot->mode.position ? scaled_distance(e, hypers, knot->centre) : least;
            if (distance < least) {
                least = distance;
                nearest = &knot->mode;
            }
        }
    return nearest;
}

static bool draw_near(marginal *m, const peak *peak, double spread, random_stream *random,
                      point *drawn) {
    const partition *partition = m->partition;
    hyper_vector whitened = {0}, hypers = {0};
    for (size_t j = 0; j < partition->hyper_count; j++)
        whitened[j] = spread * random_normal(random);
    if (peak->shape)
        metric_colour(peak->shape, whitened, hypers);
    vector_add_scaled(hypers, 1, peak->hypers, MOST_HYPERPARAMETERS);
    bool is_there = partition->hyper_count == 0 && marginal_level(m) == peak->log_density &&
                    marginal_is_at(m, peak);
    if (!is_there && (!marginal_enter(m, hypers, peak->mode) ||
                      marginal_level(m) < peak->log_density - 4 - (double)partition->hyper_count))
        return false;
    double *latents = m->chain->here->momentum;
    for (size_t k = 0; k < partition->latent_count; k++)
        latents[k] = spread * random_normal(random);
    laplace_colour(m->space, m->here, latents, drawn->position);
    return true;
}

bool exploration_place(const exploration *e, const peak *peak, random_stream *random, chain *chain,
                       double *scales) {
    marginal *m = e->marginal;
    const partition *partition = e->partition;
    point *drawn = m->chain->here,
          *next = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    for (int tries = 0; tries < MOST_SHRINKS; tries++) {
        if (!draw_near(m, peak, pow(0.6, tries), random, drawn) || !chain_try(m->chain, drawn) ||
            drawn->lp < m->here->lp - 6 - (double)partition->latent_count)
            continue;
        memcpy(next->position, drawn->position, chain->stride * sizeof(double));
        if (!chain_try(chain, next))
            continue;
        chain->here = next;
        for (size_t k = 0; k < partition->latent_count; k++)
            scales[partition->latents[k]] = m->here->mode.widths[partition->latents[k]];
        for (size_t j = 0; j < partition->hyper_count; j++)
            scales[partition->hypers[j]] = peak->widths[j];
        return true;
    }
    return false;
}

mass_estimate exploration_weigh(const exploration *e, const point *point) {
    marginal *m = e->marginal;
    const peak *best = e->peaks.items;
    hyper_vector hypers;
    marginal_gather(e->partition, point->position, hypers);
    if (!m || !marginal_enter(m, hypers, (latent_point){point->position, best->mode.widths}) ||
        !m->here->is_sound)
        return MASS_UNKNOWN;
    /* Latent values lie below their mode by half their number, give or take its root. */
    double count = (double)e->partition->latent_count;
    double shortfall = fmax(m->here->lp - point->lp - count / 2 - 3 * sqrt(count), 0);
    double least = best->log_density - NEGLIGIBLE_DROP - 2 * (double)e->partition->hyper_count;
    if (marginal_level(m) - shortfall > least)
        return MASS_REAL;
    peak found;
    size_t reached = marginal_climb(m, e->peaks.items, e->peaks.count, &found);
    if (reached == SIZE_MAX)
        return MASS_UNKNOWN;
    return reached == e->peaks.count && found.log_mass > best->log_mass + PEAK_LEAST_SHARE
               ? MASS_REAL
               : MASS_NEGLIGIBLE;
}

refit_levels exploration_refit(const exploration *e, const double *position) {
    marginal *m = e->marginal;
    hyper_vector hypers;
    marginal_gather(e->partition, position, hypers);
    if (!marginal_enter(m, hypers,
                        (latent_point){(double *)position, e->peaks.items[0].mode.widths}))
        return (refit_levels){-INFINITY, -INFINITY};
    double before = marginal_level(m);
    for (size_t k = 0; k < 2 * e->partition->hyper_count; k++) {
        size_t j = k % e->partition->hyper_count;
        hyper_vector axis = {0};
        double width = e->peaks.items[0].widths[j];
        axis[j] = 1;
        marginal_climb_line(m, axis, &width, 0.5);
    }
    return (refit_levels){before, marginal_level(m)};
}
