#include "tests/support/compiling.h"

#include "tests/support/testing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    test_model *m;
    compile_options options;
} opening;

static void compile(void *argument) {
    opening *o = argument;
    test_model *m = o->m;
    m->compiled = compile_model(m->job, &o->options);
    m->model = compiled_as_model(m->compiled);
    m->gradient = JOB_ARRAY(m->job, double, m->model->dimension + 1);
    m->row = JOB_ARRAY(m->job, double, m->model->output_count + 1);
}

static const char *write_data(job *job, const char *data) {
    const char *suffix = data[0] == '{' ? ".json" : ".csv";
    char *path = job_format(job, "%s/data-XXXXXX%s", P_tmpdir, suffix);
    int file = mkstemps(path, (int)strlen(suffix));
    assert_true(file >= 0);
    assert_int_equal(write(file, data, strlen(data)), strlen(data));
    close(file);
    return path;
}

test_model *compiling_open(const char *name, const char *program, const char *data) {
    job *job = job_new();
    assert_non_null(job);
    test_model *m = JOB_NEW(job, test_model);
    m->job = job;
    source *text = JOB_NEW(job, source);
    *text =
        (source){.path = name, .text = job_format(job, "%s", program), .length = strlen(program)};
    const char **path = JOB_NEW(job, const char *);
    *path = data ? write_data(job, data) : NULL;
    opening o = {m, {.source = text, .seed = 1, .needs_output = true}};
    o.options.data = (data_options){.paths = path, .path_count = data != NULL};
    if (job_run(job, compile, &o))
        m->work = m->model->workspace_new(m->model);
    else
        m->error = job_error(job);
    if (data)
        unlink(*path);
    return m;
}

test_model *compiling_require(const char *name, const char *program, const char *data) {
    test_model *m = compiling_open(name, program, data);
    if (m->error)
        fail_msg("%s", m->error);
    return m;
}

void compiling_close(test_model *m) {
    if (m->work)
        m->model->workspace_free(m->work);
    job_free(m->job);
}

run_status compiling_density(test_model *m, const double *position) {
    return compiled_log_density(m->work, position, &m->lp, &m->lp_jacobian, m->gradient);
}

run_status compiling_output(test_model *m, const double *position) {
    random_stream random = random_seeded(1, 1, RANDOM_OUTPUT);
    return m->model->write_output(m->work, position, &random, m->row);
}

const double *compiling_values(const test_model *m, const char *name) {
    for (size_t i = 0; i < m->model->variable_count; i++)
        if (strcmp(m->model->variables[i].name, name) == 0)
            return m->row + m->model->variables[i].offset;
    fail_msg("there is no variable '%s'", name);
    return NULL;
}

static double density_at(test_model *m, const double *position) {
    if (compiling_density(m, position) != RUN_OK)
        fail_msg("%s", m->model->explain(m->work));
    return m->lp_jacobian;
}

void compiling_check_gradient(test_model *m, const double *position, double tolerance) {
    const double step = 1e-5;
    size_t dimension = m->model->dimension;
    double *moved = job_copy(m->job, position, dimension, sizeof *moved);
    double *slopes = JOB_ARRAY(m->job, double, dimension);
    for (size_t i = 0; i < dimension; i++) {
        moved[i] = position[i] + step;
        double above = density_at(m, moved);
        moved[i] = position[i] - step;
        slopes[i] = (above - density_at(m, moved)) / (2 * step);
        moved[i] = position[i];
    }
    density_at(m, position);
    for (size_t i = 0; i < dimension; i++)
        assert_near(m->gradient[i], slopes[i], tolerance * (1 + fabs(slopes[i])));
}

/* Gives NaN where the model refuses either side. The mean of the two gradients follows. */
static const double *difference_gradient(job *job, const model *model, workspace *work,
                                         const double *position, const double *direction,
                                         double step) {
    size_t count = model->dimension;
    double *result = JOB_ARRAY(job, double, 4 * count), *moved = result + 2 * count;
    double *gradient = moved + count, lp;
    for (int side = -1; side <= 1; side += 2) {
        for (size_t i = 0; i < count; i++)
            moved[i] = position[i] + side * step * direction[i];
        bool is_valid = model->log_density(work, moved, &lp, gradient) == RUN_OK && isfinite(lp);
        for (size_t i = 0; i < count; i++) {
            result[i] += is_valid ? side * gradient[i] : NAN;
            result[count + i] += gradient[i] / 2;
        }
    }
    for (size_t i = 0; i < count; i++)
        result[i] /= 2 * step;
    return result;
}

hessian_outcome compiling_check_hessian(job *job, const model *model, workspace *work,
                                        const double *position, const double *direction) {
    static const double steps[] = {1e-5, 1e-4, 1e-6, 1e-7, 1e-3, 1e-9};
    size_t count = model->dimension;
    double *exact = JOB_ARRAY(job, double, 2 * count), *gradient = exact + count, lp, largest = 0;
    if (model->log_density(work, position, &lp, gradient) != RUN_OK || !isfinite(lp))
        return HESSIAN_UNCHECKED;
    if (model->hessian_product(work, position, direction, exact) != RUN_OK)
        return HESSIAN_NOT_EXACT;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(exact[i]))
            return HESSIAN_NOT_EXACT;
        largest = fmax(largest, fabs(exact[i]));
    }
    const double *found[COUNT_OF(steps)] = {0};
    hessian_outcome outcome = HESSIAN_AGREES;
    for (size_t i = 0; i < count; i++) {
        bool agrees = false;
        for (size_t s = 0; s < COUNT_OF(steps) && !agrees; s++) {
            if (!found[s])
                found[s] = difference_gradient(job, model, work, position, direction, steps[s]);
            agrees = fabs(found[s][i] - exact[i]) <=
                     1e-6 * fabs(exact[i]) + 1e-9 * (largest + fabs(gradient[i])) + 1e-14;
        }
        if (agrees)
            continue;
        /* Differences that depend on the step, or on the side as at a kink, refute nothing. */
        double doubt =
            fabs(found[0][i] - found[1][i]) + fabs(found[0][count + i] - gradient[i]) / steps[0];
        if (!(doubt <= 0.01 * fabs(found[0][i] - exact[i]))) {
            outcome = HESSIAN_UNCHECKED;
            continue;
        }
        print_error("element %zu of the product is %.12g, but differences give %.12g\n", i,
                    exact[i], found[0][i]);
        return HESSIAN_WRONG;
    }
    return outcome;
}
