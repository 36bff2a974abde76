#include "runtime/tempering/search.h"

#include "runtime/chain/basin_search.h"
#include "runtime/chain/climb.h"
#include "runtime/chain/metric_matrix.h"
#include "runtime/ensemble/relabelling.h"
#include "runtime/tempering/whitened_view.h"

#include <math.h>
#include <string.h>

enum { LEAST_CLIMBS = 1000, MOST_CLIMBS = 100000, MOST_OPTIMA = 1000, LONG_BUDGET = 300 };
/* The search goes on for this many times the climbs that it took to find the latest mode. */
enum { PATIENCE = 12 };
/* A step that gains less than this in log density is at the top. */
#define LEVEL_GAIN 1e-5
/* In log density: climbs to two images of a mode end this close. */
#define SAME_HEIGHT 0.1
#define MOST_OPERATIONS 3e10
/* Logs of shares of another mode's mass: what starts tempering, and what a mixture holds. */
#define NOTABLE_SHARE (-7.0)
#define LEAST_SHARE (-10.0)

struct mode_search {
    ensemble *ensemble;
    chain *chain; /* The first member's, which lends its workspace. */
    size_t dimension;
    whitened_view *view;
    long budget;
    mode_list optima; /* Where climbs have ended, true peaks or not. */
    bool has_home;    /* Whether the first optimum is the first chain's. */
    size_t measured;
    double best_mass;
    double *start, *draw, *widths, *scratch;
};

mode_search *search_new(ensemble *ensemble, long climb_budget) {
    job *job = ensemble->job;
    const model *model = ensemble->model;
    chain *chain = ensemble->members[0].chain;
    size_t stride = chain->stride;
    double *vectors = vectors_new(job, 4 + CLIMB_SCRATCH_VECTORS, stride);
    memcpy(vectors, chain->here->position, stride * sizeof *vectors);
    mode_search *made = JOB_NEW(job, mode_search);
    *made = (mode_search){.ensemble = ensemble,
                          .chain = chain,
                          .dimension = model->dimension,
                          .view = view_new(job, chain, chain->kernel.metric, vectors,
                                           ensemble->options->seed, 2 * ensemble->count),
                          .budget = climb_budget,
                          .best_mass = -INFINITY,
                          .start = vectors + stride,
                          .draw = vectors + 2 * stride,
                          .widths = vectors + 3 * stride,
                          .scratch = vectors + 4 * stride};
    metric_widths(chain->kernel.metric, made->widths);
    return made;
}

mode_search *search_transfer(archive *archive, mode_search *search, ensemble *ensemble) {
    if (archive->is_loading)
        search = search_new(ensemble, 0);
    view_transfer_frame(archive, search->view, search->dimension);
    archive_stream(archive, &search->view->chain->random);
    archive_reals(archive, search->widths, search->dimension);
    ARCHIVE_COUNT(archive, search->budget, CHAIN_MOST_COUNT);
    mode_transfer_list(archive, &search->optima, search->dimension);
    ARCHIVE_COUNT(archive, search->measured, search->optima.count);
    archive_flag(archive, &search->has_home);
    archive_real(archive, &search->best_mass);
    return search;
}

/* Of the point that was last evaluated. */
static bool is_known(const mode_search *search) {
    point seen = {.position = search->view->position, .lp = search->view->chain->here->lp};
    for (size_t k = 0; k < search->optima.count; k++)
        if (mode_holds(&search->optima.items[k], &seen, search->dimension))
            return true;
    return false;
}

/* Climbs until the density rises no more. Returns false if it first spends its budget, or nears a
 * known optimum. */
static bool reach_optimum(const mode_search *search) {
    chain *climber = search->view->chain;
    climb climb = climb_begin(climber, NULL, search->scratch);
    vector_fill(climb.variances, search->dimension, 1);
    uint64_t end = climber->gradient_count + (uint64_t)search->budget;
    while (!is_known(search) && climber->gradient_count < end) {
        double before = climber->here->lp;
        if (!climb_step(&climb))
            return true;
        if (climber->here->lp - before < LEVEL_GAIN)
            return !is_known(search);
    }
    return false;
}

static bool has_weight(const mode_search *search, const mode *optimum) {
    return optimum->log_mass > search->best_mass + LEAST_SHARE;
}

/* One relabelled image stands for all of a mode's images, unless the significant modes differ in
 * how many they have. */
static bool is_image(mode_search *search, const mode *found) {
    relabelling *relabelling = search->ensemble->relabelling;
    const mode *optima = search->optima.items;
    size_t weighty = 0, overlapping = 0;
    for (size_t k = 0; k < search->measured; k++)
        if (has_weight(search, &optima[k])) {
            weighty++;
            overlapping += relabelling_overlaps(relabelling, optima[k].centre, optima[k].widths);
        }
    for (size_t k = 0; k < search->optima.count && (weighty < 2 || overlapping == 0); k++) {
        if (fabs(found->lp - optima[k].lp) > SAME_HEIGHT ||
            !relabelling_find(relabelling, optima[k].centre))
            continue;
        point moved = {.position = search->scratch, .lp = found->lp};
        memcpy(moved.position, found->centre, search->dimension * sizeof(double));
        relabelling_align(relabelling, optima[k].centre, moved.position);
        if (mode_holds(&optima[k], &moved, search->dimension))
            return true;
    }
    return false;
}

/* Returns whether it added an optimum. */
static bool climb_from(mode_search *search, const double *start) {
    job *job = search->ensemble->job;
    chain *climber = search->view->chain;
    view_whiten(search->view, start, climber->here->position);
    if (!chain_evaluate(climber, climber->here) || !reach_optimum(search))
        return false;
    double *vectors = vectors_new(job, 2, climber->stride), *widths = vectors + climber->stride;
    view_place(search->view, climber->here->position, vectors);
    memcpy(widths, search->widths, climber->stride * sizeof *widths);
    mode found = {vectors, climber->here->lp, widths, .log_mass = -INFINITY};
    if (is_image(search, &found))
        return false;
    LIST_PUSH(job, search->optima, found);
    return true;
}

/* Measuring waits until it is needed, since a lone mode needs none. */
static const mode *measure_optima(mode_search *search) {
    for (; search->measured < search->optima.count; search->measured++) {
        mode *optimum = &search->optima.items[search->measured];
        mode_measure(search->ensemble->job, search->chain, optimum);
        search->best_mass = fmax(search->best_mass, optimum->log_mass);
    }
    return &search->optima.items[search->optima.count - 1];
}

static bool finds_rival(mode_search *search, const double *start) {
    if (!climb_from(search, start))
        return false;
    const mode *home = search->optima.items, *rival = &home[search->optima.count - 1];
    /* No likely difference in width would make up for a peak this low. */
    if (rival->lp < home->lp + NOTABLE_SHARE - 5 - 2 * (double)search->dimension ||
        !mode_is_apart(search->chain, home, rival))
        return false;
    measure_optima(search);
    return home->shape && rival->log_mass > home->log_mass + NOTABLE_SHARE;
}

static random_stream *random_of(const mode_search *search) {
    return &search->view->chain->random;
}

/* Its elements have a mean square of one. */
static void draw_direction(mode_search *search) {
    for (size_t i = 0; i < search->dimension; i++)
        search->draw[i] = random_normal(random_of(search));
    double squares = vector_dot(search->draw, search->draw, search->chain->stride);
    for (size_t i = 0; i < search->dimension; i++)
        search->draw[i] *= sqrt((double)search->dimension / squares);
}

static const double *keep_in_reach(mode_search *search, const double *around) {
    basin_search_keep_in_reach(search->ensemble->model, around, search->start);
    return search->start;
}

static const double *start_along(mode_search *search, const double *around, double radius) {
    metric_colour(search->view->metric, search->draw, search->start);
    for (size_t i = 0; i < search->dimension; i++)
        search->start[i] = around[i] + radius * search->start[i];
    return keep_in_reach(search, around);
}

/* Signs that the data do not identify give modes that no nearby start would reach. */
static const double *start_mirrored(mode_search *search, const double *around) {
    basin_search_flip_signs(search->ensemble->model, search->ensemble->partition->kinds, around,
                            search->start);
    return search->start;
}

/* A chain in the first one's mode is seldom this far from its centre. */
static bool is_elsewhere(mode_search *search, const double *centre, const double *position) {
    metric_whiten(search->view->metric, centre, position, search->draw);
    double dimension = (double)search->dimension;
    return vector_dot(search->draw, search->draw, search->chain->stride) > 4 + 2 * dimension;
}

static void confine(void *context) {
    mode_search *search = context;
    double *whitened = search->view->chain->here->position;
    view_place(search->view, whitened, search->start);
    view_whiten(search->view, keep_in_reach(search, search->optima.items[0].centre), whitened);
}

static bool climbs_to_rival(void *context) {
    mode_search *search = context;
    return finds_rival(search, search->start);
}

bool search_finds_second_mode(mode_search *search) {
    const ensemble *ensemble = search->ensemble;
    const exploration *explored = ensemble->exploration;
    if (explored->marginal && exploration_separate_peaks(explored) > 0)
        return true;
    search->has_home = climb_from(search, search->view->origin);
    if (!search->has_home)
        return false;
    const double *home = search->optima.items[0].centre;
    for (size_t c = 1; c < ensemble->count; c++) {
        const double *position = ensemble->members[c].chain->here->position;
        if (is_elsewhere(search, home, position) && finds_rival(search, position))
            return true;
    }
    if (explored->marginal)
        return false;
    double *centre = vectors_new(ensemble->job, 1, search->chain->stride);
    view_whiten(search->view, home, centre);
    return basin_search_run(&(basin_search){search->view->chain, centre, random_of(search),
                                            search->draw, search, confine, climbs_to_rival}) ||
           finds_rival(search, start_mirrored(search, home));
}

/* Anywhere in a box a little larger than the one that holds the modes. */
static const double *start_among_modes(mode_search *search) {
    for (size_t i = 0; i < search->dimension; i++) {
        double low = search->view->origin[i], high = low;
        for (size_t k = 0; k < search->optima.count; k++) {
            const mode *optimum = &search->optima.items[k];
            if (has_weight(search, optimum)) {
                low = MIN(low, optimum->centre[i] - optimum->widths[i]);
                high = MAX(high, optimum->centre[i] + optimum->widths[i]);
            }
        }
        search->start[i] = low + (high - low) * (1.2 * random_uniform(random_of(search)) - 0.1);
    }
    return search->start;
}

/* The kinds of start take turns: among the modes, at some distance from one, and as chains start
 * but more widely. */
static const double *next_start(mode_search *search, long turn) {
    random_stream *random = random_of(search);
    const double *around = search->view->origin;
    if (search->optima.count) {
        const mode *optimum = &search->optima.items[random_below(random, search->optima.count)];
        around = has_weight(search, optimum) ? optimum->centre : around;
    }
    double reach = random_uniform(random);
    if (turn % 2 == 0)
        return start_among_modes(search);
    if (turn % 4 == 1) {
        draw_direction(search);
        return start_along(search, around, pow(50, reach));
    }
    if (turn % 32 == 3)
        return start_mirrored(search, around);
    for (size_t i = 0; i < search->dimension; i++)
        search->start[i] = pow(20, reach) * (2 * random_uniform(random) - 1);
    return keep_in_reach(search, around);
}

static bool finds_weight(mode_search *search, const double *start) {
    return climb_from(search, start) && has_weight(search, measure_optima(search));
}

bool search_from_chains(mode_search *search) {
    bool has_found = false;
    for (size_t c = 0; c < search->ensemble->count && search->optima.count < MOST_OPTIMA; c++)
        has_found |= finds_weight(search, search->ensemble->members[c].chain->here->position);
    return has_found;
}

bool search_thoroughly(mode_search *search) {
    const ensemble *ensemble = search->ensemble;
    search->budget = MAX(search->budget, LONG_BUDGET);
    if (search->optima.count == 0)
        search->has_home = climb_from(search, search->view->origin);
    if (search->optima.count)
        measure_optima(search);
    search_from_chains(search);
    for (size_t k = 0; k < ensemble->exploration->peaks.count; k++)
        finds_weight(search, ensemble->exploration->peaks.items[k].mode.position);
    double most_gradients =
        (double)search->chain->gradient_count + MOST_OPERATIONS / chain_step_cost(ensemble->model);
    long climbs = 0, latest = 0;
    for (; climbs < LEAST_CLIMBS + PATIENCE * latest; climbs++) {
        if (climbs == MOST_CLIMBS || search->optima.count >= MOST_OPTIMA ||
            (double)search->chain->gradient_count > most_gradients ||
            ensemble_is_interrupted(ensemble))
            return climbs >= PATIENCE / 3 * latest;
        if (finds_weight(search, next_start(search, climbs)))
            latest = climbs + 1;
    }
    return true;
}

mode_list search_result(const mode_search *search) {
    mode_list found = {0};
    for (size_t k = 0; k < search->optima.count; k++)
        if (has_weight(search, &search->optima.items[k]))
            LIST_PUSH(search->ensemble->job, found, search->optima.items[k]);
    if (found.count == 1 && (!search->has_home || has_weight(search, search->optima.items)))
        found.count = 0;
    return found;
}
