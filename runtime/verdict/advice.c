#include "runtime/verdict/advice.h"

#include "base/printable.h"
#include "base/text.h"

#include <string.h>

/* A warm-up of this length is seldom to blame. */
enum { AMPLE_WARMUP = 500 };
#define HIGH_TARGET 0.99

void advice_add(diagnosis *diagnosis, const char *format, ...) {
    const char *clause;
    TEXT_FORMAT_ARGUMENTS(diagnosis->job, clause, format);
    LIST_PUSH(diagnosis->job, diagnosis->advice, clause);
}

/* With only discrete parameters that it cannot sum out, the default is Gibbs sampling too. */
static bool is_default_better(const diagnosis *diagnosis) {
    return !sampler_of(diagnosis->origin.options)->may_temper &&
           (diagnosis->draws->dimension > 0 || advice_can_sum_out(diagnosis));
}

void advice_leave_out(diagnosis *diagnosis, unsigned choices) {
    const sampling_options *options = diagnosis->origin.options;
    if (!options)
        return;
    name_list given = {0};
    if (choices & CHOICE_OF_TUNING && options->step_size > 0)
        diagnosis_name(diagnosis, &given, "--step-size");
    if (choices & CHOICE_OF_TUNING && options->warmup != SAMPLING_AUTOMATIC &&
        options->warmup < AMPLE_WARMUP)
        diagnosis_name(diagnosis, &given, "--warmup");
    if (choices & CHOICE_OF_START && options->initial)
        diagnosis_name(diagnosis, &given, "--init");
    if (choices & CHOICE_OF_SAMPLER && is_default_better(diagnosis))
        diagnosis_name(diagnosis, &given, "--sampler");
    if (given.count)
        advice_add(diagnosis, "leave out %s", diagnosis_listed(diagnosis, given));
}

void advice_shorten_step(diagnosis *diagnosis) {
    const sampling_options *options = diagnosis->origin.options;
    if (!options) {
        if (diagnosis->assessment->divergences)
            advice_add(diagnosis, "sample with a smaller step size");
        return;
    }
    bool has_trajectories = sampler_of(options)->moves == MOVES_BY_TRAJECTORY;
    if (has_trajectories && diagnosis->draws->dimension > 0 && options->step_size == 0 &&
        options->target_accept < HIGH_TARGET)
        advice_add(diagnosis, "use --target-accept %g", HIGH_TARGET);
}

/* Left to itself, every sampler but plain NUTS draws on until it has enough. */
void advice_lengthen_run(diagnosis *diagnosis, size_t length) {
    const sampling_options *options = diagnosis->origin.options;
    if (!options)
        advice_add(diagnosis, "run longer, to about %s in each chain",
                   printable_amount(diagnosis->job, length, "draw"));
    else if (options->draws != SAMPLING_AUTOMATIC && !sampler_of(options)->never_draws_on &&
             diagnosis->draws->length < 1000)
        advice_add(diagnosis, "leave out --draws, so that sampling goes on until there are enough");
    else
        advice_add(diagnosis, "run longer with --draws %zu", length * (size_t)options->thin);
}

void advice_narrow_priors(diagnosis *diagnosis, name_list variables) {
    const draws *draws = diagnosis->draws;
    name_list flat = {0}, others = {0};
    for (size_t v = 0; draws->has_model && v < draws->variable_count; v++) {
        const draws_variable *variable = &draws->variables[v];
        if (variable->role != ROLE_PARAMETER || variable->is_discrete)
            continue;
        if (text_is_among(variable->name, variables))
            diagnosis_name(diagnosis, variable->has_flat_prior ? &flat : &others, variable->name);
    }
    if (flat.count)
        advice_add(diagnosis, "give %s a prior", diagnosis_listed(diagnosis, flat));
    else if (others.count)
        advice_add(diagnosis, "give %s a narrower prior", diagnosis_listed(diagnosis, others));
}

void advice_temper(diagnosis *diagnosis) {
    if (!diagnosis->origin.options)
        advice_add(diagnosis, "use a sampler that can move between modes");
    else if (!diagnosis->origin.is_tempered && diagnosis->draws->dimension > 0 &&
             advice_can_sum_out(diagnosis))
        advice_add(diagnosis, "use --sampler tempering to weigh the modes");
}

const model_variable *advice_declaration(const diagnosis *diagnosis, const char *variable) {
    const model *model = diagnosis->origin.model;
    for (size_t v = 0; model && v < model->variable_count; v++)
        if (strcmp(model->variables[v].name, variable) == 0)
            return &model->variables[v];
    return NULL;
}

bool advice_is_prior_of(const model_term *term, const char *variable) {
    return term->variable && strcmp(term->variable, variable) == 0;
}

bool advice_term_reads(const diagnosis *diagnosis, const model_term *term, const char *variable) {
    for (size_t d = 0; d < term->dependency_count; d++)
        if (strcmp(diagnosis->origin.model->variables[term->dependencies[d]].name, variable) == 0)
            return true;
    return false;
}

bool advice_is_in_likelihood(const diagnosis *diagnosis, const char *variable) {
    const model *model = diagnosis->origin.model;
    for (size_t t = 0; model && t < model->term_count; t++)
        if (model->terms[t].is_observed &&
            (!variable || advice_term_reads(diagnosis, &model->terms[t], variable)))
            return true;
    return false;
}

typedef struct {
    job *job;
    const model *model, *summed;
} summing_trial;

static void try_summing(void *argument) {
    summing_trial *trial = argument;
    trial->summed = trial->model->sum_out(trial->job, trial->model);
}

/* The draws are already made, so a failure to compile the sum must not cost the user the fit. */
bool advice_can_sum_out(const diagnosis *diagnosis) {
    summing_trial trial = {diagnosis->job, diagnosis->origin.model, NULL};
    if (!trial.model || trial.model->discrete_count == 0)
        return trial.model != NULL;
    return !trial.model->takes_turns && job_run(diagnosis->job, try_summing, &trial) &&
           trial.summed;
}
