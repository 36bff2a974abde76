#include "runtime/marginal/restarts.h"

#include "runtime/chain/basin_search.h"
#include "runtime/chain/metric_matrix.h"

#include <string.h>

enum { LEAST_FRUITLESS = 30, MOST_RESTARTS = 200, CONVEXITY_POINTS = 3 };
/* The gradients allowed are those that take so many operations, within these limits. */
#define OPERATIONS 1e9
#define LEAST_GRADIENTS 2e3
#define MOST_GRADIENTS 1e5
/* In log density. */
#define CONCAVE_SLACK 0.5

/* A concave function lies below its tangents, and grows less steep towards its top. */
bool restarts_see_convexity(peak_search *search, const double *position) {
    const partition *partition = search->marginal->partition;
    const laplace *home = search->home;
    chain *chain = search->marginal->chain;
    point *tried = chain->here;
    double last_slope = INFINITY;
    for (int k = 0; k < CONVEXITY_POINTS && !partition->is_normal; k++) {
        double share = ldexp(1, -k);
        memcpy(tried->position, home->mode.position, chain->stride * sizeof(double));
        for (const size_t *i = partition->latents; i < partition->latents + partition->latent_count;
             i++)
            tried->position[*i] += share * (position[*i] - tried->position[*i]);
        if (!chain_try(chain, tried))
            continue;
        double rise = 0;
        for (size_t i = 0; i < chain->model->dimension; i++)
            rise += tried->gradient[i] * (home->mode.position[i] - tried->position[i]);
        if (tried->lp + rise < home->lp - CONCAVE_SLACK ||
            rise > share * last_slope + CONCAVE_SLACK)
            return true;
        last_slope = rise / share;
    }
    return false;
}

/* The best of many draws is the likelier to be in a narrow basin. */
static bool draw_best(peak_search *search, start_source source, size_t count, bool is_from_prior,
                      double *best) {
    const chain *chain = search->marginal->chain;
    double highest = -INFINITY;
    for (size_t k = 0; k < count; k++)
        if (source.draw(source.context, &search->random, is_from_prior) &&
            chain->here->lp > highest) {
            highest = chain->here->lp;
            memcpy(best, chain->here->position, chain->stride * sizeof *best);
        }
    return isfinite(highest);
}

void restarts_run(peak_search *search, start_source source) {
    static const size_t screened[] = {1, 8, 40};
    marginal *m = search->marginal;
    const chain *chain = m->chain;
    double *start = vectors_new(m->job, 1, chain->stride);
    double allowed =
        fmin(fmax(OPERATIONS / chain_step_cost(chain->model), LEAST_GRADIENTS), MOST_GRADIENTS);
    uint64_t end = chain->gradient_count + (uint64_t)allowed;
    for (size_t k = 0, fruitless = 0; k < MOST_RESTARTS && fruitless < LEAST_FRUITLESS &&
                                      chain->gradient_count < end && peak_search_has_time(search);
         k++, fruitless++) {
        size_t known = search->peaks.count;
        if (draw_best(search, source, screened[k % COUNT_OF(screened)], k % 2 == 0, start) &&
            peak_search_from(search, start, true) == known &&
            peak_search_is_real(search, &search->peaks.items[known]))
            fruitless = 0;
    }
}

void restarts_around(peak_search *search, size_t rounds) {
    static const double radii[] = {5, 12, 20}; /* In standard deviations. */
    marginal *m = search->marginal;
    const partition *partition = m->partition;
    const peak origin = search->peaks.items[search->best];
    double *start = job_copy(m->job, origin.mode.position, m->chain->stride, sizeof *start);
    for (size_t k = 0; k < rounds * COUNT_OF(radii); k++) {
        hyper_vector whitened = {0}, move = {0};
        random_fill_normal(&search->random, whitened, partition->hyper_count);
        metric_colour(origin.shape, whitened, move);
        for (int side = -1; side <= 1 && peak_search_has_time(search); side += 2) {
            for (size_t j = 0; j < partition->hyper_count; j++)
                start[partition->hypers[j]] =
                    origin.hypers[j] + side * radii[k % COUNT_OF(radii)] * move[j];
            basin_search_keep_in_reach(m->chain->model, origin.mode.position, start);
            peak_search_from(search, start, true);
        }
    }
}
