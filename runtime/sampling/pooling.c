#include "runtime/sampling/pooling.h"

#include <math.h>
#include <string.h>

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

window pooling_choose(ensemble *ensemble, size_t length) {
    double *masses = JOB_ARRAY(ensemble->job, double, ensemble->count);
    size_t best = 0;
    for (size_t c = 0; c < ensemble->count; c++) {
        masses[c] = log_mass(&ensemble->members[c], length);
        if (masses[c] > masses[best])
            best = c;
    }
    double best_lp = history_mean_lp(&ensemble->members[best].history, 0, length);
    window pooled = {JOB_ARRAY(ensemble->job, const history *, ensemble->count), 0, length};
    for (size_t c = 0; c < ensemble->count; c++) {
        member *member = &ensemble->members[c];
        double gap =
            fmin(best_lp - history_mean_lp(&member->history, 0, length), masses[best] - masses[c]);
        member->is_pooled = !(gap > clear_gap(ensemble));
        if (member->is_pooled)
            pooled.chains[pooled.chain_count++] = &member->history;
    }
    return pooled;
}

static const member *next_pooled(const ensemble *ensemble, size_t after) {
    do
        after = (after + 1) % ensemble->count;
    while (!ensemble->members[after].is_pooled);
    return &ensemble->members[after];
}

void pooling_rescue(ensemble *ensemble, size_t length) {
    for (size_t c = 0; c < ensemble->count; c++) {
        member *lost = &ensemble->members[c];
        if (lost->is_pooled)
            continue;
        const member *guide = next_pooled(ensemble, c);
        double lp = history_mean_lp(&lost->history, 0, length / 2);
        double rise = lp - history_mean_lp(&lost->history, length / 2, length);
        double gap = history_mean_lp(&guide->history, 0, length / 2) - lp;
        if (rise > 0.1 * gap)
            continue;
        point *to = lost->chain->here;
        const point *from = guide->chain->here;
        memcpy(to->position, from->position, lost->chain->stride * sizeof(double));
        memcpy(to->gradient, from->gradient, lost->chain->stride * sizeof(double));
        to->lp = from->lp;
        lost->chain->kernel.step = guide->chain->kernel.step;
        history_copy(&lost->history, &guide->history);
        LIST_PUSH(ensemble->job, ensemble->notes,
                  job_format(ensemble->job,
                             "Chain %zu was stuck where the log density is lower by %.3g and the "
                             "mass is negligible, so warm-up restarted it beside chain %zu.",
                             c + 1, gap, guide->index + 1));
    }
}
