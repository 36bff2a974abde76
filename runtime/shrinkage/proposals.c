/* The data raise the local scales of a few coefficients far above their prior. Such a scale trades
 * off against the global one, so it is pulled along their ridge: the more the higher it stands, or
 * as far as the draws show. */
#include "runtime/shrinkage/proposals.h"

#include <cblas.h>
#include <float.h>
#include <gsl/gsl_statistics_double.h>
#include <string.h>

enum { FEW_ACTIVE = 32, RIVALS = 2 };
/* In its prior's standard deviations, the rises at which a scale's pull begins and is full. */
#define LEAST_RISE 0.4
#define FULL_RISE 2.0
#define SLIGHT_PULL 0.01
/* Of two columns, for their scales to be swapped, and for one to be active for the other's sake. */
#define LEAST_CORRELATION 0.4
#define RIVAL_CORRELATION 0.7
/* Keeps proposals from shrinking to nothing where the chains have not moved. */
#define LEAST_VARIANCE 1e-6
#define FREEDOM 5.0

local_offsets proposals_offsets(const scale_prior *prior, const local_scales *locals,
                                const double *position) {
    double shift = scale_prior_offset(prior, locals->shifts, position);
    return (local_offsets){shift, scale_prior_offset(prior, locals->ridges, position) - shift};
}

void proposals_carry(const shrinkage_proposals *p, const double *from, const double *globals,
                     double *to) {
    for (size_t g = 0; g < p->prior->global_count; g++)
        to[p->prior->globals[g]] = globals[g];
    for (size_t v = 0; v < p->prior->locals.count; v++) {
        const local_scales *locals = &p->prior->locals.items[v];
        local_offsets before = proposals_offsets(p->prior, locals, from);
        local_offsets after = proposals_offsets(p->prior, locals, to);
        local_offsets change = {after.shift - before.shift, after.ridge - before.ridge};
        for (size_t e = locals->first; e < locals->first + locals->count; e++)
            to[e] = from[e] + proposals_offset(p, change, e);
    }
}

/* The local scale, pulled or not, whose column is most correlated with an active one's; or SIZE_MAX
 * if none is above the least. */
static size_t nearest_to(const shrinkage_proposals *p, size_t place, bool is_pulled, double least) {
    const regression_coefficient *coefficients = p->prior->regression->coefficients;
    const local_scales *locals = p->prior->locals.items;
    size_t own = p->active[place], nearest = SIZE_MAX;
    for (size_t i = 0; locals->are_alike && p->owners[own] == 0 && i < locals->count; i++) {
        size_t j = locals->coefficients[i];
        if (j == NO_COEFFICIENT || j == own || (p->pulls[locals->first + i] > 0) != is_pulled)
            continue;
        double correlation = fabs(p->crossed[j * p->crossed_stride + place]) /
                             sqrt(coefficients[j].square * coefficients[own].square);
        if (correlation > least) {
            least = correlation;
            nearest = i;
        }
    }
    return nearest;
}

/* Returns false if too many are active. */
static bool choose_active(shrinkage_proposals *p) {
    const regression *r = p->prior->regression;
    for (size_t j = 0; j < r->count; j++)
        p->places[j] = p->owners[j] == SIZE_MAX ? 0 : NO_COEFFICIENT;
    for (size_t v = 0, count = 0; v < p->prior->locals.count; v++) {
        const local_scales *locals = &p->prior->locals.items[v];
        for (size_t i = 0; i < locals->count; i++)
            if (p->pulls[locals->first + i] > 0 && locals->coefficients[i] != NO_COEFFICIENT) {
                p->places[locals->coefficients[i]] = 0;
                p->pulled[count++] = locals->first + i;
            }
        p->pulled_ends[v] = count;
    }
    p->active_count = 0;
    for (size_t j = 0; j < r->count; j++)
        if (p->places[j] != NO_COEFFICIENT)
            p->active[p->places[j] = p->active_count++] = j;
    if (p->active_count > p->most_active)
        return false;
    p->crossed_stride = vector_stride(p->active_count);
    vector_fill(p->crossed, r->count * p->crossed_stride, 0);
    for (size_t a = 0; a < p->active_count; a++)
        cblas_dgemv(CblasColMajor, CblasTrans, (int)r->rows, (int)r->count, 1, r->design,
                    (int)r->stride, regression_column(r, p->active[a]), 1, 0, p->crossed + a,
                    (int)p->crossed_stride);
    for (size_t a = 0; a < p->active_count; a++)
        p->partners[a] = nearest_to(p, a, true, LEAST_CORRELATION);
    return true;
}

static size_t most_pulled(const regression *r) {
    return MAX(FEW_ACTIVE, r->rows / 2);
}

shrinkage_proposals *proposals_new(job *job, const scale_prior *prior, size_t dimension) {
    const regression *r = prior->regression;
    shrinkage_proposals *p =
        JOB_KEEP(job, (shrinkage_proposals){prior, JOB_ARRAY(job, double, dimension),
                                            JOB_ARRAY(job, double, dimension),
                                            JOB_ARRAY(job, double, dimension),
                                            .active = JOB_ARRAY(job, size_t, r->count),
                                            .places = JOB_ARRAY(job, size_t, r->count),
                                            .owners = JOB_ARRAY(job, size_t, r->count)});
    for (size_t j = 0; j < r->count; j++)
        p->owners[j] = SIZE_MAX;
    for (size_t v = 0; v < prior->locals.count; v++) {
        const local_scales *locals = &prior->locals.items[v];
        vector_fill(p->centres + locals->first, locals->count, locals->mean);
        vector_fill(p->widths + locals->first, locals->count, locals->sd);
        for (size_t i = 0; i < locals->count; i++)
            if (locals->coefficients[i] != NO_COEFFICIENT)
                p->owners[locals->coefficients[i]] = v;
    }
    p->globals = student_t_new(job, prior->global_count, FREEDOM);
    p->most_active = most_pulled(r);
    for (size_t j = 0; j < r->count; j++)
        p->most_active += p->owners[j] == SIZE_MAX;
    p->most_active = MIN(p->most_active, r->count);
    p->crossed = vectors_new(job, r->count, vector_stride(p->most_active));
    p->pulled = JOB_ARRAY(job, size_t, dimension);
    p->partners = JOB_ARRAY(job, size_t, p->most_active);
    choose_active(p);
    return p;
}

static void fit_globals(shrinkage_proposals *p, const window *window) {
    const size_t *globals = p->prior->globals;
    size_t size = p->prior->global_count, count = window_draw_count(window);
    double rows[MOST_GLOBAL_SCALES * MOST_GLOBAL_SCALES] = {0}, *mean = p->globals.centre;
    for (size_t g = 0; g < size; g++) {
        double *row = rows + g * size;
        mean[g] = 0;
        for (size_t k = 0; k < count; k++)
            mean[g] += window_position(window, k)[globals[g]] / (double)count;
        for (size_t h = 0; h <= g; h++)
            for (size_t k = 0; k < count; k++)
                row[h] += (window_position(window, k)[globals[g]] - mean[g]) *
                          (window_position(window, k)[globals[h]] - mean[h]) / (double)count;
        row[g] = row[g] * (1 + 4 / (double)count) + LEAST_VARIANCE;
    }
    student_t_set_scale(&p->globals, rows);
}

/* Sets the centres and the widths, given the pulls. */
static void fit_locals(shrinkage_proposals *p, const local_scales *locals, const window *window) {
    size_t count = window_draw_count(window), end = locals->first + locals->count;
    vector_fill(p->centres + locals->first, locals->count, 0);
    vector_fill(p->widths + locals->first, locals->count, 0);
    for (size_t k = 0; k < count; k++) {
        const double *position = window_position(window, k);
        local_offsets offsets = proposals_offsets(p->prior, locals, position);
        for (size_t e = locals->first; e < end; e++) {
            double value = position[e] - proposals_offset(p, offsets, e);
            double deviation = value - p->centres[e];
            p->centres[e] += deviation / (double)(k + 1);
            p->widths[e] += deviation * (value - p->centres[e]);
        }
    }
    for (size_t e = locals->first; e < end; e++)
        p->widths[e] = sqrt((p->widths[e] + locals->sd * locals->sd) / (double)count);
}

/* The slope of an element on its ridge, in the draws. */
static double fit_pull(const shrinkage_proposals *p, const local_scales *locals, size_t element,
                       const window *window) {
    size_t count = window_draw_count(window);
    double mean = 0, squares = LEAST_VARIANCE, products = 0;
    for (size_t k = 0; k < count; k++) {
        const double *position = window_position(window, k);
        local_offsets offsets = proposals_offsets(p->prior, locals, position);
        double deviation = offsets.ridge - mean;
        mean += deviation / (double)(k + 1);
        squares += deviation * (offsets.ridge - mean);
        products += offsets.ridge * (position[element] - offsets.shift - p->centres[element]);
    }
    return fmin(products / squares, 1);
}

/* Of too many raised scales, only the highest are pulled. */
static void fit_pulls(job *job, shrinkage_proposals *p, const window *window) {
    const regression *r = p->prior->regression;
    const local_scales *all = p->prior->locals.items, *end = all + p->prior->locals.count;
    double *totals = JOB_ZEROED_BLOCK(job, double, 2 * r->count), *sorted = totals + r->count;
    for (const local_scales *locals = all; locals < end; locals++) {
        vector_fill(p->pulls + locals->first, locals->count, 0);
        fit_locals(p, locals, window);
        for (size_t i = 0, e = locals->first; i < locals->count; i++, e++) {
            double rise = (p->centres[e] - locals->mean) / locals->sd;
            if (rise > LEAST_RISE && locals->coefficients[i] != NO_COEFFICIENT)
                totals[locals->coefficients[i]] += p->pulls[e] = rise;
        }
    }
    memcpy(sorted, totals, r->count * sizeof *sorted);
    double least = r->count > most_pulled(r)
                       ? gsl_stats_select(sorted, 1, r->count, r->count - 1 - most_pulled(r))
                       : 0;
    for (const local_scales *locals = all; locals < end; locals++)
        for (size_t i = 0, e = locals->first; i < locals->count; i++, e++)
            if (p->pulls[e] > 0) {
                double total = totals[locals->coefficients[i]];
                double pull =
                    fmax(p->pulls[e] / fmax(total, FULL_RISE), fit_pull(p, locals, e, window));
                p->pulls[e] = total > least ? pull : 0;
            }
    job_block_free(job, totals);
}

/* A predictor that seldom stands in for an active one is missed by warm-up, and then slow to give
 * way. The slightest pull makes it active, and so lets the two swap. */
static void pull_rivals(shrinkage_proposals *p) {
    size_t room = p->most_active - p->active_count;
    for (size_t k = 0; k < RIVALS * p->active_count && room > 0; k++) {
        size_t rival = nearest_to(p, k % p->active_count, false, RIVAL_CORRELATION);
        if (rival != SIZE_MAX) {
            p->pulls[p->prior->locals.items->first + rival] = SLIGHT_PULL;
            room--;
        }
    }
}

void proposals_fit(job *job, shrinkage_proposals *p, const window *window) {
    fit_globals(p, window);
    fit_pulls(job, p, window);
    choose_active(p);
    pull_rivals(p);
    for (size_t v = 0; v < p->prior->locals.count; v++)
        fit_locals(p, &p->prior->locals.items[v], window);
    choose_active(p);
}

void proposals_transfer(archive *archive, shrinkage_proposals *p) {
    for (size_t v = 0; v < p->prior->locals.count; v++) {
        const local_scales *locals = &p->prior->locals.items[v];
        for (size_t e = locals->first; e < locals->first + locals->count; e++) {
            archive_real_within(archive, &p->pulls[e], 0, 1);
            archive_real_within(archive, &p->centres[e], -DBL_MAX, DBL_MAX);
            archive_real_within(archive, &p->widths[e], DBL_MIN, INFINITY);
        }
    }
    archive_flag(archive, &p->rescales);
    archive_flag(archive, &p->is_dense);
    student_t_transfer(archive, &p->globals);
    if (archive->is_loading)
        archive_require(archive, choose_active(p));
}
