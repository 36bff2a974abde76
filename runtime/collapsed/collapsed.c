/* A sweep moves each block of the cover in turn, with its hyperparameters. Each of those moves is
 * exact, whatever has been learned. The first round of warm-up only climbs. Later ones refit the
 * proposals, and add sweeps to an iteration while the chains mix slowly. */
#include "runtime/collapsed/collapsed.h"

#include "base/scratch.h"
#include "runtime/collapsed/block_search.h"
#include "runtime/collapsed/scale_proposal.h"
#include "runtime/collapsed/term_search.h"
#include "runtime/ensemble/start.h"
#include "runtime/sparse/unknowns.h"

#include <float.h>

/* Rounds double from the first length up to the last, which is repeated until the chains mix. */
enum { FIRST_LENGTH = 35, LAST_LENGTH = 70, LEAST_WINDOW = 4, MOST_SWEEPS = 16 };
enum { LEAST_WARMUP = BLOCK_SEARCH_CLIMBS + FIRST_LENGTH + LAST_LENGTH };
#define MOST_DISAGREEMENT 1.0
#define MOST_CORRELATION 0.8
/* Below this, the effects mix well enough even if a rejection leaves them as they were. */
#define EASY_CORRELATION 0.55
/* In leapfrog steps, for the algebra of one iteration. NUTS seldom needs fewer on such a model. */
#define MOST_STEPS 100.0
/* A marginal is wider than the conditional that a climb measures. */
#define FIRST_WIDENING 1.3

/* What the chains share, and only the job's thread changes. */
typedef struct {
    const block_cover *cover;
    scale_proposal *proposals;
    parabolas parabolas;
    int sweeps;   /* In an iteration. It is zero while the chains climb. */
    bool retries; /* As for block_mover_move. */
} collapsed_tuning;

typedef struct {
    collapsed_tuning *tuning;
    block_mover **movers;
} collapsed_context;

static void collapsed_move(chain *chain) {
    const collapsed_context *c = chain->kernel.context;
    uint64_t evaluations = chain->gradient_count;
    double tried = 0, accepted = 0;
    for (int sweep = 0; sweep < c->tuning->sweeps; sweep++)
        for (size_t k = 0; k < c->tuning->cover->count && !chain_must_stop(chain); k++) {
            const scale_proposal *proposal = &c->tuning->proposals[k];
            hyper_vector from, to;
            tried += proposal->count > 0;
            if (!block_mover_enter(c->movers[k], from))
                continue;
            double log_hastings =
                proposal->count ? scale_proposal_draw(proposal, from, &chain->random, to) : 0;
            accepted += block_mover_move(c->movers[k], proposal->count ? to : NULL, log_hastings,
                                         c->tuning->retries);
        }
    chain->here->energy = NAN;
    chain_arrive(chain, chain->here, accepted / fmax(tried, 1), 0,
                 (long)(chain->gradient_count - evaluations), false);
}

static collapsed_tuning *tuning_of(const ensemble *ensemble) {
    const collapsed_context *first = ensemble->members[0].chain->kernel.context;
    return first->tuning;
}

static const latent_form *form_of(const collapsed_tuning *tuning) {
    return tuning->cover->blocks[0].restriction.assembly.form;
}

static void equip(const ensemble *ensemble) {
    job *job = ensemble->job;
    const block_cover *cover = start_cover(ensemble);
    collapsed_tuning *t = JOB_KEEP(
        job, (collapsed_tuning){cover, .proposals = JOB_ARRAY(job, scale_proposal, cover->count)});
    size_t stride = vector_stride(form_of(t)->predictors.count);
    t->parabolas = (parabolas){vectors_new(job, 1, stride), vectors_new(job, 1, stride)};
    for (size_t k = 0; k < cover->count; k++)
        t->proposals[k] =
            scale_proposal_new(job, cover->blocks[k].hypers.items, cover->blocks[k].hypers.count);
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        block_mover **movers = JOB_ARRAY(job, block_mover *, cover->count);
        for (size_t k = 0; k < cover->count; k++)
            movers[k] = block_mover_new(job, &cover->blocks[k], &t->parabolas, m->chain);
        m->chain->kernel.move = collapsed_move;
        m->chain->kernel.context = JOB_KEEP(job, (collapsed_context){t, movers});
    }
}

bool collapsed_plan(warmup *warmup) {
    if (!start_cover(warmup->ensemble))
        return false;
    equip(warmup->ensemble);
    warmup_plan_next(warmup, STAGE_COLLAPSED, BLOCK_SEARCH_CLIMBS, LEAST_WARMUP);
    return true;
}

/* The draws so far have no gradients, which NUTS's warm-up would read. */
static void plan_nuts(warmup *warmup) {
    warmup_forget_draws(warmup);
    warmup_plan_nuts_instead(warmup);
}

static bool after_move(member *member, const void *context) {
    const collapsed_context *c = member->chain->kernel.context;
    if (c->tuning->sweeps == 0)
        block_search_climb(c->tuning->cover, c->movers, member);
    history_add(&member->history, member->chain->here);
    return warmup_save(member, context);
}

static void propose_from_climbs(const ensemble *ensemble) {
    const collapsed_tuning *t = tuning_of(ensemble);
    for (scale_proposal *p = t->proposals; p < t->proposals + t->cover->count; p++)
        for (size_t j = 0; j < p->count; j++) {
            double sum = 0, widths = 0;
            for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
                sum += m->chain->here->position[p->elements[j]];
                widths += m->own_metric.scales[p->elements[j]];
            }
            p->centre[j] = sum / (double)ensemble->count;
            p->widths[0][j] = p->widths[1][j] = FIRST_WIDENING * widths / (double)ensemble->count;
        }
}

typedef struct {
    const collapsed_tuning *tuning;
    const window *draws;
} parabola_fit;

/* Each parabola has its term's mean slope over the draws, and is as flat as the term is at any of
 * them. A block's draws are independent proposals, which would stick in a tail that was heavier
 * than theirs. */
static void fit_parabolas(job *scratch, void *context) {
    const parabola_fit *fit = context;
    const latent_form *form = form_of(fit->tuning);
    const assembly *any = &fit->tuning->cover->blocks[0].restriction.assembly;
    size_t stride = vector_stride(form->predictors.count), total = window_draw_count(fit->draws);
    assembly_values at = assembly_values_new(scratch, any);
    double *unknowns = vectors_new(scratch, 1, form->unknown_count + 1);
    double *places = vectors_new(scratch, 3, stride);
    double *slopes = places + stride, *curvatures = slopes + stride;
    unknowns[form->unknown_count] = 1;
    for (size_t i = 0; i < total; i++) {
        const double *position = window_position(fit->draws, i);
        assembly_set_hyperparameters(any, &at, position);
        unknowns_from_position(form, at.weights, position, unknowns);
        unknowns_predict(form, at.weights, unknowns, at.predictors);
        form->differentiate(form, at.weights, at.predictors, at.slopes, at.curvatures, at.scratch);
        vector_add_scaled(places, 1 / (double)total, at.predictors, stride);
        vector_add_scaled(slopes, 1 / (double)total, at.slopes, stride);
        for (size_t r = 0; r < form->predictors.count; r++)
            curvatures[r] = i ? fmax(curvatures[r], at.curvatures[r]) : at.curvatures[r];
    }
    for (size_t r = 0; r < form->predictors.count; r++) {
        double curvature = fmin(curvatures[r], 0), slope = slopes[r] - curvature * places[r];
        fit->tuning->parabolas.curvatures[r] = isfinite(slope) ? curvature : 0;
        fit->tuning->parabolas.slopes[r] = isfinite(slope) ? slope : 0;
    }
}

static void refit(const ensemble *ensemble, const window *draws) {
    const collapsed_tuning *t = tuning_of(ensemble);
    for (size_t k = 0; k < t->cover->count; k++)
        scale_proposal_fit(ensemble->job, &t->proposals[k], draws);
    if (form_of(t)->predictors.count > 0)
        scratch_run(ensemble->job, fit_parabolas, &(parabola_fit){t, draws});
}

static void after_climbs(warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    const collapsed_context *first = ensemble->members[0].chain->kernel.context;
    /* The kernel is not audited, so it is kept only if nothing suggests a second mode. */
    const collapsed_tuning *t = first->tuning;
    if (!block_search_finds_one_peak(t->cover, first->movers, ensemble) ||
        term_search_finds_mode(t->cover, first->movers, &t->parabolas, ensemble)) {
        plan_nuts(warmup);
        return;
    }
    propose_from_climbs(ensemble);
    tuning_of(ensemble)->sweeps = 1;
    tuning_of(ensemble)->retries = true;
    warmup_plan_next(warmup, STAGE_COLLAPSED, FIRST_LENGTH, LEAST_WARMUP);
}

static void after_sweeps(warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    collapsed_tuning *t = tuning_of(ensemble);
    double steps = t->sweeps * t->cover->cost / chain_step_cost(ensemble->model);
    long length = (long)warmup->last_length;
    window latest = warmup->pooled;
    latest.length =
        MIN(warmup->last_length, MIN(latest.chains[0]->count, latest.chains[0]->capacity));
    warmup->leapfrogs += steps;
    if (latest.length < LEAST_WINDOW) {
        warmup_plan_next(warmup, STAGE_COLLAPSED, LAST_LENGTH, LEAST_WARMUP);
        return;
    }
    refit(ensemble, &latest);
    double correlation = window_autocorrelation(&latest);
    t->retries = length < LAST_LENGTH || !(correlation < EASY_CORRELATION);
    if (length < LAST_LENGTH) {
        warmup_plan_next(warmup, STAGE_COLLAPSED, 2 * length, LEAST_WARMUP);
    } else if (window_disagreement(&latest) < MOST_DISAGREEMENT && correlation < MOST_CORRELATION) {
        warmup_plan_next(warmup, STAGE_COLLAPSED,
                         ensemble->options->warmup == SAMPLING_AUTOMATIC ? 0 : 2 * length,
                         LEAST_WARMUP);
    } else if (t->sweeps < MOST_SWEEPS && 2 * steps < MOST_STEPS) {
        t->sweeps *= 2;
        warmup_plan_next(warmup, STAGE_COLLAPSED, LAST_LENGTH, LEAST_WARMUP);
    } else if (ensemble->options->warmup == SAMPLING_AUTOMATIC) {
        plan_nuts(warmup);
    } else {
        warmup_plan_next(warmup, STAGE_COLLAPSED, 2 * length, LEAST_WARMUP);
    }
}

static bool collapsed_advance(warmup *warmup) {
    if (!warmup_round(warmup, &(round_steps){.after_move = after_move}))
        return false;
    (tuning_of(warmup->ensemble)->sweeps == 0 ? after_climbs : after_sweeps)(warmup);
    /* With one peak there is nothing to relabel. Forgetting the draws spares the search for labels.
     */
    if (warmup->stage == STAGE_TUNED)
        warmup_forget_draws(warmup);
    return true;
}

static void collapsed_transfer(archive *archive, warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    archive_require(archive, start_cover(ensemble) != NULL);
    if (archive->is_loading)
        equip(ensemble);
    collapsed_tuning *t = tuning_of(ensemble);
    ARCHIVE_COUNT(archive, t->sweeps, MOST_SWEEPS);
    archive_flag(archive, &t->retries);
    archive_require(archive, t->sweeps > 0 || warmup->stage != STAGE_TUNED);
    for (size_t k = 0; k < t->cover->count; k++)
        scale_proposal_transfer(archive, &t->proposals[k]);
    for (size_t r = 0; r < form_of(t)->predictors.count; r++) {
        archive_real_within(archive, &t->parabolas.slopes[r], -DBL_MAX, DBL_MAX);
        archive_real_within(archive, &t->parabolas.curvatures[r], -DBL_MAX, 0);
    }
}

const special_kernel collapsed_kernel = {
    collapsed_move, STAGE_COLLAPSED, collapsed_advance, collapsed_transfer,
    .description = "Crossed effects were drawn by collapsed Gibbs sampling, and each scale was "
                   "scanned and moved "
                   "with its own effects integrated out."};
