/* Each local scale in turn is updated with its own coefficient and all the active ones integrated
 * out, so it can leave a funnel's neck in one step, and its coefficient is then drawn afresh.
 * That costs two passes over one column of the design. Correlated predictors also swap scales.
 *
 * Those steps are reversible for the regression with the tabled prior, and so is the sweep, since
 * its direction is random. One Metropolis test on what the model's density has in excess of that
 * surrogate makes it exact. */
#include "runtime/shrinkage/local_moves.h"

#include <cblas.h>
#include <lapacke.h>
#include <string.h>

/* Candidates for each scale. They do not depend on the other local scales, so one call of the form
 * gives a candidate variance for every coefficient. */
enum { TRIES = 2 };
/* A share of them comes from the prior's upper tail, where the data would notice the coefficient.
 * The place and the width of that are in the prior's standard deviations. */
#define TAIL_SHARE 0.35
#define TAIL_PLACE 2.3
#define TAIL_WIDTH 0.8
/* Gives Student's t with two degrees of freedom the most overlap with a standard normal. */
#define OWN_WIDTH 0.8

struct local_mover {
    const shrinkage_proposals *proposals;
    const regression *r;
    regression_state state;
    regression_scales tried[TRIES];
    double *candidates[TRIES];
    double *scratch;
    /* The active coefficients' posterior given the bulk, and a vector of their size. */
    double *covariance, *mean, *column;
};

local_mover *local_mover_new(job *job, const shrinkage_proposals *proposals) {
    const regression *r = proposals->prior->regression;
    size_t most = vector_stride(proposals->most_active);
    local_mover *m = JOB_KEEP(job, (local_mover){proposals, r, regression_state_new(job, r),
                                                 .covariance = vectors_new(job, most, most),
                                                 .mean = vectors_new(job, 1, most),
                                                 .column = vectors_new(job, 1, most)});
    m->scratch = vectors_new(job, 1, regression_scratch_size(r));
    size_t longest = 0;
    for (size_t v = 0; v < proposals->prior->locals.count; v++)
        longest = MAX(longest, proposals->prior->locals.items[v].count);
    for (size_t t = 0; t < TRIES; t++) {
        m->tried[t] = regression_scales_new(job, r);
        m->candidates[t] = vectors_new(job, 1, longest);
    }
    return m;
}

/* A mixture of two t distributions with two degrees of freedom, which need only square roots. */
typedef struct {
    double centres[2], widths[2];
} local_proposal;

static local_proposal proposal_of(const shrinkage_proposals *p, const local_scales *locals,
                                  local_offsets offsets, size_t element) {
    return (local_proposal){{p->centres[element] + proposals_offset(p, offsets, element),
                             offsets.shift + locals->mean + TAIL_PLACE * locals->sd},
                            {OWN_WIDTH * p->widths[element], TAIL_WIDTH * locals->sd}};
}

static double proposal_draw(const local_proposal *q, random_stream *random) {
    size_t part = random_uniform(random) < TAIL_SHARE;
    double u = random_uniform(random);
    return q->centres[part] + q->widths[part] * (2 * u - 1) / sqrt(2 * u * (1 - u));
}

static double proposal_density(const local_proposal *q, double value) {
    double density = 0;
    for (size_t part = 0; part < 2; part++) {
        double width = q->widths[part], deviation = value - q->centres[part];
        double square = 2 * width * width + deviation * deviation;
        density += (part ? TAIL_SHARE : 1 - TAIL_SHARE) * width * width / (square * sqrt(square));
    }
    return density;
}

/* The likelihood of one coefficient b is exp(slope * b - precision * b^2 / 2). */
typedef struct {
    double precision, slope;
} evidence;

/* A scale's density over its proposal's, as factor * exp(exponent). */
typedef struct {
    double factor, exponent;
} scale_weight;

typedef struct {
    local_mover *m;
    const local_scales *locals;
    local_offsets offsets;
    double *position;
    random_stream *random;
} sweep;

static scale_weight weigh(const sweep *s, const local_proposal *q, evidence data, double value,
                          double variance) {
    double kept = 1 / (1 + variance * data.precision);
    return (scale_weight){sqrt(kept) / proposal_density(q, value),
                          scale_prior_look_up(s->locals, value - s->offsets.shift) +
                              0.5 * data.slope * data.slope * variance * kept};
}

/* Independence Metropolis steps. Returns the coefficient's new variance, or 0 if there is none. */
static double move_scale(const sweep *s, size_t index, evidence data) {
    local_mover *m = s->m;
    size_t element = s->locals->first + index, j = s->locals->coefficients[index];
    local_proposal q = proposal_of(m->proposals, s->locals, s->offsets, element);
    double variance = j == NO_COEFFICIENT ? 0 : m->state.scales.variances[j];
    scale_weight now = weigh(s, &q, data, s->position[element], variance);
    for (size_t t = 0; t < TRIES; t++) {
        double tried = j == NO_COEFFICIENT ? 0 : m->tried[t].variances[j];
        scale_weight next = weigh(s, &q, data, m->candidates[t][index], tried);
        if (random_uniform(s->random) * now.factor <
            next.factor * exp(next.exponent - now.exponent)) {
            now = next;
            variance = tried;
            s->position[element] = m->candidates[t][index];
        }
    }
    return variance;
}

static void move_in_bulk(const sweep *s, size_t index, size_t j) {
    local_mover *m = s->m;
    const shrinkage_proposals *p = m->proposals;
    size_t stride = p->crossed_stride;
    const double *x = regression_column(m->r, j), *crossed = p->crossed + j * stride;
    double weight = 1 / m->state.scales.noise;
    for (size_t a = 0; a < p->active_count; a++)
        m->column[a] = weight * vector_dot(m->covariance + a * stride, crossed, stride);
    double own = m->r->coefficients[j].square - vector_dot(crossed, m->column, stride);
    double fit = cblas_ddot((int)m->r->rows, x, 1, m->state.residual, 1) -
                 vector_dot(crossed, m->mean, stride);
    evidence data = {weight * MAX(own, 0), weight * (fit + own * m->state.b[j])};
    double variance = m->state.scales.variances[j] = move_scale(s, index, data);
    variance /= 1 + variance * data.precision;
    double drawn = variance * data.slope + sqrt(variance) * random_normal(s->random);
    cblas_daxpy((int)m->r->rows, m->state.b[j] - drawn, x, 1, m->state.residual, 1);
    vector_add_scaled(m->mean, m->state.b[j] - drawn, m->column, stride);
    m->state.b[j] = drawn;
}

/* The evidence on an active coefficient is its posterior with its prior divided out. Subtracting
 * the two precisions would lose every digit under a tiny prior variance, so the data's part is
 * summed. */
static evidence evidence_on_active(const local_mover *m, size_t j) {
    size_t stride = m->proposals->crossed_stride, place = m->proposals->places[j];
    const double *row = m->covariance + place * stride;
    double share =
        vector_dot(m->proposals->crossed + j * stride, row, stride) / m->state.scales.noise;
    return (evidence){fmax(share / row[place], 0), m->mean[place] / row[place]};
}

/* A new prior for one active coefficient changes their joint posterior by rank one. Its own row is
 * only rescaled, which keeps its digits however far it shrinks. */
static void set_active_variance(local_mover *m, size_t j, double variance) {
    size_t stride = m->proposals->crossed_stride, place = m->proposals->places[j];
    if (variance == m->state.scales.variances[j])
        return;
    memcpy(m->column, m->covariance + place * stride, stride * sizeof *m->column);
    double ratio = 1 / (m->column[place] * (evidence_on_active(m, j).precision + 1 / variance));
    double change = (ratio - 1) / m->column[place], mean = m->mean[place];
    vector_add_scaled(m->mean, change * mean, m->column, stride);
    m->mean[place] = ratio * mean;
    for (size_t a = 0; a < m->proposals->active_count; a++)
        vector_add_scaled(m->covariance + a * stride, change * m->column[a], m->column, stride);
    for (size_t a = 0; a < m->proposals->active_count; a++)
        m->covariance[a * stride + place] = m->covariance[place * stride + a] =
            ratio * m->column[a];
    m->state.scales.variances[j] = variance;
}

/* A swap leaves the prior as it is, and adds a precision to one coefficient that it takes from the
 * other. The likelihood changes by the posterior mean of the ratio of their new priors to the old.
 */
static void swap_with_partner(const sweep *s, size_t index, size_t j) {
    local_mover *m = s->m;
    const shrinkage_proposals *p = m->proposals;
    size_t partner = p->partners[p->places[j]], stride = p->crossed_stride;
    /* Two swaps in every sweep could keep one of the scales from ever being moved. */
    if (partner == SIZE_MAX || random_bits(s->random) >> 63)
        return;
    size_t k = s->locals->coefficients[partner], a = p->places[j], b = p->places[k];
    double own = m->state.scales.variances[j], other = m->state.scales.variances[k],
           added = 1 / other - 1 / own;
    double first = m->covariance[a * stride + a] * (evidence_on_active(m, j).precision + 1 / other);
    double second = m->covariance[b * stride + b] * (evidence_on_active(m, k).precision + 1 / own);
    double cross = added * m->covariance[a * stride + b], x = m->mean[a], y = m->mean[b];
    double determinant = first * second + cross * cross;
    double square = added * (second * x * x + 2 * cross * x * y - first * y * y) / determinant;
    if (!(log(random_uniform(s->random)) < -0.5 * (log(determinant) + square)))
        return;
    double *values = s->position + s->locals->first, value = values[index];
    values[index] = values[partner];
    values[partner] = value;
    set_active_variance(m, j, other);
    set_active_variance(m, k, own);
}

static void move_active(const sweep *s, size_t index, size_t j, bool is_backwards) {
    if (is_backwards)
        swap_with_partner(s, index, j);
    set_active_variance(s->m, j, move_scale(s, index, evidence_on_active(s->m, j)));
    if (!is_backwards)
        swap_with_partner(s, index, j);
}

VECTORISED static void move_scales(const sweep *s) {
    bool is_backwards = random_bits(s->random) >> 63;
    for (size_t k = 0; k < s->locals->count; k++) {
        size_t index = is_backwards ? s->locals->count - 1 - k : k;
        size_t j = s->locals->coefficients[index];
        if (j == NO_COEFFICIENT)
            move_scale(s, index, (evidence){0, 0});
        else if (s->m->proposals->places[j] == NO_COEFFICIENT)
            move_in_bulk(s, index, j);
        else
            move_active(s, index, j, is_backwards);
    }
}

/* Sets the active coefficients' mean, and leaves their precision's Cholesky factor in place of the
 * covariance. The residual must be without them. */
static bool factor_active(local_mover *m) {
    const shrinkage_proposals *p = m->proposals;
    size_t count = p->active_count, stride = p->crossed_stride;
    vector_fill(m->mean, stride, 0);
    vector_fill(m->column, stride, 0);
    for (size_t a = 0; a < count; a++) {
        size_t j = p->active[a];
        for (size_t i = 0; i < stride; i++)
            m->covariance[a * stride + i] = p->crossed[j * stride + i] / m->state.scales.noise;
        m->covariance[a * stride + a] += 1 / m->state.scales.variances[j];
        m->mean[a] = vector_dot(regression_column(m->r, j), m->state.residual, m->r->stride) /
                     m->state.scales.noise;
    }
    return count == 0 || (LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', (int)count, m->covariance,
                                              (int)stride) == 0 &&
                          LAPACKE_dpotrs_work(LAPACK_COL_MAJOR, 'L', (int)count, 1, m->covariance,
                                              (int)stride, m->mean, (int)stride) == 0);
}

static bool integrate_active(local_mover *m) {
    const shrinkage_proposals *p = m->proposals;
    size_t count = p->active_count, stride = p->crossed_stride;
    for (size_t a = 0; a < count; a++)
        vector_add_scaled(m->state.residual, m->state.b[p->active[a]],
                          regression_column(m->r, p->active[a]), m->r->stride);
    if (!factor_active(m) || (count > 0 && LAPACKE_dpotri_work(LAPACK_COL_MAJOR, 'L', (int)count,
                                                               m->covariance, (int)stride) != 0))
        return false;
    for (size_t a = 0; a < count; a++)
        for (size_t i = 0; i < a; i++)
            m->covariance[a * stride + i] = m->covariance[i * stride + a];
    return true;
}

static bool draw_active(local_mover *m, random_stream *random) {
    const shrinkage_proposals *p = m->proposals;
    if (!factor_active(m))
        return false;
    random_fill_normal(random, m->column, p->active_count);
    if (p->active_count > 0)
        cblas_dtrsv(CblasColMajor, CblasLower, CblasTrans, CblasNonUnit, (int)p->active_count,
                    m->covariance, (int)p->crossed_stride, m->column, 1);
    for (size_t a = 0; a < p->active_count; a++) {
        size_t j = p->active[a];
        m->state.b[j] = m->mean[a] + m->column[a];
        vector_add_scaled(m->state.residual, -m->state.b[j], regression_column(m->r, j),
                          m->r->stride);
    }
    return true;
}

static void draw_candidates(const sweep *s) {
    local_mover *m = s->m;
    double *values = s->position + s->locals->first;
    for (size_t t = 0; t < TRIES; t++) {
        for (size_t i = 0; i < s->locals->count; i++) {
            local_proposal q =
                proposal_of(m->proposals, s->locals, s->offsets, s->locals->first + i);
            values[i] = m->candidates[t][i] = proposal_draw(&q, s->random);
        }
        regression_compute_scales(m->r, s->position, &m->tried[t], m->scratch);
    }
}

static double excess_at(const sweep *s, const point *point) {
    const local_mover *m = s->m;
    double excess =
        point->lp - regression_log_density(m->r, &m->state.scales, m->state.b, m->state.residual);
    for (size_t e = s->locals->first; e < s->locals->first + s->locals->count; e++)
        excess -= scale_prior_look_up(s->locals, point->position[e] - s->offsets.shift);
    return excess;
}

/* The sweep took each variance to depend on its own element alone. */
static bool confirm_scales(local_mover *m, const double *position) {
    regression_scales *fresh = &m->tried[0];
    size_t bytes = m->r->count * sizeof(double);
    regression_compute_scales(m->r, position, fresh, m->scratch);
    memcpy(m->state.scales.stretches, fresh->stretches, bytes);
    return fresh->noise == m->state.scales.noise &&
           memcmp(fresh->variances, m->state.scales.variances, bytes) == 0;
}

bool local_mover_sweep(local_mover *m, const local_scales *locals, regression_state *state,
                       chain *chain) {
    point *here = chain->here, *next = chain_spare_point(chain, chain_point_bit(chain, here));
    size_t bytes = chain->stride * sizeof(double);
    sweep s = {m, locals, proposals_offsets(m->proposals->prior, locals, here->position),
               next->position, &chain->random};
    regression_state_copy(m->r, &m->state, state);
    double before = excess_at(&s, here);
    if (!integrate_active(m))
        return false;
    memcpy(next->position, here->position, bytes);
    draw_candidates(&s);
    memcpy(next->position, here->position, bytes);
    move_scales(&s);
    if (!confirm_scales(m, next->position) || !draw_active(m, s.random))
        return false;
    regression_write(m->r, &m->state.scales, m->state.b, next->position);
    chain_try_density(chain, next);
    double after = excess_at(&s, next);
    if (!isfinite(after) || !(log(random_uniform(s.random)) < after - before))
        return false;
    chain->here = next;
    regression_state_copy(m->r, state, &m->state);
    return true;
}
