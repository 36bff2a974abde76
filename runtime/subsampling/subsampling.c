/* The plan has learned all there is, so warm-up only lets the chains part from their common start.
 * A draw's density is never computed, so its lp__ is NaN unless the user asks for it. */
#include "runtime/subsampling/subsampling.h"

#include "runtime/subsampling/plan.h"

#include <string.h>

enum { WARMUP_LENGTH = 20 };

static void subsampling_move(chain *chain) {
    uint64_t evaluations = chain->gradient_count;
    bool has_moved = subsampler_move(chain->kernel.context, chain, &chain->random);
    chain->here->lp = chain->here->energy = NAN;
    chain_arrive(chain, chain->here, has_moved, 0, (long)(chain->gradient_count - evaluations),
                 false);
}

static void place_chains(const ensemble *ensemble) {
    const subsampling_plan *plan = ensemble->subsampling;
    size_t count = ensemble->model->dimension;
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        memcpy(m->chain->here->position, plan->start, count * sizeof(double));
        m->chain->here->lp = NAN;
        for (size_t i = 0; i < count; i++)
            m->own_metric.scales[i] = plan->proposal.factor[i * count + i];
    }
}

bool subsampling_start(ensemble *ensemble, known_modes *known) {
    const sampling_options *options = ensemble->options;
    if (ensemble->model->discrete_count > 0 || !sampling_chooses_kernel(options) ||
        !sampling_chooses_starts(options))
        return false;
    chain *first = ensemble->members[0].chain;
    ensemble->subsampling = subsampling_plan_new(ensemble->job, first, options->seed, known);
    if (!ensemble->subsampling) {
        /* The usual start takes the chain to be unused. */
        first->gradient_count = 0;
        first->has_failed = false;
        return false;
    }
    ensemble->partition = partition_new(ensemble->job, ensemble->model);
    /* If NUTS takes over, it finds an exploration that could do nothing. */
    ensemble->exploration =
        JOB_KEEP(ensemble->job, (exploration){ensemble->job, .partition = ensemble->partition});
    place_chains(ensemble);
    return true;
}

static void equip(const ensemble *ensemble) {
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        m->chain->kernel.move = subsampling_move;
        m->chain->kernel.context = subsampler_new(ensemble->job, ensemble->subsampling);
    }
}

bool subsampling_plan_warmup(warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    if (!ensemble->subsampling)
        return false;
    long given = ensemble->options->warmup;
    long length = given == SAMPLING_AUTOMATIC ? WARMUP_LENGTH : given;
    equip(ensemble);
    warmup_plan_round(warmup, STAGE_SUBSAMPLING, length, length);
    return true;
}

static bool subsampling_advance(warmup *warmup) {
    if (!warmup_round(warmup, &(round_steps){.after_move = warmup_save}))
        return false;
    warmup->leapfrogs = warmup->ensemble->subsampling->work;
    warmup->stage = STAGE_TUNED;
    return true;
}

/* The chains have no density by which a resumed run could notice a change in its data. */
static void subsampling_transfer(archive *archive, warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    double own = ensemble->subsampling ? ensemble->subsampling->top_density : NAN, saved = own;
    archive_real(archive, &saved);
    archive_require(archive, fabs(own - saved) <= 1e-6 + 1e-10 * fabs(saved));
    if (archive->is_loading)
        equip(ensemble);
}

const special_kernel subsampling_kernel = {
    subsampling_move, STAGE_SUBSAMPLING, subsampling_advance, subsampling_transfer,
    .description = "Draws were proposed from an approximation at the one mode that the search "
                   "found, and tested "
                   "exactly on subsamples of the rows."};
