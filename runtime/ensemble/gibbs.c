#include "runtime/ensemble/gibbs.h"

#include <math.h>

/* Warm-up doubles from the first length while the chains disagree. */
enum { FIRST_LENGTH = 200, MOST_LENGTH = 3200 };
#define MOST_DISAGREEMENT 0.5
/* A rough count of the gradients that cost as much as a sweep. */
#define SWEEP_COST 20.0

void gibbs_equip(ensemble *ensemble) {
    const model *model = ensemble->model;
    const sampling_options *options = ensemble->options;
    bool sweeps_all = sampler_of(options)->moves == MOVES_BY_SWEEP;
    if (!sweeps_all && model->discrete_count == 0)
        return;
    conditional_scope scope = options->avoids_blocks ? CONDITIONALS_SINGLY : CONDITIONALS_IN_BLOCKS;
    const conditionals *all = model->find_conditionals(
        ensemble->job, model, sweeps_all ? scope : CONDITIONALS_OF_DISCRETE);
    ensemble->conditionals = all;
    for (size_t c = 0; c < ensemble->count; c++) {
        chain *chain = ensemble->members[c].chain;
        chain->sweeper = sweeper_new(ensemble->job, model, all, chain->work, options->stop);
        chain->kernel.move = sweeps_all ? gibbs_move : chain->kernel.move;
    }
}

/* The conditionals ignore overflow, so the model itself must accept the new state. */
void gibbs_move(chain *chain) {
    point *next = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    sweeper_load(chain->sweeper, chain->here->position);
    sweeper_run(chain->sweeper, &chain->random, false);
    sweeper_store(chain->sweeper, next->position);
    run_status status = chain->model->log_density(chain->work, next->position, &next->lp, NULL);
    chain->has_failed |= status == RUN_FATAL || sweeper_improper(chain->sweeper);
    bool is_kept = status == RUN_OK && isfinite(next->lp);
    if (!is_kept && !chain->has_failed)
        sweeper_undo(chain->sweeper);
    next->energy = chain->here->energy = NAN;
    chain_arrive(chain, is_kept ? next : chain->here, is_kept, 0, 0, false);
}

void gibbs_move_discrete(chain *chain) {
    sweeper_load(chain->sweeper, chain->here->position);
    sweeper_run(chain->sweeper, &chain->random, true);
    if (!chain_evaluate(chain, chain->here) && !chain->has_failed) {
        sweeper_undo(chain->sweeper);
        chain_evaluate(chain, chain->here);
    }
    chain_settle(chain);
    chain->stats[STAT_LP] = chain->here->lp;
}

void gibbs_plan(warmup *warmup) {
    long given = warmup->ensemble->options->warmup;
    long end = given != SAMPLING_AUTOMATIC ? given : MAX(FIRST_LENGTH, 2 * warmup->iterations);
    warmup_plan_round(warmup, STAGE_GIBBS, end - warmup->iterations, end);
}

static bool remember(member *member, const void *context) {
    history_add(&member->history, member->chain->here);
    return warmup_save(member, context);
}

bool gibbs_advance(warmup *warmup) {
    if (!warmup_round(warmup, &(round_steps){.after_move = remember}))
        return false;
    warmup->leapfrogs = SWEEP_COST;
    window latest = warmup->pooled;
    latest.length = MIN((size_t)warmup->iterations / 2, latest.chains[0]->capacity);
    if (warmup->ensemble->options->warmup != SAMPLING_AUTOMATIC ||
        warmup->iterations >= MOST_LENGTH || window_disagreement(&latest) < MOST_DISAGREEMENT)
        warmup->stage = STAGE_TUNED;
    else
        gibbs_plan(warmup);
    return true;
}
