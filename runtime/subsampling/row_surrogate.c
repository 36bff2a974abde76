/* One pass over the rows gives their slopes and curvatures by the inputs. The rest of the density
 * is cheap, so differences of its gradient carry those over to the position. */
#include "runtime/subsampling/row_surrogate.h"

#include "base/vector.h"

#include <lapacke.h>
#include <string.h>

enum { MOST_HALVINGS = 30, MOST_RIDGES = 40 };
#define DIFFERENCE 1e-6
#define FIRST_RIDGE 1e-4

row_surrogate_space row_surrogate_space_new(job *job, const rowwise_form *form) {
    size_t stride = vector_stride(form->rest->dimension);
    size_t dimension = form->rest->dimension - form->input_count;
    double *vectors = vectors_new(job, 2, stride);
    return (row_surrogate_space){form,
                                 dimension,
                                 row_reader_new(job, form),
                                 model_workspace_in_job(job, form->rest),
                                 vectors,
                                 vectors + stride,
                                 .inputs = vectors + stride + dimension};
}

static double evaluate_rest(row_surrogate_space *space) {
    if (space->stop && atomic_load_explicit(space->stop, memory_order_relaxed))
        return -INFINITY;
    double lp;
    run_status status =
        space->form->rest->log_density(space->work, space->position, &lp, space->gradient);
    return status == RUN_OK && isfinite(lp) ? lp : -INFINITY;
}

double row_surrogate_rest(row_surrogate_space *space, const double *position) {
    memcpy(space->position, position, space->dimension * sizeof *position);
    vector_fill(space->position + space->dimension, space->form->input_count, 0);
    return evaluate_rest(space);
}

double row_surrogate_density(row_surrogate_space *space, row_surrogate s, const double *position) {
    double lp = row_surrogate_rest(space, position);
    if (lp == -INFINITY)
        return lp;
    lp += s.quadratic ? quadratic_at(s.quadratic, space->inputs, NULL) : 0;
    lp += row_sums_add_terms(space->reader, s.rows, space->inputs);
    return isfinite(lp) ? lp : -INFINITY;
}

normal_fit normal_fit_new(job *job, const row_surrogate_space *space, double freedom) {
    size_t count = space->dimension;
    return (normal_fit){student_t_new(job, count, freedom),
                        .local = quadratic_new(job, space->form->input_count),
                        .slopes = JOB_ARRAY(job, double, count),
                        .precision = JOB_ARRAY(job, double, count *count),
                        .factor = JOB_ARRAY(job, double, count *count),
                        .step = JOB_ARRAY(job, double, count),
                        .trial = JOB_ARRAY(job, double, count)};
}

/* Sets the space's gradient to that of the rest plus the quadratic. */
static bool differentiate(row_surrogate_space *space, const quadratic *q, const double *position) {
    if (row_surrogate_rest(space, position) == -INFINITY)
        return false;
    quadratic_at(q, space->inputs, space->position + space->dimension);
    return evaluate_rest(space) > -INFINITY;
}

static bool expand_rows(row_surrogate_space *space, row_surrogate s, normal_fit *top) {
    quadratic *q = &top->local;
    double rest = row_surrogate_rest(space, top->shape.centre);
    if (rest == -INFINITY)
        return false;
    memcpy(q->centre, space->inputs, q->count * sizeof(double));
    vector_fill(q->slopes, q->count, 0);
    vector_fill(q->curvatures, q->count * q->stride, 0);
    q->value = 0;
    if (s.quadratic) {
        q->value = quadratic_at(s.quadratic, q->centre, q->slopes);
        memcpy(q->curvatures, s.quadratic->curvatures, q->count * q->stride * sizeof(double));
    }
    row_sums_add_polynomials(space->reader, s.rows, q);
    top->log_density = rest + q->value;
    return isfinite(top->log_density);
}

static bool measure(row_surrogate_space *space, normal_fit *top) {
    size_t count = space->dimension;
    const double *centre = top->shape.centre;
    if (!differentiate(space, &top->local, centre))
        return false;
    memcpy(top->slopes, space->gradient, count * sizeof(double));
    memcpy(top->trial, centre, count * sizeof(double));
    for (size_t j = 0; j < count; j++) {
        top->trial[j] += DIFFERENCE * fmax(fabs(centre[j]), 1);
        if (!differentiate(space, &top->local, top->trial))
            return false;
        for (size_t i = 0; i < count; i++)
            top->precision[j * count + i] =
                (top->slopes[i] - space->gradient[i]) / (top->trial[j] - centre[j]);
        top->trial[j] = centre[j];
    }
    return vector_is_finite(top->precision, count * count);
}

/* Sets the step, and returns how often a ridge had to be raised before the precision had a factor.
 */
static int solve(normal_fit *top) {
    size_t count = top->shape.count;
    int n = (int)count, ridges = 0;
    for (; ridges < MOST_RIDGES; ridges++) {
        double ridge = ridges ? ldexp(FIRST_RIDGE, 2 * ridges) : 0;
        memcpy(top->factor, top->precision, count * count * sizeof(double));
        for (size_t i = 0; i < count; i++)
            top->factor[i * count + i] +=
                ridge * (fabs(top->precision[i * count + i]) + FIRST_RIDGE);
        if (LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'U', n, top->factor, n) == 0)
            break;
    }
    memcpy(top->step, top->slopes, count * sizeof(double));
    LAPACKE_dpotrs_work(LAPACK_COL_MAJOR, 'U', n, 1, top->factor, n, top->step, n);
    return ridges;
}

static bool set_shape(normal_fit *top) {
    int n = (int)top->shape.count;
    return LAPACKE_dpotri_work(LAPACK_COL_MAJOR, 'U', n, top->factor, n) == 0 &&
           student_t_set_scale(&top->shape, top->factor);
}

static double try_step(row_surrogate_space *space, row_surrogate s, normal_fit *top, double size) {
    for (size_t i = 0; i < space->dimension; i++)
        top->trial[i] = top->shape.centre[i] + size * top->step[i];
    return row_surrogate_density(space, s, top->trial) - top->log_density;
}

bool row_surrogate_climb(row_surrogate_space *space, row_surrogate s, normal_fit *top,
                         double tolerance, int most_steps) {
    for (int steps = 0; steps < most_steps; steps++) {
        if (!expand_rows(space, s, top) || !measure(space, top))
            return false;
        int ridges = solve(top);
        double predicted = 0, gain = try_step(space, s, top, 1);
        for (size_t i = 0; i < space->dimension; i++)
            predicted += top->slopes[i] * top->step[i] / 2;
        bool is_at_top = ridges == 0 && fabs(gain - predicted) < tolerance;
        for (int halvings = 1; !is_at_top && !(gain > 0); halvings++) {
            if (halvings > MOST_HALVINGS)
                return false;
            gain = try_step(space, s, top, pow(0.4, halvings));
        }
        memcpy(top->shape.centre, top->trial, space->dimension * sizeof(double));
        top->log_density += gain;
        if (is_at_top)
            return set_shape(top);
    }
    return false;
}
