#include "runtime/chain/climb.h"

#include <math.h>
#include <string.h>

enum { MOST_BACKTRACKS = 25, MOST_STEPS = 200, PATIENCE = 8 };

/* A held element gets a zero gradient, so it never moves. */
static void hold(const climb *climb, point *point) {
    for (size_t i = 0; climb->is_held && i < climb->chain->model->dimension; i++)
        point->gradient[i] = climb->is_held[i] ? 0 : point->gradient[i];
}

/* The two-loop recursion (Nocedal and Wright, algorithm 7.4). */
static void choose_heading(climb *climb) {
    size_t stride = climb->stride, held = MIN(climb->count, CLIMB_HISTORY);
    double *heading = climb->heading, weights[CLIMB_HISTORY];
    memcpy(heading, climb->chain->here->gradient, stride * sizeof *heading);
    for (size_t age = 0; age < held; age++) {
        size_t k = (climb->count - 1 - age) % CLIMB_HISTORY;
        weights[k] = vector_dot(climb->moves + k * stride, heading, stride) / climb->curvatures[k];
        vector_add_scaled(heading, -weights[k], climb->turns + k * stride, stride);
    }
    for (size_t i = 0; i < stride; i++)
        heading[i] *= climb->variances[i];
    for (size_t age = held; age-- > 0;) {
        size_t k = (climb->count - 1 - age) % CLIMB_HISTORY;
        double back = vector_dot(climb->turns + k * stride, heading, stride) / climb->curvatures[k];
        vector_add_scaled(heading, weights[k] - back, climb->moves + k * stride, stride);
    }
}

/* Backtracks until the density rises enough. Returns NULL if it never does. */
static point *search_line(climb *climb) {
    chain *chain = climb->chain;
    point *from = chain->here, *to = chain_spare_point(chain, chain_point_bit(chain, from));
    double slope = vector_dot(from->gradient, climb->heading, climb->stride);
    /* A long jump can land where the density is flat, or very slow to compute. */
    double length = 1;
    for (size_t i = 0; i < chain->model->dimension; i++)
        length = fmin(length, (2 + fabs(from->position[i])) / fabs(climb->heading[i]));
    for (int tries = 0; tries < MOST_BACKTRACKS && slope > 0 && !chain_must_stop(chain); tries++) {
        memcpy(to->position, from->position, climb->stride * sizeof(double));
        vector_add_scaled(to->position, length, climb->heading, climb->stride);
        double promised = length * slope;
        double gain = chain_try(chain, to) ? to->lp - from->lp : -INFINITY;
        if (gain >= 1e-4 * promised)
            return to;
        length *= fmax(0.1, 0.5 * promised / (promised - gain));
    }
    return NULL;
}

/* Stores the pair, and updates the diagonal as Gilbert and Lemaréchal (1989) do. */
static void learn(climb *climb, const point *from, const point *to) {
    size_t stride = climb->stride, dimension = climb->chain->model->dimension;
    double *move = climb->chain->scratch[0], *turn = climb->chain->scratch[1];
    double curvature = 0, turn_size = 0, move_size = 0;
    for (size_t i = 0; i < dimension; i++) {
        move[i] = to->position[i] - from->position[i];
        turn[i] = from->gradient[i] - to->gradient[i];
        curvature += move[i] * turn[i];
        turn_size += turn[i] * turn[i] * climb->variances[i];
        move_size += move[i] * move[i] / climb->variances[i];
    }
    if (!(curvature > 1e-8 * sqrt(turn_size * move_size))) {
        /* The density is not concave here, so the next step is made longer. */
        for (size_t i = 0; i < dimension; i++)
            climb->variances[i] *= 2;
        return;
    }
    for (size_t i = 0; i < dimension; i++) {
        double old = 1 / climb->variances[i];
        double kept = fmax(1 - move[i] * move[i] * old / move_size, 0);
        double precision = (turn_size * old * kept + turn[i] * turn[i]) / curvature;
        if (isnormal(precision))
            climb->variances[i] = 1 / precision;
    }
    size_t k = climb->count++ % CLIMB_HISTORY;
    memcpy(climb->moves + k * stride, move, stride * sizeof *move);
    memcpy(climb->turns + k * stride, turn, stride * sizeof *turn);
    climb->curvatures[k] = curvature;
}

climb climb_begin(chain *chain, const bool *is_held, double *scratch) {
    size_t stride = chain->stride;
    climb climb = {.chain = chain,
                   .is_held = is_held,
                   .stride = stride,
                   .variances = scratch,
                   .heading = scratch + stride,
                   .moves = scratch + 2 * stride,
                   .turns = scratch + (2 + CLIMB_HISTORY) * stride};
    hold(&climb, chain->here);
    double steepness = sqrt(vector_dot(chain->here->gradient, chain->here->gradient, stride));
    for (size_t i = 0; i < chain->model->dimension; i++)
        climb.variances[i] = 1 / (1 + steepness);
    return climb;
}

bool climb_step(climb *climb) {
    choose_heading(climb);
    point *next = search_line(climb);
    if (!next)
        return false;
    hold(climb, next);
    learn(climb, climb->chain->here, next);
    climb->chain->here = next;
    return true;
}

/* Laplace's estimate of the mass nearby, from the climb's diagonal. */
static double log_mass(const climb *climb) {
    double total = climb->chain->here->lp;
    for (size_t i = 0; i < climb->chain->model->dimension; i++)
        total += climb->is_held && climb->is_held[i] ? 0 : 0.5 * log(climb->variances[i]);
    return total;
}

void climb_to_mass(chain *chain, const bool *is_held, double *scales, double *scratch) {
    size_t stride = chain->stride, dimension = chain->model->dimension;
    climb climb = climb_begin(chain, is_held, scratch + stride);
    double *best = scratch, best_mass = -INFINITY, last_lp = chain->here->lp;
    memcpy(best, chain->here->position, stride * sizeof *best);

    for (int step = 0, last_gain = 0; step < MOST_STEPS && step - last_gain < PATIENCE; step++) {
        if (!climb_step(&climb))
            break;
        const point *next = chain->here;
        double mass = log_mass(&climb);
        if (next->lp > last_lp + 0.5) {
            last_lp = next->lp;
            last_gain = step;
        }
        if (mass > best_mass) {
            best_mass = mass;
            memcpy(best, next->position, stride * sizeof *best);
            for (size_t i = 0; i < dimension; i++)
                scales[i] = sqrt(climb.variances[i]);
        }
    }
    memcpy(chain->here->position, best, stride * sizeof *best);
    chain_evaluate(chain, chain->here);
}
