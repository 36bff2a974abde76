/* Moves chains that warm-up finds in different images to one of them. An image has the same density
 * and the same mass, so this needs no estimate of either. */
#include "base/scratch.h"
#include "runtime/ensemble/relabelling_state.h"
#include "runtime/relabelling/suspects.h"

#include <string.h>

enum { LEAST_RECENT = 6, MOST_RECENT = 20 };

typedef struct {
    relabelling *r;
    size_t recent;
} gather_task;

static recent_draws states_of(job *job, const symmetries *all, const history *history,
                              size_t length) {
    recent_draws made = {JOB_ARRAY(job, double, length * all->state_size), 1, length,
                         all->state_size};
    for (size_t i = 0; i < length; i++)
        symmetries_expand(all, history_position(history, length - 1 - i),
                          made.values + i * made.width);
    return made;
}

static void move_vector(const relabelling *r, const label_group *group, const image *image,
                        double *vector) {
    symmetries_expand(r->all, vector, r->states);
    image_apply(image, group, r->states);
    symmetries_project(r->all, r->states, vector);
}

static void move_member(const relabelling *r, member *member, const label_group *group,
                        const image *image, size_t recent) {
    chain *chain = member->chain;
    history *history = &member->history;
    for (size_t age = 0; age < MIN(history->count, history->capacity); age++) {
        move_vector(r, group, image, (double *)history_position(history, age));
        move_vector(r, group, image, (double *)history_gradient(history, age));
    }
    history_fit_scales(history, recent, member->own_metric.scales);
    move_vector(r, group, image, chain->here->gradient);
    relabelling_read_state(r, chain, r->states);
    image_apply(image, group, r->states);
    symmetries_project(r->all, r->states, chain->here->position);
    relabelling_read_discrete(r, r->states, r->discrete);
    if (chain->model->discrete_count > 0)
        sweeper_set_discrete(chain->sweeper, r->discrete);
    chain_settle(chain);
}

static void gather(job *scratch, void *context) {
    const gather_task *task = context;
    relabelling *r = task->r;
    const ensemble *ensemble = r->ensemble;
    window latest = relabelling_window(scratch, ensemble, task->recent);
    const history *best = latest.chains[0];
    if ((!r->all && !suspects_part_chains(relabelling_suspects(r), &latest)) ||
        !relabelling_prove(r, history_position(best, 0)))
        return;
    recent_draws reference = states_of(scratch, r->all, best, task->recent);
    double *mean = JOB_ARRAY(scratch, double, best->stride);
    for (const rule *a = r->aligners.items; a < r->aligners.items + r->aligners.count; a++) {
        const label_group *group = &r->all->of_state.items[a->group];
        pivot fitted = pivot_fit(scratch, *a, group, reference);
        for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
            memset(mean, 0, best->stride * sizeof *mean);
            for (size_t age = 0; age < task->recent; age++)
                vector_add_scaled(mean, 1 / (double)task->recent,
                                  history_position(&m->history, age), best->stride);
            symmetries_expand(r->all, mean, r->states);
            image nearest = rule_nearest(&fitted.rule, group, r->states);
            if (&m->history != best && image_apply(&nearest, group, NULL))
                move_member(r, m, group, &nearest, task->recent);
        }
    }
}

void relabelling_gather(relabelling *r, size_t recent) {
    /* Stan's clients give each chain its own start, and so its own labels. */
    if (r && r->ensemble->options->setup && r->ensemble->options->initial)
        return;
    if (r && r->ensemble->count > 1 && recent >= LEAST_RECENT &&
        (r->all ? r->aligners.count : relabelling_suspects(r)->exchanges.count) > 0)
        scratch_run(r->ensemble->job, gather, &(gather_task){r, MIN(recent, MOST_RECENT)});
}
