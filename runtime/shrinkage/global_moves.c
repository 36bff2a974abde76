/* With the bulk integrated out, the outcome has the covariance noise I + X D X', whose size is the
 * number of rows. The global scales multiply all of a variable's variances alike, or nearly so
 * under a slab. So X D X' is formed once, with the global scales at their mean, and a step only
 * rescales and factors it (Johndrow, Orenstein and Bhattacharya, JMLR 2020). The active
 * coefficients keep their own variances, and are integrated out in turn. All are then drawn as by
 * Bhattacharya, Chakraborty and Mallick (Biometrika 2016).
 *
 * Under a heavy-tailed prior most coefficients are too faint to matter. Those are left out of
 * X D X', and only stretch with their priors. The sweeps redraw them.
 *
 * A step carries the local scales along a line, which keeps volume. X D X' and the choice of the
 * faint are the same from any point that steps can reach. So the whole move is reversible for one
 * surrogate, and a Metropolis test on what the model's density has in excess of that makes it
 * exact. */
#include "runtime/shrinkage/global_moves.h"

#include <cblas.h>
#include <lapacke.h>
#include <string.h>

/* The shares of steps that draw from a t distribution like the warm-up's draws, and that leap along
 * one scale, by up to so much. The rest are a random walk. */
#define INDEPENDENT_SHARE 0.65
#define LEAP_SHARE 0.1
#define LONGEST_LEAP 8.0
/* The most Fisher information on a global scale's logarithm that the faint may add by being held.
 */
#define FAINT_INFORMATION 3.0
/* Columns that are scaled at a time, to stay in the cache. */
enum { PANEL = 128 };
enum { STEPS = 4 };

/* The surrogate at one setting of the global scales. */
typedef struct {
    point point;
    regression_scales scales;
    double *bulk_root;   /* The Cholesky factor L of that covariance. */
    double *whitened;    /* L^-1 times the active columns and then the outcome. */
    double *active_root; /* The factor of those columns' products, with the priors added. */
    double ratios[MOST_LOCAL_VARIABLES]; /* Of the bulk's variances to the reference's. */
    double log_prior, log_density;
} setting;

struct global_mover {
    const shrinkage_proposals *proposals;
    const regression *r;
    setting settings[2];
    regression_scales reference;
    double *products; /* X D X' for each variable of local scales. */
    bool *is_faint;
    double *faint;      /* The faint coefficients, as they would be at the reference. */
    double *faint_fits; /* The design times those, for each variable. */
    double *panel, *b, *residual, *noise, *scratch;
};

global_mover *global_mover_new(job *job, const shrinkage_proposals *proposals, const chain *chain) {
    const regression *r = proposals->prior->regression;
    size_t most = proposals->most_active + 1;
    global_mover *m = JOB_NEW(job, global_mover);
    *m = (global_mover){proposals,
                        r,
                        .reference = regression_scales_new(job, r),
                        .products =
                            vectors_new(job, proposals->prior->locals.count * r->rows, r->stride),
                        .panel = vectors_new(job, PANEL, r->stride),
                        .b = vectors_new(job, 1, r->count),
                        .residual = vectors_new(job, 1, r->stride),
                        .noise = vectors_new(job, 1, MAX(r->stride, most)),
                        .scratch = vectors_new(job, 1, regression_scratch_size(r))};
    m->is_faint = JOB_ARRAY(job, bool, r->count + CACHE_LINE);
    m->faint = vectors_new(job, 1, r->count);
    m->faint_fits = vectors_new(job, proposals->prior->locals.count, r->stride);
    for (setting *s = m->settings; s < m->settings + COUNT_OF(m->settings); s++)
        *s = (setting){{.position = vectors_new(job, 1, chain->stride)},
                       regression_scales_new(job, r),
                       .bulk_root = vectors_new(job, r->rows, r->stride),
                       .whitened = vectors_new(job, most, r->stride),
                       .active_root = vectors_new(job, most, most)};
    return m;
}

static bool is_in_bulk(const shrinkage_proposals *p, size_t coefficient, size_t variable) {
    return p->places[coefficient] == NO_COEFFICIENT && p->owners[coefficient] == variable;
}

VECTORISED static void form_product(global_mover *m, size_t variable) {
    const regression *r = m->r;
    double *product = m->products + variable * r->rows * r->stride;
    vector_fill(product, r->rows * r->stride, 0);
    for (size_t j = 0; j < r->count;) {
        size_t count = 0;
        for (; j < r->count && count < PANEL; j++) {
            if (!is_in_bulk(m->proposals, j, variable) || m->is_faint[j])
                continue;
            double sd = sqrt(m->reference.variances[j]), *scaled = m->panel + count++ * r->stride;
            for (size_t i = 0; i < r->stride; i += VECTOR_LANES)
                LANES(scaled, i) = sd * LANES(regression_column(r, j), i);
        }
        cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, (int)r->rows, (int)count, 1, m->panel,
                    (int)r->stride, 1, product, (int)r->stride);
    }
}

static void form_products(global_mover *m) {
    for (size_t v = 0; v < m->proposals->prior->locals.count; v++)
        form_product(m, v);
}

static void set_reference(global_mover *m, const double *position) {
    double *carried = m->settings[1].point.position;
    proposals_carry(m->proposals, position, m->proposals->globals.centre, carried);
    regression_compute_scales(m->r, carried, &m->reference, m->scratch);
}

static void choose_faint(global_mover *m) {
    const shrinkage_proposals *p = m->proposals;
    double limit = p->rescales ? 1 : 0, total = INFINITY;
    while (total > FAINT_INFORMATION) {
        limit *= 0.7;
        total = 0;
        for (size_t j = 0; j < m->r->count; j++) {
            double signal = regression_signal(m->r, &m->reference, j);
            m->is_faint[j] = p->places[j] == NO_COEFFICIENT && signal < limit;
            total += m->is_faint[j] ? signal : 0;
        }
    }
}

/* Makes a variable's variances in the bulk one multiple of the reference's, and returns that. */
static double rescale_bulk(const global_mover *m, size_t variable, double *variances) {
    log_sum ratios = {0, 1};
    size_t count = 0;
    for (size_t j = 0; j < m->r->count; j++)
        if (is_in_bulk(m->proposals, j, variable)) {
            log_sum_add(&ratios, variances[j] / m->reference.variances[j]);
            count++;
        }
    double ratio = count ? exp(log_sum_total(ratios) / (double)count) : 0;
    for (size_t j = 0; j < m->r->count; j++)
        if (is_in_bulk(m->proposals, j, variable))
            variances[j] = ratio * m->reference.variances[j];
    return ratio;
}

VECTORISED static bool factor_bulk(const global_mover *m, setting *s) {
    size_t rows = m->r->rows, stride = m->r->stride;
    for (size_t v = 0; v < m->proposals->prior->locals.count; v++) {
        double ratio = s->ratios[v];
        const double *product = m->products + v * rows * stride;
        for (size_t c = 0; c < rows; c++)
            for (size_t i = c * stride + c - c % VECTOR_LANES; i < (c + 1) * stride;
                 i += VECTOR_LANES)
                LANES(s->bulk_root, i) =
                    ratio * LANES(product, i) + (v ? LANES(s->bulk_root, i) : (lanes){0});
    }
    for (size_t i = 0; i < rows; i++)
        s->bulk_root[i * stride + i] += s->scales.noise;
    return LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', (int)rows, s->bulk_root, (int)stride) == 0;
}

/* With the outcome as a last column, the factor's last row is the active coefficients' whitened
 * mean, and then the length of the residual. One is added to its square, to keep it positive. */
static bool factor_active(const global_mover *m, setting *s) {
    const regression *r = m->r;
    const shrinkage_proposals *p = m->proposals;
    size_t size = p->active_count + 1;
    for (size_t a = 0; a < size; a++)
        memcpy(s->whitened + a * r->stride,
               a < p->active_count ? regression_column(r, p->active[a]) : r->outcome,
               r->stride * sizeof(double));
    for (size_t v = 0; v < p->prior->locals.count; v++)
        vector_add_scaled(s->whitened + p->active_count * r->stride, -sqrt(s->ratios[v]),
                          m->faint_fits + v * r->stride, r->stride);
    cblas_dtrsm(CblasColMajor, CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, (int)r->rows,
                (int)size, 1, s->bulk_root, (int)r->stride, s->whitened, (int)r->stride);
    cblas_dsyrk(CblasColMajor, CblasLower, CblasTrans, (int)size, (int)r->rows, 1, s->whitened,
                (int)r->stride, 0, s->active_root, (int)size);
    for (size_t a = 0; a < size; a++)
        s->active_root[a * size + a] +=
            a < p->active_count ? 1 / s->scales.variances[p->active[a]] : 1;
    return LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', (int)size, s->active_root, (int)size) == 0;
}

/* Sets the scales and their prior from the setting's position. Returns whether that is finite. */
static bool set_scales(global_mover *m, chain *chain, setting *s) {
    const regression *r = m->r;
    const shrinkage_proposals *p = m->proposals;
    regression_compute_scales(r, s->point.position, &s->scales, m->scratch);
    s->log_prior = scale_prior_evaluate(r, &s->scales, chain, &s->point);
    if (!isfinite(s->log_prior))
        return false;
    if (!p->rescales)
        memcpy(m->reference.variances, s->scales.variances, r->count * sizeof(double));
    for (size_t v = 0; v < p->prior->locals.count; v++)
        s->ratios[v] = rescale_bulk(m, v, s->scales.variances);
    return true;
}

static void hold_faint(global_mover *m, const setting *s) {
    const regression *r = m->r;
    vector_fill(m->faint_fits, m->proposals->prior->locals.count * r->stride, 0);
    for (size_t j = 0; j < r->count; j++) {
        if (!m->is_faint[j])
            continue;
        size_t v = m->proposals->owners[j];
        m->faint[j] = m->b[j] / sqrt(s->ratios[v]);
        cblas_daxpy((int)r->rows, m->faint[j], regression_column(r, j), 1,
                    m->faint_fits + v * r->stride, 1);
    }
}

/* Integrates the coefficients out, given the setting's scales, and returns whether the density is
 * finite. */
static bool integrate(global_mover *m, setting *s) {
    const regression *r = m->r;
    const shrinkage_proposals *p = m->proposals;
    if (!p->rescales)
        form_products(m);
    if (!factor_bulk(m, s) || !factor_active(m, s))
        return false;
    size_t size = p->active_count + 1;
    log_sum roots = {0, 1};
    for (size_t i = 0; i < r->rows; i++)
        log_sum_add(&roots, s->bulk_root[i * r->stride + i]);
    for (size_t a = 0; a < p->active_count; a++)
        log_sum_add(&roots, s->active_root[a * size + a] * sqrt(s->scales.variances[p->active[a]]));
    double length = s->active_root[size * size - 1];
    s->log_density = s->log_prior - log_sum_total(roots) - 0.5 * length * length;
    return isfinite(s->log_density);
}

/* Overwrites the global scales, and returns the log of the reverse proposal's density over this
 * one's. Walks and leaps have lengths of many sizes, so some suit wherever the chain is. */
static double propose(const shrinkage_proposals *p, random_stream *random, double *globals) {
    size_t count = p->prior->global_count;
    double kind = random_uniform(random), z[MOST_GLOBAL_SCALES];
    if (kind < LEAP_SHARE) {
        size_t g = random_below(random, count);
        double length = LONGEST_LEAP * exp(-3 * random_uniform(random));
        globals[g] += length * (2 * random_uniform(random) - 1);
        return 0;
    }
    if (kind > 1 - INDEPENDENT_SHARE) {
        double before = student_t_log_density(&p->globals, globals, z);
        student_t_draw(&p->globals, random, globals);
        return before - student_t_log_density(&p->globals, globals, z);
    }
    double size = 2 * exp(-1.5 * random_uniform(random)) / sqrt((double)count);
    random_fill_normal(random, z, count);
    student_t_step(&p->globals, globals, size, z, globals);
    return 0;
}

static void draw_coefficients(global_mover *m, const setting *s, random_stream *random) {
    const regression *r = m->r;
    const shrinkage_proposals *p = m->proposals;
    size_t size = p->active_count + 1;
    random_fill_normal(random, m->b, r->count);
    for (size_t a = 0; a < p->active_count; a++)
        m->noise[a] = m->b[p->active[a]] + s->active_root[a * size + size - 1];
    cblas_dtrsv(CblasColMajor, CblasLower, CblasTrans, CblasNonUnit, (int)p->active_count,
                s->active_root, (int)size, m->noise, 1);
    for (size_t j = 0; j < r->count; j++)
        if (m->is_faint[j])
            m->b[j] = sqrt(s->ratios[p->owners[j]]) * m->faint[j];
        else if (p->places[j] == NO_COEFFICIENT)
            m->b[j] *= sqrt(s->scales.variances[j]);
        else
            m->b[j] = m->noise[p->places[j]];
    /* The bulk is a draw from its prior, corrected by the residual of an outcome drawn with it. */
    regression_residual(r, m->b, m->residual);
    random_fill_normal(random, m->noise, r->rows);
    cblas_daxpy((int)r->rows, sqrt(s->scales.noise), m->noise, 1, m->residual, 1);
    for (int side = 0; side < 2; side++)
        cblas_dtrsv(CblasColMajor, CblasLower, side ? CblasTrans : CblasNoTrans, CblasNonUnit,
                    (int)r->rows, s->bulk_root, (int)r->stride, m->residual, 1);
    for (size_t j = 0; j < r->count; j++)
        if (p->places[j] == NO_COEFFICIENT && !m->is_faint[j])
            m->b[j] += s->scales.variances[j] *
                       cblas_ddot((int)r->rows, regression_column(r, j), 1, m->residual, 1);
}

static double excess_at(global_mover *m, const setting *s, double lp) {
    regression_residual(m->r, m->b, m->residual);
    return lp - s->log_prior - regression_log_density(m->r, &s->scales, m->b, m->residual);
}

static setting *take_steps(global_mover *m, chain *chain) {
    const scale_prior *prior = m->proposals->prior;
    setting *now = &m->settings[0], *next = &m->settings[1];
    for (int step = 0; step < STEPS && prior->global_count > 0; step++) {
        double globals[MOST_GLOBAL_SCALES];
        for (size_t g = 0; g < prior->global_count; g++)
            globals[g] = now->point.position[prior->globals[g]];
        double log_ratio = propose(m->proposals, &chain->random, globals);
        proposals_carry(m->proposals, now->point.position, globals, next->point.position);
        if (set_scales(m, chain, next) && integrate(m, next) &&
            log(random_uniform(&chain->random)) <
                log_ratio + next->log_density - now->log_density) {
            setting *spare = now;
            now = next;
            next = spare;
        }
    }
    return now;
}

bool global_mover_move(global_mover *m, chain *chain) {
    const shrinkage_proposals *p = m->proposals;
    point *here = chain->here, *next = chain_spare_point(chain, chain_point_bit(chain, here));
    size_t bytes = chain->stride * sizeof(double);
    setting *s = &m->settings[0];
    set_reference(m, here->position);
    choose_faint(m);
    if (p->rescales)
        form_products(m);
    memcpy(s->point.position, here->position, bytes);
    if (!set_scales(m, chain, s))
        return false;
    regression_read(m->r, &s->scales, here->position, m->b);
    double before = excess_at(m, s, here->lp);
    hold_faint(m, s);
    if (!integrate(m, s))
        return false;

    s = take_steps(m, chain);
    draw_coefficients(m, s, &chain->random);
    memcpy(next->position, s->point.position, bytes);
    regression_write(m->r, &s->scales, m->b, next->position);
    chain_try_density(chain, next);
    double after = excess_at(m, s, next->lp);
    if (!isfinite(after) || !(log(random_uniform(&chain->random)) < after - before))
        return false;
    chain->here = next;
    return true;
}

double global_mover_misfit(global_mover *m, const double *position) {
    regression_scales *rescaled = &m->settings[0].scales;
    double *variances = m->b, misfit = 0;
    set_reference(m, position);
    regression_compute_scales(m->r, position, rescaled, m->scratch);
    memcpy(variances, rescaled->variances, m->r->count * sizeof *variances);
    for (size_t v = 0; v < m->proposals->prior->locals.count; v++)
        rescale_bulk(m, v, rescaled->variances);
    for (size_t j = 0; j < m->r->count; j++) {
        double ratio = variances[j] / rescaled->variances[j];
        misfit += 0.5 * (ratio - 1 - log(ratio));
    }
    return misfit;
}
