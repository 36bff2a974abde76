/* A climb first brings the latent values to a mode with the hyperparameters held, so it never runs
 * down a funnel, and then follows the marginal density. Starts around a known peak climb in its
 * whitened coordinates, where the way back takes a few gradients and no Hessian. */
#include "runtime/marginal/peaks.h"

#include "base/scratch.h"
#include "runtime/chain/basin_search.h"
#include "runtime/chain/climb.h"

#include <string.h>

enum { MOST_PEAKS = 32, CLIMB_BUDGET = 80 };
/* In more dimensions, a climb with gradients is cheaper than one without. */
enum { MOST_CLIMBED_BLINDLY = 4 };
/* A step that gains less than this in log density is at the top. */
#define LEVEL_GAIN 1e-4
/* In its logarithm: climbs to two images of a peak measure them this much alike. */
#define SAME_MASS 1.5
/* A squared distance in standard deviations. */
#define NEAR 16.0
/* With up to this many, each is also tried at zero, where a prior may have a spike. */
enum { MOST_ZEROED = 64 };
/* Distances in standard deviations, which rise to a million. */
enum { FAR_POINTS = 32, MOST_FAR_TRIES = 200 };
#define FIRST_FAR 4.0
#define FAR_RATIO 1.5

peak_search peak_search_new(marginal *marginal, aligner aligner, random_stream random) {
    job *job = marginal->job;
    size_t stride = marginal->chain->stride;
    double *vectors = vectors_new(job, 1 + CLIMB_VECTORS, stride);
    return (peak_search){marginal,
                         aligner,
                         .random = random,
                         .view = latent_view_new(job, marginal->chain, marginal->space,
                                                 marginal->partition->latent_count, 1),
                         .home = laplace_new(job, marginal->space),
                         .start = vectors,
                         .scratch = vectors + stride};
}

bool peak_search_is_real(const peak_search *search, const peak *peak) {
    return peak->log_mass > search->peaks.items[search->best].log_mass + PEAK_LEAST_SHARE;
}

bool peak_search_has_time(const peak_search *search) {
    const marginal *m = search->marginal;
    return laplace_work(m->space) < m->most_work / 2 && !chain_must_stop(m->chain);
}

/* Where the approximation is far off, the mode is in a funnel or on a flat, and its mass is no
 * guide. Scales among the latent values make that likely. A normal has no misfit but from rounding,
 * which then spoils the marginal density too. */
static double most_misfit(const partition *partition) {
    if (partition->is_normal)
        return 0.02;
    return 4 + (partition->has_latent_scales ? 0.05 : 0.25) * (double)partition->latent_count;
}

/* The index of a known peak of which this is a relabelling, or SIZE_MAX. It moves the climber. */
static size_t find_original(peak_search *s, const peak *found) {
    marginal *m = s->marginal;
    for (size_t k = 0; k < s->peaks.count; k++) {
        const peak *known = &s->peaks.items[k];
        hyper_vector hypers;
        if (fabs(known->log_mass - found->log_mass) > SAME_MASS)
            continue;
        memcpy(s->start, found->mode.position, m->chain->stride * sizeof *s->start);
        if (!s->aligner.align(s->aligner.context, known->mode.position, s->start))
            break;
        marginal_gather(m->partition, s->start, hypers);
        if (marginal_enter(m, hypers, (latent_point){s->start, known->mode.widths}) &&
            marginal_is_at(m, known))
            return k;
    }
    return SIZE_MAX;
}

/* A known peak that no valley parts from this one, or SIZE_MAX: a climb can stop short of the top.
 */
static size_t find_same_basin(peak_search *s, const peak *found) {
    marginal *m = s->marginal;
    for (size_t k = 0; k < s->peaks.count && m->partition->hyper_count > 0; k++) {
        const peak *known = &s->peaks.items[k];
        hyper_vector middle;
        for (size_t j = 0; j < MOST_HYPERPARAMETERS; j++)
            middle[j] = (known->hypers[j] + found->hypers[j]) / 2;
        if (fmin(peak_distance(known, found->hypers), peak_distance(found, known->hypers)) < NEAR &&
            marginal_enter(m, middle, found->mode) &&
            marginal_level(m) > fmin(known->log_density, found->log_density) - 0.3 &&
            marginal_enter(m, known->hypers, m->here->mode) && marginal_is_at(m, known))
            return k;
    }
    return SIZE_MAX;
}

static size_t record(peak_search *s, const peak *found, size_t index) {
    marginal *m = s->marginal;
    s->peaks.items[index] = *found;
    if (index != s->best && found->log_mass <= s->peaks.items[s->best].log_mass)
        return index;
    if (marginal_level(m) != found->log_density)
        marginal_enter(m, found->hypers, found->mode);
    s->best = index;
    laplace_copy(m->space, s->home, m->here);
    s->view->fit = s->home;
    return index;
}

size_t peak_search_from_here(peak_search *s) {
    marginal *m = s->marginal;
    peak found;
    size_t index = marginal_climb(m, s->peaks.items, s->peaks.count, &found);
    if (index != s->peaks.count)
        return index;
    found.misfit = laplace_misfit(m->space, m->here, &s->random);
    if (!(found.misfit < most_misfit(m->partition)) || index == MOST_PEAKS)
        return SIZE_MAX;
    /* Half of the places are kept for peaks that matter. */
    if (2 * index >= MOST_PEAKS && !peak_search_is_real(s, &found))
        return SIZE_MAX;
    size_t original = find_same_basin(s, &found);
    if (original != SIZE_MAX && found.log_density < s->peaks.items[original].log_density)
        return original;
    if (original != SIZE_MAX)
        return record(s, &found, original);
    original = find_original(s, &found);
    s->has_images |= original != SIZE_MAX;
    if (original != SIZE_MAX)
        return original;
    LIST_PUSH(m->job, s->peaks, found);
    return record(s, &found, index);
}

static size_t enter_and_climb(peak_search *s, latent_point from) {
    marginal *m = s->marginal;
    hyper_vector hypers;
    marginal_gather(m->partition, from.position, hypers);
    if (!marginal_enter(m, hypers, from))
        return SIZE_MAX;
    return peak_search_from_here(s);
}

/* Climbs from the whitened point that the view's chain holds. */
static size_t climb_in_view(peak_search *s) {
    chain *climber = s->view->chain;
    size_t count = climber->model->dimension;
    if (marginal_is_spent(s->marginal) || !chain_try(climber, climber->here))
        return SIZE_MAX;
    climb climb = climb_begin(climber, NULL, s->scratch);
    vector_fill(climb.variances, count, 1);
    for (uint64_t end = climber->gradient_count + CLIMB_BUDGET; climber->gradient_count < end;) {
        const point *here = climber->here;
        double before = here->lp;
        if (vector_dot(here->position, here->position, climber->stride) <
                0.1 + 0.1 * (double)count &&
            here->lp < s->home->lp + 1)
            return s->best;
        if (!climb_step(&climb) || climber->here->lp - before < LEVEL_GAIN) {
            laplace_colour(s->marginal->space, s->home, climber->here->position, s->start);
            return enter_and_climb(s, (latent_point){s->start, s->home->mode.widths});
        }
    }
    return SIZE_MAX;
}

size_t peak_search_from(peak_search *s, const double *position, bool keeps_hyperparameters) {
    marginal *m = s->marginal;
    chain *chain = m->chain;
    if (s->peaks.count && !keeps_hyperparameters) {
        if (m->partition->is_normal || m->partition->is_log_concave)
            return s->best;
        laplace_whiten(m->space, s->home, position, s->view->chain->here->position);
        size_t index = climb_in_view(s);
        if (index != SIZE_MAX)
            return index;
    }
    memmove(chain->here->position, position, chain->stride * sizeof *position);
    if (marginal_is_spent(m) || !chain_try(chain, chain->here))
        return SIZE_MAX;
    vector_fill(s->start, chain->model->dimension, 1);
    if (m->partition->is_whole && m->partition->hyper_count > MOST_CLIMBED_BLINDLY)
        climb_to_mass(chain, NULL, s->start, s->scratch);
    if (m->partition->is_normal)
        return enter_and_climb(s, (latent_point){chain->here->position, s->start});
    hyper_vector hypers;
    marginal_gather(m->partition, chain->here->position, hypers);
    latent_point near =
        s->peaks.count ? s->home->mode : (latent_point){chain->here->position, s->start};
    if (m->partition->is_log_concave && marginal_enter(m, hypers, near) && m->here->is_sound)
        return peak_search_from_here(s);
    climb_to_mass(chain, m->partition->is_held, s->start, s->scratch);
    bool has_entered = marginal_enter(m, hypers, (latent_point){chain->here->position, s->start});
    /* Where there is no funnel, a climb with nothing held gets near the peak far more cheaply. The
     * marginal density judges whether it has. */
    if (m->partition->hyper_count > 0) {
        climb_to_mass(chain, NULL, s->start, s->scratch);
        marginal_gather(m->partition, chain->here->position, hypers);
        latent_point free = {chain->here->position, s->start};
        if (has_entered)
            marginal_prefer(m, hypers, free);
        else
            has_entered = marginal_enter(m, hypers, free);
    }
    return has_entered ? peak_search_from_here(s) : SIZE_MAX;
}

/* Makes the start the view's point. */
static void whiten_start(peak_search *s) {
    basin_search_keep_in_reach(s->marginal->chain->model, s->home->mode.position, s->start);
    laplace_whiten(s->marginal->space, s->home, s->start, s->view->chain->here->position);
}

static void confine(void *context) {
    peak_search *s = context;
    laplace_colour(s->marginal->space, s->home, s->view->chain->here->position, s->start);
    whiten_start(s);
}

static bool climb_and_go_on(void *context) {
    peak_search *s = context;
    climb_in_view(s);
    return marginal_is_spent(s->marginal);
}

static void try_zero(peak_search *s, size_t element) {
    const latent_point *home = &s->home->mode;
    double distance = home->position[element] / home->widths[element];
    memcpy(s->start, home->position, s->marginal->chain->stride * sizeof *s->start);
    s->start[element] = 0;
    whiten_start(s);
    chain *climber = s->view->chain;
    if (chain_try(climber, climber->here) &&
        climber->here->lp > s->home->lp - fmin(0.25 * distance * distance - 1, 30))
        climb_in_view(s);
}

static bool slopes_outwards(peak_search *s, size_t axis) {
    const point *here = s->view->chain->here;
    return here->gradient[axis] * here->position[axis] > 0;
}

/* Along an axis from the mode, a density with one peak only falls. */
static void try_far_axis(peak_search *s, size_t axis, double distance) {
    chain *climber = s->view->chain;
    memset(climber->here->position, 0, climber->stride * sizeof(double));
    climber->here->position[axis] = distance;
    confine(s);
    if (chain_try(climber, climber->here) && slopes_outwards(s, axis))
        climb_in_view(s);
}

/* Where a heavy-tailed prior and the data conflict, one value has a second peak at any distance.
 * All the values go out together, and each whose slope turns outwards is then tried alone. */
static void try_far_out(job *scratch, void *context) {
    peak_search *s = context;
    chain *climber = s->view->chain;
    size_t count = climber->model->dimension, tries = 0;
    double *turns = JOB_ARRAY(scratch, double, 2 * count);
    for (size_t side = 0; side < 2; side++)
        for (int step = 0; step < FAR_POINTS; step++) {
            double distance = (side ? -FIRST_FAR : FIRST_FAR) * pow(FAR_RATIO, step);
            vector_fill(climber->here->position, count, distance);
            confine(s);
            if (chain_must_stop(climber) || !chain_try(climber, climber->here))
                break;
            for (size_t k = 0; k < count; k++)
                if (turns[2 * k + side] == 0 && slopes_outwards(s, k))
                    turns[2 * k + side] = distance;
        }
    for (size_t k = 0; k < 2 * count && tries < MOST_FAR_TRIES && peak_search_has_time(s); k++)
        if (turns[k] != 0) {
            try_far_axis(s, k / 2, turns[k]);
            tries++;
        }
}

void peak_search_around(peak_search *s) {
    const partition *partition = s->marginal->partition;
    size_t count = partition->latent_count, stride = s->marginal->chain->stride;
    double *image = vectors_new(s->marginal->job, 2, stride);
    bool has_signs = !partition->is_normal && !partition->is_log_concave;
    for (size_t j = 0; j < partition->hyper_count; j++)
        has_signs |= partition->kinds[partition->hypers[j]] == ELEMENT_COEFFICIENT;
    basin_search_flip_signs(s->marginal->chain->model, partition->kinds, s->home->mode.position,
                            image);
    if (has_signs)
        peak_search_from(s, image, partition->hyper_count > 0);
    if (partition->is_normal)
        return;
    if (!partition->is_log_concave)
        basin_search_run(&(basin_search){s->view->chain, NULL, &s->random, image + stride, s,
                                         confine, climb_and_go_on});
    scratch_run(s->marginal->job, try_far_out, s);
    for (size_t k = 0; k < count && count <= MOST_ZEROED && !marginal_is_spent(s->marginal); k++)
        try_zero(s, partition->latents[k]);
}
