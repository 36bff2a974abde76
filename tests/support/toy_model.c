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
    for (size_t i = 0; i < result->detail_count; i++)
        if (strstr(result->details[i], part))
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

/* Two peaks in the first element, with the rest standard normal. */
static run_status peaks(const toy_model *toy, const double *x, double *lp, double *gradient) {
    toy_budget *budget = (void *)toy->data;
    if (budget->progress[0].phase != PHASE_STARTING && ++budget->calls == budget->most_calls)
        budget->stop = true;
    for (size_t i = 0; i < toy->model.dimension; i++) {
        *lp -= 0.5 * x[i] * x[i];
        gradient[i] = -x[i];
    }
    *lp += 2 * fabs(x[0]) + log1p(exp(-4 * fabs(x[0])));
    gradient[0] += 2 * tanh(2 * x[0]);
    return RUN_OK;
}

sampling_options toy_short_options(sampler_kind sampler) {
    sampling_options options = toy_options(5);
    options.sampler = sampler;
    options.chains = 2;
    options.warmup = 60;
    options.draws = 40;
    options.save_warmup = true;
    return options;
}

sampling_result toy_run_peaks(job *job, size_t dimension, sampling_options options,
                              toy_budget *budget) {
    toy_model *toy = toy_model_new(job, dimension, peaks);
    toy->data = budget;
    options.stop = &budget->stop;
    options.progress = budget->progress;
    options.has_checkpoint = &budget->has_checkpoint;
    options.resumes = true;
    return sampling_run(job, &toy->model, &options);
}

run_status toy_standard_normal(const toy_model *toy, const double *x, double *lp,
                               double *gradient) {
    for (size_t i = 0; i < toy->model.dimension; i++) {
        *lp -= 0.5 * x[i] * x[i];
        gradient[i] = -x[i];
    }
    return RUN_OK;
}
