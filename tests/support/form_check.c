/* With x = J u + c for the latent elements x and the unknowns u, the form's gradient must be J'
 * times the model's, and its Hessian times d must be J' times the model's Hessian times J d. */
#include "tests/support/form_check.h"

#include "base/vector.h"
#include "runtime/marginal/partition.h"

typedef struct {
    job *job;
    const latent_form *form;
    double *factors;
} checker;

/* A vector by unknown, with the summed magnitudes of each element's terms. */
typedef struct {
    double *values, *sizes;
} tally;

static tally tally_new(const checker *c) {
    size_t count = c->form->unknown_count + 1;
    return (tally){JOB_ARRAY(c->job, double, count), JOB_ARRAY(c->job, double, count)};
}

static double coefficient(const checker *c, latent_entry entry) {
    if ((size_t)entry.unknown > c->form->unknown_count ||
        (size_t)entry.factor >= c->form->factor_count)
        job_fail(c->job, "an entry is out of range");
    return entry.number * c->factors[entry.factor];
}

static double row_value(const checker *c, const latent_rows *rows, size_t row, const double *u) {
    double sum = 0;
    for (size_t i = rows->starts[row]; i < rows->starts[row + 1]; i++)
        sum += coefficient(c, rows->entries[i]) * u[rows->entries[i].unknown];
    return sum;
}

static void add_row(const checker *c, const latent_rows *rows, size_t row, double scale, tally to) {
    for (size_t i = rows->starts[row]; i < rows->starts[row + 1]; i++) {
        double term = scale * coefficient(c, rows->entries[i]);
        to.values[rows->entries[i].unknown] += term;
        to.sizes[rows->entries[i].unknown] += fabs(term);
    }
}

/* The constant is 1 for a position, and 0 for a direction. */
static const double *to_unknowns(const checker *c, const double *x, double constant) {
    const latent_form *form = c->form;
    double *u = JOB_ARRAY(c->job, double, form->unknown_count + 1);
    u[form->unknown_count] = constant;
    for (size_t k = 0; k < form->unknown_count; k++) {
        double own = !form->elements.count, rest = own ? 0 : row_value(c, &form->elements, k, u);
        size_t own_count = !form->elements.count;
        for (size_t i = own ? 0 : form->elements.starts[k];
             form->elements.count && i < form->elements.starts[k + 1]; i++) {
            size_t unknown = (size_t)form->elements.entries[i].unknown;
            own += unknown == k ? coefficient(c, form->elements.entries[i]) : 0;
            own_count += unknown == k || (unknown > k && unknown < form->unknown_count);
        }
        if (own_count != 1)
            job_fail(c->job, "the elements are not triangular");
        u[k] = (x[form->latents[k]] - rest) / own;
    }
    return u;
}

/* The gradient if the direction is the point, and otherwise the Hessian times it. */
static tally differentiate(const checker *c, const double *u, const double *d, double *scratch) {
    const latent_form *form = c->form;
    tally sum = tally_new(c);
    for (size_t i = 0; i < form->product_count; i++) {
        latent_product p = form->products[i];
        double scale = coefficient(c, (latent_entry){0, p.factor, p.number});
        size_t left = (size_t)p.left, right = (size_t)p.right;
        add_row(c, &form->rows, left, scale * row_value(c, &form->rows, right, d), sum);
        add_row(c, &form->rows, right, scale * row_value(c, &form->rows, left, d), sum);
    }
    const latent_rows *rows = &form->predictors;
    size_t stride = vector_stride(rows->count);
    double *at = vectors_new(c->job, 3, stride), *slopes = at + stride, *bends = slopes + stride;
    for (size_t i = 0; i < rows->count; i++)
        at[i] = row_value(c, rows, i, u);
    form->differentiate(form, c->factors, at, slopes, bends, scratch);
    for (size_t i = 0; i < rows->count; i++)
        add_row(c, rows, i, d == u ? slopes[i] : bends[i] * row_value(c, rows, i, d), sum);
    return sum;
}

static double compare(const checker *c, tally got, const double *by_element) {
    const latent_form *form = c->form;
    tally want = tally_new(c);
    double worst = 0;
    for (size_t k = 0; k < form->unknown_count; k++)
        if (!isfinite(by_element[form->latents[k]]))
            return NAN;
        else if (form->elements.count)
            add_row(c, &form->elements, k, by_element[form->latents[k]], want);
        else
            want.values[k] = by_element[form->latents[k]];
    for (size_t k = 0; k < form->unknown_count; k++) {
        double error = fabs(got.values[k] - want.values[k]) / (1 + got.sizes[k] + want.sizes[k]);
        worst = isnan(error) ? INFINITY : fmax(worst, error);
    }
    return worst;
}

static void gradient_at(const model *model, workspace *work, const double *x, double *gradient) {
    double lp;
    if (model->log_density(work, x, &lp, gradient) != RUN_OK || !isfinite(lp))
        vector_fill(gradient, model->dimension, NAN);
}

static bool find_product(job *job, const model *model, workspace *work, const double *x,
                         const double *direction, double *product) {
    const double step = 1e-6;
    size_t count = model->dimension;
    if (model->hessian_product(work, x, direction, product) == RUN_OK &&
        vector_is_finite(product, count))
        return true;
    double *moved = JOB_ARRAY(job, double, 2 * count), *gradient = moved + count;
    vector_fill(product, count, 0);
    for (int side = -1; side <= 1; side += 2) {
        for (size_t i = 0; i < count; i++)
            moved[i] = x[i] + side * step * direction[i];
        gradient_at(model, work, moved, gradient);
        for (size_t i = 0; i < count; i++)
            product[i] += side * gradient[i] / (2 * step);
    }
    return false;
}

static void require_each_latent_once(const checker *c, const bool *is_hyper, size_t dimension) {
    size_t *counts = JOB_ARRAY(c->job, size_t, dimension);
    for (size_t k = 0; k < c->form->unknown_count; k++)
        counts[c->form->latents[k]]++;
    for (size_t i = 0; i < dimension; i++)
        if (counts[i] != !is_hyper[i])
            job_fail(c->job, "element %zu has %zu unknowns", i, counts[i]);
}

form_errors form_check(job *job, const model *model, const latent_form *form, const bool *is_hyper,
                       random_stream *random) {
    size_t count = model->dimension;
    double *x = JOB_ARRAY(job, double, 5 * count), *direction = x + count;
    double *hypers = direction + count, *gradient = hypers + count, *product = gradient + count;
    for (size_t i = 0; i < count; i++) {
        x[i] = 0.4 * random_normal(random);
        direction[i] = is_hyper[i] ? 0 : random_normal(random);
        hypers[i] = is_hyper[i] ? x[i] : NAN;
    }
    workspace *work = model->workspace_new(model);
    job_require_memory(job, work);
    gradient_at(model, work, x, gradient);
    form_errors errors = {NAN, NAN, find_product(job, model, work, x, direction, product)};
    model->workspace_free(work);

    checker c = {job, form, JOB_ARRAY(job, double, form->factor_count)};
    require_each_latent_once(&c, is_hyper, count);
    double *scratch = JOB_BLOCK(job, double, form->scratch_size);
    form->compute_factors(form, hypers, c.factors, scratch);
    const double *u = to_unknowns(&c, x, 1);
    errors.gradient = compare(&c, differentiate(&c, u, u, scratch), gradient);
    tally bent = differentiate(&c, u, to_unknowns(&c, direction, 0), scratch);
    errors.hessian = isnan(errors.gradient) ? NAN : compare(&c, bent, product);
    return errors;
}

const bool *form_check_hyperparameters(job *job, const model *model) {
    const partition *chosen = partition_new(job, model);
    bool *is_hyper = JOB_ARRAY(job, bool, model->dimension);
    for (size_t i = 0; i < chosen->hyper_count; i++)
        is_hyper[chosen->hypers[i]] = true;
    return is_hyper;
}
