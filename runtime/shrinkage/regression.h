/* A latent form, read as a linear regression. Given the scales,
 *
 *     outcome ~ normal(design * b, sqrt(noise)),    b[j] ~ normal(0, sqrt(variances[j])),
 *
 * where b[j] = stretches[j] * (its element of the position - its mean). The design is constant, so
 * centred and non-centred spellings give the same regression. */
#pragma once

#include "runtime/model/latent_form.h"

typedef struct {
    size_t element;
    double mean;
    int32_t column_factor;
    /* The element's prior precision is the number, times the first factor, times the square of the
     * second. A prior that is not normal has the number 0, and is taken to be nearly flat. */
    double prior_number;
    int32_t prior_factor, prior_row_factor;
    bool is_free;  /* Its prior reads no scale, as an intercept's does not. */
    double square; /* Of its column. */
    double spread; /* What is left of that once the nearest free column is projected out. */
} regression_coefficient;

typedef struct {
    const latent_form *form;
    regression_coefficient *coefficients;
    size_t count;
    size_t rows, stride; /* More rows than columns are rotated into as many as the columns. */
    double *design;      /* By columns, each a padded vector. */
    double *outcome;     /* The column after the last. */
    int32_t noise_factor, outcome_factor;
    double flat_square; /* The variance of a nearly flat prior, times the square of its column. */
} regression;

/* What the scales at one position make of it. */
typedef struct {
    double *variances, *stretches;
    double noise;
} regression_scales;

/* What the cheap moves hand on to each other of the chain's point. */
typedef struct {
    regression_scales scales;
    double *b, *residual;
} regression_state;

/* Returns NULL if the form is no such regression, or if an iteration on it would take more than so
 * many operations. The position should be nothing special. */
const regression *regression_find(job *job, const latent_form *form, const double *position,
                                  double most_cost);

/* The operations in the dense algebra of one iteration. */
double regression_cost(size_t rows, size_t count);

/* The compiler may have rotated the rows too, so their number before that is not known. */
static inline bool regression_is_tall(const regression *r) {
    return r->rows == r->count + 1;
}

static inline const double *regression_column(const regression *r, size_t coefficient) {
    return r->design + coefficient * r->stride;
}

regression_scales regression_scales_new(job *job, const regression *r);

regression_state regression_state_new(job *job, const regression *r);
void regression_state_load(const regression *r, const double *position, regression_state *state,
                           double *scratch);
void regression_state_copy(const regression *r, regression_state *to, const regression_state *from);

static inline size_t regression_scratch_size(const regression *r) {
    return r->form->factor_count + r->form->scratch_size;
}

void regression_compute_scales(const regression *r, const double *position,
                               regression_scales *scales, double *scratch);

/* A coefficient's prior variance over the variance with which the data alone would measure it. */
static inline double regression_signal(const regression *r, const regression_scales *scales,
                                       size_t coefficient) {
    return scales->variances[coefficient] * r->coefficients[coefficient].spread / scales->noise;
}

/* Between the coefficients and the position's latent elements. */
void regression_read(const regression *r, const regression_scales *scales, const double *position,
                     double *b);
void regression_write(const regression *r, const regression_scales *scales, const double *b,
                      double *position);

/* Sets the outcome less the design times b. */
void regression_residual(const regression *r, const double *b, double *residual);

/* The log density of the outcome and the latent elements, up to a constant. The residual is that
 * of b. */
double regression_log_density(const regression *r, const regression_scales *scales, const double *b,
                              const double *residual);

/* A sum of logarithms that seldom takes one. It starts as {0, 1}. */
typedef struct {
    double sum, product;
} log_sum;

static inline void log_sum_add(log_sum *logs, double x) {
    logs->product *= x;
    if (!(logs->product > 1e-100 && logs->product < 1e100))
        *logs = (log_sum){logs->sum + log(logs->product), 1};
}

static inline double log_sum_total(log_sum logs) {
    return logs.sum + log(logs.product);
}
