/* Derivative-free maximisation in the manner of Powell's method. Line searches fit parabolas
 * through points about a standard deviation apart, which smooths over small jumps and the noise of
 * Newton's method. The axes are rotated to fit the curvature as it goes. */
#include "runtime/marginal/marginal.h"

#include "runtime/chain/metric_matrix.h"

#include <string.h>

enum { MOST_LINE_ROUNDS = 12, MOST_DOUBLINGS = 24, MOST_PASSES = 24, PASSES_BETWEEN_TURNS = 3 };
/* Second differences outside this range come from points too near or too far to trust. */
#define LEAST_BEND 0.05
#define MOST_BEND 12.0
#define LEVEL_GAIN 0.1
/* A climb with a looser tolerance than this has no use for an accurate width. */
#define ROUGH_TOLERANCE 2.0
/* In the logarithm or the logit of a bounded value. A scale past the first is running away, and a
 * threshold past the second soon rounds to its bound. */
#define FURTHEST_SCALE 80.0
#define FURTHEST_IRREGULAR 25.0

marginal *marginal_new(job *job, const partition *partition, chain *chain, double most_work) {
    laplace_space *space = laplace_space_new(job, partition, chain);
    return JOB_KEEP(job, (marginal){job, chain, partition, space, laplace_new(job, space),
                                    laplace_new(job, space), most_work});
}

bool marginal_is_spent(const marginal *marginal) {
    return laplace_work(marginal->space) > marginal->most_work || chain_must_stop(marginal->chain);
}

void marginal_gather(const partition *partition, const double *position, double *hypers) {
    for (size_t j = 0; j < MOST_HYPERPARAMETERS; j++)
        hypers[j] = j < partition->hyper_count ? position[partition->hypers[j]] : 0;
}

static bool is_out_of_range(const marginal *m, const double *hypers) {
    for (size_t j = 0; j < m->partition->hyper_count; j++) {
        size_t element = m->partition->hypers[j];
        double furthest =
            m->partition->kinds[element] >= ELEMENT_ANGLE ? FURTHEST_IRREGULAR : FURTHEST_SCALE;
        if (!(fabs(hypers[j]) < furthest) &&
            variable_is_bounded(variable_holding(m->chain->model->variables, element)))
            return true;
    }
    return false;
}

/* A normal's Hessian is measured better from near its mode, so it gets a second try from there. */
static bool fit_trial(marginal *m, const double *hypers, latent_point from) {
    if (is_out_of_range(m, hypers))
        return false;
    for (int tries = 0; tries < 2; tries++, from = m->trial->mode) {
        if (marginal_is_spent(m) || !laplace_fit(m->space, m->trial, hypers, from))
            return false;
        laplace_confirm(m->space, m->trial);
        if (m->trial->is_sound || !m->partition->is_normal)
            break;
    }
    return true;
}

bool marginal_believes(marginal *marginal, const laplace *fit) {
    return fit->is_sound &&
           (marginal->chain->model->discrete_count > 0 || laplace_is_smooth(marginal->space, fit));
}

void marginal_take_trial(marginal *m) {
    laplace *before = m->here;
    m->here = m->trial;
    m->trial = before;
}

bool marginal_enter(marginal *marginal, const double *hypers, latent_point from) {
    if (!fit_trial(marginal, hypers, from))
        return false;
    marginal_take_trial(marginal);
    return true;
}

double marginal_level(const marginal *marginal) {
    return laplace_log_mass(marginal->here);
}

static double level_at(marginal *m, const double *hypers) {
    return fit_trial(m, hypers, m->here->mode) ? laplace_log_mass(m->trial) : -INFINITY;
}

bool marginal_prefer(marginal *marginal, const double *hypers, latent_point from) {
    bool is_higher = fit_trial(marginal, hypers, from) &&
                     laplace_log_mass(marginal->trial) > marginal_level(marginal);
    if (is_higher)
        marginal_take_trial(marginal);
    return is_higher;
}

static const double *along(const marginal *m, const double *axis, double length, double *hypers) {
    for (size_t j = 0; j < m->partition->hyper_count; j++)
        hypers[j] = m->here->hypers[j] + length * axis[j];
    return hypers;
}

/* A long step in a logarithm can land where the density is flat, or very slow to compute. */
static double longest_step(const marginal *m, const double *axis) {
    double length = INFINITY;
    for (size_t j = 0; j < m->partition->hyper_count; j++) {
        element_kind kind = m->partition->kinds[m->partition->hypers[j]];
        double size = fabs(m->here->hypers[j]);
        double reach =
            kind == ELEMENT_SCALE || kind == ELEMENT_ANGLE ? 2 + size / 2 : 1e3 * (1 + size);
        length = fmin(length, reach / fabs(axis[j]));
    }
    return length;
}

static bool may_jump(const marginal *m, const double *axis) {
    for (size_t j = 0; j < m->partition->hyper_count; j++)
        if (axis[j] != 0 && m->partition->kinds[m->partition->hypers[j]] == ELEMENT_THRESHOLD)
            return true;
    return false;
}

/* Doubles the step for as long as the density rises, and returns the last that was tried. */
static double march(marginal *m, const double *axis, double step) {
    hyper_vector hypers;
    for (int k = 0; k < MOST_DOUBLINGS; k++) {
        step = copysign(fmin(fabs(step), longest_step(m, axis)), step);
        if (!marginal_prefer(m, along(m, axis, step, hypers), m->here->mode))
            break;
        step *= 2;
    }
    return fabs(step);
}

void marginal_climb_line(marginal *m, const double *axis, double *width, double tolerance) {
    hyper_vector hypers;
    for (int round = 0; round < MOST_LINE_ROUNDS && !marginal_is_spent(m); round++) {
        double longest = longest_step(m, axis), step = *width = fmin(*width, longest);
        double level = marginal_level(m), up = level_at(m, along(m, axis, step, hypers));
        double down = level_at(m, along(m, axis, -step, hypers)), bend = 2 * level - up - down;
        double offset = step * (up - down) / (2 * bend), gain = offset * (up - down) / (4 * step);
        if (tolerance > ROUGH_TOLERANCE && bend > 0 && gain < tolerance) {
            *width = step * fmin(fmax(sqrt(tolerance / bend), 0.1), 4);
            return;
        }
        if (fmax(up, down) > level && !(bend > 0 && fabs(offset) < 2 * step)) {
            step = march(m, axis, copysign(step, up - down)) / 2;
            *width = marginal_level(m) > level ? step : *width / 2;
            continue;
        }
        /* Beside a jump, shorter steps would only close in on its edge. */
        if (fmax(up, down) > level - 1 && fmin(up, down) < level - 4 && may_jump(m, axis)) {
            *width /= 2;
            return;
        }
        if (!isfinite(bend)) {
            if (!isfinite(level))
                return;
            *width /= 4;
            continue;
        }
        *width = step * fmin(fmax(1 / sqrt(bend), 0.1), 4);
        bool has_moved = gain > tolerance / 4 &&
                         marginal_prefer(m, along(m, axis, offset, hypers), m->here->mode);
        bool is_measured = bend < MOST_BEND && (bend > LEAST_BEND || step == longest);
        if (is_measured && !(has_moved && gain > 8 * tolerance))
            return;
    }
}

double peak_distance(const peak *peak, const double *hypers) {
    hyper_vector whitened = {0};
    if (peak->shape)
        metric_whiten(peak->shape, peak->hypers, hypers, whitened);
    return vector_dot(whitened, whitened, MOST_HYPERPARAMETERS);
}

/* Normal latent values have one mode. Others are followed to the peak's hyperparameters. */
bool marginal_is_at(marginal *m, const peak *peak) {
    const partition *partition = m->partition;
    if (!(peak_distance(peak, m->here->hypers) < 1 + 0.5 * (double)partition->hyper_count) ||
        marginal_level(m) > peak->log_density + 1)
        return false;
    if (partition->is_normal)
        return true;
    if (partition->hyper_count && !fit_trial(m, peak->hypers, m->here->mode))
        return false;
    double *whitened = m->chain->scratch[0], squares = 0;
    laplace_whiten(m->space, partition->hyper_count ? m->trial : m->here, peak->mode.position,
                   whitened);
    for (size_t k = 0; k < partition->latent_count; k++)
        squares += whitened[k] * whitened[k];
    memset(whitened, 0, m->chain->stride * sizeof *whitened);
    return squares < 1;
}

typedef struct {
    size_t count, stride;
    hyper_vector axes[MOST_HYPERPARAMETERS]; /* Each about a standard deviation long. */
} hyper_basis;

static void climb_axes(marginal *m, hyper_basis *f) {
    hyper_vector travel;
    memcpy(travel, m->here->hypers, sizeof travel);
    double before = marginal_level(m);
    for (size_t a = 0; a < f->count; a++) {
        double width = 1;
        marginal_climb_line(m, f->axes[a], &width, LEVEL_GAIN);
        for (size_t j = 0; j < f->count; j++)
            f->axes[a][j] *= width;
    }
    /* Along a narrow ridge, the net move of a whole pass is a good direction to continue in. */
    for (size_t j = 0; j < f->count; j++)
        travel[j] = m->here->hypers[j] - travel[j];
    if (f->count > 1 && marginal_level(m) > before + LEVEL_GAIN)
        march(m, travel, 1);
}

static double bend_along(marginal *m, const double *axis) {
    hyper_vector hypers;
    return 2 * marginal_level(m) - level_at(m, along(m, axis, 1, hypers)) -
           level_at(m, along(m, axis, -1, hypers));
}

/* Makes the axes independent, and returns the strongest correlation that they had. */
static double turn_axes(marginal *m, hyper_basis *f) {
    double rows[MOST_HYPERPARAMETERS * MOST_HYPERPARAMETERS] = {0}, strongest = 0;
    for (size_t a = 0; a < f->count; a++) {
        double own = rows[a * f->stride + a] = fmax(bend_along(m, f->axes[a]), LEAST_BEND);
        for (size_t b = 0; b < a; b++) {
            hyper_vector both;
            for (size_t j = 0; j < f->count; j++)
                both[j] = f->axes[a][j] + f->axes[b][j];
            double other = rows[b * f->stride + b], cross = (bend_along(m, both) - own - other) / 2;
            double correlation = isfinite(cross) ? cross / sqrt(own * other) : 0;
            strongest = fmax(strongest, fabs(correlation));
            rows[a * f->stride + b] = rows[b * f->stride + a] =
                fmin(fmax(correlation, -0.95), 0.95) * sqrt(own * other);
        }
    }
    const metric *turn = strongest > 0 ? metric_of_precision(m->job, rows, f->count) : NULL;
    if (!turn)
        return 0;
    hyper_basis before = *f;
    for (size_t a = 0; a < f->count; a++) {
        hyper_vector unit = {0}, weights = {0};
        unit[a] = 1;
        metric_colour(turn, unit, weights);
        memset(f->axes[a], 0, sizeof f->axes[a]);
        for (size_t b = 0; b < f->count; b++)
            vector_add_scaled(f->axes[a], weights[b], before.axes[b], f->stride);
    }
    return strongest;
}

static bool describe_peak(marginal *m, const hyper_basis *f, peak *found) {
    double *covariance = vectors_new(m->job, f->count, f->stride);
    *found = (peak){.covariance = covariance, .log_density = marginal_level(m)};
    memcpy(found->hypers, m->here->hypers, sizeof found->hypers);
    for (size_t j = 0; j < f->count; j++) {
        for (size_t a = 0; a < f->count; a++)
            vector_add_scaled(covariance + j * f->stride, f->axes[a][j], f->axes[a], f->stride);
        found->widths[j] = sqrt(covariance[j * f->stride + j]);
    }
    if (f->count && !(found->shape = metric_of_covariance(m->job, covariance, f->count)))
        return false;
    found->log_mass = found->log_density + (f->count ? metric_log_volume(found->shape) : 0);
    found->mode = latent_point_copy(m->job, m->space, m->here->mode);
    return true;
}

/* A climb also stops where Laplace's method begins to fail, which is not a maximum. */
static bool is_true_top(marginal *m, const hyper_basis *f) {
    if (!marginal_believes(m, m->here) || !laplace_is_precise(m->space, m->here))
        return false;
    hyper_vector hypers;
    for (size_t k = 0; k < 2 * f->count && !m->partition->is_normal; k++)
        if (fit_trial(m, along(m, f->axes[k / 2], k % 2 ? -1 : 1, hypers), m->here->mode) &&
            !marginal_believes(m, m->trial))
            return false;
    return true;
}

size_t marginal_climb(marginal *m, const peak *known, size_t count, peak *found) {
    hyper_basis f = {.count = m->partition->hyper_count};
    f.stride = vector_stride(f.count);
    for (size_t a = 0; a < f.count; a++)
        f.axes[a][a] = 0.5;
    bool is_level = f.count == 0;
    for (int pass = 0, since_turn = 0; pass < MOST_PASSES; pass++) {
        for (size_t k = 0; k < count; k++)
            if (m->here->is_sound && marginal_is_at(m, &known[k]))
                return k;
        if (is_level)
            return is_true_top(m, &f) && describe_peak(m, &f, found) ? count : SIZE_MAX;
        double before = marginal_level(m);
        climb_axes(m, &f);
        if (!m->here->is_sound || marginal_is_spent(m))
            break;
        is_level = f.count == 1 || marginal_level(m) < before + 2 * LEVEL_GAIN;
        if (f.count > 1 && (is_level || ++since_turn == PASSES_BETWEEN_TURNS)) {
            is_level &= turn_axes(m, &f) < 0.6 || pass > MOST_PASSES / 2;
            since_turn = 0;
        }
    }
    return SIZE_MAX;
}
