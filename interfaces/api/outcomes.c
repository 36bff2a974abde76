#include "interfaces/api/outcomes.h"

#include "compiler/forms/forecast/scenario.h"
#include "compiler/forms/loo/score_scales.h"
#include "compiler/forms/predict/outcome_tables.h"
#include "interfaces/api/model.h"
#include "runtime/predict/effects.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

outcome_tables *outcomes_tables(job *job, mc_fit *fit) {
    return predict_tables(job, compiled_original(fit_model(job, fit)->compiled));
}

size_t outcomes_draw_count(const mc_fit *fit) {
    return fit->fit.draws->chain_count * fit->fit.draws->length;
}

/* The parts of a tuple may lie apart in a file, so each column is found by its own name. */
static bool add_copies(job *job, quantity *table, const draws *named, size_t variable,
                       size_t place) {
    const draws_variable *wanted = &named->variables[variable];
    const draws *held = table->draws;
    for (size_t i = 0, column = 0; i < wanted->column_count; i++, column++) {
        const char *name = named->columns[wanted->first_column + i].name;
        size_t tries = 0;
        for (; tries < held->column_count; tries++, column++)
            if (strcmp(held->columns[column %= held->column_count].name, name) == 0)
                break;
        if (tries == held->column_count)
            return false;
        quantity_copy *last = table->copies.items + table->copies.count - (table->copies.count > 0);
        if (table->copies.count && last->field + last->count == STAT_COUNT + column &&
            last->place + last->count == place + i)
            last->count++;
        else
            LIST_PUSH(job, table->copies, ((quantity_copy){STAT_COUNT + column, place + i, 1}));
    }
    return true;
}

static quantity *new_table(job *job, const mc_fit *fit, size_t width) {
    quantity *table = JOB_NEW(job, quantity);
    *table = (quantity){.width = width,
                        .draw_count = outcomes_draw_count(fit),
                        .threads = (size_t)mc_fit_defaults().threads,
                        .draws = fit->fit.draws,
                        .row_size = fit->model->model->output_count};
    return table;
}

quantity *outcomes_table(job *job, mc_fit *fit, const draw_function *function, uint64_t seed) {
    const model *model = fit->model->model;
    quantity *table = new_table(job, fit, function->width);
    table->function = function;
    table->seed = seed;
    table->fit_seed = json_object_get_uint64(document_member(fit->fit.run, "seed"));
    const draws *named = draws_new(job, model, 1, NULL);
    for (size_t v = 0; v < model->variable_count; v++)
        if (function->reads[v] && !add_copies(job, table, named, v, model->variables[v].offset))
            job_fail(job,
                     "%s: error: this needs the parameter '%s', which the fit did not save\nFit "
                     "again without --keep or --drop.",
                     fit->path ? fit->path : model->name, model->variables[v].name);
    return table;
}

static const double *at_first_draw(job *job, mc_fit *fit, const draw_function *function) {
    double *values = JOB_BLOCK(job, double, function->width + 1);
    quantity_fill(job, outcomes_table(job, fit, function, 0), 0, 1, 1, values);
    return values;
}

/* Weights that are all the same make no difference to a check. */
static void find_weights(job *job, mc_fit *fit, const outcome_tables *all, outcome_list outcomes) {
    const draw_function *function = fit->fit.is_simulated ? NULL : predict_weights(all);
    const double *weights = function ? at_first_draw(job, fit, function) : NULL;
    for (outcome *each = outcomes.items; weights && each < outcomes.items + outcomes.count; each++)
        for (size_t i = 1; !each->refusal && i < shape_size(&each->shape); i++)
            if (weights[each->offset + i] != weights[each->offset])
                each->weights = weights + each->offset;
}

outcome_list fit_outcomes(job *job, mc_fit *fit) {
    const outcome_tables *all = outcomes_tables(job, fit);
    outcome_list outcomes = predict_outcomes(all);
    find_weights(job, fit, all, outcomes);
    const draw_function *censoring = fit->fit.is_simulated ? NULL : predict_censoring(all);
    const double *marks = censoring ? at_first_draw(job, fit, censoring) : NULL;
    for (outcome *each = outcomes.items; marks && each < outcomes.items + outcomes.count; each++) {
        size_t count = each->refusal ? 0 : shape_size(&each->shape);
        censored_value *ends = JOB_ARRAY(job, censored_value, count + 1);
        for (size_t i = 0, width = censoring->width / 3; each->observed && i < count; i++) {
            const double *own = marks + each->offset + i;
            ends[i] = isnan(*own)
                          ? (censored_value){each->observed[i], each->observed[i], -INFINITY}
                          : (censored_value){own[0], own[width], own[2 * width]};
            each->censoring = ends[i].least < ends[i].most ? ends : each->censoring;
        }
    }
    return outcomes;
}

constant_data fit_constant_data(job *job, mc_fit *fit) {
    return predict_constant_data(outcomes_tables(job, fit));
}

/* It leaves out names and the order of the outcomes. */
static uint64_t fingerprint_of(outcome_list outcomes, const pointwise *found) {
    uint64_t hash = 0;
    for (const outcome *each = outcomes.items; each < outcomes.items + outcomes.count; each++)
        if (each->observed)
            hash += XXH3_64bits(each->observed, shape_size(&each->shape) * sizeof(double));
    for (size_t unit = 0; unit < found->table->width; unit++)
        if (!found->is_empty || !found->is_empty[unit])
            hash = XXH3_64bits_withSeed(&unit, sizeof unit, hash);
    return hash;
}

/* NULL unless the model computes log_lik itself, and the fit has it. */
static quantity *own_log_likelihood(job *job, const mc_fit *fit) {
    const model *model = fit->model->model;
    for (size_t v = 0; v < model->variable_count; v++) {
        const model_variable *own = &model->variables[v];
        if (strcmp(own->name, "log_lik") != 0 || own->role == ROLE_PARAMETER)
            continue;
        quantity *table = new_table(job, fit, shape_size(&own->shape));
        if (table->width && add_copies(job, table, draws_new(job, model, 1, NULL), v, 0))
            return table;
    }
    return NULL;
}

typedef struct {
    job *job;
    mc_fit *fit;
    pointwise *own;
} scale_test;

static double first_total(job *job, quantity *table) {
    double *values = JOB_BLOCK(job, double, table->width + 1), total = 0;
    quantity_fill(job, table, 0, 1, 1, values);
    for (size_t i = 0; i < table->width; i++)
        total += values[i];
    return total;
}

/* A log_lik with the same total as the ~ statements allows for no change of scale. */
static void find_scale(void *argument) {
    const scale_test *test = argument;
    job *job = test->job;
    pointwise_functions stated = predict_pointwise(outcomes_tables(job, test->fit), 1);
    double own = first_total(job, test->own->table);
    double derived = first_total(job, outcomes_table(job, test->fit, stated.log_likelihood, 0));
    test->own->is_of_left_sides = fabs(own - derived) <= 1e-9 * (1 + fabs(own));
}

pointwise fit_log_likelihood(job *job, mc_fit *fit) {
    return outcomes_log_likelihood(job, fit, outcomes_tables(job, fit), false,
                                   outcomes_draw_count(fit));
}

const bool *outcomes_observed_units(job *job, mc_fit *fit, const outcome_tables *all) {
    const double *counts = at_first_draw(job, fit, predict_pointwise(all, 1).term_counts);
    bool *is_observed = JOB_ARRAY(job, bool, all->unit_count + 1);
    for (size_t unit = 0; unit < all->unit_count; unit++)
        is_observed[unit] = counts[unit] != 0;
    return is_observed;
}

pointwise outcomes_log_likelihood(job *job, mc_fit *fit, const outcome_tables *all,
                                  bool takes_statements, size_t call_count) {
    outcome_list outcomes = predict_outcomes(all);
    if (fit->fit.is_simulated)
        job_fail(job, "%s: error: these draws are from the prior, and were fitted to no data",
                 fit->path ? fit->path : fit->model->name);
    pointwise found = {.table = takes_statements ? NULL : own_log_likelihood(job, fit),
                       .name = "log_lik"};
    if (!found.table) {
        pointwise_functions functions = predict_pointwise(all, call_count);
        const double *counts = at_first_draw(job, fit, functions.term_counts);
        bool *is_empty = JOB_ARRAY(job, bool, functions.term_counts->width + 1);
        for (size_t unit = 0; unit < functions.term_counts->width; unit++)
            if ((is_empty[unit] = counts[unit] == 0))
                found.is_empty = is_empty;
        found.table = outcomes_table(job, fit, functions.log_likelihood, 0);
        found.name = outcomes.items[0].name;
        found.locate = predict_locate_unit;
        found.context = all;
    }
    found.fingerprint = fingerprint_of(outcomes, &found);
    found.transforms = score_scales_hash(all, !found.table->function);
    found.is_of_left_sides = found.table->function || !found.transforms;
    /* It fails where the statements cannot be split by row, which is why log_lik was written. */
    if (!found.is_of_left_sides && !job_run(job, find_scale, &(scale_test){job, fit, &found}))
        job_poll(job);
    /* A log_lik that matches the statements is, like them, on the outcomes' own scale. */
    if (found.is_of_left_sides)
        found.transforms = score_scales_hash(all, false);
    return found;
}

bool outcomes_repeat_statements(job *job, mc_fit *fit, const outcome_tables *all, quantity *own) {
    quantity *stated =
        outcomes_table(job, fit, predict_pointwise(all, own->draw_count).log_likelihood, 0);
    if (stated->width != own->width)
        return false;
    size_t block = quantity_block_size(own);
    double *given = JOB_BLOCK(job, double, block * own->width);
    double *derived = JOB_BLOCK(job, double, block * own->width);
    for (size_t first = 0; first < own->draw_count; first += block) {
        size_t count = MIN(block, own->draw_count - first);
        quantity_fill(job, own, first, 1, count, given);
        quantity_fill(job, stated, first, 1, count, derived);
        for (size_t i = 0; i < count * own->width; i++)
            if (!(fabs(given[i] - derived[i]) <= 1e-7 * (1 + fabs(given[i]))))
                return false;
    }
    return true;
}

static const bool *saved_variables(job *job, const mc_fit *fit) {
    const model *model = fit->model->model;
    const draws *named = draws_new(job, model, 1, NULL);
    quantity *trial = new_table(job, fit, 0);
    bool *is_saved = JOB_ARRAY(job, bool, model->variable_count);
    for (size_t v = 0; v < model->variable_count; v++)
        is_saved[v] =
            model->variables[v].role == ROLE_PARAMETER && add_copies(job, trial, named, v, 0);
    return is_saved;
}

integrated_likelihoods fit_integrated_likelihoods(job *job, mc_fit *fit, const bool *is_scored,
                                                  const size_t *units, size_t unit_count,
                                                  size_t most_effects) {
    outcome_tables *all = outcomes_tables(job, fit);
    all->is_scored = is_scored;
    own_effect_request request = {units, unit_count, most_effects, saved_variables(job, fit)};
    integrated_likelihoods made = {0};
    const draw_function *function = predict_own_effects(all, request, &made.effects);
    quantity *own = is_scored ? NULL : own_log_likelihood(job, fit);
    if (!function || (own && !outcomes_repeat_statements(job, fit, all, own)))
        return (integrated_likelihoods){0};
    made.table = outcomes_table(job, fit, function, 0);
    return made;
}

density_parts fit_density_parts(job *job, mc_fit *fit, bool with_likelihood) {
    density_parts parts = {0};
    const draw_function *function =
        predict_parts(outcomes_tables(job, fit), &parts, with_likelihood, outcomes_draw_count(fit));
    parts.table = outcomes_table(job, fit, function, 0);
    return parts;
}

bool *outcomes_choose(job *job, outcome_list outcomes, name_list names, const char *fit_name) {
    name_list own = {0};
    for (size_t i = 0; i < outcomes.count; i++)
        LIST_PUSH(job, own, outcomes.items[i].name);
    bool *is_named = names.count ? JOB_ARRAY(job, bool, own.count + 1) : NULL;
    for (size_t i = 0; i < names.count; i++) {
        size_t place = text_place(names.items[i], own.items, own.count);
        if (place == own.count)
            job_fail(job, "%serror: --outcome names '%s', which is not an outcome of the model%s",
                     fit_name ? job_format(job, "%s: ", fit_name) : "", names.items[i],
                     text_suggestion(job, names.items[i], own.items, own.count));
        is_named[place] = true;
    }
    return is_named;
}

void outcomes_require_some(job *job, const mc_fit *fit, outcome_list outcomes) {
    for (size_t i = 0; i < outcomes.count; i++)
        if (!outcomes.items[i].refusal)
            return;
    if (outcomes.count)
        job_fail(job, "%s", outcomes.items[0].refusal);
    job_fail(
        job,
        "%s: error: no statement gives data a distribution, so there is nothing to predict"
        "\nAn outcome must be a variable of ints or reals. Draw any other in generated quantities."
        "\nFor errors such as err[t] = y[t] - mu[t], write y ~ normal(mu, s) in place of err ~ "
        "normal(0, s).",
        fit->model->options.path);
}

typedef struct {
    job *job;
    mc_fit *fit;
} trial;

static void try_out(void *context, const draw_function *function) {
    const trial *own = context;
    at_first_draw(own->job, own->fit, function);
}

static const draw_function *given_fitted_values(job *job, mc_fit *fit, size_t outcome,
                                                prediction_request request) {
    outcome_tables *all = outcomes_tables(job, fit);
    bool *is_wanted = JOB_ARRAY(job, bool, all->outcomes.count);
    is_wanted[outcome] = true;
    request.is_wanted = is_wanted;
    scenario_request asked = {is_wanted, .is_expected = request.is_expected, .try_out = try_out,
                              .context = &(trial){job, fit}};
    return scenario_function(scenario_new(all, asked), request).function;
}

quantity *fit_predictions(job *job, mc_fit *fit, bool is_expected, uint64_t seed) {
    const outcome_tables *all = outcomes_tables(job, fit);
    outcomes_require_some(job, fit, all->outcomes);
    prediction_request request = {.is_expected = is_expected,
                                  .call_count = outcomes_draw_count(fit)};
    const draw_function *function = NULL;
    for (size_t i = 0; !fit->fit.is_simulated && i < all->outcomes.count; i++) {
        if (all->outcomes.items[i].refusal || !scenario_is_joint(all, i))
            continue;
        const draw_function *own = given_fitted_values(job, fit, i, request);
        if (!function && own->width < all->width)
            function = predict_function(all, NULL, request).function;
        function = function ? effects_overlay(job, function, own, all->outcomes.items[i].offset,
                                              fit->model->model->variable_count)
                            : own;
    }
    function = function ? function : predict_function(all, NULL, request).function;
    return outcomes_table(job, fit, function, seed);
}

prior_draws fit_prior_draws(job *job, mc_fit *fit, size_t count, uint64_t seed) {
    const outcome_tables *all = outcomes_tables(job, fit);
    const char **refusals = JOB_ARRAY(job, const char *, fit->model->model->variable_count + 1);
    const draw_function *function = predict_prior(all, refusals, false, count);
    quantity *table = new_table(job, fit, function->width);
    table->function = function;
    table->draws = NULL;
    table->draw_count = count;
    table->seed = seed;
    return (prior_draws){table, refusals};
}
