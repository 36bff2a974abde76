#include "interfaces/api/model.h"
#include "interfaces/api/result.h"
#include "runtime/optimum/optimum.h"

#include <string.h>

typedef struct {
    mc_model *model;
    const char *init_path;
} optimization;

/* A prior that is written as an expression cannot be told from a part of the likelihood. */
static void warn_of_kept_terms(job *job, const model *model) {
    for (const model_term *term = model->terms; term < model->terms + model->term_count; term++) {
        bool is_discrete = false;
        for (size_t v = 0; term->variable && v < model->variable_count; v++)
            is_discrete |= model->variables[v].is_integer &&
                           strcmp(model->variables[v].name, term->variable) == 0;
        if (!term->is_observed && !is_discrete)
            span_warn(job, term->where,
                      "this statement counts as likelihood\nIf it is a prior, write it as "
                      "'parameter ~ distribution(...)' so that --likelihood can leave it out.");
    }
}

static void optimize(void *argument) {
    const result_call *call = argument;
    const optimization *request = call->request;
    mc_model *model = request->model;
    job *job = call->result->session.job;
    optimum_options options = {.is_likelihood = model->options.use == MC_USE_LIKELIHOOD,
                               .seed = model->options.seed,
                               .stop = model->session.stop};
    if (!options.is_likelihood && model->options.use != MC_USE_MODE)
        job_fail(job, "error: open the model with MC_USE_MODE or MC_USE_LIKELIHOOD to optimise it");
    if (options.is_likelihood)
        warn_of_kept_terms(job, model->model);
    if (request->init_path)
        options.initial = model_read_start(job, model, request->init_path, NULL);
    optimum found = (model->options.marginal ? optimum_find_marginal
                                             : optimum_find)(job, model->model, &options);
    call->result->is_trusted = !found.problems.count;
    RESULT_SHOW(call->result, call->flags, optimum_as_json(job, &found),
                optimum_as_text(job, &found, call->flags & MC_SHOW_ALL_ROWS));
}

mc_result *mc_model_optimize(mc_model *model, const char *init_path, unsigned flags,
                             mc_failure **error) {
    return result_make(optimize, &(optimization){model, init_path}, flags, model->session.listener,
                       error);
}
