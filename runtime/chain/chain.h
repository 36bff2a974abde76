/* One Markov chain: its state, its kernel's settings, and the integrator that kernels share. */
#pragma once

#include "runtime/chain/centring.h"
#include "runtime/chain/metric.h"
#include "runtime/draws/draws.h"
#include "runtime/gibbs/sweeper.h"

#include <stdatomic.h>

/* An energy error above this is a divergence, as in Stan. */
#define DIVERGENT_ERROR 1000.0
/* No count in a run comes near this, and sums of such counts cannot overflow. */
#define CHAIN_MOST_COUNT (1L << 50)

typedef struct {
    double *position, *gradient;       /* The model's own. */
    double *coordinates;               /* Those that the centring maps to the position. */
    double *offset, *momentum, *force; /* Whitened. The offset is from the trajectory's start. */
    double lp;                         /* The model's own. */
    double potential, energy;
} point;

/* One step of the integrator, signed by its direction in time. */
typedef struct {
    double kick, drift, time;
} leapfrog_step;

typedef struct chain chain;
typedef struct transport transport; /* See runtime/marginal/transport.h. */

/* Moves the chain once, and fills in its stats. */
typedef void transition(chain *chain);

typedef struct {
    transition *move;
    const metric *metric;
    const centring *centring; /* NULL when the coordinates are the position. */
    double step;
    bool rotates; /* Whether steps are exact for a standard normal; if not, plain leapfrog. */
    bool refines; /* Whether a step that is too long where it is gets split into shorter ones. */
    int max_depth;
    int steps;                                                /* For hmc_move. */
    void *context;                                            /* Whatever else the move needs. */
    void (*transfer_context)(archive *archive, chain *chain); /* NULL if rounds never change it. */
} kernel;

struct chain {
    const model *model;
    workspace *work;
    size_t stride;
    kernel kernel;
    sweeper *sweeper;     /* NULL unless the chain samples from conditionals. */
    transport *transport; /* NULL unless it makes long moves. */
    random_stream random, output_random;
    const atomic_bool *stop;

    point *points; /* At most 64, so that a set of them is one word. */
    point *here;
    point *between; /* The last two, for the parts of a split step. */
    double *scratch[2], *centring_scratch, *output;

    double stats[STAT_COUNT];
    uint64_t gradient_count;
    bool splits_steps;       /* In this trajectory. */
    size_t unresolved_steps; /* Those that no splitting made accurate. */
    bool has_failed;         /* The model can say why. */
    char apart_from_next[CACHE_LINE];
};

/* The kernel is left for the caller to set. */
chain *chain_new(job *job, const model *model, uint64_t seed, size_t index, int max_depth);

/* The operations in one leapfrog step under a diagonal metric. */
double chain_step_cost(const model *model);

/* Between moves, returns a wide chain's spare points to the system until they are next used. */
void chain_rest(chain *chain);
/* Lets the chain share the model's long sums among so many threads, its own included. */
void chain_set_threads(chain *chain, size_t count);

/* Saves or loads the state that moves and tuning change. */
void chain_transfer(archive *archive, chain *chain);
/* A step may be anything but negative. */
void chain_transfer_step(archive *archive, double *step);

static inline bool chain_must_stop(const chain *chain) {
    return chain->has_failed ||
           (chain->stop && atomic_load_explicit(chain->stop, memory_order_relaxed));
}

/* Any point outside the set. */
static inline point *chain_spare_point(chain *chain, uint64_t used) {
    return &chain->points[__builtin_ctzll(~used)];
}

static inline uint64_t chain_point_bit(const chain *chain, const point *point) {
    return (uint64_t)1 << (point - chain->points);
}

/* Sets the point's lp and gradient from its position; false if the model refuses it. */
bool chain_evaluate(chain *chain, point *point);

/* The same, for a place that may lie far from the posterior: a fatal error only refuses it. */
bool chain_try(chain *chain, point *point);

/* As chain_evaluate, for the lp alone. */
bool chain_density(chain *chain, point *point);

/* As chain_try, for the lp alone. That is minus infinity if the point is refused. */
bool chain_try_density(chain *chain, point *point);

/* Recomputes the potential and force. Call it when the metric, centring or position has changed. */
void chain_settle(chain *chain);

/* Draws a new momentum, and starts a trajectory at the present point. */
void chain_launch(chain *chain);

leapfrog_step chain_leap_of(const kernel *kernel, double step);

static inline leapfrog_step leap_reversed(leapfrog_step forward) {
    return (leapfrog_step){-forward.kick, -forward.drift, -forward.time};
}

/* Takes one step. The new point's energy is infinite if it is outside the support. */
void chain_leapfrog(chain *chain, const point *from, point *to, leapfrog_step leap);

/* Ends a transition at the point. */
void chain_arrive(chain *chain, point *chosen, double accept, int depth, long leapfrogs,
                  bool is_divergent);
