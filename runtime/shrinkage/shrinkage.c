/* An iteration moves the global scales and then sweeps through the local ones. Each of those moves
 * is exact, whatever has been measured or learned. Warm-up refits the proposals after each round,
 * and the kernel keeps no other state. */
#include "runtime/shrinkage/shrinkage.h"

#include "runtime/shrinkage/global_moves.h"
#include "runtime/shrinkage/line_moves.h"
#include "runtime/shrinkage/local_moves.h"
#include "runtime/shrinkage/spikes.h"

/* Rounds double from the first length. Warm-up ends once the chains agree in one of at least the
 * second, and gives way to NUTS if they do not in one of the third. */
enum { FIRST_LENGTH = 12, LEAST_LAST_LENGTH = 96, MOST_LENGTH = 768, LEAST_WINDOW = 4 };
enum { LEAST_WARMUP = 2 * LEAST_LAST_LENGTH - FIRST_LENGTH };
enum { SWEEPS = 2, FEW_LIGHT_SCALES = 64, JUDGED_DRAWS = 8 };
/* The share of iterations with a move that integrates the bulk out, unless it is dense. */
#define GLOBAL_SHARE 0.5
/* The bulk counts as dense if it has this signal in this share of the draws. */
#define DENSE_SIGNAL 10.0
#define DENSE_SHARE 0.3
/* The mean divergence up to which the bulk is rescaled rather than formed afresh. */
#define MOST_MISFIT 0.1
#define MOST_DISAGREEMENT 1.0
/* In leapfrog steps, for the algebra of one iteration. NUTS seldom needs fewer on such a model. */
#define MOST_STEPS 200.0

typedef struct {
    shrinkage_proposals *proposals;
    local_mover *local;
    line_mover *line;
    global_mover *global;
    regression_state state;
    double *scratch;
} shrinker;

/* The leading lines are those of the variances and the noise. They move given the coefficients,
 * which a dense bulk would make too slow, so the global move then runs every time instead. */
static void shrinkage_move(chain *chain) {
    shrinker *s = chain->kernel.context;
    const scale_prior *prior = s->proposals->prior;
    uint64_t evaluations = chain->gradient_count;
    double accepted = 0, tests = SWEEPS * (double)prior->locals.count;
    if (s->proposals->is_dense || random_uniform(&chain->random) < GLOBAL_SHARE) {
        accepted += global_mover_move(s->global, chain);
        tests++;
    }
    regression_state_load(prior->regression, chain->here->position, &s->state, s->scratch);
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        for (size_t v = 0; v < prior->locals.count; v++)
            accepted += local_mover_sweep(s->local, &prior->locals.items[v], &s->state, chain);
        for (size_t k = 0; k < prior->leading_count && !s->proposals->is_dense; k++)
            line_mover_move(s->line, &prior->lines[k], &s->state, chain);
    }
    for (size_t k = prior->leading_count; k < prior->global_count; k++)
        line_mover_move(s->line, &prior->lines[k], &s->state, chain);
    chain->here->energy = NAN;
    chain_arrive(chain, chain->here, accepted / tests, 0,
                 (long)(chain->gradient_count - evaluations), false);
}

static shrinkage_proposals *shared_proposals(const ensemble *ensemble) {
    const shrinker *first = ensemble->members[0].chain->kernel.context;
    return first->proposals;
}

static const scale_prior *find_prior(const ensemble *ensemble) {
    const model *model = ensemble->model;
    if (!sampling_chooses_kernel(ensemble->options) || ensemble->options->warmup == 0 ||
        !ensemble->partition || !ensemble->partition->has_latent_scales ||
        !model->find_latent_form || model->discrete_count > 0 || model->takes_turns)
        return NULL;
    return scale_prior_find(ensemble->job, ensemble->partition, ensemble->members[0].chain,
                            MOST_STEPS * chain_step_cost(model));
}

static bool suits_nuts(const scale_prior *prior) {
    const local_scales *locals = prior->locals.items;
    return prior->locals.count == 1 && !locals->has_heavy_tail && locals->count <= FEW_LIGHT_SCALES;
}

/* Gives each chain its working memory. */
static void equip(ensemble *ensemble, const scale_prior *prior) {
    job *job = ensemble->job;
    const model *model = ensemble->model;
    shrinkage_proposals *proposals = proposals_new(job, prior, model->dimension);
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++)
        m->chain->kernel.context = JOB_KEEP(
            job,
            (shrinker){proposals, local_mover_new(job, proposals), line_mover_new(job, proposals),
                       global_mover_new(job, proposals, m->chain),
                       regression_state_new(job, prior->regression),
                       vectors_new(job, 1, regression_scratch_size(prior->regression))});
}

/* The variance that the bulk adds to a row, over that of the noise. */
static double bulk_signal(shrinker *s, const double *position) {
    const regression *r = s->proposals->prior->regression;
    regression_compute_scales(r, position, &s->state.scales, s->scratch);
    double total = 0;
    for (size_t j = 0; j < r->count; j++)
        total += s->proposals->places[j] == NO_COEFFICIENT
                     ? regression_signal(r, &s->state.scales, j)
                     : 0;
    return total / (double)r->rows;
}

/* Judges by a few of each chain's latest draws, or else by its start. */
static void choose_moves(const ensemble *ensemble, size_t length) {
    double misfit = 0, count = 0, dense_count = 0;
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        shrinker *s = m->chain->kernel.context;
        for (size_t age = 0; age < MAX(length, 1); age += 1 + length / JUDGED_DRAWS) {
            const double *position =
                length ? history_position(&m->history, age) : m->chain->here->position;
            misfit += global_mover_misfit(s->global, position);
            dense_count += bulk_signal(s, position) > DENSE_SIGNAL;
            count++;
        }
    }
    shared_proposals(ensemble)->rescales = misfit < MOST_MISFIT * count;
    shared_proposals(ensemble)->is_dense =
        dense_count > DENSE_SHARE * count ||
        regression_is_tall(shared_proposals(ensemble)->prior->regression);
}

bool shrinkage_plan(warmup *warmup, bool has_nuts_failed) {
    ensemble *ensemble = warmup->ensemble;
    const scale_prior *prior = find_prior(ensemble);
    if (!prior || suits_nuts(prior) != has_nuts_failed ||
        (has_nuts_failed && ensemble->options->warmup != SAMPLING_AUTOMATIC))
        return false;
    warmup->shared.centring = NULL;
    ensemble->long_steps = NULL;
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++)
        m->chain->kernel = (kernel){.move = shrinkage_move,
                                    .metric = &m->own_metric,
                                    .step = 1,
                                    .max_depth = ensemble->options->max_depth};
    equip(ensemble, prior);
    choose_moves(ensemble, 0);
    warmup_plan_next(warmup, STAGE_SHRINKAGE, FIRST_LENGTH, LEAST_WARMUP);
    return true;
}

/* Keeps each draw with its gradient, to fit the metric that the audit, or NUTS, would start from.
 */
static bool remember(member *member, const void *context) {
    chain_try(member->chain, member->chain->here);
    history_add(&member->history, member->chain->here);
    return warmup_save(member, context);
}

static bool shrinkage_advance(warmup *warmup) {
    ensemble *ensemble = warmup->ensemble;
    if (!warmup_round(warmup, &(round_steps){.after_move = remember}))
        return false;
    shrinkage_proposals *proposals = shared_proposals(ensemble);
    const regression *r = proposals->prior->regression;
    warmup->leapfrogs += regression_cost(r->rows, r->count) / chain_step_cost(ensemble->model);
    long length = (long)warmup->last_length;
    window latest = warmup->pooled;
    latest.length = MIN(warmup->last_length * 3 / 4, latest.chains[0]->capacity);
    if (latest.length >= LEAST_WINDOW) {
        proposals_fit(ensemble->job, proposals, &latest);
        choose_moves(ensemble, latest.length);
        for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++)
            history_fit_scales(&m->history, latest.length, m->own_metric.scales);
    }
    if (ensemble->options->warmup != SAMPLING_AUTOMATIC || length < LEAST_LAST_LENGTH)
        warmup_plan_next(warmup, STAGE_SHRINKAGE, 2 * length, LEAST_WARMUP);
    else if (window_disagreement(&latest) < MOST_DISAGREEMENT)
        warmup->stage = STAGE_TUNED;
    else if (length < MOST_LENGTH)
        warmup_plan_next(warmup, STAGE_SHRINKAGE, 2 * length, LEAST_WARMUP);
    else
        warmup_plan_nuts_instead(warmup);
    if (warmup->stage == STAGE_TUNED && latest.length >= LEAST_WINDOW &&
        spikes_find(ensemble, r->form, &latest) && ensemble->options->warmup == SAMPLING_AUTOMATIC)
        warmup_plan_nuts_instead(warmup);
    return true;
}

static void shrinkage_transfer(archive *archive, warmup *warmup) {
    ensemble *ensemble = warmup->ensemble;
    if (archive->is_loading) {
        const scale_prior *prior = find_prior(ensemble);
        archive_require(archive, prior != NULL);
        equip(ensemble, prior);
    }
    proposals_transfer(archive, shared_proposals(ensemble));
}

const special_kernel shrinkage_kernel = {
    shrinkage_move, STAGE_SHRINKAGE, shrinkage_advance, shrinkage_transfer,
    .description = "Local and global scales were moved with their coefficients integrated out."};
