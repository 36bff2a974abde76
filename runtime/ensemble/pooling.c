#include "runtime/ensemble/pooling.h"

#include <math.h>
#include <string.h>

/* In the logarithm of a scale. */
#define SAME_SCALE 1.0

/* A gap in log density or log mass that chains in one mode do not show. */
static double clear_gap(const ensemble *ensemble) {
    return 15 + 4 * sqrt((double)ensemble->model->dimension);
}

/* Laplace's estimate. It keeps a narrow peak or a funnel's neck from outranking a broad mode. */
static double log_mass(member *member, size_t length) {
    double *scales = member->own_metric.scales;
    history_fit_scales(&member->history, length, scales);
    double total = history_mean_lp(&member->history, 0, length);
    for (size_t i = 0; i < member->history.dimension; i++)
        total += log(scales[i]);
    return total;
}

/* Along a funnel, the model's own log density varies far more than the coordinates' does. */
static double opened_lp(const member *member, const centring *centring, size_t length) {
    const chain *chain = member->chain;
    double total = history_mean_lp(&member->history, 0, length);
    for (size_t age = 0; centring && age < length; age++)
        total += centring_invert(centring, history_position(&member->history, age),
                                 chain->scratch[0], chain->centring_scratch) /
                 (double)length;
    return total;
}

static bool have_like_widths(const metric *a, const metric *b) {
    double squares = 0;
    for (size_t i = 0; i < a->dimension; i++)
        squares += pow(log(a->scales[i] / b->scales[i]), 2);
    return squares < 0.5 * (double)a->dimension;
}

/* Shortens the window until it excludes the initial transient. */
static size_t level_length(const ensemble *ensemble, const history *history, size_t length,
                           size_t recent) {
    double level = history_mean_lp(history, 0, recent) - clear_gap(ensemble) / 3;
    while (length > recent && history_mean_lp(history, length - 3, length) < level)
        length -= MAX(length / 8, 1);
    return MAX(length, recent);
}

window pooling_choose(ensemble *ensemble, const centring *centring, size_t recent) {
    double *masses = JOB_ARRAY(ensemble->job, double, ensemble->count);
    const member *best = ensemble->members;
    for (size_t c = 0; c < ensemble->count; c++) {
        masses[c] = log_mass(&ensemble->members[c], recent);
        if (masses[c] > masses[best->index])
            best = &ensemble->members[c];
    }
    double best_lp = history_mean_lp(&best->history, 0, recent);
    double best_opened_lp = opened_lp(best, centring, recent);
    window pooled = {.chains = JOB_ARRAY(ensemble->job, const history *, ensemble->count),
                     .length = MIN(best->history.capacity, best->history.count * 3 / 5)};
    for (size_t c = 0; c < ensemble->count; c++) {
        member *member = &ensemble->members[c];
        double gap = fmin(best_lp - history_mean_lp(&member->history, 0, recent),
                          masses[best->index] - masses[c]);
        gap = fmin(gap, best_opened_lp - opened_lp(member, centring, recent));
        member->is_behind = gap > clear_gap(ensemble);
        member->is_pooled =
            !member->is_behind || have_like_widths(&member->own_metric, &best->own_metric);
        if (!member->is_pooled)
            continue;
        pooled.chains[pooled.chain_count++] = &member->history;
        pooled.length = level_length(ensemble, &member->history, pooled.length, recent);
    }
    return pooled;
}

static const member *next_ahead(const ensemble *ensemble, size_t after) {
    do
        after = (after + 1) % ensemble->count;
    while (ensemble->members[after].is_behind);
    return &ensemble->members[after];
}

/* Where scales can vanish, the chain with the higher density may be the one down a funnel, so mass
 * must be estimated with the latent values integrated out. Failing that, two chains must agree,
 * which is unlikely in a funnel. */
static bool is_outweighed(const ensemble *ensemble, const member *lost, const member *guide) {
    const exploration *e = ensemble->exploration;
    if (!e || !e->marginal || e->is_conditional) {
        size_t ahead = 0;
        for (size_t c = 0; c < ensemble->count; c++)
            ahead += !ensemble->members[c].is_behind && !ensemble->members[c].was_rescued;
        for (size_t i = 0; ahead < 2 && i < ensemble->model->dimension; i++)
            if (ensemble->partition->kinds[i] == ELEMENT_SCALE &&
                fabs(guide->chain->here->position[i] - lost->chain->here->position[i]) > SAME_SCALE)
                return false;
        return true;
    }
    uint64_t before = e->marginal->chain->gradient_count;
    bool is_lighter = exploration_weigh(e, guide->chain->here) == MASS_REAL &&
                      exploration_weigh(e, lost->chain->here) == MASS_NEGLIGIBLE;
    lost->chain->gradient_count += e->marginal->chain->gradient_count - before;
    return is_lighter;
}

void pooling_rescue(ensemble *ensemble, size_t recent, double share) {
    for (size_t c = 0; c < ensemble->count; c++) {
        member *lost = &ensemble->members[c];
        if (!lost->is_behind || lost->was_rescued)
            continue;
        const member *guide = next_ahead(ensemble, c);
        double lp = history_mean_lp(&lost->history, 0, recent / 2);
        double rise = lp - history_mean_lp(&lost->history, recent / 2, recent);
        double gap = history_mean_lp(&guide->history, 0, recent / 2) - lp;
        if (gap < clear_gap(ensemble) || rise > share * gap ||
            !is_outweighed(ensemble, lost, guide))
            continue;
        point *to = lost->chain->here;
        const point *from = guide->chain->here;
        memcpy(to->position, from->position, lost->chain->stride * sizeof(double));
        memcpy(to->gradient, from->gradient, lost->chain->stride * sizeof(double));
        to->lp = from->lp;
        if (lost->chain->sweeper)
            sweeper_copy_discrete(lost->chain->sweeper, guide->chain->sweeper);
        lost->chain->kernel.step = guide->chain->kernel.step;
        lost->is_behind = false;
        lost->is_pooled = true;
        history_copy(&lost->history, &guide->history);
        lost->was_rescued = true;
    }
}
