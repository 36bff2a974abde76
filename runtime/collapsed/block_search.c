/* A climb brackets a peak by doubling steps, and then closes in on it until the parabola through
 * the bracket spans only a few standard deviations.
 *
 * The noise can take over from the effects, or they from it, in a second mode that lies along no
 * single scale. So every second chain is thrown along its best determined scale, which is the
 * noise's, and lets the others follow before it climbs back. */
#include "runtime/collapsed/block_search.h"

#include "base/scratch.h"

#include <string.h>

enum { MOST_DOUBLINGS = 16, MOST_REFINEMENTS = 12, THROWN_ITERATION = 2, MOST_TAIL_CHAINS = 4 };
/* In the hyperparameter's unconstrained value. */
#define MOST_STEP 2.0
#define MOST_WIDTH 2.0
#define FIRST_WIDTH 0.05
#define REACH 12.0
#define LEAST_GAP 0.5
#define THROW 3.0
/* Peaks are apart if they differ by both this and so many standard deviations. */
#define LEAST_DISTANCE 0.5
#define LEAST_WIDTHS_APART 20.0
/* In log density. */
#define CLOSE_DROP 6.0
#define LEAST_VALLEY 0.5
/* Of the fall in log density, which is far more than its rounding error. */
#define VALLEY_SHARE 1e-6

typedef struct {
    block_mover *mover;
    double *hypers;
    size_t index;
} line;

typedef struct {
    double at, height;
} line_point;

static line_point probe(line along, double at) {
    along.hypers[along.index] = at;
    return (line_point){at, block_mover_marginal(along.mover, along.hypers)};
}

/* Minus the second derivative of the parabola through three points. */
static double curvature_of(line_point low, line_point top, line_point high) {
    return 2 *
           ((top.height - low.height) / (top.at - low.at) +
            (top.height - high.height) / (high.at - top.at)) /
           (high.at - low.at);
}

/* Returns the standard deviation at the peak. The width is a guess at that. */
static double climb_line(block_mover *mover, double *hypers, size_t index, double width) {
    line along = {mover, hypers, index};
    double step = fmin(2 * width, MOST_STEP);
    line_point top = probe(along, hypers[index]);
    line_point low = probe(along, top.at - step), high = probe(along, top.at + step);
    for (int k = 0; k < MOST_DOUBLINGS && fmax(low.height, high.height) > top.height; k++) {
        step = fmin(2 * step, MOST_STEP);
        bool is_up = high.height > low.height;
        line_point *ahead = is_up ? &high : &low;
        *(is_up ? &low : &high) = top;
        top = *ahead;
        *ahead = probe(along, top.at + (is_up ? step : -step));
    }
    for (int k = 0; k < MOST_REFINEMENTS && top.height - fmin(low.height, high.height) > CLOSE_DROP;
         k++) {
        bool is_up = high.height < low.height;
        line_point *steeper = is_up ? &high : &low;
        line_point between = probe(along, top.at + (steeper->at - top.at) / 3);
        if (between.height > top.height) {
            *(is_up ? &low : &high) = top;
            top = between;
        } else {
            *steeper = between;
        }
    }
    hypers[index] = top.at;
    double curvature = curvature_of(low, top, high);
    return curvature > 0 && isfinite(curvature) ? fmin(1 / sqrt(curvature), MOST_WIDTH) : width;
}

static bool finds_valley(block_mover *mover, double *hypers, size_t index) {
    line along = {mover, hypers, index};
    line_point start = probe(along, hypers[index]);
    bool is_found = false;
    for (int side = -1; side <= 1; side += 2) {
        double top = start.height, bottom = top, distance = 0;
        while (!is_found && distance < REACH && isfinite(bottom)) {
            distance += LEAST_GAP + distance / 8;
            double height = probe(along, start.at + side * distance).height;
            double least = LEAST_VALLEY + VALLEY_SHARE * (top - bottom);
            is_found = top - bottom > least && height - bottom > least;
            bottom = height > top ? height : fmin(bottom, height);
            top = fmax(top, height);
        }
    }
    hypers[index] = start.at;
    return is_found;
}

/* The held element, if there is one, is only shifted. */
static void climb_blocks(const block_cover *cover, block_mover *const *movers, member *member,
                         size_t held, double shift) {
    for (size_t k = 0; k < cover->count; k++) {
        const size_t *elements = cover->blocks[k].hypers.items,
                     count = cover->blocks[k].hypers.count;
        hyper_vector hypers;
        block_mover_enter(movers[k], hypers);
        for (size_t j = 0; j < count && !chain_must_stop(member->chain); j++) {
            double *width = &member->own_metric.scales[elements[j]];
            if (elements[j] == held)
                hypers[j] += shift;
            else
                *width = climb_line(movers[k], hypers, j, *width);
        }
        block_mover_place(movers[k], hypers);
    }
}

void block_search_climb(const block_cover *cover, block_mover *const *movers, member *member) {
    if (member->iterations == THROWN_ITERATION && member->index % 2 == 1) {
        const double *widths = member->own_metric.scales;
        size_t narrowest = SIZE_MAX;
        for (const latent_block *b = cover->blocks; b < cover->blocks + cover->count; b++)
            for (size_t j = 0; j < b->hypers.count; j++)
                if (narrowest == SIZE_MAX || widths[b->hypers.items[j]] < widths[narrowest])
                    narrowest = b->hypers.items[j];
        climb_blocks(cover, movers, member, narrowest, member->index % 4 == 1 ? -THROW : THROW);
        climb_blocks(cover, movers, member, narrowest, 0);
    }
    climb_blocks(cover, movers, member, SIZE_MAX, 0);
}

static bool are_apart(const ensemble *ensemble, size_t element) {
    const member *first = ensemble->members;
    for (const member *m = first + 1; m < first + ensemble->count; m++) {
        double width = fmax(m->own_metric.scales[element], first->own_metric.scales[element]);
        if (fabs(m->chain->here->position[element] - first->chain->here->position[element]) >
            fmax(LEAST_DISTANCE, LEAST_WIDTHS_APART * width))
            return true;
    }
    return false;
}

bool block_search_finds_one_peak(const block_cover *cover, block_mover *const *movers,
                                 const ensemble *ensemble) {
    for (size_t k = 0; k < cover->count; k++) {
        hyper_vector hypers;
        if (!block_mover_enter(movers[k], hypers))
            return false;
        for (size_t j = 0; j < cover->blocks[k].hypers.count && !ensemble_is_interrupted(ensemble);
             j++)
            if (are_apart(ensemble, cover->blocks[k].hypers.items[j]) ||
                finds_valley(movers[k], hypers, j))
                return false;
    }
    return true;
}

/* Climbs each of the others in turn, and returns the height. */
static double follow_others(line along, size_t count) {
    for (size_t j = 0; j < count; j++)
        if (j != along.index)
            climb_line(along.mover, along.hypers, j, FIRST_WIDTH);
    return block_mover_marginal(along.mover, along.hypers);
}

/* A chain that is itself in a level tail has no slope to climb, so a grid finds the peak. */
static double leave_level_tail(line along) {
    double start = along.hypers[along.index];
    line_point best = probe(along, start);
    for (int side = -1; side <= 1; side += 2)
        if (!(fabs(probe(along, start + side).height - best.height) < LEVEL_TAIL_SLOPE))
            return start;
    best.height = -INFINITY;
    for (int k = 0; k * LEAST_GAP <= 2 * REACH; k++) {
        line_point tried = probe(along, k * LEAST_GAP - REACH);
        best = tried.height > best.height ? tried : best;
    }
    return best.at;
}

/* The height is zero unless the tail is level. */
static level_tail measure_tail(block_mover *mover, const latent_block *block, size_t index,
                               int side) {
    hyper_vector hypers;
    level_tail tail = {block->hypers.items[index], side, .height = 0};
    if (!block_mover_enter(mover, hypers))
        return tail;
    line along = {mover, hypers, index};
    double start = leave_level_tail(along);
    tail.at = start + side * LEVEL_TAIL_DISTANCE;
    tail.slope = probe(along, tail.at).height - probe(along, tail.at + side).height;
    if (!(fabs(tail.slope) < LEVEL_TAIL_SLOPE))
        return tail;
    double far = follow_others(along, block->hypers.count);
    hypers[index] = start;
    follow_others(along, block->hypers.count);
    double width = climb_line(mover, hypers, index, FIRST_WIDTH);
    tail.height = exp(far - follow_others(along, block->hypers.count)) / (sqrt(2 * M_PI) * width);
    return tail;
}

typedef struct {
    const block_cover *cover;
    const ensemble *ensemble;
    level_tail_list tails;
} tail_search;

/* Each height is given the other blocks' effects, so it is averaged over the chains. */
static void search_tails(job *scratch, void *context) {
    tail_search *s = context;
    const ensemble *ensemble = s->ensemble;
    chain *own = chain_new(scratch, ensemble->model, 0, 0, 1);
    const latent_form *form = s->cover->blocks[0].restriction.assembly.form;
    double *zeros = vectors_new(scratch, 1, vector_stride(form->predictors.count));
    parabolas flat = {zeros, zeros};
    for (const latent_block *b = s->cover->blocks; b < s->cover->blocks + s->cover->count; b++) {
        block_mover *mover = block_mover_new(scratch, b, &flat, own);
        for (size_t k = 0; k < 2 * b->hypers.count; k++) {
            level_tail found = {0};
            double sum = 0;
            for (size_t c = 0; c < MIN(ensemble->count, MOST_TAIL_CHAINS) && (c == 0 || sum > 0);
                 c++) {
                memcpy(own->here->position, ensemble->members[c].chain->here->position,
                       own->stride * sizeof(double));
                level_tail one = measure_tail(mover, b, k / 2, k % 2 ? 1 : -1);
                sum += one.height;
                found = one.height > 0 ? one : found;
                found.height = sum / (double)(c + 1);
            }
            if (found.height > 0)
                LIST_PUSH(ensemble->job, s->tails, found);
        }
    }
}

level_tail_list block_search_level_tails(const block_cover *cover, const ensemble *ensemble) {
    tail_search s = {cover, .ensemble = ensemble};
    scratch_run(ensemble->job, search_tails, &s);
    return s.tails;
}
