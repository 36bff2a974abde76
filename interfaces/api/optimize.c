#include "base/capacity.h"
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

typedef struct {
    mc_model *model;
    optimum_options options;
    optimum found;
    mc_climb *result;
} climb_call;

static void find_mode(void *argument) {
    climb_call *call = argument;
    call->found = optimum_find(call->model->session.job, call->model->model, &call->options);
}

static void climb(void *argument) {
    climb_call *call = argument;
    mc_model *model = call->model;
    job *job = model->session.job;
    if (model->options.use != MC_USE_MODE || model->options.marginal)
        job_fail(job, "error: a climb needs a model that was opened for its joint mode");
    model_continuous_workspace(model);
    climb_path *reached = call->options.reached = JOB_NEW(job, climb_path);
    const char *failure = NULL;
    if (!job_run(job, find_mode, call)) {
        failure = job_format(job, "%s", job_error(job));
        if (reached->lp.count == 0 || capacity_was_short(job))
            job_fail(job, "%s", failure);
        call->found.path = *reached;
    }
    optimum *found = &call->found;
    LIST_PUSH(job, found->problems, NULL);
    call->result = JOB_KEEP(job, (mc_climb){found->path.lp.count, found->path.positions.items,
                                            found->path.lp.items, found->is_cut_short, failure,
                                            found->problems.items});
}

const mc_climb *mc_model_climb(mc_model *model, const double *start, long most_steps,
                               bool keeps_path, mc_failure **error) {
    climb_call call = {model, .options = {.seed = model->options.seed,
                                          .initial = start,
                                          .stop = model->session.stop,
                                          .most_steps = most_steps,
                                          .keeps_path = keeps_path}};
    return call_run_interruptibly(&model->session, climb, &call, error) ? call.result : NULL;
}
