/* Each refit shares the fit's data, which are read once, and any native build. It is compiled for
 * its own rows, since the passes reduce those to statistics, and it starts afresh: a start from the
 * fit's draws would skip the search for modes, on which its verdict rests.
 *
 * A large fold's refit starts with only the draws that its scores and its verdict need. If that
 * leaves a score imprecise, it is made again at the usual length.
 *
 * Its seed depends only on the user's and on what it leaves out. The budget is divided between
 * rounds of refits, and never during one, so no result depends on the threads. */
#include "interfaces/api/refits.h"

#include "compiler/forms/loo/outcome_scales.h"
#include "interfaces/api/batch.h"
#include "interfaces/api/outcomes.h"
#include "interfaces/api/run.h"
#include "interfaces/api/settings.h"
#include "runtime/chain/chain.h"
#include "runtime/comparison/ladder.h"
#include "runtime/comparison/scoring.h"
#include "runtime/diagnostics/ranking.h"

#include <math.h>
#include <xxhash.h>

enum { MOST_RUNGS = 16, USUAL_DRAWS = 1000, FEWEST_DRAWS = 250 };
/* A short refit aims at this multiple of the ESS that its verdict needs. */
#define SPARE_ESS 1.5
#define BUDGET 1e11
/* Beyond its gradients: for compiling and starting, and for each value that is kept and judged. */
#define OPERATIONS_OF_A_FIT 2e7
#define OPERATIONS_OF_A_VALUE 100

typedef struct {
    size_t fold;
    size_t climb; /* For a rung, its ladder. Otherwise NO_CASE. */
    double power;
    bool may_be_short;
} refit_task;

/* The ladder of one case. */
typedef struct {
    size_t number, fold;
    ladder ladder;
    bool is_stuck;
} case_climb;

typedef struct {
    loo_refit refit;
    const char *error;
    bool imputes, needs_longer;
} fold_record;

typedef struct {
    job *job;
    const refits_request *request;
    loo_fit *subject;
    compile_batch shared;
    mc_fit_options options;
    LIST(refit_task) tasks;
    LIST(case_climb) climbs;
    fold_record *records;
    double *shifts; /* For each case. */
    size_t done;
} refitter;

/* One refit, in its own job. */
typedef struct {
    mc_fit *handle;
    size_t threads;
    fold_contents contents;
    refit refit;
    long first_draws; /* As in sampling_options. */
    const average *scores;
    double *values;       /* For a rung. */
    const double *shifts; /* NULL, or as in outcome_scales. */
} refit_run;

size_t refits_affordable(const mc_fit *fit) {
    const model *model = fit->model->model;
    double gradients = document_real(document_member(fit->fit.run, "gradient_evaluations"));
    double draws = (double)outcomes_draw_count(fit);
    return (size_t)(BUDGET /
                    (OPERATIONS_OF_A_FIT + fmax(gradients, draws) * chain_step_cost(model) +
                     OPERATIONS_OF_A_VALUE * draws * (double)model->dimension));
}

/* The fit's own settings, except that a short run may go on until it is trusted. */
static mc_fit_options options_of(job *job, const mc_fit *fit) {
    json_object *settings =
        fit->settings ? fit->settings : document_member(fit->fit.run, "settings");
    mc_fit_options options = mc_fit_defaults();
    settings_recall_part(job, settings, "fit", &options);
    if (mc_fit_options_fault(&options))
        options = mc_fit_defaults();
    options.init_path = options.keep = options.drop = NULL;
    options.save_warmup = options.save_lp = false;
    options.draws = options.draws <= USUAL_DRAWS * options.thin ? MC_AUTOMATIC : options.draws;
    options.warmup = options.warmup ? options.warmup : MC_AUTOMATIC;
    return options;
}

static const char *names_of_parameters(job *job, const model *model) {
    name_list names = {0};
    for (size_t v = 0; v < model->variable_count; v++)
        if (model->variables[v].role == ROLE_PARAMETER)
            LIST_PUSH(job, names, model->variables[v].name);
    return names.count ? text_join(job, names) : NULL;
}

/* For each chain, or 0 for the usual length. The scores of a large fold read only some of the usual
 * draws, and the fit shows how many a verdict needs. */
static long short_length(const refitter *r, const fold_contents *contents) {
    const fit *fit = &r->request->fit->fit;
    if (contents->fold.takes_whole_rows || r->options.draws != MC_AUTOMATIC ||
        fit->verdict.problems.count)
        return 0;
    double efficiency = fit->assessment->least_ess / (double)outcomes_draw_count(r->request->fit);
    double total = fmax((double)scoring_draws_for(contents->case_of_row.count),
                        SPARE_ESS * DIAGNOSTICS_LEAST_ESS / efficiency);
    double length = fmax(ceil(total / r->options.chains), FEWEST_DRAWS);
    return length < USUAL_DRAWS ? (long)length : 0;
}

static void sample(const refitter *r, refit_task task, refit_run *run) {
    job *job = run->handle->session.job;
    const mc_model *fitted = r->request->fit->model;
    compile_options compile = *fitted->compile;
    compile.batch = &r->shared;
    compile.refit = &run->refit;
    compile.stop = r->request->stop;
    mc_model *model = run->handle->model = model_variant(job, fitted, &compile);
    model->session.stop = r->request->stop;
    mc_fit_options options = r->options;
    const uint64_t key[] = {run->contents.cases.items[0], task.climb != NO_CASE,
                            (uint64_t)(task.power * 0x1p60)};
    options.seed = (uint32_t)XXH3_64bits_withSeed(key, sizeof key, r->request->options->seed);
    options.threads = (int)run->threads;
    options.keep = names_of_parameters(job, model->model);
    run_sample(&(run_request){run->handle, .options = &options, .first_draws = run->first_draws,
                              .skips_cautions = true});
}

static quantity *table_of(const refit_run *run, const draw_function *function) {
    quantity *table = outcomes_table(run->handle->session.job, run->handle, function, 0);
    table->threads = run->threads;
    table->seed = table->fit_seed + 1;
    return table;
}

static quantity *integrate(void *context, const size_t *cases, size_t count, double *operations) {
    const refit_run *run = context;
    case_integrals found = refit_integrals(&run->refit, cases, count);
    *operations = found.operations;
    return found.function ? table_of(run, found.function) : NULL;
}

static void score(refit_run *run) {
    job *job = run->handle->session.job;
    size_t draw_count = outcomes_draw_count(run->handle);
    refit_draws draws = {&run->contents, .integrate = integrate, .context = run};
    if (!run->refit.imputes)
        draws.likelihoods = table_of(run, refit_likelihoods(&run->refit, draw_count));
    if (run->refit.fold.is_rung && draws.likelihoods) {
        run->values = JOB_ARRAY(job, double, draw_count);
        averages_read_case(job, draws.likelihoods, run->values);
        return;
    }
    run->scores = scoring_score(job, &draws);
    for (size_t c = 0; c < run->contents.cases.count; c++)
        if (run->refit.imputes && isnan(run->scores[c].log_mean))
            job_fail(job, "error: other terms read the values that were left out, and the integral "
                          "over those does not settle\nFor a series, try --future.");
}

static void *run_task(void *context, size_t index, mc_fit *handle) {
    const refitter *r = context;
    job *job = handle->session.job;
    refit_task task = r->tasks.items[index];
    bool is_rung = task.climb != NO_CASE;
    refit_run *run = JOB_NEW(job, refit_run);
    *run =
        (refit_run){handle, MAX((size_t)r->request->options->threads / r->tasks.count, 1),
                    .contents = folds_take(job, r->request->folds, task.fold,
                                           is_rung ? r->climbs.items[task.climb].number : NO_CASE)};
    run->refit = (refit){r->request->plan, .fold = run->contents.fold};
    run->refit.fold.is_rung = is_rung;
    run->refit.fold.power = task.power;
    run->first_draws = task.may_be_short ? short_length(r, &run->contents) : 0;
    sample(r, task, run);
    job_watch(job, r->request->stop);
    score(run);
    if (r->request->changes_scales &&
        !(run->shifts = outcome_scales_find(run->refit.tables, r->request->may_shift).shifts))
        job_fail(job,
                 "error: without some rows, the outcome is no one-to-one function of its column");
    return run;
}

static const char *doubt_of(job *job, const refit_run *run) {
    const problem_list *problems = &run->handle->fit.verdict.problems;
    return problems->count
               ? job_format(job, "%s\nTry: %s", problems->items->message, problems->items->advice)
               : NULL;
}

/* A short refit that its verdict doubts is not replaced, as a second try might only miss the cause.
 */
static bool needs_longer(const refit_run *run) {
    bool is_rough = false;
    for (size_t c = 0; c < run->contents.cases.count; c++)
        is_rough |= !(run->scores[c].error <= SCORING_FAIR_ERROR);
    return is_rough && mc_fit_is_trusted(run->handle) && run->first_draws &&
           run->handle->fit.draws->length < USUAL_DRAWS;
}

static void keep_fold(void *context, size_t index, void *result, const char *error) {
    const refitter *r = context;
    const refit_run *run = result;
    size_t fold = r->tasks.items[index].fold;
    fold_record *record = &r->records[fold];
    if (error) {
        record->error = job_format(r->job, "%s", error);
        return;
    }
    if ((record->needs_longer = needs_longer(run)))
        return;
    size_t count = run->contents.cases.count;
    record->refit = (loo_refit){scoring_fair_error(run->scores, count), doubt_of(r->job, run), 0};
    record->imputes = run->refit.imputes;
    for (size_t c = 0; c < count; c++) {
        loo_case *own = &r->subject->cases[run->contents.cases.items[c]];
        own->elpd = run->scores[c].log_mean;
        own->error = isnan(run->scores[c].error) ? INFINITY : run->scores[c].error;
        own->refit = fold;
    }
    for (size_t unit = 0; run->shifts && unit < r->request->folds->unit_count; unit++)
        if (run->refit.fold.cases[unit] > UNIT_GIVEN)
            r->shifts[r->request->folds->case_of[unit]] += run->shifts[unit];
}

/* A rung that is not trusted ends its ladder, which may be good enough without it. */
static void keep_rung(void *context, size_t index, void *result, const char *error) {
    const refitter *r = context;
    const refit_run *run = result;
    refit_task task = r->tasks.items[index];
    case_climb *climb = &r->climbs.items[task.climb];
    r->records[task.fold].refit.rung_count++;
    if (error || !run->values || !mc_fit_is_trusted(run->handle)) {
        climb->is_stuck = true;
        return;
    }
    size_t count = outcomes_draw_count(run->handle);
    ladder_add(r->job, &climb->ladder,
               (rung){task.power, job_copy(r->job, run->values, count, sizeof(double)), count});
}

static void run_round(refitter *r, void (*keep)(void *, size_t, void *, const char *)) {
    const mc_loo_options *options = r->request->options;
    long done = (long)r->done;
    batch_run(&(fit_batch){r->job, r->request->stop, r->tasks.count, (size_t)options->threads, r,
                           run_task, keep, options->progress, options->progress_context,
                           .so_far = {.done = done, .planned = done, .counts_refits = true}});
    r->done += r->tasks.count;
    r->tasks.count = 0;
}

/* The least precise first. */
static void list_climbs(refitter *r) {
    size_t count = r->subject->estimate.row_count;
    double *keys = JOB_ARRAY(r->job, double, count);
    for (size_t c = 0; c < count; c++) {
        const loo_case *own = &r->subject->cases[c];
        keys[c] = own->error > SCORING_FAIR_ERROR ? -own->error : NAN;
    }
    place_list rough = order_by_keys(r->job, keys, count);
    for (size_t i = 0; i < rough.count; i++) {
        size_t fold = r->subject->cases[rough.items[i]].refit;
        LIST_PUSH(r->job, r->climbs,
                  ((case_climb){rough.items[i], fold, .is_stuck = r->records[fold].imputes}));
    }
}

/* Returns whether the round has any refit. */
static bool plan_rungs(refitter *r, size_t allowed) {
    for (size_t i = 0; i < r->climbs.count; i++) {
        const case_climb *climb = &r->climbs.items[i];
        size_t count = climb->ladder.rungs.count;
        if (climb->is_stuck || count == MOST_RUNGS || r->tasks.count + (count ? 1 : 2) > allowed ||
            (count && climb->ladder.error <= SCORING_FAIR_ERROR))
            continue;
        LIST_PUSH(r->job, r->tasks,
                  ((refit_task){climb->fold, i, .power = count ? climb->ladder.next_power : 0}));
        if (!count)
            LIST_PUSH(r->job, r->tasks, ((refit_task){climb->fold, i, .power = 1}));
    }
    return r->tasks.count > 0;
}

static void take_ladders(const refitter *r) {
    for (const case_climb *c = r->climbs.items; c < r->climbs.items + r->climbs.count; c++) {
        loo_case *own = &r->subject->cases[c->number];
        if (c->ladder.rungs.count > 1 && c->ladder.error < own->error) {
            own->elpd = c->ladder.elpd;
            own->error = c->ladder.error;
        }
        loo_refit *refit = &r->records[c->fold].refit;
        refit->error = hypot(refit->error, own->error);
    }
}

const char *refits_run(job *job, const refits_request *request, loo_fit *subject) {
    size_t fold_count = request->folds->fold_count;
    refitter r = {job,
                  request,
                  subject,
                  compiled_as_batch(job, request->fit->model->compiled),
                  options_of(job, request->fit),
                  .records = JOB_ARRAY(job, fold_record, fold_count)};
    r.shifts = JOB_ARRAY(job, double, subject->estimate.row_count);
    for (size_t f = 0; f < fold_count; f++)
        LIST_PUSH(job, r.tasks, ((refit_task){f, NO_CASE, .may_be_short = true}));
    run_round(&r, keep_fold);
    for (size_t f = 0; f < fold_count; f++)
        if (r.records[f].needs_longer)
            LIST_PUSH(job, r.tasks, ((refit_task){f, .climb = NO_CASE}));
    if (r.tasks.count)
        run_round(&r, keep_fold);
    size_t before_rungs = r.done;
    list_climbs(&r);
    while (plan_rungs(&r, request->most_rungs - (r.done - before_rungs)))
        run_round(&r, keep_rung);
    take_ladders(&r);
    const char *error = NULL;
    size_t *numbers = JOB_ARRAY(job, size_t, fold_count);
    for (size_t f = 0; f < fold_count; f++) {
        error = error ? error : r.records[f].error;
        numbers[f] = subject->refits.count;
        if (!r.records[f].error)
            LIST_PUSH(job, subject->refits, r.records[f].refit);
    }
    for (size_t c = 0; c < subject->estimate.row_count; c++) {
        loo_case *own = &subject->cases[c];
        own->refit = own->refit == NO_REFIT ? NO_REFIT : numbers[own->refit];
        own->elpd += r.shifts[c];
    }
    return error;
}
