#include "runtime/sampling/samplers.h"

#include "runtime/chain/random_walk.h"
#include "runtime/chain/transitions.h"
#include "runtime/collapsed/collapsed.h"
#include "runtime/ensemble/alternation.h"
#include "runtime/ensemble/gibbs.h"
#include "runtime/ensemble/random_walk_warmup.h"
#include "runtime/ensemble/setup.h"
#include "runtime/shrinkage/shrinkage.h"
#include "runtime/subsampling/subsampling.h"
#include "runtime/surrogate/delayed.h"
#include "runtime/tempering/ladder.h"
#include "runtime/tempering/tempering.h"

#include <math.h>

/* A little over a quarter of a standard normal's period. */
#define LEAST_DURATION 1.7

/* A checkpoint stores a kernel by its place here, so a new one goes last. */
static const special_kernel *const special_kernels[] = {&collapsed_kernel, &shrinkage_kernel,
                                                        &delayed_kernel, &subsampling_kernel};

const special_kernel *samplers_special_kernel(const ensemble *ensemble) {
    for (size_t k = 0; k < COUNT_OF(special_kernels); k++)
        if (special_kernel_is_used(special_kernels[k], ensemble))
            return special_kernels[k];
    return NULL;
}

/* NUTS tunes the metric and the step, and shows how long a trajectory must be: the draw that it
 * picks is, on average, about half its length from the start. */
static void tune_hmc(warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    const sampling_options *options = ensemble->options;
    for (size_t c = 0; c < ensemble->count; c++) {
        kernel *kernel = &ensemble->members[c].chain->kernel;
        double duration = fmax(LEAST_DURATION, 0.45 * warmup->leapfrogs * kernel->step);
        double steps = fmin(ceil(duration / kernel->step), ldexp(1, options->max_depth));
        kernel->move = hmc_move;
        kernel->steps = options->steps ? options->steps : (int)steps;
        if (options->steps == 0 && options->step_size == 0)
            kernel->step = fmin(kernel->step, duration / steps);
    }
    warmup->leapfrogs = ensemble->members[0].chain->kernel.steps;
}

static bool has_parameters(const model *model) {
    return model->dimension + model->discrete_count > 0;
}

static bool advance(warmup *warmup) {
    const sampler_properties *sampler = sampler_of(warmup->ensemble->options);
    const special_kernel *special = samplers_special_kernel(warmup->ensemble);
    if (special && warmup->stage == special->stage)
        return special->advance(warmup);
    switch (warmup->stage) {
    case STAGE_START:
    case STAGE_STARTED:
        if (setup_fixes_kernel(warmup->ensemble))
            return setup_warm_up(warmup);
        if (!has_parameters(warmup->ensemble->model))
            warmup->stage = STAGE_TUNED;
        else if (sampler->moves == MOVES_BY_SWEEP)
            gibbs_plan(warmup);
        else if (subsampling_plan_warmup(warmup) || shrinkage_plan(warmup, false))
            return true;
        else if (alternation_wants_guide(warmup))
            alternation_plan_guided(warmup);
        else if (collapsed_plan(warmup) || delayed_plan(warmup))
            return true;
        else if (alternation_is_preferred(warmup->ensemble))
            alternation_plan(warmup);
        else
            (sampler->moves == MOVES_BY_WALK ? walk_warmup_plan : warmup_plan_nuts)(warmup);
        return true;
    case STAGE_ALTERNATING: return alternation_advance(warmup);
    case STAGE_EXPLORE:
        if (!warmup_advance(warmup))
            return false;
        if (warmup->stage == STAGE_EXPLORE && alternation_wants_guide(warmup))
            alternation_plan_guided(warmup);
        else if (alternation_beats_nuts(warmup))
            alternation_plan(warmup);
        return true;
    case STAGE_TRIAL:
    case STAGE_CLOSE: return warmup_advance(warmup);
    case STAGE_NUTS_TUNED:
        warmup->stage = STAGE_TUNED;
        if (sampler->has_fixed_steps)
            tune_hmc(warmup);
        else if (sampler->may_temper)
            tempering_plan(warmup);
        return true;
    case STAGE_GIBBS: return gibbs_advance(warmup);
    case STAGE_LADDER: return tempering_advance(warmup);
    default: return walk_warmup_advance(warmup);
    }
}

bool samplers_tune(warmup *warmup) {
    while (warmup->stage != STAGE_TUNED)
        if (!advance(warmup))
            return false;
    return true;
}

/* Warm-up tunes the step for the bulk of the posterior, so its steps are never split. */
bool samplers_finish(warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    for (size_t c = 0; c < ensemble->count; c++)
        ensemble->members[c].chain->kernel.refines =
            sampler_of(ensemble->options)->may_temper && ensemble->options->step_size == 0;
    bool has_long_moves = alternation_add_long_moves(warmup);
    const special_kernel *special = samplers_special_kernel(ensemble);
    if (has_long_moves && special && special->thin_long_moves)
        special->thin_long_moves(ensemble);
    return has_long_moves;
}

void samplers_reopen(warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        m->chain->kernel.refines = false;
        if (m->chain->transport)
            transport_set_chance_of_long_moves(m->chain->transport, 0, true);
    }
}

/* Whether this sampler has such a stage, with a round in which to pause. */
static bool may_pause_at(const ensemble *ensemble, warmup_stage stage) {
    const sampler_properties *sampler = sampler_of(ensemble->options);
    if (stage == STAGE_TUNED || !has_parameters(ensemble->model))
        return stage == STAGE_TUNED;
    if (stage == STAGE_GIBBS || sampler->moves == MOVES_BY_SWEEP)
        return stage == STAGE_GIBBS && sampler->moves == MOVES_BY_SWEEP;
    if (stage == STAGE_STARTED)
        return ensemble->round.length == 0;
    if (stage >= STAGE_ALTERNATING)
        return sampler->adapts_to_model;
    /* A walk skips an empty round, and windows that doubled from nothing would never end. */
    if (sampler->moves == MOVES_BY_WALK)
        return stage >= STAGE_WALK_BURN_IN && stage <= STAGE_WALK_CLOSE &&
               ensemble->round.length > 0;
    return (stage >= STAGE_EXPLORE && stage <= STAGE_CLOSE) ||
           (stage == STAGE_LADDER && sampler->may_temper);
}

/* A move is stored as its place among those that the kernel's context allows. */
static void transfer_move(archive *archive, kernel *kernel, const sampler_properties *sampler) {
    enum { GENERAL_MOVES = 4 };
    transition *others[GENERAL_MOVES + COUNT_OF(special_kernels) + 1] = {
        nuts_move, quarter_turn_move, hmc_move, alternating_move};
    for (size_t k = 0; k < COUNT_OF(special_kernels); k++)
        others[GENERAL_MOVES + k] = special_kernels[k]->move;
    static transition *const walks[] = {walk_move, walk_sweep, NULL};
    transition *const *moves = sampler->moves == MOVES_BY_WALK && kernel->context ? walks : others;
    size_t index = 0, count = 0;
    for (; moves[count]; count++)
        index = moves[count] == kernel->move ? count : index;
    kernel->move = moves[archive_number(archive, index, count - 1)];
}

static void transfer_kernel(archive *archive, const warmup *warmup, kernel *kernel) {
    const ensemble *ensemble = warmup->ensemble;
    size_t dimension = ensemble->model->dimension;
    if (dimension > 0 && kernel->move != gibbs_move && kernel->move != ladder_move)
        transfer_move(archive, kernel, sampler_of(ensemble->options));
    kernel->metric = metric_transfer(archive, kernel->metric, dimension);
    archive_require(archive, kernel->metric != NULL);
    bool is_centred = archive_number(archive, kernel->centring != NULL, 1);
    kernel->centring = is_centred ? warmup->shared.centring : NULL;
    archive_flag(archive, &kernel->rotates);
    ARCHIVE_COUNT(archive, kernel->max_depth, ensemble->options->max_depth);
    ARCHIVE_COUNT(archive, kernel->steps, 1 << SAMPLING_DEPTH_LIMIT);
}

/* The chains' moves must be known. */
static void transfer_special(archive *archive, warmup *warmup, const special_kernel *special) {
    const ensemble *ensemble = warmup->ensemble;
    bool is_used = special_kernel_is_used(special, ensemble);
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++)
        archive_require(archive, (m->chain->kernel.move == special->move) == is_used);
    archive_require(archive,
                    warmup->stage == STAGE_TUNED || is_used == (warmup->stage == special->stage));
    if (is_used)
        special->transfer(archive, warmup);
}

void samplers_transfer(archive *archive, warmup *warmup) {
    ensemble *ensemble = warmup->ensemble;
    const sampler_properties *sampler = sampler_of(ensemble->options);
    ARCHIVE_COUNT(archive, warmup->stage, STAGE_SUBSAMPLING);
    archive_require(archive, may_pause_at(ensemble, warmup->stage));
    warmup_transfer(archive, warmup);
    if (ensemble->model->dimension > 0 && warmup->stage != STAGE_STARTED) {
        if (archive->is_loading && sampler->moves == MOVES_BY_WALK)
            walk_warmup_equip(warmup);
        if (sampler->may_temper)
            tempering_transfer(archive, warmup);
    }
    for (size_t c = 0; c < ensemble->count; c++) {
        chain *chain = ensemble->members[c].chain;
        transfer_kernel(archive, warmup, &chain->kernel);
        archive_require(archive, chain->transport || (chain->kernel.move != alternating_move &&
                                                      warmup->stage != STAGE_ALTERNATING));
    }
    for (size_t k = 0; k < COUNT_OF(special_kernels); k++)
        transfer_special(archive, warmup, special_kernels[k]);
}
