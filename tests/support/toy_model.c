#include "tests/support/toy_model.h"

#include "tests/support/testing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The compiler defines the real workspace, so this one has a name of its own. */
typedef struct {
    const toy_model *toy;
    location_scale terms[];
} toy_workspace;

const toy_model *toy_of(workspace *work, location_scale **terms) {
    *terms = ((toy_workspace *)work)->terms;
    return ((toy_workspace *)work)->toy;
}

static workspace *new_workspace(const model *model) {
    toy_workspace *work = malloc(sizeof *work + model->dimension * sizeof *work->terms);
    if (work)
        work->toy = (const toy_model *)model;
    return (workspace *)work;
}

static void free_workspace(workspace *work) {
    free(work);
}

static run_status log_density(workspace *work, const double *position, double *lp,
                              double *gradient) {
    const toy_model *toy = ((toy_workspace *)work)->toy;
    double unwanted[toy->model.dimension + 1];
    gradient = gradient ? gradient : unwanted;
    *lp = 0;
    memset(gradient, 0, toy->model.dimension * sizeof *gradient);
    return toy->density(toy, position, lp, gradient);
}

static run_status write_output(workspace *work, const double *position, random_stream *random,
                               double *row) {
    const toy_model *toy = ((toy_workspace *)work)->toy;
    memcpy(row, position, toy->model.dimension * sizeof *row);
    row[toy->model.dimension] = random_normal(random);
    return row[toy->model.dimension] > 2 ? toy->output_status : RUN_OK;
}

static const char *explain(workspace *work) {
    (void)work;
    return "the toy's explanation";
}

toy_model *toy_model_new(job *job, size_t dimension,
                         run_status (*density)(const toy_model *, const double *, double *,
                                               double *)) {
    toy_model *toy = JOB_NEW(job, toy_model);
    toy->density = density;
    toy->variables[0] = (model_variable){.name = "x",
                                         .shape = {.rank = 1, .extents = {dimension}},
                                         .lower = -INFINITY,
                                         .upper = INFINITY,
                                         .position_count = dimension};
    toy->variables[1] =
        (model_variable){.name = "noise", .role = ROLE_GENERATED, .offset = dimension};
    toy->model = (model){.name = "toy",
                         .dimension = dimension,
                         .output_count = dimension + 1,
                         .variables = toy->variables,
                         .variable_count = COUNT_OF(toy->variables),
                         .gradient_cost = 10 * (double)dimension,
                         .workspace_new = new_workspace,
                         .workspace_free = free_workspace,
                         .log_density = log_density,
                         .write_output = write_output,
                         .explain = explain};
    return toy;
}

sampling_options toy_options(uint64_t seed) {
    sampling_options options = sampling_defaults();
    options.seed = seed;
    options.threads = 1;
    return options;
}

void toy_expect_moments(const sampling_result *result, size_t column, double mean, double sd) {
    const column_summary *found = &diagnostics_assess(result->diagnostics)->columns[column];
    assert_near(found->mean, mean, 5 * found->mcse_mean);
    assert_near(found->sd, sd, 5 * found->mcse_sd);
}

bool toy_has_note(const sampling_result *result, const char *part) {
    for (size_t i = 0; i < result->note_count; i++)
        if (strstr(result->notes[i], part))
            return true;
    return false;
}

int toy_set_up(void **state) {
    *state = job_new();
    return *state ? 0 : -1;
}

int toy_tear_down(void **state) {
    job_free(*state);
    return 0;
}

void toy_expect_same_draws(const draws *first, const draws *second) {
    size_t width = draws_width(first);
    assert_int_equal(first->length, second->length);
    assert_int_equal(width, draws_width(second));
    double *rows = JOB_ARRAY(first->job, double, 2 * width);
    for (size_t c = 0; c < first->chain_count; c++)
        for (size_t i = 0; i < first->length; i++) {
            draws_read_row(first, c, i, rows);
            draws_read_row(second, c, i, rows + width);
            assert_memory_equal(rows, rows + width, width * sizeof *rows);
        }
}
