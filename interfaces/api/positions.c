/* What another sampler needs of a model: its density, and a fit made of the positions it visited.
 */
#include "interfaces/api/fit.h"
#include "interfaces/api/model.h"

#include <math.h>
#include <string.h>

typedef struct {
    mc_model *model;
    const double *position;
    double *lp, *gradient;
} position_evaluation;

typedef struct {
    mc_fit *handle;
    const double *positions;
    const mc_fit_options *options;
} adoption;

workspace *model_continuous_workspace(mc_model *model) {
    model_workspace(model);
    if (model->model->discrete_count)
        job_fail(model->session.job,
                 "%s: error: the model has discrete parameters, which a position cannot hold",
                 model->options.path);
    return model->work;
}

static void prepare(void *model) {
    model_continuous_workspace(model);
}

static void evaluate(void *argument) {
    const position_evaluation *call = argument;
    job *job = call->model->session.job;
    prepare(call->model);
    workspace *work = call->model->work;
    const model *model = call->model->model;
    double without_jacobian;
    run_status status =
        compiled_log_density(work, call->position, &without_jacobian, call->lp, call->gradient);
    if (status == RUN_FATAL)
        job_fail(job, "%s", model->explain(work));
    if (status == RUN_OK && *call->lp > -INFINITY)
        return;
    *call->lp = -INFINITY;
    memset(call->gradient, 0, model->dimension * sizeof *call->gradient);
}

bool mc_model_log_density_gradient(mc_model *model, const double *position, double *lp,
                                   double *gradient, mc_failure **error) {
    return call_run_interruptibly(&model->session, evaluate,
                                  &(position_evaluation){model, position, lp, gradient}, error);
}

static void store_chain(job *job, const adoption *call, size_t chain, double *output) {
    const model *model = call->handle->model->model;
    workspace *work = call->handle->model->work;
    draws *draws = call->handle->fit.draws;
    random_stream random = random_seeded(call->options->seed, chain, RANDOM_OUTPUT);
    double stats[STAT_COUNT] = {[STAT_ACCEPT] = NAN, [STAT_STEP_SIZE] = NAN, [STAT_ENERGY] = NAN};
    for (size_t i = 0; i < draws->length; i++) {
        job_poll(job);
        const double *position = call->positions + (chain * draws->length + i) * model->dimension;
        if (model->log_density(work, position, &stats[STAT_LP], NULL) != RUN_OK ||
            !isfinite(stats[STAT_LP]) ||
            model->write_output(work, position, &random, output) != RUN_OK)
            job_fail(job, "error: the model turns down draw %zu of chain %zu\n%s", i + 1, chain + 1,
                     model->explain(work));
        draws_store(draws, chain, i, stats, output);
    }
}

/* No sampler's settings are recorded, so the fit can be saved and used, but not resumed. */
static void prepare_for_saving(job *job, mc_fit *handle, uint64_t seed) {
    handle->copies = handle->model->copies;
    handle->privacy = handle->model->privacy;
    handle->settings = document_new(job);
    document_put_shared(job, handle->settings, "inputs", handle->model->inputs);
    document_put_count(job, handle->settings, "chains", handle->fit.draws->chain_count);
    handle->header = (stan_csv_header){
        .model_name = "adopted", .seed = seed, .thin = 1, .stop = handle->session.stop};
}

static void adopt(void *argument) {
    const adoption *call = argument;
    const mc_fit_options *options = call->options;
    job *job = call->handle->session.job;
    mc_model *model = call->handle->model;
    fit *fit = &call->handle->fit;
    if (mc_fit_options_fault(options))
        job_fail(job, "error: %s", mc_fit_options_fault(options));
    if (model->options.use != MC_USE_FIT || options->draws == MC_AUTOMATIC)
        job_fail(job,
                 "error: positions need their number, and a model that was opened for fitting");
    fit->draws = draws_new(job, model->model, (size_t)options->chains, NULL);
    draws_resize(fit->draws, (size_t)options->draws);
    double *output = JOB_BLOCK(job, double, model->model->output_count);
    for (size_t chain = 0; chain < fit->draws->chain_count; chain++)
        store_chain(job, call, chain, output);
    fit->interval = options->interval;
    fit->assessment = diagnostics_assess(
        diagnostics_new(job, fit->draws, fit->interval, (size_t)options->threads));
    fit->verdict =
        verdict_reach(job, fit->draws, fit->assessment, (provenance){.model = model->model});
    prepare_for_saving(job, call->handle, options->seed);
}

mc_fit *mc_fit_adopt(mc_model *model, const double *positions, const mc_fit_options *options,
                     mc_failure **error) {
    if (!call_run(&model->session, prepare, model, error))
        return NULL;
    mc_fit *handle = call_new_handle(sizeof *handle, model->session.listener, error);
    if (!handle)
        return NULL;
    handle->model = model;
    model->fit_count++;
    if (call_run_interruptibly(&handle->session, adopt, &(adoption){handle, positions, options},
                               error))
        return handle;
    mc_fit_free(handle);
    return NULL;
}
