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
