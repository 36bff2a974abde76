#include "runtime/sampling/findings.h"

#include "base/text.h"
#include "runtime/printable.h"
#include "runtime/relabelling/relabelling.h"
#include "runtime/sampling/alternation.h"
#include "runtime/sampling/discrete_search.h"
#include "runtime/tempering/tempering.h"

#include <math.h>

/* Discarded draws further than this from the kept ones, in their standard deviations, lay in a
 * region that those never reached. */
#define FURTHEST_DISCARDED 6.0
enum { DRAWS_FOR_REMOTE_MASS = 4000 };

audit_finding findings_audit(const run *run) {
    const ensemble *ensemble = run->ensemble;
    if (!ensemble->exploration || ensemble->exploration->is_conditional ||
        relabelling_has_rule(ensemble->relabelling))
        return (audit_finding){0};
    bool has_tried_peaks =
        tempering_is_used(ensemble) || (run->has_long_moves && ensemble->exploration->is_complete);
    audit_finding found = audit_run(ensemble->exploration, run_draws(run),
                                    diagnostics_assess(run->diagnostics), has_tried_peaks);
    /* Long moves are offered a remote region far more often than its share, so not to have been
     * there is no fault of the kernel's. */
    if (found.is_remote && (run->has_long_moves || alternation_is_used(ensemble)) &&
        (run->done >= DRAWS_FOR_REMOTE_MASS || ensemble->options->draws != SAMPLING_AUTOMATIC))
        return (audit_finding){0};
    return found;
}

void findings_note_discarded(run *run) {
    const assessment *found = diagnostics_assess(run->diagnostics);
    discarded *past = &run->discarded;
    size_t count = run_draws(run)->column_count;
    if (!past->ranges)
        past->ranges = JOB_ARRAY(run->ensemble->job, interval, count);
    for (size_t k = 0; k < count; k++) {
        interval before = past->attempts ? past->ranges[k] : (interval){NAN, NAN};
        past->ranges[k] = (interval){fmin(before.low, found->columns[k].eti_lower),
                                     fmax(before.high, found->columns[k].eti_upper)};
    }
    past->attempts++;
    past->divergences += found->divergences;
}

static void add_name(job *job, text *names, const char *name) {
    text_append(job, names, "%s%s", names->length ? ", " : "", name);
}

static void note_centring(ensemble *ensemble, const centring *centring) {
    const model *model = ensemble->model;
    text names = {0};
    for (size_t v = 0; v < model->variable_count; v++) {
        const model_variable *variable = &model->variables[v];
        bool is_linked = false;
        for (size_t k = 0; k < centring->link_count && !variable->is_integer; k++)
            is_linked |=
                centring->links[k].element - variable->position_offset < variable->position_count;
        if (is_linked)
            add_name(ensemble->job, &names, variable->name);
    }
    LIST_PUSH(ensemble->job, ensemble->notes,
              job_format(ensemble->job,
                         "Sampled in a non-centred form, and reported as written: %s.",
                         text_string(&names)));
}

static const char *hyperparameter_names(const ensemble *ensemble) {
    const partition *partition = ensemble->partition;
    const model_variable *last = NULL;
    text names = {0};
    for (size_t j = 0; j < partition->hyper_count; j++) {
        const model_variable *variable = partition_variable(ensemble->model, partition->hypers[j]);
        if (variable != last)
            add_name(ensemble->job, &names, variable->name);
        last = variable;
    }
    return text_string(&names);
}

static void describe_exploration(const run *run) {
    ensemble *ensemble = run->ensemble;
    job *job = ensemble->job;
    const exploration *e = ensemble->exploration;
    if (ensemble->model->dimension == 0)
        return;
    if (!e || !e->marginal) {
        LIST_PUSH(job, ensemble->details,
                  "The latent values could not be integrated out, so there was no audit.");
        return;
    }
    const char *names = hyperparameter_names(ensemble);
    LIST_PUSH(job, ensemble->details,
              job_format(job, "The search found %s with real mass.",
                         printable_amount(job, e->peaks.count, "mode")));
    if (e->scans.count > 0 && !e->is_conditional)
        LIST_PUSH(job, ensemble->details,
                  job_format(job, "The draws were audited against %s scans of %s.",
                             e->is_complete ? "whole" : "partial", names));
    if (alternation_is_used(ensemble) && e->scans.count > 0)
        LIST_PUSH(job, ensemble->details,
                  job_format(job,
                             "Moves of %s carried the other parameters along, and alternated "
                             "with moves of those.",
                             names));
    else if (run->has_long_moves && !alternation_is_used(ensemble))
        LIST_PUSH(job, ensemble->details, "Long moves were added to the kernel.");
}

static void describe_rescues(ensemble *ensemble) {
    size_t count = 0;
    for (size_t c = 0; c < ensemble->count; c++)
        count += ensemble->members[c].was_rescued;
    if (count > 0)
        LIST_PUSH(
            ensemble->job, ensemble->details,
            job_format(
                ensemble->job,
                "Warm-up restarted %zu of %zu chains from a region of negligible probability.",
                count, ensemble->count));
}

static const char *discrete_note(const ensemble *ensemble) {
    if (ensemble->indicators && ensemble->indicators->are_hidden)
        return NULL;
    if (ensemble->model->drawn_log_probability)
        return "The discrete parameters were summed out, and drawn exactly for each draw.";
    if (ensemble->indicators && ensemble->members[0].chain->carrier)
        return "Each indicator was moved together with the values that it governs.";
    if (ensemble->model->discrete_count > 0 && !ensemble->is_gibbs_asked)
        return "The discrete parameters could not be summed out, so they were updated one at a "
               "time.";
    return NULL;
}

void findings_describe(const run *run) {
    ensemble *ensemble = run->ensemble;
    job *job = ensemble->job;
    if (discrete_note(ensemble))
        LIST_PUSH(job, ensemble->notes, discrete_note(ensemble));
    describe_exploration(run);
    if (ensemble->long_steps)
        LIST_PUSH(job, ensemble->details,
                  "Long steps of single elements were added to the kernel.");
    describe_rescues(ensemble);
    if (run->warmup->shared.centring)
        note_centring(ensemble, run->warmup->shared.centring);
    if (tempering_is_used(ensemble))
        tempering_report(ensemble);
    if (run->discarded.attempts > 0)
        LIST_PUSH(job, ensemble->details,
                  job_format(job, "The draws of %s, with %s, were discarded for another kernel's.",
                             printable_amount(job, run->discarded.attempts, "attempt"),
                             printable_amount(job, run->discarded.divergences, "divergence")));
    if (run->is_extended)
        LIST_PUSH(job, ensemble->notes, "The fit was extended after it had finished.");
    else if (run->is_lengthened)
        LIST_PUSH(job, ensemble->details,
                  job_format(job,
                             "R-hat, ESS or the audit asked for more draws, so each chain has %zu.",
                             run_draws(run)->length));
    for (size_t c = 0; c < ensemble->count; c++)
        if (ensemble->members[c].output_complaint[0]) {
            job_warn(job, "%s\nThe generated quantities of such draws are NaN.",
                     ensemble->members[c].output_complaint);
            break;
        }
}

static name_list one_name(job *job, const char *name) {
    name_list names = {0};
    LIST_PUSH(job, names, name);
    return names;
}

static const char *percentage(job *job, double share) {
    return share == 0 ? "none" : job_format(job, "%.2g%%", 100 * fmin(share, 0.99));
}

static const char *audit_advice(const run *run, const audit_finding *found) {
    const sampling_options *options = run->ensemble->options;
    job *job = run->ensemble->job;
    if (options->sampler != SAMPLER_AUTO)
        return "Use the default sampler, which makes long moves.";
    if (found->may_be_bad_luck && options->draws != SAMPLING_AUTOMATIC)
        return "Leave out --draws, so that sampling goes on until there are enough.";
    if (options->target_accept > 0 || options->step_size > 0)
        return job_format(job, "Leave out %s, so that the sampler may choose its kernel.",
                          options->step_size > 0 ? "--step-size" : "--target-accept");
    return job_format(job,
                      "If such values of %s make no sense, give it a prior that rules them out.",
                      found->column->label);
}

static problem audit_problem(const run *run, const audit_finding *found) {
    job *job = run->ensemble->job;
    const char *label = found->column->label;
    return (problem){
        found->is_peak ? "modes" : "missed_mass", one_name(job, label),
        job_format(
            job,
            "About %s of the posterior seems to lie %swhere %s is %s %.3g, but %s of the draws do.",
            percentage(job, found->share), found->is_peak ? "in a mode " : "", label,
            found->is_peak    ? "near"
            : found->is_below ? "below"
                              : "above",
            found->value, percentage(job, found->drawn)),
        audit_advice(run, found)};
}

static void doubt_discarded(const run *run, problem_list *doubts) {
    job *job = run->ensemble->job;
    const draws *draws = run_draws(run);
    const assessment *found = diagnostics_assess(run->diagnostics);
    for (size_t k = 0; run->discarded.ranges && k < draws->column_count; k++) {
        const column_summary *kept = &found->columns[k];
        interval range = run->discarded.ranges[k];
        double far = kept->mean - range.low > range.high - kept->mean ? range.low : range.high;
        if (draws->variables[draws->columns[k].variable].role != ROLE_PARAMETER ||
            kept->kind != COLUMN_VARIES ||
            !(fabs(far - kept->mean) > FURTHEST_DISCARDED * kept->sd))
            continue;
        const char *label = draws->columns[k].label;
        LIST_PUSH(
            job, *doubts,
            (problem){"missed_mass", one_name(job, label),
                      job_format(job,
                                 "An earlier attempt, which was discarded, spent long where %s is "
                                 "near %.3g. These draws seldom or never go there.",
                                 label, far),
                      job_format(job,
                                 "If such values of %s make no sense, give it a prior that "
                                 "rules them out.",
                                 label)});
        return;
    }
}

/* Given its coefficient an indicator is nearly certain, so without joint moves its stillness says
 * nothing of its probability. */
static void doubt_indicators(const run *run, problem_list *doubts) {
    const ensemble *ensemble = run->ensemble;
    if (!ensemble->indicators ||
        (ensemble->model->discrete_count && ensemble->members[0].chain->carrier))
        return;
    if (ensemble->indicators->are_hidden) {
        LIST_PUSH(ensemble->job, *doubts,
                  (problem){"modes",
                            .message = "A prior has a narrow spike at zero, and the chains had no "
                                       "move that could enter and leave it.",
                            .advice = "Make the spike wider."});
        return;
    }
    const draws *draws = run_draws(run);
    const assessment *found = diagnostics_assess(run->diagnostics);
    size_t still = 0;
    const char *name = NULL;
    for (size_t k = 0; k < draws->column_count; k++) {
        const draws_variable *variable = &draws->variables[draws->columns[k].variable];
        if (variable->is_discrete && found->columns[k].kind != COLUMN_VARIES) {
            name = variable->name;
            still++;
        }
    }
    if (2 * still > ensemble->indicators->count)
        LIST_PUSH(
            ensemble->job, *doubts,
            (problem){"frozen_indicators", one_name(ensemble->job, name),
                      job_format(ensemble->job,
                                 "Most elements of %s seldom or never changed, and they "
                                 "could not be moved together with the values that they govern.",
                                 name),
                      "Make the narrower of the priors that they choose between wider."});
}

static void doubt_discrete_modes(const run *run, problem_list *doubts) {
    const ensemble *ensemble = run->ensemble;
    job *job = ensemble->job;
    const exploration *e = ensemble->exploration;
    if (ensemble->model->discrete_count == 0 || (e && e->marginal) || ensemble->options->initial ||
        relabelling_has_rule(ensemble->relabelling))
        return;
    double value;
    const draws_column *column =
        discrete_search_run(ensemble, diagnostics_assess(run->diagnostics), &value);
    if (column)
        LIST_PUSH(
            job, *doubts,
            (problem){
                "modes", one_name(job, column->label),
                job_format(job,
                           "Discrete values with %s at %g are about as likely as those drawn, but "
                           "the chains change one value at a time, and never got there.",
                           column->label, value),
                "Sum the discrete parameters out, with log_sum_exp or hmm_marginal."});
}

problem_list findings_doubts(const run *run) {
    const ensemble *ensemble = run->ensemble;
    problem_list doubts = {0};
    const char *doubt = ensemble->doubt;
    if (!doubt && relabelling_has_rule(ensemble->relabelling) && ensemble->exploration &&
        exploration_separate_peaks(ensemble->exploration) > 0 && !tempering_is_used(ensemble))
        doubt = "The search found modes that differ in more than their labels, and the chains had "
                "no move between them.";
    if (doubt)
        LIST_PUSH(ensemble->job, doubts, problem_of_missed_modes(doubt));
    /* Draws that have not mixed fall short everywhere, and the verdict will say why. */
    if (!diagnostics_assess(run->diagnostics)->is_good)
        return doubts;
    audit_finding found = findings_audit(run);
    if (found.column)
        LIST_PUSH(ensemble->job, doubts, audit_problem(run, &found));
    doubt_discarded(run, &doubts);
    doubt_indicators(run, &doubts);
    doubt_discrete_modes(run, &doubts);
    return doubts;
}
