/* Every product of the form must be a square. One that names a single unknown serves as its prior,
 * and all the others are rows of data. Those must share one factor, and so must the entries of each
 * of their columns. The few terms that are not quadratic, such as a Student-t prior on an
 * intercept, are left out, for the kernel's Metropolis tests to put back. */
#include "runtime/shrinkage/regression.h"

#include "base/blas.h"
#include "base/vector.h"

#include <cblas.h>
#include <lapacke.h>
#include <string.h>

enum { MOST_OTHER_TERMS = 20, NO_FACTOR = -1 };
/* The design may have this many cells for each that is not zero, unless it is small. */
enum { MOST_CELLS_EACH = 8, FEW_CELLS = 1 << 18 };
/* BLAS does about this many operations in the time that a model takes for one. */
#define BLAS_SPEED 4.0
/* How much wider than the outcome a nearly flat prior is, in variance. */
#define FLATNESS 1e8

typedef struct {
    const latent_entry *first, *end;
} entry_range;

static entry_range entries_of(const latent_form *form, const latent_product *product) {
    const size_t *start = form->rows.starts + product->left;
    return (entry_range){form->rows.entries + start[0], form->rows.entries + start[1]};
}

/* Takes a square with so many constants as an unknown's prior, if it can be one. */
static bool take_prior(regression *r, const latent_product *product, long constant_count) {
    entry_range row = entries_of(r->form, product);
    if (row.end - row.first != 1 + constant_count)
        return false;
    const latent_entry *own = row.first, *other = row.end - 1;
    if ((size_t)own->unknown == r->count)
        own = other, other = row.first;
    if ((size_t)own->unknown == r->count ||
        (constant_count && ((size_t)other->unknown != r->count || other->factor != own->factor)))
        return false;
    regression_coefficient *c = &r->coefficients[own->unknown];
    if (c->prior_number != 0)
        return false;
    c->mean = constant_count ? -other->number / own->number : 0;
    c->prior_number = -2 * product->number * own->number * own->number;
    c->prior_factor = product->factor;
    c->prior_row_factor = own->factor;
    return true;
}

static bool share_factor(int32_t *shared, int32_t factor) {
    *shared = *shared == NO_FACTOR ? factor : *shared;
    return *shared == factor;
}

static bool has_shared_factors(regression *r, const latent_product *product) {
    entry_range row = entries_of(r->form, product);
    for (const latent_entry *e = row.first; e < row.end; e++)
        if (!share_factor((size_t)e->unknown == r->count
                              ? &r->outcome_factor
                              : &r->coefficients[e->unknown].column_factor,
                          e->factor))
            return false;
    return share_factor(&r->noise_factor, product->factor);
}

/* In a row of data that has one entry, the compiler may have merged the factors of its column and
 * of the noise. The factors' values at an arbitrary position show that. */
static bool has_merged_factors(const regression *r, const latent_product *product,
                               const double *factors) {
    entry_range row = entries_of(r->form, product);
    if (row.end - row.first != 1 || (size_t)row.first->unknown == r->count ||
        product->factor == r->noise_factor)
        return false;
    int32_t column = r->coefficients[row.first->unknown].column_factor;
    if (column == NO_FACTOR)
        return false;
    double ratio = factors[row.first->factor] / factors[column];
    return fabs(ratio * ratio * factors[product->factor] / factors[r->noise_factor] - 1) < 1e-12;
}

/* A row of data may name one unknown too, so those with the longest row's factor are taken last. */
static void take_priors(regression *r, const double *factors, bool *is_prior) {
    const latent_form *form = r->form;
    for (int pass = 0; pass < 3; pass++)
        for (size_t k = 0; k < form->product_count; k++)
            if (!is_prior[k] && (pass > 0 || form->products[k].factor != r->noise_factor) &&
                !has_merged_factors(r, &form->products[k], factors))
                is_prior[k] = take_prior(r, &form->products[k], pass == 2);
}

/* Flags the priors, and counts the other rows. */
static bool sort_products(regression *r, const double *factors, bool *is_prior) {
    const latent_form *form = r->form;
    const latent_product *longest = NULL;
    long most = 0;
    for (const latent_product *p = form->products; p < form->products + form->product_count; p++) {
        entry_range row = entries_of(form, p);
        if (p->left != p->right || !(p->number < 0) ||
            (row.end - row.first > 2 && !has_shared_factors(r, p)))
            return false;
        if (row.end - row.first > most) {
            most = row.end - row.first;
            longest = p;
        }
    }
    if (!longest)
        return false;
    share_factor(&r->noise_factor, longest->factor);
    take_priors(r, factors, is_prior);
    for (size_t k = 0; k < form->product_count; k++) {
        if (!is_prior[k] && !has_merged_factors(r, &form->products[k], factors) &&
            !has_shared_factors(r, &form->products[k]))
            return false;
        r->rows += !is_prior[k];
    }
    share_factor(&r->outcome_factor, LATENT_UNIT_FACTOR);
    size_t flat_count = 0;
    for (regression_coefficient *c = r->coefficients; c < r->coefficients + r->count; c++) {
        /* A prior's mean is taken off the outcome once and for all. */
        if (!share_factor(&c->column_factor, r->outcome_factor) && c->mean != 0)
            return false;
        flat_count += c->prior_number == 0;
    }
    return r->rows > 0 && form->predictors.count <= flat_count;
}

static void fill_design(job *job, regression *r, const bool *is_prior) {
    r->stride = vector_stride(r->rows);
    r->design = JOB_ZEROED_BLOCK(job, double, (r->count + 1) * r->stride);
    r->outcome = r->design + r->count * r->stride;
    for (size_t k = 0, i = 0; k < r->form->product_count; k++) {
        if (is_prior[k])
            continue;
        entry_range row = entries_of(r->form, &r->form->products[k]);
        double weight = sqrt(-2 * r->form->products[k].number);
        for (const latent_entry *e = row.first; e < row.end; e++)
            r->design[(size_t)e->unknown * r->stride + i] +=
                ((size_t)e->unknown == r->count ? -weight : weight) * e->number;
        i++;
    }
    for (size_t j = 0; j < r->count; j++)
        vector_add_scaled(r->outcome, -r->coefficients[j].mean, regression_column(r, j), r->stride);
}

/* The triangle of a QR factorisation gives every residual the same length. */
static void compress_rows(job *job, regression *r) {
    size_t columns = r->count + 1, stride = vector_stride(columns), room = 64 * columns;
    double *work = JOB_BLOCK(job, double, columns + room);
    LAPACKE_dgeqrf_work(LAPACK_COL_MAJOR, (int)r->rows, (int)columns, r->design, (int)r->stride,
                        work, work + columns, (int)room);
    double *triangle = vectors_new(job, columns, stride);
    for (size_t j = 0; j < columns; j++)
        memcpy(triangle + j * stride, regression_column(r, j), (j + 1) * sizeof *triangle);
    job_block_free(job, work);
    job_block_free(job, r->design);
    r->design = triangle;
    r->outcome = triangle + r->count * stride;
    r->rows = columns;
    r->stride = stride;
}

/* Returns false if a coefficient has neither data nor a normal prior. */
static bool measure_columns(regression *r) {
    for (size_t j = 0; j < r->count; j++) {
        regression_coefficient *c = &r->coefficients[j];
        const double *column = regression_column(r, j);
        c->spread = c->square = vector_dot(column, column, r->stride);
        if (c->square == 0 && c->prior_number == 0)
            return false;
        c->is_free = c->square > 0 && c->column_factor == r->outcome_factor &&
                     c->prior_factor == LATENT_UNIT_FACTOR &&
                     c->prior_row_factor == LATENT_UNIT_FACTOR;
    }
    for (size_t k = 0; k < r->count; k++)
        for (size_t j = 0; j < r->count && r->coefficients[k].is_free; j++) {
            regression_coefficient *c = &r->coefficients[j];
            double dot = vector_dot(regression_column(r, j), regression_column(r, k), r->stride);
            c->spread = fmin(c->spread, fmax(c->square - dot * dot / r->coefficients[k].square, 0));
        }
    return true;
}

double regression_cost(size_t rows, size_t count) {
    double n = (double)MIN(rows, count + 1);
    return n * n * ((double)count + 2 * n) / BLAS_SPEED;
}

const regression *regression_find(job *job, const latent_form *form, const double *position,
                                  double most_cost) {
    if (form->elements.count > 0 || form->predictors.count > MOST_OTHER_TERMS)
        return NULL;
    regression *r =
        JOB_KEEP(job, (regression){form, .count = form->unknown_count, .noise_factor = NO_FACTOR,
                                   .outcome_factor = NO_FACTOR});
    r->coefficients = JOB_ARRAY(job, regression_coefficient, r->count);
    for (size_t j = 0; j < r->count; j++)
        r->coefficients[j] = (regression_coefficient){form->latents[j], .column_factor = NO_FACTOR};
    bool *is_prior = JOB_ARRAY(job, bool, form->product_count);
    double *factors = vectors_new(job, 1, regression_scratch_size(r));
    form->compute_factors(form, position, factors, factors + form->factor_count);
    if (!sort_products(r, factors, is_prior) || regression_cost(r->rows, r->count) > most_cost ||
        r->rows * r->count > MAX(FEW_CELLS, MOST_CELLS_EACH * form->rows.starts[form->rows.count]))
        return NULL;
    blas_require(job);
    fill_design(job, r, is_prior);
    if (r->rows > r->count + 1)
        compress_rows(job, r);
    if (!measure_columns(r))
        return NULL;
    r->flat_square = FLATNESS * (1 + vector_dot(r->outcome, r->outcome, r->stride));
    return r;
}

regression_scales regression_scales_new(job *job, const regression *r) {
    return (regression_scales){vectors_new(job, 1, r->count), vectors_new(job, 1, r->count), 0};
}

regression_state regression_state_new(job *job, const regression *r) {
    return (regression_state){regression_scales_new(job, r), vectors_new(job, 1, r->count),
                              vectors_new(job, 1, r->stride)};
}

void regression_state_load(const regression *r, const double *position, regression_state *state,
                           double *scratch) {
    regression_compute_scales(r, position, &state->scales, scratch);
    regression_read(r, &state->scales, position, state->b);
    regression_residual(r, state->b, state->residual);
}

void regression_state_copy(const regression *r, regression_state *to,
                           const regression_state *from) {
    memcpy(to->scales.variances, from->scales.variances, r->count * sizeof(double));
    memcpy(to->scales.stretches, from->scales.stretches, r->count * sizeof(double));
    to->scales.noise = from->scales.noise;
    memcpy(to->b, from->b, r->count * sizeof(double));
    /* The padding too, or a NaN from one refused move would spoil every later sum. */
    memcpy(to->residual, from->residual, r->stride * sizeof(double));
}

void regression_compute_scales(const regression *r, const double *position,
                               regression_scales *scales, double *scratch) {
    const double *factors = scratch;
    r->form->compute_factors(r->form, position, scratch, scratch + r->form->factor_count);
    double unit = 1 / factors[r->outcome_factor];
    scales->noise = unit * unit / factors[r->noise_factor];
    for (size_t j = 0; j < r->count; j++) {
        const regression_coefficient *c = &r->coefficients[j];
        double stretch =
            c->column_factor == r->outcome_factor ? 1 : factors[c->column_factor] * unit;
        double root = factors[c->prior_row_factor];
        scales->stretches[j] = stretch;
        scales->variances[j] =
            c->prior_number == 0
                ? r->flat_square / c->square
                : stretch * stretch / (c->prior_number * factors[c->prior_factor] * root * root);
    }
}

void regression_read(const regression *r, const regression_scales *scales, const double *position,
                     double *b) {
    for (size_t j = 0; j < r->count; j++) {
        const regression_coefficient *c = &r->coefficients[j];
        b[j] = scales->stretches[j] * (position[c->element] - c->mean);
    }
}

void regression_write(const regression *r, const regression_scales *scales, const double *b,
                      double *position) {
    for (size_t j = 0; j < r->count; j++) {
        const regression_coefficient *c = &r->coefficients[j];
        position[c->element] = c->mean + b[j] / scales->stretches[j];
    }
}

void regression_residual(const regression *r, const double *b, double *residual) {
    memcpy(residual, r->outcome, r->stride * sizeof *residual);
    cblas_dgemv(CblasColMajor, CblasNoTrans, (int)r->rows, (int)r->count, -1, r->design,
                (int)r->stride, b, 1, 1, residual, 1);
}

double regression_log_density(const regression *r, const regression_scales *scales, const double *b,
                              const double *residual) {
    double squares = vector_dot(residual, residual, r->stride) / scales->noise;
    log_sum precisions = {-(double)r->rows * log(scales->noise), 1};
    for (size_t j = 0; j < r->count; j++) {
        double precision = 1 / scales->variances[j];
        squares += b[j] * b[j] * precision;
        log_sum_add(&precisions, scales->stretches[j] * scales->stretches[j] * precision);
    }
    return 0.5 * (log_sum_total(precisions) - squares);
}
