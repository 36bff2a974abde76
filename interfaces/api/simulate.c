#include "base/clock.h"
#include "interfaces/api/outcomes.h"
#include "interfaces/api/run.h"
#include "runtime/predict/simulation.h"

enum { DEFAULT_DRAWS = 1000 };

draws *run_simulate(job *job, const mc_model *model, const outcome_tables *all,
                    const mc_fit_options *options, verdict *verdict) {
    size_t count = (size_t)options->chains * (size_t)options->draws;
    simulation plan = {.model = model->model,
                       .outcomes = predict_outcomes(all),
                       .chains = (size_t)options->chains,
                       .length = (size_t)options->draws,
                       .threads = (size_t)options->threads,
                       .seed = options->seed,
                       .rows = options->rows};
    predict_simulation(all, count, plan.steps);
    if (plan.steps[SIMULATION_OUTCOMES]->width == 0)
        job_fail(job, "%s: error: the model has nothing to draw", model->options.path);
    return simulation_run(job, &plan, verdict);
}

static void simulate(void *argument) {
    run_request request = *(const run_request *)argument;
    mc_fit *handle = request.handle;
    job *job = handle->session.job;
    mc_fit_options options = *request.options;
    double start = clock_seconds();
    options.draws = options.draws == MC_AUTOMATIC ? DEFAULT_DRAWS : options.draws;
    options.thin = 1;
    request.options = &options;
    request.destination = run_begin(job, handle->model, MC_USE_SIMULATE, &options, &handle->copies,
                                    &handle->privacy, &handle->settings);
    const outcome_tables *all = predict_tables(job, compiled_original(handle->model->compiled));
    fit *fit = &handle->fit;
    fit->draws = run_simulate(job, handle->model, all, &options, &fit->verdict);
    fit->is_simulated = true;
    fit->interval = options.interval;
    fit->assessment = diagnostics_assess(
        diagnostics_new(job, fit->draws, fit->interval, (size_t)options.threads));
    run_finish(&request, &(sampling_result){.sampling_seconds = clock_seconds() - start}, start);
}

mc_fit *mc_model_simulate(mc_model *model, const mc_fit_options *options, mc_failure **error) {
    mc_fit *handle = call_new_handle(sizeof *handle, model->session.listener, error);
    if (!handle)
        return NULL;
    handle->model = model;
    model->fit_count++;
    if (call_run_interruptibly(&handle->session, simulate,
                               &(run_request){handle, .options = options}, error))
        return handle;
    mc_fit_free(handle);
    return NULL;
}
