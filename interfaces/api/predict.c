#include "compiler/forms/forecast/scenario.h"
#include "interfaces/api/inputs.h"
#include "interfaces/api/model.h"
#include "interfaces/api/option_table.h"
#include "interfaces/api/outcomes.h"
#include "interfaces/api/result.h"
#include "runtime/data/extract.h"
#include "runtime/predict/effects.h"
#include "runtime/predict/prediction_output.h"
#include "runtime/predict/row_groups.h"
#include "runtime/report/prediction_page.h"

#include <string.h>

/* The outcomes as draws or as means. */
typedef struct {
    quantity *table;
    outcome_list outcomes;
    intervals summary; /* Found when first needed. */
} prediction_view;

struct mc_prediction {
    session session;
    mc_fit *fit;
    mc_predict_options options;
    outcome_tables *all;
    bool *is_wanted;
    const scenario *scenarios[2]; /* A contrast has both. */
    shown_rows rows;
    bool is_rounded;
    const char *question; /* The options in words, since their strings do not last. */
    mc_input *inputs;     /* Found when first needed. */
    size_t input_count;
    prediction_view asked, probabilities; /* A summary gives the second for a factor. */
    mc_outcome *outcomes;
    privacy privacy;
};

/* They must have the same rows, so as to share a table. */
static void choose_outcomes(job *job, mc_prediction *p) {
    outcome_list outcomes = predict_outcomes(p->all);
    outcomes_require_some(job, p->fit, outcomes);
    name_list names = text_split(job, p->options.outcomes);
    bool is_named = names.count > 0;
    p->is_wanted = is_named ? outcomes_choose(job, outcomes, names, NULL)
                            : JOB_ARRAY(job, bool, outcomes.count);
    size_t first = 0;
    while (is_named ? !p->is_wanted[first] : outcomes.items[first].refusal != NULL)
        first++;
    for (size_t i = 0; i < outcomes.count; i++) {
        const outcome *each = &outcomes.items[i];
        bool has_same_rows = predict_share_rows(p->all, i, first);
        if (p->is_wanted[i] && each->refusal)
            job_fail(job, "%s", each->refusal);
        if (p->is_wanted[i] && !has_same_rows)
            job_fail(job, "error: '%s' and '%s' have different rows, so predict them one at a time",
                     outcomes.items[first].name, each->name);
        if (is_named)
            continue;
        p->is_wanted[i] = has_same_rows && !each->refusal;
        if (!p->is_wanted[i])
            job_warn(job, "warning: '%s' is left out, as %s; --outcome %s %s", each->name,
                     each->refusal ? "it cannot be predicted" : "it has other rows", each->name,
                     each->refusal ? "says why" : "predicts it");
    }
}

static data_files *open_new_data(job *job, const mc_prediction *p) {
    data_options data = inputs_for_new_rows(job, p->options.data, &p->fit->model->compile->data,
                                            p->session.listener, p->options.threads);
    data.may_be_unread = p->options.continues || p->options.contrast || p->options.without ||
                         call_list_length(p->options.replacements);
    return data_open(job, &data);
}

static prediction_view view_new(job *job, const mc_prediction *p, bool is_expected,
                                bool spreads_levels) {
    prediction_request request = {p->is_wanted, is_expected, spreads_levels,
                                  outcomes_draw_count(p->fit)};
    prediction_function made = scenario_function(p->scenarios[0], request);
    if (p->scenarios[1])
        made.function = effects_subtract(job, made.function,
                                         scenario_function(p->scenarios[1], request).function,
                                         p->fit->model->model->variable_count);
    if (p->rows.groups)
        made.function = effects_average(job, made.function, &made.outcomes, p->rows.groups);
    quantity *table = outcomes_table(job, p->fit, made.function, p->options.seed);
    table->threads = p->options.threads ? (size_t)p->options.threads : table->threads;
    return (prediction_view){.table = table, .outcomes = made.outcomes};
}

static void describe_outcomes(job *job, mc_prediction *p) {
    const data_value *column = p->rows.groups ? NULL : shown_rows_table_column(p->rows.inputs);
    const size_t *kept = column ? data_kept_rows(job, column) : NULL;
    p->outcomes = JOB_ARRAY(job, mc_outcome, p->asked.outcomes.count);
    for (size_t i = 0; i < p->asked.outcomes.count; i++) {
        const outcome *each = &p->asked.outcomes.items[i];
        p->outcomes[i] = (mc_outcome){
            .name = each->name,
            .type = each->is_integer && !p->options.is_expected ? MC_VALUE_INTEGER : MC_VALUE_REAL,
            .rank = (size_t)each->shape.rank,
            .shape = each->shape.extents,
            .levels = each->levels ? each->levels->labels : NULL,
            .level_count = each->levels ? each->levels->count : 0,
            .rows = kept,
        };
    }
}

static bool is_averaged(const mc_predict_options *options) {
    return options->averages || options->average_by;
}

static outcome_tables *new_tables(job *job, const mc_prediction *p) {
    original_model original = compiled_original(fit_model(job, p->fit)->compiled);
    original.wants_walks = p->options.continues;
    return predict_tables(job, original);
}

static void try_out(void *context, const draw_function *function) {
    const mc_prediction *p = context;
    job *job = p->session.job;
    quantity_fill(job, outcomes_table(job, p->fit, function, p->options.seed), 0, 1, 1,
                  JOB_BLOCK(job, double, function->width + 1));
}

static void make_scenarios(job *job, mc_prediction *p) {
    const mc_predict_options *options = &p->options;
    scenario_request request = {.is_wanted = p->is_wanted,
                                .files = options->data ? open_new_data(job, p) : NULL,
                                .allows_new_levels = options->new_levels,
                                .continues = options->continues,
                                .is_expected = options->is_expected,
                                .is_from_prior = p->fit->fit.is_simulated,
                                .without = text_split(job, options->without),
                                .contrast = options->contrast,
                                .try_out = try_out,
                                .context = p};
    for (size_t i = 0; i < call_list_length(options->replacements); i++)
        LIST_PUSH(job, request.replacements, options->replacements[i]);
    p->scenarios[0] = scenario_new(p->all, request);
    request.side = 1;
    if (options->contrast)
        p->scenarios[1] = scenario_new(new_tables(job, p), request);
    p->rows = scenario_rows(p->scenarios[0]);
    p->is_rounded = options->contrast || options->continues || is_averaged(options) ||
                    request.without.count || request.replacements.count;
}

static void group_rows(job *job, mc_prediction *p) {
    size_t first = 0;
    while (!p->is_wanted[first])
        first++;
    const outcome *own = &predict_outcomes(p->all).items[first];
    if (!own->shape.rank)
        span_fail(job, own->where, "'%s' is one number, so it has no rows to average", own->name);
    grouping_request request = {extract_carried_names(job, p->options.average_by),
                                p->options.weights, scenario_files(p->scenarios[0]),
                                !p->options.data};
    p->rows.groups = row_groups_find(job, &p->rows, request);
    p->rows.count = p->rows.groups->count;
}

const char *mc_predict_options_fault(const mc_predict_options *options) {
    if (options->continues && !options->data)
        return "--continue needs new data, with a row for each step to forecast";
    if (options->continues && options->data->drop_missing)
        return "--continue takes every new row in order, so --drop-missing cannot leave any out";
    if (options->weights && !is_averaged(options))
        return "--weights needs --average or --average-by";
    if (options->new_levels && !options->data)
        return "--new-levels needs new data";
    if (options->data && mc_data_options_fault(options->data))
        return mc_data_options_fault(options->data);
    return option_part_fault("predict", options);
}

/* An average of a factor's codes means nothing, so it is one of its levels' probabilities. */
static bool spreads_levels(const mc_prediction *p) {
    return p->options.is_expected || p->rows.groups;
}

static const char *describe_question(job *job, const mc_predict_options *options) {
    text out = {0};
    for (size_t i = 0; i < call_list_length(options->replacements); i++)
        text_append(job, &out, "With %s. ", options->replacements[i]);
    if (options->contrast)
        text_append(job, &out, "For %s: the outcome at the second value, less that at the first. ",
                    options->contrast);
    if (options->without)
        text_append(job, &out, "Without %s. ", options->without);
    if (is_averaged(options))
        text_append(
            job, &out, "Averaged over the rows%s%s%s%s. ", options->average_by ? " of each " : "",
            options->average_by ? options->average_by : "",
            options->weights ? ", weighted by " : "", options->weights ? options->weights : "");
    return text_string(&out);
}

static void prepare(void *argument) {
    mc_prediction *p = argument;
    job *job = p->session.job;
    if (mc_predict_options_fault(&p->options))
        job_fail(job, "error: %s", mc_predict_options_fault(&p->options));
    p->options.interval = p->options.interval > 0 ? p->options.interval : p->fit->fit.interval;
    fit_open_model(job, p->fit, p->options.threads);
    p->all = new_tables(job, p);
    p->options.is_expected |= p->options.contrast != NULL;
    p->question = describe_question(job, &p->options);
    choose_outcomes(job, p);
    make_scenarios(job, p);
    if (is_averaged(&p->options))
        group_rows(job, p);
    privacy_join(job, &p->privacy, p->fit->privacy);
    for (size_t i = 0; p->options.data && i < call_list_length(p->options.data->paths); i++)
        privacy_add(job, &p->privacy, p->options.data->paths[i]);
    p->asked = view_new(job, p, p->options.is_expected, spreads_levels(p));
    describe_outcomes(job, p);
    if (!mc_fit_is_trusted(p->fit))
        job_warn(job, "warning: the fit is not to be trusted, and so neither are its predictions");
}

mc_prediction *mc_fit_predict(mc_fit *fit, const mc_predict_options *options, mc_failure **error) {
    mc_prediction *p = call_new_handle(sizeof *p, fit->session.listener, error);
    if (!p)
        return NULL;
    p->fit = fit;
    p->options = *options;
    if (call_run_interruptibly(&p->session, prepare, p, error))
        return p;
    mc_prediction_free(p);
    return NULL;
}

void mc_prediction_free(mc_prediction *prediction) {
    if (prediction)
        job_free(prediction->session.job);
}

const mc_outcome *mc_prediction_outcomes(const mc_prediction *prediction, size_t *count) {
    *count = prediction->asked.outcomes.count;
    return prediction->outcomes;
}

static void list_inputs(void *argument) {
    mc_prediction *p = argument;
    shown_columns shown = shown_rows_columns(p->session.job, &p->rows);
    p->inputs = JOB_ARRAY(p->session.job, mc_input, shown.count + 1);
    for (const shown_column *own = shown.items; own < shown.items + shown.count; own++)
        p->inputs[p->input_count++] =
            (mc_input){own->name, own->labels, own->values, own->is_changed};
}

bool mc_prediction_inputs(mc_prediction *prediction, const mc_input **inputs, size_t *count,
                          mc_failure **error) {
    if (!prediction->inputs &&
        !call_run_interruptibly(&prediction->session, list_inputs, prediction, error))
        return false;
    *inputs = prediction->inputs;
    *count = prediction->input_count;
    return true;
}

typedef struct {
    mc_prediction *prediction;
    size_t outcome;
    double *values[3];
} copying;

static const outcome *outcome_to_copy(const copying *call, const prediction_view *from) {
    const outcome_list *outcomes = &from->outcomes;
    if (call->outcome >= outcomes->count)
        job_fail(call->prediction->session.job, "error: there is no outcome number %zu",
                 call->outcome);
    return &outcomes->items[call->outcome];
}

/* From the order in which the first index varies fastest to that in which the last does. */
static void copy_reordered(const shape *shape, const double *from, double *to) {
    size_t count = shape_size(shape);
    if (shape->rank <= 1) {
        memcpy(to, from, count * sizeof *to);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        size_t place = 0, rest = i;
        for (int d = 0; d < shape->rank; rest /= shape->extents[d++])
            place = place * shape->extents[d] + rest % shape->extents[d];
        to[place] = from[i];
    }
}

static void copy_draws(void *argument) {
    const copying *call = argument;
    job *job = call->prediction->session.job;
    const outcome *wanted = outcome_to_copy(call, &call->prediction->asked);
    quantity *table = call->prediction->asked.table;
    size_t size = shape_size(&wanted->shape), block_size = quantity_block_size(table);
    if (size == table->width && wanted->shape.rank <= 1) {
        quantity_fill(job, table, 0, 1, table->draw_count, call->values[0]);
        return;
    }
    double *block = JOB_BLOCK(job, double, block_size * table->width + 1);
    for (size_t first = 0; first < table->draw_count; first += block_size) {
        size_t count = MIN(block_size, table->draw_count - first);
        quantity_fill(job, table, first, 1, count, block);
        for (size_t i = 0; i < count; i++)
            copy_reordered(&wanted->shape, block + i * table->width + wanted->offset,
                           call->values[0] + (first + i) * size);
    }
    job_block_free(job, block);
}

bool mc_prediction_copy_draws(mc_prediction *prediction, size_t outcome, double *values,
                              mc_failure **error) {
    return call_run_interruptibly(&prediction->session, copy_draws,
                                  &(copying){prediction, outcome, {values}}, error);
}

static const intervals *summarise(const mc_prediction *p, prediction_view *v) {
    if (!v->summary.mean)
        v->summary = intervals_find(p->session.job, v->table, p->options.interval);
    return &v->summary;
}

/* The mean of a factor's codes means nothing, so it is summarised by its levels' probabilities. */
static prediction_view *view_to_summarise(mc_prediction *p, bool has_factor) {
    if (!has_factor || spreads_levels(p))
        return &p->asked;
    if (!p->probabilities.table)
        p->probabilities = view_new(p->session.job, p, false, true);
    return &p->probabilities;
}

static void copy_summary(void *argument) {
    const copying *call = argument;
    prediction_view *shown = view_to_summarise(
        call->prediction, outcome_to_copy(call, &call->prediction->asked)->levels != NULL);
    const outcome *wanted = outcome_to_copy(call, shown);
    const intervals *summary = summarise(call->prediction, shown);
    const double *parts[] = {summary->mean, summary->lower, summary->upper};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        copy_reordered(&wanted->shape, parts[i] + wanted->offset, call->values[i]);
}

bool mc_prediction_copy_summary(mc_prediction *prediction, size_t outcome, double *mean,
                                double *lower, double *upper, mc_failure **error) {
    return call_run_interruptibly(&prediction->session, copy_summary,
                                  &(copying){prediction, outcome, {mean, lower, upper}}, error);
}

typedef struct {
    mc_prediction *prediction;
    unsigned flags;
    mc_sink sink;
    const mc_output *output;
    output_file *file;
} prediction_writing;

static void pass_on(void *context, const char *bytes, size_t length) {
    const prediction_writing *call = context;
    if (call->file)
        output_file_write(call->file, bytes, length);
    else if (!call->sink.write(call->sink.context, bytes, length))
        job_fail(call->prediction->session.job, "error: cannot write the predictions");
}

static prediction_output contents_of(mc_prediction *p, bool has_draws) {
    bool has_factor = false;
    for (size_t i = 0; i < p->asked.outcomes.count; i++)
        has_factor |= p->asked.outcomes.items[i].levels != NULL;
    prediction_view *shown = view_to_summarise(p, has_factor && !has_draws);
    return (prediction_output){.table = shown->table,
                               .outcomes = shown->outcomes,
                               .rows = p->rows,
                               .summary = has_draws ? NULL : summarise(p, shown),
                               .interval = p->options.interval,
                               .is_expected = p->options.is_expected,
                               .is_rounded = p->is_rounded};
}

static void write_output(void *argument) {
    prediction_writing *call = argument;
    mc_prediction *p = call->prediction;
    job *job = p->session.job;
    if (call->output)
        call->file = result_new_file(job, call->output, "predictions.csv", p->privacy);
    prediction_output contents = contents_of(p, call->flags & MC_SHOW_DRAWS);
    contents.write = pass_on;
    contents.context = call;
    (call->flags & MC_SHOW_JSON ? prediction_write_json : prediction_write_csv)(job, &contents);
    if (call->file)
        output_file_commit(call->file);
}

bool mc_prediction_write(mc_prediction *prediction, unsigned flags, mc_sink sink,
                         mc_failure **error) {
    return call_run_interruptibly(&prediction->session, write_output,
                                  &(prediction_writing){prediction, flags, .sink = sink}, error);
}

bool mc_prediction_save(mc_prediction *prediction, unsigned flags, const mc_output *output,
                        mc_failure **error) {
    return call_run_interruptibly(&prediction->session, write_output,
                                  &(prediction_writing){prediction, flags, .output = output},
                                  error);
}

static void write_page(void *argument) {
    const prediction_writing *call = argument;
    mc_prediction *p = call->prediction;
    job *job = p->session.job;
    prediction_output contents = contents_of(p, false);
    prediction_picture picture = {&contents,
                                  p->fit->model->name,
                                  p->question,
                                  mc_fit_is_trusted(p->fit),
                                  p->scenarios[1] != NULL,
                                  .continues = p->options.continues};
    if (!picture.is_contrast && !p->rows.groups && !p->fit->fit.is_simulated) {
        picture.fitted = fit_outcomes(job, p->fit);
        picture.data = fit_constant_data(job, p->fit);
    }
    result_save_page(job, call->output, "predictions.html", p->privacy,
                     prediction_page(job, &picture));
}

bool mc_prediction_report(mc_prediction *prediction, const mc_output *output, mc_failure **error) {
    return call_run_interruptibly(&prediction->session, write_page,
                                  &(prediction_writing){prediction, .output = output}, error);
}
