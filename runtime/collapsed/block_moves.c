/* Given the hyperparameters and the other unknowns, the form gives a normal q for the block. A move
 * proposes hyperparameters and draws the block from their q. Its Metropolis test compares the two
 * points' weights, which are the model's own density over q, so it is exact whatever q is. Where q
 * is right, the weight is the density with the block integrated out, and no funnel is left.
 *
 * After a rejection the block alone may be drawn again, by delayed rejection (Tierney and Mira,
 * 1999). The first proposal was as likely from the new point as from the old one, so this second
 * test needs only the three weights, and where q is right it always accepts. */
#include "runtime/collapsed/block_moves.h"

#include "runtime/sparse/unknowns.h"

#include <string.h>

/* A pivot that is a smaller share of its diagonal entry has lost most of its digits. */
#define LEAST_PIVOT 1e-12
/* In standard deviations. Rounding would spoil the draws of a normal that is further from zero. */
#define FURTHEST_MEAN 1e12
#define LARGE_PRODUCT 1e100

/* The precision is L D L', and the mean is L'^-1 D^-1/2 centre. */
typedef struct {
    assembly_values values;
    double *cells, *spreads, *centre; /* The spreads are D^-1/2, padded with ones. */
    double *scales;                   /* Those of the matrix's sums, when it was last factored. */
    double log_volume, log_stretch;
    bool is_factored;
} block_normal;

struct block_mover {
    const latent_block *block;
    const parabolas *parabolas;
    chain *chain;
    block_normal present, proposed;
    double *coupled, *unknowns, *vector, *solving;
    point trial;
};

static block_normal normal_new(job *job, const assembly *assembly) {
    size_t stride = vector_stride(assembly->plan->count);
    block_normal made = {assembly_values_new(job, assembly),
                         vectors_new(job, 1, factor_cell_count(assembly->plan)),
                         vectors_new(job, 1, stride), vectors_new(job, 1, stride),
                         .scales = vectors_new(job, 1, assembly->matrix.scale_count)};
    vector_fill(made.spreads, stride, 1);
    return made;
}

block_mover *block_mover_new(job *job, const latent_block *block, const parabolas *parabolas,
                             chain *chain) {
    const assembly *a = &block->restriction.assembly;
    block_mover m = {block,
                     parabolas,
                     chain,
                     normal_new(job, a),
                     normal_new(job, a),
                     .coupled =
                         vectors_new(job, 1, restriction_coupled_count(&block->restriction))};
    m.unknowns = vectors_new(job, 1, a->form->unknown_count + 1);
    m.unknowns[a->form->unknown_count] = 1;
    m.vector = vectors_new(job, 1, vector_stride(a->plan->count));
    m.solving = vectors_new(job, 1, factor_scratch_count(a->plan));
    m.trial.position = vectors_new(job, 1, chain->stride);
    return JOB_KEEP(job, m);
}

/* Turns pivots into spreads, and returns the sum of their logarithms. */
VECTORISED static double set_spreads(double *values, size_t stride) {
    double total = 0, product = 1;
    for (size_t k = 0; k < stride; k += VECTOR_LANES) {
        lanes pivots = LANES(values, k);
        lanes spreads = LANES(values, k) =
            1 / (lanes){sqrt(pivots[0]), sqrt(pivots[1]), sqrt(pivots[2]), sqrt(pivots[3])};
        product *= (spreads[0] * spreads[2]) * (spreads[1] * spreads[3]);
        if (product > LARGE_PRODUCT || product < 1 / LARGE_PRODUCT) {
            total += log(product);
            product = 1;
        }
    }
    return total + log(product);
}

/* Moves of other blocks' hyperparameters often leave this matrix as it was. */
static bool factorise(const block_mover *m, block_normal *n) {
    const assembly *a = &m->block->restriction.assembly;
    for (size_t k = 0; k < a->matrix.scale_count; k++) {
        double scale = sum_scale_value(a->matrix.scales[k], n->values.weights);
        n->is_factored &= scale == n->scales[k];
        n->scales[k] = scale;
    }
    if (n->is_factored)
        return true;
    assembly_add_up(a, &n->values, n->cells, NULL);
    factor_compute(a->plan, n->cells, LEAST_PIVOT, n->spreads, m->solving);
    n->log_volume = set_spreads(n->spreads, vector_stride(a->plan->count));
    return n->is_factored = isfinite(n->log_volume);
}

static void set_weights(const block_mover *m, block_normal *n, const double *position) {
    const latent_form *form = m->block->restriction.assembly.form;
    size_t bytes = form->predictors.count * sizeof(double);
    assembly_set_hyperparameters(&m->block->restriction.assembly, &n->values, position);
    memcpy(n->values.slopes, m->parabolas->slopes, bytes);
    memcpy(n->values.curvatures, m->parabolas->curvatures, bytes);
    /* A move holds the other unknowns, so their elements may stretch too. */
    n->log_stretch = 0;
    for (size_t k = 0; k < form->elements.count; k++)
        n->log_stretch += log(fabs(unknowns_stretch(form, n->values.weights, k)));
}

VECTORISED static bool find_normal(const block_mover *m, block_normal *n) {
    const factor_plan *plan = m->block->restriction.assembly.plan;
    if (!isfinite(n->log_stretch) || !factorise(m, n))
        return false;
    restriction_set_linear(&m->block->restriction, n->values.weights, m->coupled, n->centre);
    factor_solve_lower(plan, n->cells, n->centre, m->solving);
    size_t stride = vector_stride(plan->count);
    for (size_t k = 0; k < stride; k += VECTOR_LANES)
        LANES(n->centre, k) *= LANES(n->spreads, k);
    return vector_dot(n->centre, n->centre, stride) < FURTHEST_MEAN * FURTHEST_MEAN;
}

bool block_mover_enter(block_mover *m, double *hypers) {
    const double *position = m->chain->here->position;
    for (size_t j = 0; j < m->block->hypers.count; j++)
        hypers[j] = position[m->block->hypers.items[j]];
    set_weights(m, &m->present, position);
    unknowns_from_position(m->block->restriction.assembly.form, m->present.values.weights, position,
                           m->unknowns);
    restriction_couple(&m->block->restriction, m->unknowns, m->coupled);
    return find_normal(m, &m->present);
}

static double log_weight(const block_normal *n, double lp, double square) {
    return lp + n->log_stretch + n->log_volume + square / 2;
}

/* The squared distance of the block's unknowns from the normal's mean. */
VECTORISED static double whitened_square(const block_mover *m, const block_normal *n) {
    const factor_plan *plan = m->block->restriction.assembly.plan;
    for (size_t k = 0; k < plan->count; k++)
        m->vector[k] = m->unknowns[m->block->unknowns[k]];
    factor_multiply_upper(plan, n->cells, m->vector);
    for (size_t k = 0; k < plan->count; k += VECTOR_LANES)
        LANES(m->vector, k) = LANES(m->vector, k) / LANES(n->spreads, k) - LANES(n->centre, k);
    return vector_dot(m->vector, m->vector, vector_stride(plan->count));
}

/* Moves the trial to the present unknowns, and returns its log weight. */
static double weigh_unknowns(block_mover *m, const block_normal *n, double square) {
    unknowns_to_position(m->block->restriction.assembly.form, n->values.weights, m->unknowns,
                         m->trial.position);
    return chain_try_density(m->chain, &m->trial) ? log_weight(n, m->trial.lp, square) : -INFINITY;
}

/* Sets the block to a draw from the normal, or with no stream to its mean. */
VECTORISED static double weigh_trial(block_mover *m, const block_normal *n, random_stream *random) {
    const factor_plan *plan = m->block->restriction.assembly.plan;
    if (random)
        random_fill_normal(random, m->vector, plan->count);
    else
        vector_fill(m->vector, plan->count, 0);
    double square = vector_dot(m->vector, m->vector, vector_stride(plan->count));
    for (size_t k = 0; k < plan->count; k += VECTOR_LANES)
        LANES(m->vector, k) = (LANES(m->vector, k) + LANES(n->centre, k)) * LANES(n->spreads, k);
    factor_solve_upper(plan, n->cells, m->vector, m->solving);
    for (size_t k = 0; k < plan->count; k++)
        m->unknowns[m->block->unknowns[k]] = m->vector[k];
    return weigh_unknowns(m, n, square);
}

static void reset_trial(const block_mover *m) {
    memcpy(m->trial.position, m->chain->here->position, m->chain->stride * sizeof(double));
}

static bool propose(block_mover *m, const double *hypers) {
    reset_trial(m);
    for (size_t j = 0; j < m->block->hypers.count; j++)
        m->trial.position[m->block->hypers.items[j]] = hypers[j];
    set_weights(m, &m->proposed, m->trial.position);
    return find_normal(m, &m->proposed);
}

static void take_trial(const block_mover *m) {
    memcpy(m->chain->here->position, m->trial.position, m->chain->stride * sizeof(double));
    m->chain->here->lp = m->trial.lp;
}

static void take_proposal(block_mover *m) {
    take_trial(m);
    block_normal spare = m->present;
    m->present = m->proposed;
    m->proposed = spare;
}

bool block_mover_move(block_mover *m, const double *hypers, double log_hastings, bool retries) {
    random_stream *random = &m->chain->random;
    double present = log_weight(&m->present, m->chain->here->lp, whitened_square(m, &m->present));
    double first = hypers && propose(m, hypers)
                       ? exp(weigh_trial(m, &m->proposed, random) + log_hastings - present)
                       : 0;
    if (random_uniform(random) < first) {
        take_proposal(m);
        return true;
    }
    if (hypers && !retries)
        return false;
    reset_trial(m);
    double second = exp(weigh_trial(m, &m->present, random) - present);
    if (random_uniform(random) * (1 - first) < second - first)
        take_trial(m);
    return false;
}

/* Any values of the block give about the same weight, so behind a wall its present ones serve. */
static double weigh_any(block_mover *m, const double *hypers, random_stream *random) {
    if (!propose(m, hypers))
        return -INFINITY;
    double weight = weigh_trial(m, &m->proposed, random);
    if (isfinite(weight))
        return weight;
    unknowns_from_position(m->block->restriction.assembly.form, m->present.values.weights,
                           m->chain->here->position, m->unknowns);
    weight = weigh_unknowns(m, &m->proposed, whitened_square(m, &m->proposed));
    return isfinite(weight) ? weight : -INFINITY;
}

double block_mover_marginal(block_mover *m, const double *hypers) {
    return weigh_any(m, hypers, NULL);
}

double block_mover_distance(const block_mover *m) {
    return sqrt(whitened_square(m, &m->present));
}

void block_mover_place(block_mover *m, const double *hypers) {
    if (isfinite(weigh_any(m, hypers, &m->chain->random)))
        take_proposal(m);
}
