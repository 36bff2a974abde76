#include "runtime/sampling/gibbs.h"

#include <math.h>
#include <string.h>

/* Warm-up doubles from the first length while the chains disagree. */
enum { FIRST_LENGTH = 200, MOST_LENGTH = 3200 };
#define MOST_DISAGREEMENT 0.5
/* A rough count of the gradients that cost as much as a sweep. */
#define SWEEP_COST 20.0

void gibbs_equip(ensemble *ensemble) {
    const model *model = ensemble->model;
    const sampling_options *options = ensemble->options;
    bool sweeps_all = options->sampler == SAMPLER_GIBBS;
    if (!sweeps_all && model->discrete_count == 0)
        return;
    conditional_scope scope = options->avoids_blocks ? CONDITIONALS_SINGLY : CONDITIONALS_IN_BLOCKS;
    const conditionals *all = model->find_conditionals(
        ensemble->job, model, sweeps_all ? scope : CONDITIONALS_OF_DISCRETE);
    for (size_t c = 0; c < ensemble->count; c++) {
        chain *chain = ensemble->members[c].chain;
        chain->sweeper = sweeper_new(ensemble->job, model, all, chain->work, options->stop);
        chain->kernel.move = sweeps_all ? gibbs_move : chain->kernel.move;
    }
}

/* The conditionals ignore overflow, so the model has the last word on a new state. */
void gibbs_move(chain *chain) {
    point *next = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    sweeper_load(chain->sweeper, chain->here->position);
    sweeper_run(chain->sweeper, &chain->random);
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
    sweeper_run(chain->sweeper, &chain->random);
    if (!chain_evaluate(chain, chain->here) && !chain->has_failed) {
        sweeper_undo(chain->sweeper);
        chain_evaluate(chain, chain->here);
    }
    chain_settle(chain);
    chain->stats[STAT_LP] = chain->here->lp;
}

typedef struct {
    const warmup *warmup;
    long length;
} round_plan;

static void warm_member(member *member, const void *context) {
    const round_plan *plan = context;
    for (long i = 0; i < plan->length && member_move(member); i++) {
        history_add(&member->history, member->chain->here);
        warmup_save(plan->warmup, member, i);
    }
}

bool gibbs_warm_up(warmup *warmup) {
    ensemble *ensemble = warmup->ensemble;
    const sampling_options *options = ensemble->options;
    window latest = {JOB_ARRAY(ensemble->job, const history *, ensemble->count), ensemble->count,
                     0};
    for (size_t c = 0; c < ensemble->count; c++) {
        member *member = &ensemble->members[c];
        member->history = history_new(ensemble->job, ensemble->model->dimension, ensemble->count);
        latest.chains[c] = &member->history;
    }
    bool is_given = options->warmup != SAMPLING_AUTOMATIC;
    for (long end = is_given ? options->warmup : FIRST_LENGTH;; end *= 2) {
        round_plan plan = {warmup, end - warmup->iterations};
        if (!warmup_round(warmup, plan.length, end, warm_member, &plan))
            return false;
        warmup->leapfrogs = SWEEP_COST;
        latest.length = MIN((size_t)end / 2, latest.chains[0]->capacity);
        if (is_given || end >= MOST_LENGTH || window_disagreement(&latest) < MOST_DISAGREEMENT)
            return true;
    }
}
