#include "runtime/comparison/loo.h"
#include "interfaces/api/fit.h"
#include "interfaces/api/model.h"
#include "interfaces/api/result.h"

typedef struct {
    mc_fit *const *fits;
    const char *const *names;
    size_t count;
} loo_request;

static likelihoods find_likelihoods(job *job, mc_fit *fit, const char *name, size_t threads) {
    if (fit->fit.is_simulated)
        job_fail(job, "%s: error: these draws are from the prior, and loo needs a posterior", name);
    if (fit->fit.inference_data)
        return likelihoods_of_inference_data(job, fit->fit.inference_data, fit->fit.draws, threads);
    if (!fit_has_model(fit))
        return likelihoods_of_model(
            job, likelihoods_among_draws(job, fit->fit.draws, name, threads), (outcome_list){0});
    pointwise table = fit_log_likelihood(job, fit);
    return likelihoods_of_model(job, table, fit_outcomes(job, fit));
}

static integrated_likelihoods integrate(job *job, void *fit, const size_t *units, size_t unit_count,
                                        size_t most_effects) {
    return fit_integrated_likelihoods(job, fit, units, unit_count, most_effects);
}

static void analyse(void *argument) {
    const result_call *call = argument;
    const loo_request *request = call->request;
    job *job = call->result->session.job;
    size_t threads = (size_t)mc_fit_defaults().threads;
    if (request->count == 0)
        job_fail(job, "error: loo needs a fit");
    loo_fit *fits = JOB_ARRAY(job, loo_fit, request->count);
    for (size_t i = 0; i < request->count; i++) {
        mc_fit *fit = request->fits[i];
        const char *name =
            request->names ? request->names[i] : fit_path(fit, job_format(job, "fit %zu", i + 1));
        fits[i] = (loo_fit){&fit->fit, find_likelihoods(job, fit, name, threads),
                            .estimate.name = job_format(job, "%s", name)};
        fits[i].model = fit->model ? fit->model->model : NULL;
        fits[i].integrate = fit->model && !fit->fit.inference_data ? integrate : NULL;
        fits[i].context = fit;
    }
    loo_analysis analysis = loo_analyse(job, fits, request->count, threads);
    for (size_t i = 0; i < analysis.count; i++)
        LIST_PUSH(job, call->result->estimates, fits[i].estimate);
    table_style style = {call->flags & MC_SHOW_COLOUR, call->flags & MC_SHOW_ALL_ROWS};
    call->result->is_trusted = loo_is_trusted(&analysis);
    RESULT_SHOW(call->result, call->flags, loo_as_json(job, &analysis),
                loo_as_text(job, &analysis, style));
}

mc_result *mc_fit_loo(mc_fit *const *fits, const char *const *names, size_t count, unsigned flags,
                      mc_failure **error) {
    return result_make(analyse, &(loo_request){fits, names, count}, flags,
                       count ? fits[0]->session.listener : (mc_listener){0}, error);
}

const mc_loo_estimate *mc_result_loo(const mc_result *result, size_t index) {
    return index < result->estimates.count ? &result->estimates.items[index] : NULL;
}
