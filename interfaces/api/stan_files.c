/* Stan CSV files in the places and forms that CmdStan's clients ask for. */
#include "interfaces/api/stan_files.h"

#include "base/clock.h"
#include "interfaces/api/fit.h"
#include "runtime/data/labels.h"

#include <string.h>

typedef struct {
    mc_fit *fit;
    mc_model *model;
    const mc_csv *csv;
    const mc_rows *rows;
    const char *draws_path;
    uint64_t seed;
} csv_call;

static void write_files(job *job, const draws *draws, stan_csv_header header, stan_csv_form form,
                        size_t threads) {
    const mc_csv *csv = form.csv;
    if (csv->digits < 0 || csv->digits > 18)
        job_fail(job, "error: a number can have at most 18 significant digits");
    header.form = &form;
    int cause = stan_csv_write(job, draws, &header, csv->paths, threads);
    if (cause)
        job_fail(job, "%s: error: cannot write the draws%s: %s", csv->paths[0],
                 draws->chain_count > 1 ? " here or for another chain" : "", strerror(cause));
}

/* Readers skip as many rows as the warm-up was to have, though a second kernel may have run more.
 */
static void write_fit(void *argument) {
    const csv_call *call = argument;
    mc_fit *handle = call->fit;
    job *job = handle->session.job;
    if (!handle->threads)
        job_fail(job, "error: only a fit that has just been sampled can be written in this way");
    draws *warmup = (draws *)handle->header.warmup;
    if (warmup && handle->warmup != MC_AUTOMATIC) {
        size_t rows = (size_t)((handle->warmup + handle->header.thin - 1) / handle->header.thin);
        draws_resize(warmup, MIN(rows, warmup->length));
    }
    write_files(job, handle->fit.draws, handle->header,
                (stan_csv_form){.csv = call->csv, .is_timed = true}, handle->threads);
}

bool mc_fit_write_csv(mc_fit *fit, const mc_csv *csv, mc_failure **error) {
    return call_run(&fit->session, write_fit, &(csv_call){.fit = fit, .csv = csv}, error);
}

const char *mc_fit_doubt(const mc_fit *fit, size_t index) {
    const doubt_list *doubts = &fit->fit.draws->doubts;
    return index < doubts->count ? doubts->items[index].message : NULL;
}

mc_chain_record mc_fit_chain_record(const mc_fit *fit, size_t chain) {
    const draws_chain *own = &fit->fit.draws->chains[chain];
    return (mc_chain_record){own->step_size,
                             own->inverse_matrix ? own->inverse_matrix : own->inverse_metric,
                             own->warmup_seconds, own->sampling_seconds};
}

parameter_rows stan_files_read(job *job, const model *model, const char *path) {
    parameter_rows rows = {.layout = draws_new(job, model, 1, NULL),
                           .file = stan_csv_read_rows(job, path)};
    rows.fields = JOB_ARRAY(job, size_t, rows.layout->column_count);
    rows.row = JOB_ARRAY(job, double, draws_width(rows.file));
    label_dictionary names = {0};
    for (size_t k = 0; k < rows.file->column_count; k++)
        labels_add(job, &names, rows.file->columns[k].name);
    for (size_t k = 0; k < rows.layout->column_count; k++) {
        if (draws_variable_of(rows.layout, k)->role != ROLE_PARAMETER)
            continue;
        int64_t found = labels_find(&names, rows.layout->columns[k].name);
        if (found < 0)
            job_fail(job, "%s: error: the file has no column for the parameter %s", path,
                     rows.layout->columns[k].label);
        rows.fields[k] = STAT_COUNT + (size_t)found;
    }
    /* A longer variable comes from other data, and its first elements would pass for the whole. */
    label_dictionary known = {0};
    for (size_t v = 0; v < rows.layout->variable_count; v++)
        labels_add(job, &known, rows.layout->variables[v].name);
    for (size_t v = 0; v < rows.file->variable_count; v++) {
        const draws_variable *given = &rows.file->variables[v];
        int64_t found = labels_find(&known, given->name);
        const draws_variable *own = found < 0 ? NULL : &rows.layout->variables[found];
        if (own && own->role == ROLE_PARAMETER && given->column_count > own->column_count)
            job_fail(job, "%s: error: the file has %zu columns for %s, but the model has %zu", path,
                     given->column_count, own->name, own->column_count);
    }
    return rows;
}

void stan_files_take_row(const parameter_rows *rows, size_t index, double *output) {
    draws_read_row(rows->file, 0, index, rows->row);
    for (size_t k = 0; k < rows->layout->column_count; k++)
        if (rows->fields[k])
            output[draws_output_place(rows->layout, k)] = rows->row[rows->fields[k]];
}

typedef struct {
    job *job;
    const model *model;
    workspace *work;
    draws *draws;
    random_stream random;
    double *output;
    bool has_warned;
} row_writer;

static row_writer begin_rows(job *job, const model *model, const bool *is_saved, size_t count,
                             uint64_t seed) {
    row_writer w = {job,
                    model,
                    model_workspace_in_job(job, model),
                    draws_new(job, model, 1, is_saved),
                    random_seeded(seed, 0, RANDOM_OUTPUT),
                    JOB_ZEROED_BLOCK(job, double, model->output_count + 1),
                    false};
    draws_resize(w.draws, count);
    return w;
}

static void add_row(row_writer *w, size_t index, const double *position, const double *stats) {
    job_poll(w->job);
    run_status status = w->model->write_output(w->work, position, &w->random, w->output);
    if (status == RUN_FATAL)
        job_fail(w->job, "%s", w->model->explain(w->work));
    if (status != RUN_OK) {
        if (!w->has_warned)
            job_warn(w->job,
                     "warning: the generated quantities of some rows are NaN, first %zu\n%s",
                     index + 1, w->model->explain(w->work));
        w->has_warned = true;
        model_blank_generated(w->model, w->output);
    }
    draws_store(w->draws, 0, index, stats, w->output);
}

static void write_rows(void *argument) {
    const csv_call *call = argument;
    const mc_rows *rows = call->rows;
    job *job = call->model->session.job;
    size_t named = call_list_length(rows->names);
    model_continuous_workspace(call->model);
    if (call->model->options.use != MC_USE_FIT || !rows->names || named > STAT_COUNT)
        job_fail(job, "error: rows need a model that was opened for fitting, and up to 7 names");
    double began = clock_seconds(), stats[STAT_COUNT] = {0};
    row_writer w = begin_rows(job, call->model->model, NULL, rows->count, rows->seed);
    size_t stride = rows->is_chain_at_rest ? 0 : w.model->dimension;
    for (size_t i = 0; i < rows->count; i++) {
        if (rows->values)
            memcpy(stats, rows->values + i * named, named * sizeof *stats);
        add_row(&w, i, rows->positions + i * stride, stats);
    }
    w.draws->chains[0].sampling_seconds = clock_seconds() - began;
    write_files(job, w.draws, (stan_csv_header){.stop = call->model->session.stop},
                (stan_csv_form){call->csv, rows->names, rows->is_chain_at_rest}, 1);
}

bool mc_model_write_rows(mc_model *model, const mc_rows *rows, const mc_csv *csv,
                         mc_failure **error) {
    return call_run_interruptibly(&model->session, write_rows,
                                  &(csv_call){.model = model, .csv = csv, .rows = rows}, error);
}

/* The parameters are used as they were written, so rounding cannot put one outside its support. */
static void generate(void *argument) {
    const csv_call *call = argument;
    job *job = call->model->session.job;
    const model *model = call->model->model;
    if (call->model->options.use != MC_USE_GENERATE)
        job_fail(job, "error: open the model with MC_USE_GENERATE to generate quantities");
    bool *is_saved = JOB_ARRAY(job, bool, model->variable_count), has_any = false;
    for (size_t v = 0; v < model->variable_count; v++) {
        is_saved[v] = model->variables[v].role == ROLE_GENERATED;
        has_any |= is_saved[v] && shape_size(&model->variables[v].shape) > 0;
    }
    if (!has_any)
        job_fail(job, "%s: error: the model generates no quantities", call->model->options.path);
    parameter_rows given = stan_files_read(job, model, call->draws_path);
    row_writer w = begin_rows(job, model, is_saved, given.file->length, call->seed);
    double *values = JOB_ARRAY(job, double, model->dimension + 1), stats[STAT_COUNT] = {0};
    for (size_t i = 0; i < given.file->length; i++) {
        stan_files_take_row(&given, i, values);
        add_row(&w, i, values, stats);
    }
    draws_check(given.file);
    write_files(job, w.draws, (stan_csv_header){.stop = call->model->session.stop},
                (stan_csv_form){.csv = call->csv, .stat_names = (const char *[]){NULL}}, 1);
}

bool mc_model_generate(mc_model *model, const char *draws_path, uint64_t seed, const mc_csv *csv,
                       mc_failure **error) {
    csv_call call = {.model = model, .csv = csv, .draws_path = draws_path, .seed = seed};
    return call_run_interruptibly(&model->session, generate, &call, error);
}
