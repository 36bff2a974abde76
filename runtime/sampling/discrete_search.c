/* A multistart search for discrete modes, where there are no joint moves. Each try starts from
 * random discrete values, and alternates sweeps of those with climbs of the continuous ones. Doing
 * the same from each chain's own values gives a density to compare with. Density is only a rough
 * measure of mass, so a find withholds trust and moves no chain. */
#include "runtime/sampling/discrete_search.h"

#include "base/scratch.h"
#include "runtime/chain/climb.h"
#include "runtime/ensemble/gibbs.h"
#include "runtime/marginal/audit.h"

#include <math.h>
#include <string.h>

enum { TRIES = 40, ROUNDS = 3, SWEEPS = 4 };
/* In log density. */
#define MOST_SHORTFALL 6.0
#define FLIP_SHORTFALL 4.0
/* In standard deviations of the draws. */
#define LEAST_DISTANCE 8.0

typedef struct {
    const ensemble *ensemble;
    const assessment *assessment;
    chain *chain;
    double *scratch;
    const draws_column *column;
    double value;
} discrete_search;

static double settle(const discrete_search *s, const double *position) {
    chain *chain = s->chain;
    memcpy(chain->here->position, position, chain->stride * sizeof *position);
    chain->has_failed = false;
    if (!chain_try(chain, chain->here))
        return -INFINITY;
    for (int round = 0; round < ROUNDS && !chain_must_stop(chain); round++) {
        if (chain->model->dimension > 0)
            climb_to_mass(chain, s->ensemble->partition->is_held, s->scratch,
                          s->scratch + chain->stride);
        for (int sweep = 0; sweep < SWEEPS; sweep++)
            gibbs_move_discrete(chain);
    }
    return chain_must_stop(chain) ? -INFINITY : chain->here->lp;
}

static void find_distant_column(discrete_search *s, const double *position) {
    chain *chain = s->chain;
    const draws *draws = s->ensemble->draws[DRAWS_KEPT];
    if (chain->model->write_output(chain->work, position, &chain->output_random, chain->output) ==
        RUN_FATAL)
        return;
    for (size_t k = 0; k < draws->column_count && !s->column; k++) {
        const column_summary *drawn = &s->assessment->columns[k];
        s->value = chain->output[draws_output_place(draws, k)];
        if (draws_variable_of(draws, k)->is_discrete && drawn->kind != COLUMN_RARE &&
            fabs(s->value - drawn->mean) > 0.5 + LEAST_DISTANCE * drawn->sd &&
            audit_share_beyond(draws, k, s->value, s->value < drawn->mean) == 0)
            s->column = &draws->columns[k];
    }
}

static void search_at_random(job *scratch, void *context) {
    discrete_search *s = context;
    const ensemble *ensemble = s->ensemble;
    const model *model = ensemble->model;
    chain *chain = s->chain =
        chain_new(scratch, model, ensemble->options->seed, ensemble->count, 1);
    metric identity = metric_new(scratch, model->dimension, 0);
    chain->kernel.metric = &identity;
    chain->stop = ensemble->options->stop;
    chain->sweeper = sweeper_new(scratch, model, ensemble->conditionals, chain->work, chain->stop);
    s->scratch = vectors_new(scratch, 1 + CLIMB_VECTORS, chain->stride);
    double level = 0;
    for (const member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        sweeper_copy_discrete(chain->sweeper, m->chain->sweeper);
        level += settle(s, m->chain->here->position) / (double)ensemble->count;
    }
    for (int k = 0; k < TRIES && !s->column && isfinite(level); k++) {
        sweeper_scatter(chain->sweeper, &chain->random, 1 + k % 2 * k / 2, NULL);
        if (settle(s, ensemble->members[(size_t)k % ensemble->count].chain->here->position) <
            level - MOST_SHORTFALL)
            continue;
        /* A value that is merely rare would not last. */
        find_distant_column(s, chain->here->position);
        if (!s->column)
            continue;
        const draws_column *first = s->column;
        for (int sweep = 0; sweep < 10 * SWEEPS; sweep++)
            gibbs_move_discrete(chain);
        s->column = NULL;
        find_distant_column(s, chain->here->position);
        s->column = s->column == first ? first : NULL;
    }
}

/* Flips are tried all the time, but with the hyperparameters as they are. So an indicator that
 * never moved is fixed only if it stays unlikely when those are fitted to its other values. */
static void search_flips(job *scratch, void *context) {
    discrete_search *s = context;
    const exploration *e = s->ensemble->exploration;
    const indicators *all = s->ensemble->indicators;
    const chain *sampler = s->ensemble->members[0].chain;
    const model *model = sampler->model;
    int64_t *values = JOB_ARRAY(scratch, int64_t, model->discrete_count + CACHE_LINE);
    memcpy(values, sweeper_discrete(sampler->sweeper), model->discrete_count * sizeof *values);
    s->chain = e->marginal->chain;
    model->set_discrete(s->chain->work, values);
    double level = exploration_refit(e, sampler->here->position).after;
    for (const indicator *one = all->items; one < all->items + all->count && !s->column; one++) {
        int64_t drawn = values[one->element];
        for (int64_t k = 0; k < one->value_count && !s->column && isfinite(level); k++) {
            values[one->element] = one->lowest + k;
            model->set_discrete(s->chain->work, values);
            find_distant_column(s, sampler->here->position);
            refit_levels flipped =
                s->column ? exploration_refit(e, sampler->here->position) : (refit_levels){0};
            if (!(flipped.after > fmax(level - FLIP_SHORTFALL, flipped.before + FLIP_SHORTFALL)))
                s->column = NULL;
        }
        values[one->element] = drawn;
    }
    model->set_discrete(s->chain->work, sweeper_discrete(sampler->sweeper));
}

const draws_column *discrete_search_run(const ensemble *ensemble, const assessment *assessment,
                                        double *value) {
    discrete_search s = {ensemble, .assessment = assessment};
    const exploration *e = ensemble->exploration;
    if (!e || !e->marginal)
        scratch_run(ensemble->job, search_at_random, &s);
    else if (e->is_conditional && e->partition->hyper_count > 0)
        scratch_run(ensemble->job, search_flips, &s);
    *value = s.value;
    return s.column;
}
