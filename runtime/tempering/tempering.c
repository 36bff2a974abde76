/* Tunes the ladder in rounds of growing length. The rejection rates of one round's swaps estimate
 * the communication barrier, and the next round's powers divide it equally (Syed et al., 2022). All
 * adaptation ends with warm-up, so the kept draws come from a fixed kernel. */
#include "runtime/tempering/tempering.h"

#include "base/printable.h"
#include "runtime/chain/metric_matrix.h"
#include "runtime/chain/transitions.h"
#include "runtime/tempering/ladder.h"
#include "runtime/tempering/mixture.h"
#include "runtime/tempering/search.h"
#include "runtime/tempering/sign_flips.h"

#include <math.h>
#include <string.h>

/* Iterations of each chain. The powers are spaced again after every round but the last. */
static const long round_lengths[] = {16, 24, 40, 70, 100};

enum { FIRST_RUNGS = 12, MOST_SEARCHES = 3 };
/* A climb of the brief search may cost about this many iterations of one chain. */
#define CLIMB_ITERATIONS 6
/* The reference is this many times as wide as the first mode, and wider if there are others. */
#define REFERENCE_WIDTH 4.0
/* In operations. Tempering takes some 500,000 steps, which past this cost would be many minutes. */
#define MOST_STEP_COST 2e6
#define LEAST_POWER 1e-9
#define TOP_ACCEPT 0.9

static ladder *ladder_of(const member *member) {
    return member->chain->kernel.context;
}

bool tempering_is_used(const ensemble *ensemble) {
    return ensemble->members[0].chain->kernel.move == ladder_move;
}

/* The middle of the modes or, if there are none, of the first chain's latest draws. */
static const double *reference_centre(const ensemble *ensemble, mode_list modes) {
    const member *first = ensemble->members;
    size_t stride = first->chain->stride;
    double *centre = vectors_new(ensemble->job, 1, stride);
    size_t count =
        modes.count ? modes.count : MIN(first->history.count / 2, first->history.capacity);
    for (size_t k = 0; k < count; k++)
        vector_add_scaled(
            centre, 1 / (double)count,
            modes.count ? modes.items[k].centre : history_position(&first->history, k), stride);
    if (count == 0)
        memcpy(centre, first->chain->here->position, stride * sizeof *centre);
    return centre;
}

static const double *reference_widths(job *job, const whitened_view *view, mode_list modes) {
    double *widths = vectors_new(job, 2, view->base->stride), *offset = widths + view->base->stride;
    for (size_t k = 0; k < modes.count; k++) {
        view_whiten(view, modes.items[k].centre, offset);
        for (size_t i = 0; i < view->model.dimension; i++)
            widths[i] += offset[i] * offset[i] / (double)modes.count;
    }
    for (size_t i = 0; i < view->model.dimension; i++)
        widths[i] = hypot(sqrt(widths[i]), REFERENCE_WIDTH);
    return widths;
}

static void equip(ensemble *ensemble, mode_list modes, const metric *metric, const double *centre) {
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        whitened_view *view = view_new(ensemble->job, m->chain, metric, centre,
                                       ensemble->options->seed, ensemble->count + m->index);
        view->widths = reference_widths(ensemble->job, view, modes);
        kernel *kernel = &m->chain->kernel;
        kernel->move = ladder_move;
        kernel->context = ladder_new(ensemble->job, view, modes);
        kernel->transfer_context = ladder_transfer;
    }
}

static void build_ladders(ensemble *ensemble, mode_list modes) {
    const metric *metric = ensemble->members[0].chain->kernel.metric;
    for (size_t k = 0; k < modes.count; k++)
        if (k == 0 || metric_log_volume(modes.items[k].shape) > metric_log_volume(metric))
            metric = modes.items[k].shape;
    ensemble->long_steps = NULL;
    equip(ensemble, modes, metric, reference_centre(ensemble, modes));
    double powers[FIRST_RUNGS] = {0};
    for (int k = 1; k < FIRST_RUNGS; k++)
        powers[k] = pow(2, k + 1 - FIRST_RUNGS);
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        ladder_set_powers(ladder_of(m), powers, FIRST_RUNGS);
        if (modes.count && ensemble->options->step_size == 0)
            m->chain->kernel.step = 0.5;
    }
}

void tempering_transfer(archive *archive, warmup *warmup) {
    ensemble *ensemble = warmup->ensemble;
    size_t dimension = ensemble->model->dimension;
    bool is_used = archive_number(archive, tempering_is_used(ensemble), 1);
    archive_require(archive,
                    warmup->stage == STAGE_TUNED || is_used == (warmup->stage == STAGE_LADDER));
    if (!is_used)
        return;
    ARCHIVE_COUNT(archive, warmup->searches, MOST_SEARCHES);
    ARCHIVE_COUNT(archive, warmup->ladder_round, COUNT_OF(round_lengths) - 1);
    ARCHIVE_COUNT(archive, warmup->gradients_before, CHAIN_MOST_COUNT);
    if (archive_number(archive, warmup->search != NULL, dimension <= METRIC_MATRIX_LIMIT))
        warmup->search = search_transfer(archive, warmup->search, ensemble);
    const ladder *first = archive->is_loading ? NULL : ladder_of(ensemble->members);
    mode_list modes = first ? first->modes : (mode_list){0};
    mode_transfer_list(archive, &modes, dimension);
    for (size_t k = 0; k < modes.count; k++)
        archive_require(archive, modes.items[k].shape != NULL);
    whitened_view frame = first ? *first->view : (whitened_view){0};
    view_transfer_frame(archive, &frame, dimension);
    if (archive->is_loading)
        equip(ensemble, modes, frame.metric, frame.origin);
}

/* Spaces the powers so that every swap fails as often, about a third of the time. */
static void space_powers(ensemble *ensemble) {
    const ladder *first = ladder_of(ensemble->members);
    double barrier[MOST_RUNGS] = {0}, powers[MOST_RUNGS] = {0};
    double tries = (double)first->moves / 2 * (double)ensemble->count;
    for (size_t k = 1; k < first->count; k++) {
        barrier[k] = barrier[k - 1] + 1e-3;
        for (size_t c = 0; c < ensemble->count; c++)
            barrier[k] += ladder_of(&ensemble->members[c])->rungs[k - 1].refusals / tries;
    }
    double whole = barrier[first->count - 1];
    size_t count = (size_t)fmin(fmax(ceil(3 * whole) + 1, LEAST_RUNGS), MOST_RUNGS);
    for (size_t k = 1, below = 0; k + 1 < count; k++) {
        double wanted = whole * (double)k / (double)(count - 1);
        while (below + 2 < first->count && barrier[below + 1] < wanted)
            below++;
        double share = (wanted - barrier[below]) / (barrier[below + 1] - barrier[below]);
        double low = first->rungs[below].power, high = first->rungs[below + 1].power;
        powers[k] = fmax(below ? low * pow(high / low, share) : share * high, LEAST_POWER);
    }
    powers[count - 1] = 1;
    for (size_t c = 0; c < ensemble->count; c++)
        ladder_set_powers(ladder_of(&ensemble->members[c]), powers, count);
}

static void begin_tuning(member *member, const void *context) {
    const sampling_options *options = context;
    kernel tuned = {.move = nuts_move, .step = member->chain->kernel.step};
    member->tuner =
        step_tuner_new(&tuned, options->target_accept > 0 ? options->target_accept : TOP_ACCEPT, 3);
    ladder_tune(ladder_of(member), true);
}

static bool tune(member *member, const void *context) {
    const sampling_options *options = context;
    chain *chain = member->chain;
    if (options->step_size == 0)
        chain->kernel.step = step_tuner_update(&member->tuner, chain->stats[STAT_ACCEPT]);
    return true;
}

static void end_tuning(member *member, const void *context) {
    const sampling_options *options = context;
    if (options->step_size == 0)
        member->chain->kernel.step = step_tuner_result(&member->tuner);
    ladder_tune(ladder_of(member), false);
    ladder_of(member)->round_trips = 0;
}

static void plan_round(warmup *warmup, int round) {
    long length = round_lengths[round];
    warmup->stage = STAGE_LADDER;
    warmup->ladder_round = round;
    warmup->gradients_before = ensemble_gradient_count(warmup->ensemble);
    ensemble_plan_round(warmup->ensemble, (round_plan){length, PHASE_WARMUP, 0, length});
}

/* The ladder can lead a chain into a mode whose basin was too small for the climbs to hit. */
static bool has_met_new_mode(const warmup *warmup) {
    return warmup->search && search_from_chains(warmup->search);
}

static void search_and_plan(warmup *warmup, int searches) {
    ensemble *ensemble = warmup->ensemble;
    if (warmup->search && !search_thoroughly(warmup->search))
        ensemble->mode_warning =
            "The search for modes reached its limit while it was still finding "
            "new ones, so the draws may leave some out.";
    mode_list modes = warmup->search ? search_result(warmup->search) : (mode_list){0};
    mixture_weigh(modes);
    build_ladders(ensemble, modes);
    warmup->searches = searches;
    plan_round(warmup, 0);
}

bool tempering_advance(warmup *warmup) {
    ensemble *ensemble = warmup->ensemble;
    if (!ensemble_round(ensemble, &(round_steps){begin_tuning, tune, end_tuning},
                        ensemble->options))
        return false;
    warmup->leapfrogs = (double)(ensemble_gradient_count(ensemble) - warmup->gradients_before) /
                        (double)round_lengths[warmup->ladder_round] / (double)ensemble->count;
    if (warmup->ladder_round + 1 < (int)COUNT_OF(round_lengths)) {
        space_powers(ensemble);
        plan_round(warmup, warmup->ladder_round + 1);
    } else if (warmup->searches < MOST_SEARCHES && has_met_new_mode(warmup)) {
        search_and_plan(warmup, warmup->searches + 1);
    } else {
        warmup->stage = STAGE_TUNED;
    }
    return true;
}

/* A user who gives a start, a step or no warm-up has chosen where and how to sample. */
static bool may_look_around(const sampling_options *options) {
    return sampling_chooses_starts(options) && options->step_size == 0;
}

/* A funnel that needs centring has no peak to climb, and long steps cross the seams of angles. */
static bool may_search_briefly(const warmup *warmup) {
    return may_look_around(warmup->ensemble->options) && !warmup->shared.centring &&
           warmup->ensemble->model->discrete_count == 0 &&
           !warmup->ensemble->partition->has_loose_angles;
}

void tempering_plan(warmup *warmup) {
    ensemble *ensemble = warmup->ensemble;
    bool is_asked = sampler_of(ensemble->options)->always_tempers;
    if (is_asked && ensemble->model->discrete_count > 0)
        job_fail(ensemble->job, "error: tempering needs discrete parameters that can be summed "
                                "out, and these cannot; use --sampler auto or gibbs");
    if (ensemble->model->dimension <= METRIC_MATRIX_LIMIT &&
        (is_asked || may_search_briefly(warmup)))
        warmup->search = search_new(ensemble, 40 + lround(CLIMB_ITERATIONS * warmup->leapfrogs));
    else if (!is_asked && may_look_around(ensemble->options))
        sign_flips_spread(ensemble);
    if (!is_asked && !(warmup->search && search_finds_second_mode(warmup->search)))
        return;
    if (is_asked || chain_step_cost(ensemble->model) < MOST_STEP_COST)
        search_and_plan(warmup, 1);
    else if (!ensemble->members[0].chain->transport)
        ensemble->mode_warning =
            "Warm-up found a second mode. Tempering would be slow on this model, so "
            "it was not begun without --sampler tempering.";
}

bool tempering_search_again(warmup *warmup) {
    if (!has_met_new_mode(warmup))
        return false;
    search_and_plan(warmup, 1);
    return true;
}

void tempering_report(ensemble *ensemble) {
    job *job = ensemble->job;
    const ladder *first = ladder_of(ensemble->members);
    size_t round_trips = 0;
    for (size_t c = 0; c < ensemble->count; c++)
        round_trips += (size_t)ladder_of(&ensemble->members[c])->round_trips;
    const char *jumps = "";
    if (first->modes.count > 1)
        jumps = job_format(job, ", and jumps between the %s that warm-up found",
                           printable_amount(job, first->modes.count, "mode"));
    else if (first->modes.count == 1)
        jumps = ", and jumps to a mode that outweighs the one where the chains began";
    text_push(job, &ensemble->notes, "Used tempering, with %zu temperatures and %s%s.",
              first->count, printable_amount(job, round_trips, "round trip"), jumps);
}
