/* Each try starts from random discrete values, and alternates sweeps of those with climbs of the
 * continuous ones. The same is done from each chain's own values, to have a density to compare
 * with. That is only a rough measure of mass, so a find withholds trust and moves no chain. */
#include "runtime/sampling/discrete_search.h"

#include "base/scratch.h"
#include "runtime/sampling/climb.h"
#include "runtime/sampling/gibbs.h"

#include <math.h>
#include <string.h>

enum { TRIES = 40, ROUNDS = 3, SWEEPS = 4 };
/* In log density. */
#define MOST_SHORTFALL 6.0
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

static void find_distant_column(discrete_search *s) {
    chain *chain = s->chain;
    const draws *draws = s->ensemble->draws[DRAWS_KEPT];
    if (chain->model->write_output(chain->work, chain->here->position, &chain->output_random,
                                   chain->output) == RUN_FATAL)
        return;
    for (size_t k = 0; k < draws->column_count && !s->column; k++) {
        const draws_variable *variable = &draws->variables[draws->columns[k].variable];
        const column_summary *drawn = &s->assessment->columns[k];
        s->value = chain->output[variable->output_offset + k - variable->first_column];
        if (variable->is_discrete && drawn->kind != COLUMN_RARE &&
            fabs(s->value - drawn->mean) > 0.5 + LEAST_DISTANCE * drawn->sd)
            s->column = &draws->columns[k];
    }
}

static void search(job *scratch, void *context) {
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
        find_distant_column(s);
        if (!s->column)
            continue;
        const draws_column *first = s->column;
        for (int sweep = 0; sweep < 10 * SWEEPS; sweep++)
            gibbs_move_discrete(chain);
        s->column = NULL;
        find_distant_column(s);
        s->column = s->column == first ? first : NULL;
    }
}

const draws_column *discrete_search_run(const ensemble *ensemble, const assessment *assessment,
                                        double *value) {
    discrete_search s = {ensemble, .assessment = assessment};
    scratch_run(ensemble->job, search, &s);
    *value = s.value;
    return s.column;
}
