/* Rung k targets reference^(1 - power) * posterior^power. Local moves preserve each rung's target,
 * and swaps are Metropolis moves on their product, so the top rung keeps the posterior. */
#include "runtime/tempering/ladder.h"

#include "runtime/chain/transitions.h"
#include "runtime/tempering/mixture.h"

#include <math.h>
#include <string.h>

enum { RUNG_DEPTH = 3 };
#define RUNG_ACCEPT 0.75

ladder *ladder_new(job *job, whitened_view *view, mode_list modes) {
    ladder *made = JOB_NEW(job, ladder);
    size_t stride = view->base->stride;
    *made = (ladder){view, modes, vectors_new(job, 1, modes.count + stride), .count = 1};
    for (rung *r = made->rungs; r < made->rungs + MOST_RUNGS; r++) {
        *r = (rung){.replica.whitened = vectors_new(job, 1, stride),
                    .step = 0.5,
                    .metric = metric_new(job, view->model.dimension, 0)};
        view_whiten(view, view->base->here->position, r->replica.whitened);
        r->replica.excess = view->base->here->lp - view_reference(view, r->replica.whitened);
    }
    return made;
}

void ladder_set_powers(ladder *ladder, const double *powers, size_t count) {
    const whitened_view *view = ladder->view;
    for (size_t k = 0; k < count; k++) {
        rung *rung = &ladder->rungs[k];
        rung->power = powers[k];
        rung->refusals = 0;
        rung->replica.stage = TRIP_UNBEGUN;
        /* These are exact if the posterior is a standard normal. */
        for (size_t i = 0; i < view->model.dimension; i++)
            rung->metric.scales[i] =
                1 / sqrt(powers[k] + (1 - powers[k]) / (view->widths[i] * view->widths[i]));
    }
    ladder->count = count;
    ladder->moves = ladder->round_trips = 0;
}

void ladder_tune(ladder *ladder, bool is_tuning) {
    ladder->is_tuning = is_tuning;
    for (rung *r = ladder->rungs; r < ladder->rungs + ladder->count; r++)
        if (is_tuning)
            r->tuner = step_tuner_new(&(kernel){.step = r->step}, RUNG_ACCEPT, 4);
        else
            r->step = step_tuner_result(&r->tuner);
}

static void draw_reference(ladder *ladder) {
    whitened_view *view = ladder->view;
    replica *replica = &ladder->rungs[0].replica;
    for (size_t i = 0; i < view->model.dimension; i++)
        replica->whitened[i] = view->widths[i] * random_normal(&view->chain->random);
    view->power = 1;
    point drawn = {.position = replica->whitened};
    replica->excess = chain_density(view->chain, &drawn)
                          ? drawn.lp - view_reference(view, replica->whitened)
                          : -INFINITY;
}

static void explore(ladder *ladder, rung *rung) {
    whitened_view *view = ladder->view;
    chain *chain = view->chain;
    double *whitened = rung->replica.whitened;
    view->power = rung->power;
    chain->kernel = (kernel){
        .metric = &rung->metric, .step = rung->step, .rotates = true, .max_depth = RUNG_DEPTH};
    memcpy(chain->here->position, whitened, chain->stride * sizeof *whitened);
    if (!chain_evaluate(chain, chain->here))
        return;
    chain_settle(chain);
    quarter_turn_move(chain);
    memcpy(whitened, chain->here->position, chain->stride * sizeof *whitened);
    rung->replica.excess = (chain->here->lp - view_reference(view, whitened)) / rung->power;
    if (ladder->is_tuning)
        rung->step = step_tuner_update(&rung->tuner, chain->stats[STAT_ACCEPT]);
}

/* Moves the chain itself to a replica's place. */
static bool enter(const whitened_view *view, const replica *replica) {
    chain *chain = view->base;
    point *to = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    view_place(view, replica->whitened, to->position);
    if (!chain_try(chain, to))
        return false;
    chain->here = to;
    return true;
}

/* Even and odd pairs take turns, so that a replica keeps its direction until a swap fails. */
static void swap_neighbours(ladder *ladder) {
    size_t top = ladder->count - 1;
    for (size_t k = (size_t)ladder->moves % 2; k < top; k += 2) {
        rung *lower = &ladder->rungs[k], *upper = lower + 1;
        /* A reference draw outside the support always fails, so it must not affect the spacing. */
        if (isinf(lower->replica.excess))
            continue;
        double log_ratio =
            (upper->power - lower->power) * (lower->replica.excess - upper->replica.excess);
        double accept = exp(MIN(log_ratio, 0));
        lower->refusals += 1 - accept;
        if (random_uniform(&ladder->view->chain->random) < accept &&
            (k + 1 < top || enter(ladder->view, &lower->replica))) {
            replica risen = lower->replica;
            lower->replica = upper->replica;
            upper->replica = risen;
        }
    }
}

static void count_trips(ladder *ladder) {
    replica *bottom = &ladder->rungs[0].replica, *top = &ladder->rungs[ladder->count - 1].replica;
    ladder->round_trips += bottom->stage == TRIP_FALLING;
    bottom->stage = TRIP_RISING;
    if (top->stage == TRIP_RISING)
        top->stage = TRIP_FALLING;
    ladder->moves++;
}

void ladder_move(chain *chain) {
    ladder *ladder = chain->kernel.context;
    draw_reference(ladder);
    for (size_t k = 1; k + 1 < ladder->count; k++)
        explore(ladder, &ladder->rungs[k]);
    replica *top = &ladder->rungs[ladder->count - 1].replica;
    view_whiten(ladder->view, chain->here->position, top->whitened);
    top->excess = chain->here->lp - view_reference(ladder->view, top->whitened);
    swap_neighbours(ladder);
    count_trips(ladder);
    if (ladder->modes.count) {
        mixture_move(chain, ladder->modes, ladder->shares);
    } else {
        chain_settle(chain);
        nuts_move(chain);
    }
}

/* Rungs beyond the count keep their replicas and steps, for when the ladder grows again. */
void ladder_transfer(archive *archive, chain *chain) {
    ladder *ladder = chain->kernel.context;
    size_t dimension = chain->model->dimension;
    ARCHIVE_COUNT(archive, ladder->count, MOST_RUNGS);
    archive_require(archive, ladder->count >= LEAST_RUNGS);
    ARCHIVE_COUNT(archive, ladder->moves, CHAIN_MOST_COUNT);
    ARCHIVE_COUNT(archive, ladder->round_trips, CHAIN_MOST_COUNT);
    archive_flag(archive, &ladder->is_tuning);
    archive_stream(archive, &ladder->view->chain->random);
    for (rung *r = ladder->rungs; r < ladder->rungs + MOST_RUNGS; r++) {
        archive_reals(archive, r->replica.whitened, dimension);
        archive_real(archive, &r->replica.excess);
        ARCHIVE_COUNT(archive, r->replica.stage, TRIP_FALLING);
        archive_real(archive, &r->power);
        chain_transfer_step(archive, &r->step);
        archive_reals(archive, r->metric.scales, dimension);
        step_tuner_transfer(archive, &r->tuner);
        archive_real(archive, &r->refusals);
    }
    /* A move leaves the chain with the shape of the mode that it was in. */
    size_t latest = 0;
    while (latest < ladder->modes.count &&
           ladder->modes.items[latest].shape != chain->kernel.metric)
        latest++;
    if (ARCHIVE_COUNT(archive, latest, ladder->modes.count) < ladder->modes.count)
        chain->kernel.metric = ladder->modes.items[latest].shape;
}
