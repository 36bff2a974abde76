#include "runtime/sampling/trust.h"

#include "base/printable.h"
#include "base/scratch.h"
#include "runtime/collapsed/block_search.h"
#include "runtime/collapsed/collapsed.h"
#include "runtime/ensemble/alternation.h"
#include "runtime/ensemble/relabelling.h"
#include "runtime/ensemble/start.h"
#include "runtime/sampling/discrete_search.h"
#include "runtime/shrinkage/shrinkage.h"
#include "runtime/subsampling/subsampling.h"
#include "runtime/tempering/tempering.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

/* Discarded draws further than this from the kept ones, in their standard deviations, lay in a
 * region that those never reached. */
#define FURTHEST_DISCARDED 6.0
/* The share of its draws that an attempt must have had there. */
#define LONG_SHARE 0.05
enum { DRAWS_FOR_REMOTE_MASS = 4000 };
/* A lone chain may well miss a region with less than this share, if it would have fewer draws there
 * than that on average. */
#define MOST_SHARE_MISSED_ALONE 0.005
#define FEWEST_EXPECTED_ALONE 5.0
/* What thermodynamic integration may spend. */
#define FREE_OPERATIONS 3e9
#define SHARE_OF_SAMPLING 0.5

static bool uses_exploration(const ensemble *ensemble) {
    const exploration *e = ensemble->exploration;
    return e && e->marginal && !trust_why_unaudited(ensemble);
}

bool trust_use_integration(const ensemble *ensemble) {
    const exploration *e = ensemble->exploration;
    return ensemble->partition && !trust_why_unaudited(ensemble) &&
           ensemble->model->discrete_count == 0 &&
           !special_kernel_is_used(&collapsed_kernel, ensemble) &&
           !(uses_exploration(ensemble) &&
             exploration_is_reliable(e, alternation_is_guided(ensemble)));
}

const char *trust_why_unaudited(const ensemble *ensemble) {
    const exploration *e = ensemble->exploration;
    if (ensemble->model->discrete_count > 0 && (!e || !e->marginal || e->is_conditional))
        return "a scan would hold for only one setting of the discrete values";
    if ((e && e->has_images) || relabelling_has_rule(ensemble->relabelling))
        return "a scan would pass from one labelling to another";
    if (special_kernel_is_used(&subsampling_kernel, ensemble))
        return "a scan would read all the rows many times";
    return NULL;
}

static audit_finding audit_afresh(const run *run, uint64_t *gradient_count) {
    const ensemble *ensemble = run->ensemble;
    const assessment *assessment = diagnostics_assess(run->diagnostics);
    audit_finding found = {0};
    if (uses_exploration(ensemble))
        found = audit_run(ensemble->exploration, run_draws(run), assessment,
                          run->has_long_moves && ensemble->exploration->is_complete);
    if (found.column || !trust_use_integration(ensemble))
        return found;
    double sampled = (double)run->done * (double)ensemble->count * run->warmup->leapfrogs;
    /* The shrinkage kernel meets no funnel and leaps along each global scale, so a short audit
     * serves. */
    if (special_kernel_is_used(&shrinkage_kernel, ensemble))
        sampled = 0;
    audit_scales scales = {ensemble->partition, .seed = ensemble->options->seed,
                           .most_gradients = FREE_OPERATIONS / chain_step_cost(ensemble->model) +
                                             SHARE_OF_SAMPLING * sampled};
    for (size_t k = 0; k < AUDIT_DRAWS; k++)
        scales.samplers[k] = ensemble->members[k % ensemble->count].chain;
    return audit_integrate(ensemble->job, &scales, run_draws(run), assessment, gradient_count);
}

/* A lone chain need only do its share among the usual four. */
bool trust_may_audit(const run *run) {
    const assessment *found = diagnostics_assess(run->diagnostics);
    return found->is_good || (sampling_is_lone(run->ensemble->options) && found->divergences == 0 &&
                              found->least_ess >= DIAGNOSTICS_LEAST_ESS / 4 &&
                              found->worst_r_hat - 1 <= 4 * (found->r_hat_limit - 1));
}

audit_finding trust_audit(run *run) {
    const ensemble *ensemble = run->ensemble;
    if (run->audit.length != run->done) {
        run->audit = (kept_audit){.length = run->done};
        run->audit.found = audit_afresh(run, &run->audit.gradient_count);
    }
    /* Long moves propose a remote region far more often than its share of the mass, so if the
     * chains never accepted, the kernel is not at fault. */
    bool has_long_moves =
        run->has_long_moves || alternation_is_used(ensemble) || ensemble->long_steps;
    const audit_finding *found = &run->audit.found;
    bool is_remote = found->is_remote || (sampling_is_lone(ensemble->options) &&
                                          found->share < MOST_SHARE_MISSED_ALONE &&
                                          found->share * (double)run->done < FEWEST_EXPECTED_ALONE);
    if (is_remote && has_long_moves &&
        (run->done >= DRAWS_FOR_REMOTE_MASS || ensemble->options->draws != SAMPLING_AUTOMATIC))
        return (audit_finding){0};
    return run->audit.found;
}

static void widen_ranges(job *scratch, void *context) {
    run *run = context;
    const draws *draws = run_draws(run);
    size_t count = draws->length * draws->chain_count, tail = (size_t)(LONG_SHARE * (double)count);
    double *values = JOB_BLOCK(scratch, double, count);
    for (size_t k = 0; k < draws->column_count; k++) {
        interval *range = &run->discarded.ranges[k];
        if (run->discarded.attempts == 0)
            *range = (interval){NAN, NAN};
        if (draws_variable_of(draws, k)->role != ROLE_PARAMETER)
            continue;
        draws_gather(draws, STAT_COUNT + k, values);
        range->low = fmin(range->low, gsl_stats_select(values, 1, count, tail));
        range->high = fmax(range->high, gsl_stats_select(values, 1, count, count - 1 - tail));
    }
}

void trust_note_discarded(run *run) {
    discarded *past = &run->discarded;
    if (!past->ranges)
        past->ranges = JOB_ARRAY(run->ensemble->job, interval, run_draws(run)->column_count);
    scratch_run(run->ensemble->job, widen_ranges, run);
    past->attempts++;
    run->audit = (kept_audit){0};
    past->divergences += diagnostics_assess(run->diagnostics)->divergences;
}

static const char *percentage(job *job, double share) {
    return share == 0 ? "none" : job_format(job, "%.2g%%", 100 * fmin(share, 0.99));
}

static const char *advice_to_rule_out(job *job, const char *label) {
    return job_format(
        job, "If such values of %s make no sense, give it a prior that rules them out.", label);
}

static const char *audit_advice(const run *run, const audit_finding *found) {
    const sampling_options *options = run->ensemble->options;
    job *job = run->ensemble->job;
    /* Stan's clients have other names for these choices. */
    if (options->setup && !sampling_chooses_kernel(options))
        return "Leave the metric and the adaptation at their defaults, so that the sampler may "
               "choose its kernel.";
    if (options->setup && found->may_be_bad_luck)
        return "Ask for more draws.";
    if (!sampler_of(options)->adapts_to_model)
        return "Use the default sampler, which makes long moves.";
    if (found->may_be_bad_luck && options->draws != SAMPLING_AUTOMATIC)
        return "Leave out --draws, so that sampling goes on until there are enough.";
    if (options->target_accept > 0 || options->step_size > 0)
        return job_format(job, "Leave out %s, so that the sampler may choose its kernel.",
                          options->step_size > 0 ? "--step-size" : "--target-accept");
    return advice_to_rule_out(job, found->column->label);
}

static problem audit_problem(const run *run, const audit_finding *found) {
    job *job = run->ensemble->job;
    const char *label = found->column->label;
    return (problem){
        found->is_peak ? "modes" : "missed_mass", text_list_of(job, label),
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

/* No kernel would do better there, so this only withholds trust. */
static audit_finding check_level_tails(const run *run) {
    const ensemble *ensemble = run->ensemble;
    level_tail_list tails = {0};
    if (start_cover(ensemble))
        tails = block_search_level_tails(start_cover(ensemble), ensemble);
    else if (uses_exploration(ensemble))
        tails = audit_find_level_tails(ensemble->job, ensemble->exploration);
    return audit_level_tails(ensemble->job, ensemble->members[0].chain, tails, run_draws(run),
                             diagnostics_assess(run->diagnostics));
}

static void check_discarded(const run *run, problem_list *problems) {
    job *job = run->ensemble->job;
    const draws *draws = run_draws(run);
    const assessment *found = diagnostics_assess(run->diagnostics);
    for (size_t k = 0; run->discarded.ranges && k < draws->column_count; k++) {
        const column_summary *kept = &found->columns[k];
        interval range = run->discarded.ranges[k];
        double far = kept->mean - range.low > range.high - kept->mean ? range.low : range.high;
        if (kept->kind != COLUMN_VARIES ||
            !(fabs(far - kept->mean) > FURTHEST_DISCARDED * kept->sd) ||
            audit_share_beyond(draws, k, far, far < kept->mean) > LONG_SHARE / 20)
            continue;
        const char *label = draws->columns[k].label;
        LIST_PUSH(
            job, *problems,
            (problem){"missed_mass", text_list_of(job, label),
                      job_format(job,
                                 "An earlier attempt, which was discarded, spent long where %s is "
                                 "near %.3g. These draws seldom or never go there.",
                                 label, far),
                      advice_to_rule_out(job, label)});
        return;
    }
}

/* The region where a kernel diverged is vouched for only by an audit that has scanned every scale,
 * or by the shrinkage kernel, which meets no funnel there. */
static void check_discarded_divergences(const run *run, problem_list *problems) {
    const ensemble *ensemble = run->ensemble;
    job *job = ensemble->job;
    if (run->discarded.divergences == 0 || special_kernel_is_used(&shrinkage_kernel, ensemble) ||
        (ensemble->exploration && ensemble->exploration->marginal &&
         ensemble->exploration->is_complete))
        return;
    LIST_PUSH(job, *problems,
              (problem){"missed_mass",
                        .message = job_format(
                            job,
                            "An earlier attempt, which was discarded, had %s. These draws may only "
                            "have kept away from the cause.",
                            printable_amount(job, run->discarded.divergences, "divergence")),
                        .advice = ensemble->options->setup
                                      ? "Run 'mcmcc fit --sampler nuts' to see where they are."
                                      : "Fit with --sampler nuts to see where they are."});
}

/* Given its coefficient an indicator is nearly certain, so without joint moves a constant indicator
 * says nothing about its probability. */
static void check_indicators(const run *run, problem_list *problems) {
    const ensemble *ensemble = run->ensemble;
    if (!ensemble->indicators ||
        (ensemble->model->discrete_count && ensemble->members[0].chain->transport))
        return;
    if (ensemble->indicators->are_hidden) {
        LIST_PUSH(ensemble->job, *problems,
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
        const draws_variable *variable = draws_variable_of(draws, k);
        if (variable->is_discrete && found->columns[k].kind != COLUMN_VARIES) {
            name = variable->name;
            still++;
        }
    }
    if (2 * still > ensemble->indicators->count)
        LIST_PUSH(
            ensemble->job, *problems,
            (problem){"frozen_indicators", text_list_of(ensemble->job, name),
                      job_format(ensemble->job,
                                 "Most elements of %s seldom or never changed, and they "
                                 "could not be moved together with the values that they govern.",
                                 name),
                      "Make the narrower of the priors that they choose between wider."});
}

static void check_discrete_modes(const run *run, problem_list *problems) {
    const ensemble *ensemble = run->ensemble;
    job *job = ensemble->job;
    if (ensemble->model->discrete_count == 0 || ensemble->options->initial ||
        relabelling_has_rule(ensemble->relabelling))
        return;
    double value;
    const draws_column *column =
        discrete_search_run(ensemble, diagnostics_assess(run->diagnostics), &value);
    if (column)
        LIST_PUSH(
            job, *problems,
            (problem){
                "modes", text_list_of(job, column->label),
                job_format(job,
                           "Discrete values with %s at %g are about as likely as those drawn, but "
                           "the chains change one value at a time, and never got there.",
                           column->label, value),
                "Sum the discrete parameters out, with log_sum_exp or hmm_marginal."});
}

problem_list trust_find_problems(run *run) {
    const ensemble *ensemble = run->ensemble;
    problem_list problems = {0};
    const char *mode_warning = ensemble->mode_warning;
    if (!mode_warning && relabelling_has_rule(ensemble->relabelling) && ensemble->exploration &&
        exploration_separate_peaks(ensemble->exploration) > 0 && !tempering_is_used(ensemble))
        mode_warning =
            "The search found modes that differ in more than their labels, and the chains had "
            "no move between them.";
    if (mode_warning)
        LIST_PUSH(
            ensemble->job, problems,
            (problem){
                "modes", .message = mode_warning,
                .advice =
                    "Add a prior or a constraint that rules out the modes that make no sense."});
    /* Draws that have not mixed would fail the audit everywhere, and the verdict will say why. */
    if (!trust_may_audit(run))
        return problems;
    audit_finding found = trust_audit(run);
    if (!found.column)
        found = check_level_tails(run);
    if (found.column)
        LIST_PUSH(ensemble->job, problems, audit_problem(run, &found));
    check_discarded(run, &problems);
    check_discarded_divergences(run, &problems);
    check_indicators(run, &problems);
    check_discrete_modes(run, &problems);
    return problems;
}
