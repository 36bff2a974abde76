#include "runtime/sampling/notes.h"

#include "base/printable.h"
#include "base/text.h"
#include "runtime/ensemble/alternation.h"
#include "runtime/sampling/samplers.h"
#include "runtime/sampling/trust.h"
#include "runtime/tempering/tempering.h"

static void note_centring(ensemble *ensemble, const centring *centring) {
    const model *model = ensemble->model;
    name_list names = {0};
    for (size_t v = 0; v < model->variable_count; v++) {
        const model_variable *variable = &model->variables[v];
        bool is_linked = false;
        for (size_t k = 0; k < centring->link_count && !variable->is_integer; k++)
            is_linked |=
                centring->links[k].element - variable->position_offset < variable->position_count;
        if (is_linked)
            LIST_PUSH(ensemble->job, names, variable->name);
    }
    text_push(ensemble->job, &ensemble->notes,
              "Sampled in a non-centred form, and reported as written: %s.",
              text_join(ensemble->job, names));
}

static const char *hyperparameter_names(const ensemble *ensemble) {
    const partition *partition = ensemble->partition;
    const model_variable *last = NULL;
    name_list names = {0};
    for (size_t j = 0; j < partition->hyper_count; j++) {
        const model_variable *variable =
            variable_holding(ensemble->model->variables, partition->hypers[j]);
        if (variable != last)
            LIST_PUSH(ensemble->job, names, variable->name);
        last = variable;
    }
    return text_join(ensemble->job, names);
}

static void describe_exploration(const run *run) {
    ensemble *ensemble = run->ensemble;
    job *job = ensemble->job;
    const exploration *e = ensemble->exploration;
    if (ensemble->model->dimension == 0)
        return;
    const char *why = trust_why_unaudited(ensemble);
    if (why)
        text_push(job, &ensemble->details, "There was no audit, as %s.", why);
    bool was_audited = run->audit.length > 0;
    if (was_audited && trust_use_integration(ensemble))
        LIST_PUSH(job, ensemble->details,
                  "Laplace's method could not be relied on, so any scale of many values was "
                  "audited by thermodynamic integration.");
    if (!e || !e->marginal)
        return;
    const char *names = hyperparameter_names(ensemble);
    text_push(job, &ensemble->details, "The search found %s with real mass.",
              printable_amount(job, e->peaks.count, "mode"));
    if (e->scans.count > 0 && !why && was_audited)
        text_push(job, &ensemble->details, "The draws were audited against %s scans of %s.",
                  e->is_complete ? "whole" : "partial", names);
    if (alternation_is_guided(ensemble))
        text_push(job, &ensemble->details, "The latent Gaussian block was %s, given %s.",
                  ensemble->guide->stand_in.is_nearly_exact ? "integrated out and drawn back"
                                                            : "whitened jointly",
                  names);
    else if (alternation_is_used(ensemble) && e->scans.count > 0)
        text_push(job, &ensemble->details,
                  "Moves of %s carried the other parameters along, and alternated "
                  "with moves of those.",
                  names);
    else if (run->has_long_moves && !alternation_is_used(ensemble))
        LIST_PUSH(job, ensemble->details, "Long moves were added to the kernel.");
}

static void describe_rescues(ensemble *ensemble) {
    size_t count = 0;
    for (size_t c = 0; c < ensemble->count; c++)
        count += ensemble->members[c].was_rescued;
    if (count > 0)
        text_push(ensemble->job, &ensemble->details,
                  "Warm-up restarted %zu of %zu chains from a region of negligible probability.",
                  count, ensemble->count);
}

static const char *discrete_note(const ensemble *ensemble) {
    if (ensemble->indicators && ensemble->indicators->are_hidden)
        return NULL;
    if (ensemble->model->drawn_log_probability)
        return "The discrete parameters were summed out, and drawn exactly for each draw.";
    if (ensemble->indicators && ensemble->members[0].chain->transport)
        return "Each indicator was moved together with the values that it governs.";
    if (ensemble->model->discrete_count > 0 && !ensemble->is_gibbs_asked)
        return "The discrete parameters could not be summed out, so they were updated one at a "
               "time.";
    return NULL;
}

void notes_write(const run *run) {
    ensemble *ensemble = run->ensemble;
    job *job = ensemble->job;
    if (discrete_note(ensemble))
        LIST_PUSH(job, ensemble->notes, discrete_note(ensemble));
    describe_exploration(run);
    const special_kernel *special = samplers_special_kernel(ensemble);
    if (special)
        LIST_PUSH(job, ensemble->details, special->description);
    if (ensemble->long_steps)
        LIST_PUSH(job, ensemble->details,
                  "Long steps of single elements were added to the kernel.");
    describe_rescues(ensemble);
    if (run->warmup->shared.centring)
        note_centring(ensemble, run->warmup->shared.centring);
    if (tempering_is_used(ensemble))
        tempering_report(ensemble);
    if (run->discarded.attempts > 0)
        text_push(job, &ensemble->details,
                  "The draws of %s, with %s, were discarded for another kernel's.",
                  printable_amount(job, run->discarded.attempts, "attempt"),
                  printable_amount(job, run->discarded.divergences, "divergence"));
    if (run->is_extended)
        LIST_PUSH(job, ensemble->notes, "The fit was extended after it had finished.");
    else if (run->is_lengthened)
        text_push(job, &ensemble->details,
                  "R-hat, ESS or the audit asked for more draws, so each chain has %zu.",
                  run_draws(run)->length);
    for (size_t c = 0; c < ensemble->count; c++)
        if (ensemble->members[c].output_complaint[0]) {
            job_warn(job, "%s\nThe generated quantities of such draws are NaN.",
                     ensemble->members[c].output_complaint);
            break;
        }
}
