/* Cross-validation: finds each fit's rows, scores them as the options ask, and ranks the fits. */
#include "interfaces/api/loo.h"

#include "base/printable.h"
#include "base/scratch.h"
#include "compiler/forms/loo/score_scales.h"
#include "interfaces/api/inputs.h"
#include "interfaces/api/loo_rows.h"
#include "interfaces/api/model.h"
#include "interfaces/api/option_table.h"
#include "interfaces/api/outcomes.h"
#include "interfaces/api/refits.h"
#include "interfaces/api/result.h"
#include "runtime/comparison/scoring.h"

#include <math.h>

/* For the conditional densities of a series, in all the draws. */
#define MOST_CONDITIONAL_OPERATIONS 1e10
/* Rows are screened with as many draws as this pays for, which is about a second's work. */
#define SCREENING_OPERATIONS 2e8
/* That is only if a row costs more in one draw. The closed form for a few lags costs less. */
#define COSTLY_ROW_OPERATIONS 100

typedef struct {
    mc_fit *const *fits;
    const char *const *names;
    size_t count;
    const mc_loo_options *options;
} loo_request;

/* One fit that is being scored. */
typedef struct {
    job *job;
    session *session;
    const mc_loo_options *options;
    loo_method method;
    mc_fit *fit;
    loo_fit *subject;

    /* These need a model. */
    outcome_tables *all;
    pointwise table;
    outcome_scales scales;
    bool may_shift;
    const refit_plan *plan;
    const row_table *rows; /* For --by and --future. */
    const char **labels;   /* By unit, for --by. */
    new_scores new_rows;
} entrant;

mc_loo_options mc_loo_defaults(void) {
    return (mc_loo_options){
        .refits = MC_AUTOMATIC, .seed = 1, .threads = mc_fit_defaults().threads};
}

const char *mc_loo_options_fault(const mc_loo_options *options) {
    if (option_part_fault("loo", options))
        return option_part_fault("loo", options);
    if (options->by && !*options->by)
        return "--by takes the name of a column";
    if (options->data && (options->kfold || options->by || options->future))
        return "--data leaves nothing out, so it takes no --kfold, --by or --future";
    if (options->data && options->refits != MC_AUTOMATIC)
        return "--data refits nothing, so it takes no --refits";
    if (options->future && (options->kfold || options->by))
        return "--future takes the rows in order, so it takes no --kfold or --by";
    return options->data ? mc_data_options_fault(options->data) : NULL;
}

static loo_method method_of(const mc_loo_options *options) {
    return options->data     ? LOO_DATA
           : options->future ? LOO_FUTURE
           : options->by     ? LOO_BY
           : options->kfold  ? LOO_KFOLD
                             : LOO_PSIS;
}

static const char *option_of(loo_method method) {
    static const char *const names[] = {"--outcome", "--kfold", "--by", "--future", "--data"};
    return names[method];
}

static integrated_likelihoods integrate(job *job, void *context, const size_t *units,
                                        size_t unit_count, size_t most_effects) {
    const entrant *e = context;
    return fit_integrated_likelihoods(job, e->fit, e->all->is_scored, units, unit_count,
                                      most_effects);
}

static likelihoods read_bare_draws(const entrant *e, name_list outcomes) {
    const fit *fit = &e->fit->fit;
    const char *name = e->subject->estimate.name;
    size_t threads = (size_t)e->options->threads;
    if (e->method != LOO_PSIS || (outcomes.count && !fit->inference_data))
        job_fail(e->job,
                 "%s: error: %s needs the model and its data, and these draws come with none\nGive "
                 "a folder that 'mcmcc fit' wrote.",
                 name, option_of(e->method));
    if (fit->inference_data)
        return likelihoods_of_inference_data(e->job, fit->inference_data, fit->draws, outcomes,
                                             threads);
    return likelihoods_of_model(e->job, likelihoods_among_draws(e->job, fit->draws, name, threads),
                                (outcome_list){0});
}

static likelihoods describe_rows(entrant *e, bool may_shift) {
    e->may_shift = may_shift;
    if (e->table.table->function)
        e->scales = outcome_scales_find(e->all, may_shift);
    outcome_list scored = loo_rows_scored(e->job, e->all, e->scales);
    likelihoods source = likelihoods_of_model(e->job, e->table, scored);
    source.shifts = e->scales.shifts;
    if (source.unit_count == e->all->unit_count && source.observed_hash)
        source.rows = loo_rows_identify(e->job, e->all, scored);
    return source;
}

static likelihoods read_model(entrant *e, name_list outcomes) {
    job *job = e->job;
    const char *name = e->subject->estimate.name;
    const mc_model *model = fit_open_model(job, e->fit, e->options->threads);
    e->subject->model = model->model;
    e->all = outcomes_tables(job, e->fit);
    e->all->is_scored = outcomes_choose(job, e->all->outcomes, outcomes, name);
    if (e->method == LOO_DATA) {
        data_options data = inputs_for_new_rows(job, e->options->data, &model->compile->data,
                                                e->session->listener, e->options->threads);
        e->new_rows = loo_rows_read(job, e->fit, e->all, name, data_open(job, &data));
        e->new_rows.table->threads = (size_t)e->options->threads;
        e->new_rows.table->seed = e->options->seed;
        return e->new_rows.source;
    }
    if (e->method == LOO_BY || e->method == LOO_FUTURE)
        e->rows = loo_rows_table(e->all, name, option_of(e->method));
    size_t call_count = outcomes_draw_count(e->fit);
    if (e->method != LOO_PSIS)
        call_count = MIN(call_count, scoring_draws_for(e->all->unit_count));
    e->table = outcomes_log_likelihood(job, e->fit, e->all, e->method != LOO_PSIS || outcomes.count,
                                       call_count);
    e->table.table->threads = (size_t)e->options->threads;
    e->subject->integrate = integrate;
    e->subject->context = e;
    likelihoods source = describe_rows(e, true);
    if (source.transforms && e->method != LOO_PSIS)
        job_warn(job,
                 "%s: warning: the scores are densities of a function of the outcome, such as "
                 "log(y), and not of the outcome itself",
                 name);
    return source;
}

static void read_rows(entrant *e) {
    if (e->fit->fit.is_simulated)
        job_fail(e->job, "%s: error: these draws are from the prior, and loo needs a posterior",
                 e->subject->estimate.name);
    name_list outcomes = text_split(e->job, e->options->outcomes);
    e->subject->source = e->fit->fit.inference_data || !fit_has_model(e->fit)
                             ? read_bare_draws(e, outcomes)
                             : read_model(e, outcomes);
}

/* Where several outcomes share a term, each is taken to be observed wherever any is. */
static void plan_refits(void *argument) {
    entrant *e = argument;
    outcome_tables *all = e->all;
    size_t count = all->outcomes.count;
    bool are_apart = count > 1;
    for (size_t i = 0; i < all->info->terms.count; i++)
        are_apart &= !all->info->terms.items[i].is_likelihood || all->info->terms.items[i].subject;
    const bool **is_observed = JOB_ARRAY(e->job, const bool *, count);
    outcome_tables chosen = *all;
    for (size_t o = 0; o < count; o++) {
        bool *flags = JOB_ARRAY(e->job, bool, count);
        flags[o] = true;
        chosen.is_scored = are_apart ? flags : NULL;
        is_observed[o] =
            o && !are_apart ? is_observed[0] : outcomes_observed_units(e->job, e->fit, &chosen);
    }
    e->plan = refit_plan_new(all, is_observed);
}

static quantity *conditional_table(const entrant *e, case_integrals found, size_t draw_count) {
    if (found.operations * (double)draw_count > MOST_CONDITIONAL_OPERATIONS)
        job_fail(e->job, "error: too many rows read each one for it to be integrated out of them");
    quantity *table = outcomes_table(e->job, e->fit, found.function, 0);
    table->threads = (size_t)e->options->threads;
    return table;
}

/* Finds each row's density given all the others, lags included, unless the row is skipped. */
static case_integrals find_conditionals(const entrant *e, const bool *is_skipped) {
    job *job = e->job;
    if (refit_plan_refusal(e->plan))
        job_fail(job, "%s", refit_plan_refusal(e->plan));
    int64_t *cases = JOB_ARRAY(job, int64_t, e->all->unit_count);
    for (size_t unit = 0; unit < e->all->unit_count; unit++)
        cases[unit] = !e->table.is_empty || !e->table.is_empty[unit];
    refit all_rows = {e->plan, .fold = {cases, .case_count = 1}, .keeps_summaries = true};
    refit_prepare(job, &all_rows);
    return refit_conditionals(&all_rows, is_skipped);
}

static void condition_rows(void *argument) {
    entrant *e = argument;
    e->table.table = conditional_table(e, find_conditionals(e, NULL), outcomes_draw_count(e->fit));
}

static void smooth_conditionals(void *argument) {
    entrant *e = argument;
    loo_fit conditional = *e->subject;
    case_integrals found = find_conditionals(e, NULL);
    size_t draw_count = outcomes_draw_count(e->fit);
    double affordable = fmax(SCREENING_OPERATIONS / found.operations, SCREENING_FEWEST_DRAWS);
    if (2 * affordable <= (double)draw_count &&
        found.operations > COSTLY_ROW_OPERATIONS * (double)e->all->unit_count) {
        size_t few = (size_t)affordable;
        conditional.screened = screening_run(e->job, conditional_table(e, found, few),
                                             conditional.units, conditional.shared_count, few);
        found = find_conditionals(e, conditional.screened.is_settled);
    }
    e->table.table = conditional_table(e, found, draw_count);
    conditional.source.context = &e->table;
    conditional.integrate = NULL;
    conditional.has_lags = true;
    loo_smooth(e->job, &conditional, (size_t)e->options->threads);
    *e->subject = conditional;
}

static bool may_have_lags(const entrant *e) {
    bool may = e->all->is_scored != NULL;
    for (size_t o = 0; o < e->all->outcomes.count; o++)
        may |= model_info_is_coupled(e->all->info->outcomes.items[o]);
    return may;
}

/* Returns whether the rows were scored with their lags integrated out. */
static bool smooth_with_lags(entrant *e) {
    job *job = e->job;
    if (!e->all || !e->table.table->function || !may_have_lags(e) ||
        !scratch_try(job, job, plan_refits, e) || !refit_plan_has_lags(e->plan))
        return false;
    if (scratch_try(job, job, smooth_conditionals, e))
        return true;
    e->subject->refusal = job_format(job, "%s", job_error(job));
    job_warn(job,
             "%s: warning: other rows read each row's outcome, as a lag does, and it cannot be "
             "integrated out of them\nSo each row is scored by its own terms, while those rows "
             "still see it. For a series, use --future.",
             e->subject->estimate.name);
    return false;
}

static size_t budget_of(const entrant *e) {
    return e->options->refits == MC_AUTOMATIC ? refits_affordable(e->fit)
                                              : (size_t)e->options->refits;
}

static const char *run_folds(const entrant *e, const partition *folds, size_t most_rungs) {
    call_show_warnings(e->session);
    return refits_run(e->job,
                      &(refits_request){e->fit, e->plan, folds, e->scales.shifts != NULL,
                                        e->may_shift, most_rungs, e->options, e->session->stop},
                      e->subject);
}

/* A refit scores the ~ statements, so a log_lik of the model's own must mean the same. */
static void require_refits(void *argument) {
    entrant *e = argument;
    if (!e->plan)
        plan_refits(e);
    if (!e->table.table->function &&
        (refit_plan_has_lags(e->plan) ||
         !outcomes_repeat_statements(e->job, e->fit, e->all, e->table.table)))
        job_fail(e->job,
                 "%s: error: its log_lik is not each row's density given the others, as its ~ "
                 "statements have it\nTo score those instead, use --kfold or --future.",
                 e->subject->estimate.name);
}

static void score_rows(entrant *e) {
    loo_fit *subject = e->subject;
    if (!smooth_with_lags(e))
        loo_smooth(e->job, subject, (size_t)e->options->threads);
    size_t count;
    const size_t *high = loo_high_cases(e->job, subject, &count);
    subject->budget = e->all ? budget_of(e) : 0;
    count = MIN(count, subject->budget);
    if (count == 0 || subject->refusal)
        return;
    if (!scratch_try(e->job, e->job, require_refits, e)) {
        subject->refusal = job_format(e->job, "%s", job_error(e->job));
        return;
    }
    partition folds = folds_of_cases(e->job, subject, high, count);
    subject->refusal = run_folds(e, &folds, subject->budget - count);
}

static void score_folds(entrant *e) {
    job *job = e->job;
    const mc_loo_options *options = e->options;
    loo_fit *subject = e->subject;
    size_t count = (size_t)options->kfold;
    partition folds =
        e->method == LOO_FUTURE ? folds_of_future(job, subject, (size_t)options->future)
        : e->method == LOO_BY   ? folds_of_groups(job, subject, e->labels, count, options->seed)
                                : folds_at_random(job, subject, count, options->seed);
    /* The future ends with the scored table. */
    for (size_t unit = e->rows ? e->rows->first_unit + e->rows->row_count : folds.unit_count;
         unit < folds.unit_count; unit++)
        folds.fold_of[unit] = NO_REFIT;
    plan_refits(e);
    bool has_lags = e->method == LOO_KFOLD && refit_plan_has_lags(e->plan);
    if (has_lags && refit_plan_refusal(e->plan))
        job_fail(job, "%s", refit_plan_refusal(e->plan));
    subject->has_lags = has_lags;
    subject->budget = budget_of(e);
    const char *error = run_folds(e, &folds, subject->budget);
    if (error)
        job_fail(job, "%s\nThis is in a refit%s.", error,
                 has_lags ? ", where parameters stand for the left-out outcomes. They keep to the "
                            "outcome's declared bounds, such as <lower=0>"
                          : "");
    if (!has_lags || scratch_try(job, job, condition_rows, e))
        scoring_within(job, subject, &folds, e->table.table);
}

static void read_labels(void *argument) {
    entrant *e = argument;
    e->labels = loo_rows_labels(e->job, e->all, e->rows, e->subject->estimate.name, e->options->by);
}

/* One fit's column gives the groups of all the shared rows, so a model need not read it. */
static void share_labels(job *job, entrant *all, size_t count) {
    const entrant *first = NULL;
    const char *error = NULL;
    for (entrant *e = all; e < all + count; e++) {
        if (scratch_try(job, job, read_labels, e))
            first = first ? first : e;
        else
            error = error ? error : job_format(job, "%s", job_error(job));
    }
    if (!first)
        job_fail(job, "%s", error);
    for (entrant *e = all; e < all + count; e++) {
        e->labels = e->labels ? e->labels : JOB_ARRAY(job, const char *, e->all->unit_count);
        for (size_t row = 0; row < e->subject->shared_count; row++)
            e->labels[e->subject->units[row]] = first->labels[first->subject->units[row]];
    }
}

/* If one fit must score an outcome of transformed data on its own scale, so do the others. */
static void share_scales(job *job, entrant *all, size_t count) {
    bool keeps_own = false;
    const entrant *weighted = NULL, *plain = NULL;
    for (entrant *e = all; e < all + count; e++) {
        keeps_own |= e->scales.is_uneven;
        if (e->all && count > 1 && (e->method == LOO_DATA || e->table.table->function))
            *(score_scales_are_weighted(e->all) ? &weighted : &plain) = e;
    }
    for (entrant *e = all; keeps_own && e < all + count; e++)
        if (e->scales.shifts)
            e->subject->source = describe_rows(e, false);
    if (weighted && plain)
        job_warn(job,
                 "%s: warning: this weights its rows' log densities and %s does not, so their "
                 "scores are not comparable",
                 weighted->subject->estimate.name, plain->subject->estimate.name);
}

static void analyse(void *argument) {
    const result_call *call = argument;
    const loo_request *request = call->request;
    session *session = &call->result->session;
    job *job = session->job;
    if (request->count == 0)
        job_fail(job, "error: loo needs a fit");
    if (mc_loo_options_fault(request->options))
        job_fail(job, "error: %s", mc_loo_options_fault(request->options));
    loo_method method = method_of(request->options);
    loo_fit *fits = JOB_ARRAY(job, loo_fit, request->count);
    entrant *all = JOB_ARRAY(job, entrant, request->count);
    for (size_t i = 0; i < request->count; i++) {
        mc_fit *fit = request->fits[i];
        const char *name =
            request->names ? request->names[i] : fit_path(fit, job_format(job, "fit %zu", i + 1));
        fits[i] = (loo_fit){&fit->fit, .estimate = {job_format(job, "%s", name), .mcse = NAN}};
        all[i] = (entrant){job, session, request->options, method, fit, .subject = &fits[i]};
        read_rows(&all[i]);
    }
    share_scales(job, all, request->count);
    loo_share_rows(job, fits, request->count);
    if (method == LOO_BY)
        share_labels(job, all, request->count);
    for (entrant *e = all; e < all + request->count; e++) {
        if (method == LOO_DATA)
            scoring_new_rows(job, e->subject, e->new_rows.table, e->new_rows.is_random);
        else
            (method == LOO_PSIS ? score_rows : score_folds)(e);
    }
    loo_analysis analysis = loo_conclude(job, method, fits, request->count);
    for (size_t i = 0; i < analysis.count; i++)
        LIST_PUSH(job, call->result->estimates, fits[i].estimate);
    table_style style = {call->flags & MC_SHOW_COLOUR, call->flags & MC_SHOW_ALL_ROWS};
    call->result->is_trusted = loo_is_trusted(&analysis);
    RESULT_SHOW(call->result, call->flags, loo_as_json(job, &analysis),
                loo_as_text(job, &analysis, style));
}

mc_loo_estimate loo_estimate_quickly(job *job, mc_fit *fit, size_t most_rows,
                                     size_t most_integrated) {
    mc_loo_options options = mc_loo_defaults();
    loo_fit subject = {&fit->fit, .estimate = {"the fit", .mcse = NAN}};
    entrant e = {job, &fit->session, &options, LOO_PSIS, fit, .subject = &subject};
    subject.source = read_model(&e, (name_list){0});
    if (subject.source.unit_count > most_rows)
        job_fail(job, "there are over %s rows; use the command loo",
                 printable_count(job, most_rows));
    loo_share_rows(job, &subject, 1);
    bool integrates = subject.shared_count <= most_integrated;
    subject.integrate = integrates ? subject.integrate : NULL;
    if (!integrates || !smooth_with_lags(&e))
        loo_smooth(job, &subject, (size_t)options.threads);
    loo_conclude(job, LOO_PSIS, &subject, 1);
    return subject.estimate;
}

mc_result *mc_fit_cross_validate(mc_fit *const *fits, const char *const *names, size_t count,
                                 const mc_loo_options *options, unsigned flags,
                                 mc_failure **error) {
    return result_make(analyse, &(loo_request){fits, names, count, options}, flags,
                       count ? fits[0]->session.listener : (mc_listener){0}, error);
}

mc_result *mc_fit_loo(mc_fit *const *fits, const char *const *names, size_t count, unsigned flags,
                      mc_failure **error) {
    mc_loo_options options = mc_loo_defaults();
    return mc_fit_cross_validate(fits, names, count, &options, flags, error);
}

const mc_loo_estimate *mc_result_loo(const mc_result *result, size_t index) {
    return index < result->estimates.count ? &result->estimates.items[index] : NULL;
}
