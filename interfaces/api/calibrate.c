/* Draws parameters and outcomes from the prior, and fits the model to each set of outcomes. */
#include "compiler/forms/predict/predict.h"
#include "interfaces/api/batch.h"
#include "interfaces/api/option_table.h"
#include "interfaces/api/result.h"
#include "interfaces/api/run.h"
#include "runtime/calibration/calibration.h"

#include <string.h>
#include <xxhash.h>

enum { DEFAULT_FITS = 500 };

typedef struct {
    mc_model *model;
    const mc_fit_options *options;
    const mc_calibrate_options *own;
} calibrate_request;

typedef struct {
    const calibrate_request *request;
    job *job;
    const outcome_tables *outcomes;
    calibration *calibration;
    compile_batch batch;
} trials;

/* The outcomes are the last columns of a simulation. */
static void *fit_simulated(void *context, size_t number, mc_fit *handle) {
    const trials *all = context;
    job *job = handle->session.job;
    const mc_model *simulator = all->request->model;
    const draws *truths = all->calibration->truths;
    double *row = JOB_BLOCK(job, double, draws_width(truths));
    draws_read_row(truths, 0, number, row);
    size_t first = truths->variables[simulator->model->variable_count].first_column;
    compile_options compile = *simulator->compile;
    compile.is_for_simulation = false;
    compile.batch = &all->batch;
    compile.simulated = predict_simulated_data(job, all->outcomes, row + STAT_COUNT + first);
    handle->model = model_variant(job, simulator, &compile);
    mc_fit_options options = *all->request->options;
    options.seed = XXH3_64bits_withSeed(&number, sizeof number, options.seed);
    options.threads = 1;
    options.progress = NULL;
    run_sample(&(run_request){handle, .options = &options});
    const fit *fit = &handle->fit;
    if (fit->verdict.problems.count)
        return JOB_KEEP(job, (trial){TRIAL_UNTRUSTED, fit->verdict.problems.items[0].message});
    calibration_record(job, all->calibration, number, fit);
    return JOB_NEW(job, trial);
}

static void keep_trial(void *context, size_t number, void *result, const char *error) {
    const trials *all = context;
    trial own = error ? (trial){TRIAL_FAILED, error} : *(const trial *)result;
    own.reason = own.reason ? job_format(all->job, "%s", own.reason) : NULL;
    all->calibration->trials[number] = own;
}

static void run_trials(trials *all) {
    const mc_fit_options *options = all->request->options;
    batch_run(&(fit_batch){all->job, all->request->model->session.stop,
                           all->calibration->truths->length, (size_t)options->threads, all,
                           fit_simulated, keep_trial, options->progress, options->progress_context,
                           .so_far.counts_refits = true});
}

static void check_request(job *job, const calibrate_request *request) {
    const char *fault = mc_fit_options_fault(request->options);
    if (fault || (fault = mc_calibrate_options_fault(request->own)))
        job_fail(job, "error: %s", fault);
    if (request->model->options.use != MC_USE_SIMULATE)
        job_fail(job, "%s: error: the model was not opened for simulating",
                 request->model->options.path);
}

static void calibrate(void *argument) {
    const result_call *call = argument;
    const calibrate_request *request = call->request;
    const mc_model *model = request->model;
    mc_result *result = call->result;
    job *job = result->session.job;
    check_request(job, request);
    trials all = {request, job, predict_tables(job, compiled_original(model->compiled)),
                  .batch = compiled_as_batch(job, model->compiled)};
    if (!predict_outcomes(all.outcomes).count)
        job_fail(job, "%s: error: no statement gives data a distribution, so none can be simulated",
                 model->options.path);
    predict_require_refittable(all.outcomes);
    mc_fit_options drawing = *request->options;
    drawing.chains = 1;
    drawing.draws = request->own->fits ? request->own->fits : DEFAULT_FITS;
    drawing.rows = "all";
    const draws *truths = run_simulate(job, model, all.outcomes, &drawing, &(verdict){0});
    all.calibration = calibration_new(job, model->model, truths, drawing.interval, drawing.seed);
    if (!all.calibration->variables.count)
        job_fail(job, "%s: error: the model has no parameter to recover", model->options.path);
    call_show_warnings(&result->session);
    run_trials(&all);
    draws_check(truths);
    calibration_conclude(job, all.calibration);
    if (all.calibration->counts[TRIAL_FAILED] == truths->length)
        job_fail(job, "%s\nNo simulated data set could be fitted.",
                 all.calibration->trials->reason);
    result->is_trusted = all.calibration->verdict.problems.count == 0;
    if (request->own->report) {
        result->page = calibration_as_page(job, all.calibration, model->name);
        result_save_page(job, request->own->report, job_format(job, "%s.html", model->name),
                         model->privacy, result->page);
    }
    table_style style = {call->flags & MC_SHOW_COLOUR, call->flags & MC_SHOW_ALL_ROWS};
    RESULT_SHOW(result, call->flags, calibration_as_json(job, all.calibration),
                calibration_as_text(job, all.calibration, style));
}

const char *mc_calibrate_options_fault(const mc_calibrate_options *options) {
    return option_part_fault("calibrate", options);
}

mc_result *mc_model_calibrate(mc_model *model, const mc_fit_options *options,
                              const mc_calibrate_options *own, unsigned flags, mc_failure **error) {
    mc_result *result = result_make(calibrate, &(calibrate_request){model, options, own}, flags,
                                    model->session.listener, error);
    if (!result)
        call_report_interrupt(&model->session, error);
    return result;
}
