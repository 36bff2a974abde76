/* The audit looks only for mass that the draws lack, and only where that would change a summary.
 * The exploration is approximate, so a shortfall must be large, and larger the further the latent
 * values are from normal. Laplace's method may then shift a whole basin, so the scan's own basin is
 * not judged. A finding only extends the run or withholds trust; it never changes a draw. */
#include "runtime/marginal/audit.h"

#include "base/scratch.h"
#include "runtime/chain/metric_matrix.h"
#include "runtime/diagnostics/ranking.h"
#include "runtime/marginal/thermodynamic.h"

#include <string.h>

/* The shares of the mass in the tails that are compared. */
static const double tail_shares[] = {0.3, 0.1, 0.03, 0.01, 0.003, 0.001, 3e-4, 1e-4, 3e-5, 1e-5};
/* A tail matters if it has this share of the mass, or that one of the variance. */
#define MATTERING_MASS 0.01
#define MATTERING_VARIANCE 0.04
#define LEAST_CORRECTED_SHARE 5e-4
#define LEAST_PEAK_SHARE 0.001
/* With a greater misfit, the latent values are not close to normal. */
#define MOST_MISFIT 0.3
/* Fewer effective draws than this may be missing by chance. */
#define SURE_COUNT 30.0
/* But a tail in which at least this many were expected is not empty by chance. */
#define LEAST_MISSED_COUNT 3.0
#define REMOTE_SHARE 2e-4
/* The part of a tail's mass that the draws must have, by an approximate scan and by a lower
 * bound. */
#define LOOSELY_ALLOWED 0.1
#define SAFELY_ALLOWED 0.5
/* A level tail is judged where each of these parts of it lies beyond, but no further out than a
 * logarithm whose exponential can still be stored. Its slope is taken to be at least the last. */
static const double level_parts[] = {1, 0.6, 0.3};
#define FURTHEST_LOGARITHM 700.0
#define LEAST_LEVEL_SLOPE 1e-3

typedef struct {
    const exploration *exploration;
    const draws *draws;
    const assessment *assessment;
    bool has_tried_peaks;
    chain *chain;
    double *position, *rows[3], *values;
    size_t count; /* Of all chains' draws. */
    audit_finding worst;
} auditor;

static const double *row_at(const auditor *a, const double *position, double *row) {
    random_stream unused = a->chain->output_random;
    if (a->chain->model->write_output(a->chain->work, position, &unused, row) == RUN_FATAL)
        vector_fill(row, a->chain->model->output_count, NAN);
    return row;
}

static bool is_judged(const auditor *a, size_t column) {
    const draws_variable *variable = draws_variable_of(a->draws, column);
    return variable->role == ROLE_PARAMETER && !variable->is_discrete;
}

static double value_in(const auditor *a, const double *row, size_t column) {
    return row[draws_output_place(a->draws, column)];
}

static double effective_count(const auditor *a, size_t column) {
    const column_summary *summary = &a->assessment->columns[column];
    return fmin((double)a->count, fmin(summary->ess_bulk, summary->ess_tail));
}

static void report(auditor *a, audit_finding finding, size_t column) {
    finding.column = &a->draws->columns[column];
    finding.may_be_bad_luck = finding.share * effective_count(a, column) < SURE_COUNT;
    finding.is_remote = finding.share < REMOTE_SHARE;
    if (finding.share - finding.drawn > a->worst.share - a->worst.drawn)
        a->worst = finding;
}

typedef struct {
    size_t index;  /* SIZE_MAX if no column moves with the element. */
    bool is_alone; /* It is a function of no other element, as it is not under a shared constraint.
                    */
} tracking_column;

/* The column that best shows an element. */
static tracking_column tracking_column_of(auditor *a, const double *home, size_t element) {
    size_t dimension = a->chain->model->dimension;
    row_at(a, home, a->rows[0]);
    for (int own = 0; own < 2; own++) {
        for (size_t i = 0; i < dimension; i++)
            a->position[i] = home[i] + ((i == element) == own ? 1e-3 * (2 + sin((double)i)) : 0);
        row_at(a, a->position, a->rows[1 + own]);
    }
    tracking_column best = {SIZE_MAX, false};
    double most = 0;
    for (size_t k = 0; k < a->draws->column_count; k++) {
        double value = value_in(a, a->rows[0], k),
               change = fabs(value_in(a, a->rows[2], k) - value);
        if (!is_judged(a, k) || !(change > 0))
            continue;
        if (value_in(a, a->rows[1], k) == value)
            return (tracking_column){k, true};
        if (change > most * a->assessment->columns[k].sd) {
            most = change / a->assessment->columns[k].sd;
            best.index = k;
        }
    }
    return best;
}

typedef struct {
    const scan *scan;
    size_t element;
    const double *home; /* A position on it. */
    double weight;      /* Its share of the mass. */
    bool is_close;      /* It is accurate enough to judge its own basin. */
    double allowed;     /* The part of a tail's mass that the draws must have. */
} mass_claim;

/* The column's value at a place on the scan, with the other hyperparameters at their mode. */
static double value_along(auditor *a, const mass_claim *claim, double at, size_t column) {
    knot between = scan_between(claim->scan, at);
    for (size_t j = 0; claim->scan->axes && j < claim->scan->axes->dimension; j++)
        a->position[a->exploration->partition->hypers[j]] = between.centre[j];
    a->position[claim->element] = at;
    return value_in(a, row_at(a, a->position, a->rows[0]), column);
}

/* A scan is corrected where the outcomes show little but their predictors' signs. The spread of the
 * coefficients then grows with the scale itself, and not with its logarithm. */
static bool tail_shapes_spread(const mass_claim *claim, double at, double share) {
    const scan *scan = claim->scan;
    double ratio = exp(scan->corrected_side * (at - profile_quantile(&scan->density, 0.5)));
    return claim->weight * scan_tail_variance(scan, at) > MATTERING_VARIANCE + 25 * share ||
           (ratio > 1 && share > LEAST_CORRECTED_SHARE &&
            share * ratio * ratio > MATTERING_VARIANCE);
}

static void audit_claim(auditor *a, const mass_claim *claim) {
    const scan *scan = claim->scan;
    tracking_column shown = tracking_column_of(a, claim->home, claim->element);
    size_t column = shown.index;
    if (column == SIZE_MAX)
        return;
    bool is_close = claim->is_close && shown.is_alone;
    double allowed = shown.is_alone ? claim->allowed : LOOSELY_ALLOWED, weight = claim->weight;
    draws_gather(a->draws, STAT_COUNT + column, a->values);
    memcpy(a->position, claim->home, a->chain->stride * sizeof *a->position);
    double middle = value_along(a, claim, profile_quantile(&scan->density, 0.5), column);
    for (size_t k = 0; k < 2 * COUNT_OF(tail_shares); k++) {
        double share = tail_shares[k / 2];
        double at = profile_quantile(&scan->density, k % 2 ? share : 1 - share);
        share *= weight;
        bool shapes_spread = tail_shapes_spread(claim, at, share);
        if ((share < MATTERING_MASS && !shapes_spread) ||
            (!is_close && at > scan->basin.low && at < scan->basin.high))
            continue;
        double value = value_along(a, claim, at, column);
        double drawn = order_share_beyond(a->values, a->count, value, value < middle),
               least = allowed * share;
        double error = sqrt(least / effective_count(a, column));
        bool is_empty = drawn == 0 && least * effective_count(a, column) > LEAST_MISSED_COUNT;
        if (is_empty || drawn < fmax(least - 2.5 * error, shapes_spread ? 0.5 * least : 0))
            report(a, (audit_finding){NULL, false, value < middle, value, share, .drawn = drawn},
                   column);
    }
}

/* A bounded offset of a predictor trades off with the others along a ridge, which its transform
 * bends. A scan takes the others as normal about that ridge, and can be wrong several times over.
 */
static bool is_bounded_offset(const auditor *a, size_t element) {
    return a->exploration->partition->kinds[element] == ELEMENT_COEFFICIENT &&
           variable_is_bounded(variable_holding(a->chain->model->variables, element));
}

static void audit_scan(auditor *a, const scan *scan) {
    const exploration *e = a->exploration;
    const peak *peak = &e->peaks.items[scan->peak];
    size_t element = e->partition->hypers[scan->hyper];
    bool is_close = (peak->misfit < MOST_MISFIT || scan->corrected_side != 0) &&
                    !e->partition->has_latent_scales && !is_bounded_offset(a, element);
    double closely_allowed =
        (e->partition->hyper_count == 1 ? 0.6 : 0.35) * exp(-scan->correction_error);
    audit_claim(a, &(mass_claim){scan, element, peak->mode.position,
                                 exploration_scanned_share(e, scan), is_close,
                                 is_close ? closely_allowed : LOOSELY_ALLOWED});
}

/* A peak is judged in the column where it stands furthest from the draws. */
static void audit_peak(auditor *a, const peak *peak) {
    double share = exploration_share(a->exploration, peak), furthest = 0;
    const double *row = row_at(a, peak->mode.position, a->rows[0]);
    size_t column = SIZE_MAX;
    for (size_t k = 0; k < a->draws->column_count; k++) {
        const column_summary *summary = &a->assessment->columns[k];
        double distance = fabs(value_in(a, row, k) - summary->mean) / summary->sd;
        if (is_judged(a, k) && distance > furthest) {
            furthest = distance;
            column = k;
        }
    }
    if (column == SIZE_MAX || share < LEAST_PEAK_SHARE)
        return;
    double value = value_in(a, row, column), mean = a->assessment->columns[column].mean;
    double drawn = audit_share_beyond(a->draws, column, value + (mean - value) / 3, value < mean);
    if (drawn < 0.1 * share)
        report(a, (audit_finding){NULL, true, value < mean, value, share, .drawn = drawn}, column);
}

static void prepare(job *scratch, auditor *a) {
    a->count = a->draws->length * a->draws->chain_count;
    a->position = vectors_new(scratch, 1, a->chain->stride);
    for (size_t k = 0; k < COUNT_OF(a->rows); k++)
        a->rows[k] = vectors_new(scratch, 1, a->chain->model->output_count);
    a->values = JOB_BLOCK(scratch, double, a->count);
}

static void audit(job *scratch, void *context) {
    auditor *a = context;
    const exploration *e = a->exploration;
    prepare(scratch, a);
    for (size_t k = 0; k < e->scans.count; k++)
        audit_scan(a, &e->scans.items[k]);
    if (exploration_separate_peaks(e) == 0)
        return;
    for (const peak *p = e->peaks.items; p < e->peaks.items + e->peaks.count; p++)
        if (!p->is_scanned && !(a->has_tried_peaks && p->misfit < 10 * MOST_MISFIT))
            audit_peak(a, p);
}

audit_finding audit_run(const exploration *exploration, const draws *draws,
                        const assessment *assessment, bool has_tried_peaks) {
    auditor a = {exploration, draws, assessment, has_tried_peaks,
                 .chain = exploration->marginal->chain};
    if (exploration->scans.count > 0 || exploration->peaks.count > 1)
        scratch_run(exploration->job, audit, &a);
    return a.worst;
}

level_tail_list audit_find_level_tails(job *job, const exploration *e) {
    level_tail_list tails = {0};
    for (const scan *s = e->scans.items; s < e->scans.items + e->scans.count; s++)
        for (int side = -1; side <= 1; side += 2) {
            const knot *end = s->knots.items + (side > 0 ? s->knots.count - 1 : 0),
                       *before = end - side;
            size_t element = e->partition->hypers[s->hyper];
            double slope = (before->log_density - end->log_density) / fabs(end->at - before->at);
            double height =
                exploration_scanned_share(e, s) * exp(end->log_density - s->density.log_total);
            if (e->partition->kinds[element] == ELEMENT_SCALE && fabs(slope) < LEVEL_TAIL_SLOPE &&
                side * (end->at - e->peaks.items[s->peak].hypers[s->hyper]) > LEVEL_TAIL_DISTANCE)
                LIST_PUSH(job, tails, (level_tail){element, side, end->at, slope, height});
        }
    return tails;
}

static void audit_level_tail(job *scratch, auditor *a, const level_tail *tail) {
    const double *home = a->chain->here->position;
    double slope = fmax(tail->slope, LEAST_LEVEL_SLOPE), whole = 1 / (1 + slope / tail->height);
    const model_variable *variable = variable_holding(a->chain->model->variables, tail->element);
    if (!(whole > LEAST_PEAK_SHARE) || !variable_is_bounded(variable))
        return;
    /* The chain may be where the scale has rounded to its bound, and moves no column. */
    double *centred = job_copy(scratch, home, a->chain->stride, sizeof *home);
    centred[tail->element] = 0;
    size_t column = tracking_column_of(a, centred, tail->element).index;
    if (column == SIZE_MAX)
        return;
    draws_gather(a->draws, STAT_COUNT + column, a->values);
    double middle = value_in(a, row_at(a, centred, a->rows[0]), column);
    for (size_t k = 0; k < COUNT_OF(level_parts); k++) {
        double start = tail->side * tail->at;
        double depth = fmin(-log(level_parts[k]) / slope, fmax(FURTHEST_LOGARITHM - start, 0));
        centred[tail->element] = tail->side * (start + depth);
        double value = value_in(a, row_at(a, centred, a->rows[0]), column);
        double share = whole * exp(-slope * depth);
        double drawn = order_share_beyond(a->values, a->count, value, value < middle);
        if (!isnan(value) && drawn < SAFELY_ALLOWED * share)
            report(a, (audit_finding){NULL, false, value < middle, value, share, .drawn = drawn},
                   column);
    }
}

typedef struct {
    auditor auditor;
    level_tail_list tails;
} level_audit;

static void audit_levels(job *scratch, void *context) {
    level_audit *all = context;
    prepare(scratch, &all->auditor);
    for (size_t k = 0; k < all->tails.count; k++)
        audit_level_tail(scratch, &all->auditor, &all->tails.items[k]);
}

audit_finding audit_level_tails(job *job, chain *chain, level_tail_list tails, const draws *draws,
                                const assessment *assessment) {
    level_audit all = {{.draws = draws, .assessment = assessment, .chain = chain}, tails};
    if (tails.count > 0)
        scratch_run(job, audit_levels, &all);
    all.auditor.worst.may_be_bad_luck = false;
    return all.auditor.worst;
}

typedef struct {
    auditor auditor;
    const audit_scales *scales;
    uint64_t gradient_count;
} integration;

static audit_finding integrate_from(job *scratch, integration *all, size_t index, size_t element,
                                    double *widths) {
    auditor *a = &all->auditor;
    const chain *sampler = all->scales->samplers[index];
    metric_widths(sampler->kernel.metric, widths);
    const double *draw = sampler->here->position;
    scan found = thermodynamic_scan(
        scratch, a->chain,
        (thermodynamic_plan){element, draw, widths, index > 0, all->scales->most_gradients});
    /* The draw's own basin may seem too narrow, as the other values mix slowly. */
    bool is_elsewhere = draw[element] < found.basin.low || draw[element] > found.basin.high;
    a->worst = (audit_finding){0};
    if (found.knots.count > 0)
        audit_claim(a, &(mass_claim){&found, element, draw, 1, is_elsewhere,
                                     is_elsewhere ? LOOSELY_ALLOWED : SAFELY_ALLOWED});
    return a->worst;
}

/* A value that moves slowly can tilt a whole scan, so a finding must show from every draw. */
static void integrate(job *scratch, void *context) {
    integration *all = context;
    auditor *a = &all->auditor;
    const audit_scales *scales = all->scales;
    const model *model = scales->samplers[0]->model;
    a->chain = chain_new(scratch, model, scales->seed, a->draws->chain_count, 1);
    a->chain->stop = scales->samplers[0]->stop;
    prepare(scratch, a);
    double *widths = vectors_new(scratch, 1, a->chain->stride);
    for (size_t i = 0; i < model->dimension && !a->worst.column &&
                       (double)a->chain->gradient_count < scales->most_gradients;
         i++) {
        bool is_suspect = partition_is_global_scale(scales->partition, model, i);
        for (size_t k = 0; k < AUDIT_DRAWS && is_suspect; k++)
            is_suspect = integrate_from(scratch, all, k, i, widths).column;
    }
    all->gradient_count = a->chain->gradient_count;
}

audit_finding audit_integrate(job *job, const audit_scales *scales, const draws *draws,
                              const assessment *assessment, uint64_t *gradient_count) {
    integration all = {{.draws = draws, .assessment = assessment}, .scales = scales};
    scratch_run(job, integrate, &all);
    *gradient_count = all.gradient_count;
    return all.auditor.worst;
}

double audit_share_beyond(const draws *draws, size_t column, double value, bool is_below) {
    size_t count = draws->length * draws->chain_count;
    double *values = JOB_BLOCK(draws->job, double, count);
    draws_gather(draws, STAT_COUNT + column, values);
    double share = order_share_beyond(values, count, value, is_below);
    job_block_free(draws->job, values);
    return share;
}
