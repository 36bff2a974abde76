/* The noise falls, and the global scale rises, as chance predictors take up the residual; and then
 * more of them do. Alternating draws would cross that range slowly. So a scale is nearly reflected
 * about its conditional mode, as in Adler's overrelaxation (1981).
 *
 * The bulk stretches with its prior, and the active coefficients stay or shear. The density on
 * that line follows from a few sums, which give the mode and the width. They are found again for
 * the way back, and the Metropolis test is on the model's own density. */
#include "runtime/shrinkage/line_moves.h"

#include <cblas.h>

#define REFLECTION 0.9
#define WIDENING 1.3
#define LEAST_GAIN 2.0
/* For Newton's method, on the unconstrained scale. */
enum { NEWTON_STEPS = 3 };
#define DIFFERENCE 0.1
#define LONGEST_STEP 1.0

struct line_mover {
    const shrinkage_proposals *proposals;
    regression_state state;
    double *bulk, *scratch;
    double *rest, *fit; /* The outcome less the active coefficients' part, and the bulk's part. */
    double rest_square, cross, fit_square;
};

line_mover *line_mover_new(job *job, const shrinkage_proposals *proposals) {
    const regression *r = proposals->prior->regression;
    return JOB_KEEP(job, (line_mover){proposals, regression_state_new(job, r),
                                      .bulk = vectors_new(job, 1, r->count),
                                      .scratch = vectors_new(job, 1, regression_scratch_size(r)),
                                      .rest = vectors_new(job, 1, r->stride),
                                      .fit = vectors_new(job, 1, r->stride)});
}

/* A free coefficient makes up for the part of the bulk that lies along its column. */
static void split_fit(line_mover *m) {
    const shrinkage_proposals *p = m->proposals;
    const regression *r = p->prior->regression;
    cblas_dcopy((int)r->count, m->state.b, 1, m->bulk, 1);
    cblas_dcopy((int)r->rows, r->outcome, 1, m->rest, 1);
    for (const size_t *j = p->active; j < p->active + p->active_count; j++) {
        vector_add_scaled(m->rest, -m->state.b[*j], regression_column(r, *j), r->stride);
        m->bulk[*j] = 0;
    }
    for (size_t i = 0; i < r->rows; i++)
        m->fit[i] = m->rest[i] - m->state.residual[i];
    for (const size_t *j = p->active; j < p->active + p->active_count; j++) {
        if (!r->coefficients[*j].is_free)
            continue;
        const double *column = regression_column(r, *j);
        m->bulk[*j] = -vector_dot(column, m->fit, r->stride) / r->coefficients[*j].square;
        vector_add_scaled(m->fit, m->bulk[*j], column, r->stride);
        vector_add_scaled(m->rest, m->bulk[*j], column, r->stride);
    }
    m->rest_square = vector_dot(m->rest, m->rest, r->stride);
    m->cross = vector_dot(m->rest, m->fit, r->stride);
    m->fit_square = vector_dot(m->fit, m->fit, r->stride);
}

/* Roughly the log density so far along the line, without the global scales' own prior. */
static double approximate(const line_mover *m, const scale_line *line, const double *position,
                          double distance) {
    const shrinkage_proposals *p = m->proposals;
    const scale_prior *prior = p->prior;
    double stretch = exp(0.5 * line->variance_rate * distance), noise = line->noise_rate * distance;
    double squares = m->rest_square + stretch * (stretch * m->fit_square - 2 * m->cross);
    double twice =
        -(double)prior->regression->rows * noise - squares * exp(-noise) / m->state.scales.noise;
    for (size_t v = 0, k = 0; v < prior->locals.count && line->variance_rate != 0; v++) {
        const local_scales *locals = &prior->locals.items[v];
        double shift = scale_prior_offset(prior, locals->shifts, position);
        for (; k < p->pulled_ends[v]; k++) {
            size_t e = p->pulled[k], j = locals->coefficients[e - locals->first];
            double moved = p->pulls[e] * line->ridge_rates[v] * distance;
            double rise = (1 - p->pulls[e]) * line->variance_rate * distance;
            twice += 2 * scale_prior_look_up(locals, position[e] - shift + moved) - rise -
                     m->state.b[j] * m->state.b[j] / m->state.scales.variances[j] * exp(-rise);
        }
    }
    return 0.5 * twice;
}

typedef struct {
    double mean, sd;
} distance_proposal;

/* Where those sums say less than warm-up's draws did, as of a slab, it proposes like those. */
static distance_proposal propose(const line_mover *m, const scale_line *line,
                                 const double *position) {
    const shrinkage_proposals *p = m->proposals;
    double wide = WIDENING * cblas_dnrm2((int)line->global + 1,
                                         p->globals.factor + line->global * p->globals.count, 1);
    double mode = 0, curvature = 1;
    for (int step = 0; step < NEWTON_STEPS; step++) {
        double below = approximate(m, line, position, mode - DIFFERENCE);
        double above = approximate(m, line, position, mode + DIFFERENCE);
        double middle = approximate(m, line, position, mode);
        curvature = (2 * middle - below - above) / (DIFFERENCE * DIFFERENCE);
        if (!(curvature * wide * wide > LEAST_GAIN))
            return (distance_proposal){
                p->globals.centre[line->global] - position[p->prior->globals[line->global]], wide};
        double change = (above - below) / (2 * DIFFERENCE * curvature);
        mode += fmax(-LONGEST_STEP, fmin(change, LONGEST_STEP));
    }
    return (distance_proposal){(1 + REFLECTION) * mode,
                               sqrt((1 - REFLECTION * REFLECTION) / curvature)};
}

/* The log density of the scales and the coefficients, rather than of the latent elements, and of
 * proposing a distance from there. */
static double log_flow(const line_mover *m, const point *point, distance_proposal q,
                       double distance) {
    log_sum divisors = {0, q.sd};
    for (size_t j = 0; j < m->proposals->prior->regression->count; j++)
        log_sum_add(&divisors, fabs(m->state.scales.stretches[j]));
    double z = (distance - q.mean) / q.sd;
    return point->lp - log_sum_total(divisors) - 0.5 * z * z;
}

/* Returns the log Jacobian. */
static double stretch_bulk(line_mover *m, double log_stretch) {
    const shrinkage_proposals *p = m->proposals;
    size_t count = p->prior->regression->count;
    double stretch = exp(log_stretch);
    for (size_t j = 0; j < count; j++)
        m->state.b[j] = m->state.b[j] - m->bulk[j] + stretch * m->bulk[j];
    vector_add_scaled(m->state.residual, 1 - stretch, m->fit, p->prior->regression->stride);
    m->cross *= stretch;
    m->fit_square *= stretch * stretch;
    return (double)(count - p->active_count) * log_stretch;
}

void line_mover_move(line_mover *m, const scale_line *line, regression_state *state, chain *chain) {
    const scale_prior *prior = m->proposals->prior;
    const regression *r = prior->regression;
    point *here = chain->here, *next = chain_spare_point(chain, chain_point_bit(chain, here));
    regression_state_copy(r, &m->state, state);
    split_fit(m);
    distance_proposal q = propose(m, line, here->position);
    double distance = q.mean + q.sd * random_normal(&chain->random), globals[MOST_GLOBAL_SCALES];
    double log_ratio = -log_flow(m, here, q, distance);
    for (size_t g = 0; g < prior->global_count; g++)
        globals[g] = here->position[prior->globals[g]] + distance * line->direction[g];
    proposals_carry(m->proposals, here->position, globals, next->position);
    log_ratio += stretch_bulk(m, 0.5 * line->variance_rate * distance);
    regression_compute_scales(r, next->position, &m->state.scales, m->scratch);
    regression_write(r, &m->state.scales, m->state.b, next->position);
    chain_try_density(chain, next);
    log_ratio += log_flow(m, next, propose(m, line, next->position), -distance);
    if (!isfinite(log_ratio) || !(log(random_uniform(&chain->random)) < log_ratio))
        return;
    chain->here = next;
    regression_state_copy(r, state, &m->state);
}
