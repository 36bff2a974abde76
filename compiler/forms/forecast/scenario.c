#include "compiler/forms/forecast/scenario.h"

#include "compiler/forms/forecast/forecast.h"
#include "compiler/forms/predict/centres.h"
#include "compiler/forms/predict/joint.h"

#define SUBTRACT "Predict a row for each value, with --expected --draws, and subtract."

struct scenario {
    outcome_tables *all;
    scenario_request request;
    column_changes *changes;
    const new_rows *rows;
    const forecast *forecast;
};

static column_changes *list_changes(model_info *info, const scenario_request *request) {
    bool may_free_factors = request->files && request->without.count;
    if (!request->replacements.count && !request->contrast && !may_free_factors)
        return NULL;
    column_changes *changes = changes_new(info);
    for (size_t i = 0; i < request->replacements.count; i++)
        changes_add_replacement(changes, request->replacements.items[i]);
    if (request->without.count)
        centres_choose(info, request->without, request->is_wanted, request->continues,
                       may_free_factors ? changes : NULL);
    if (request->contrast)
        changes_add_contrast(changes, request->contrast, request->side);
    return changes;
}

bool scenario_is_joint(const outcome_tables *all, size_t outcome) {
    drawn own = drawn_own(all->info, all->info->outcomes.items[outcome]);
    return all->tables.items[all->table_of[outcome]].column &&
           joint_covariance(all->info->job, &own);
}

/* The covariance of the first wanted outcome whose rows are jointly normal, or NULL. */
static const ast_expression *find_joint(const scenario *made) {
    const model_info *info = made->all->info;
    for (size_t i = 0; !made->request.is_from_prior && i < info->outcomes.count; i++) {
        drawn own = drawn_own(info, info->outcomes.items[i]);
        if (made->request.is_wanted[i] && scenario_is_joint(made->all, i))
            return joint_covariance(info->job, &own);
    }
    return NULL;
}

static forecast_request request_forecast(const scenario *made, size_t copies) {
    const scenario_request *asked = &made->request;
    return (forecast_request){asked->is_wanted,
                              asked->files,
                              asked->allows_new_levels,
                              made->changes,
                              copies,
                              !asked->is_from_prior,
                              asked->continues ? "the rows cannot be continued"
                              : asked->files   ? "new rows cannot be predicted"
                                               : "the fitted rows cannot be changed"};
}

static void try_copies(void *argument) {
    const scenario *made = argument;
    forecast_request unchanged = request_forecast(made, 1);
    unchanged.changes = NULL;
    made->request.try_out(made->request.context,
                          forecast_check(forecast_new(made->all, unchanged)));
}

/* A program has no room for copies of its rows if it fixes their number, or takes their covariance
 * or their distances as data. */
static bool takes_copies(scenario *made) {
    unit *unit = made->all->info->unit;
    bool does = job_run(unit->job, try_copies, made);
    unit->depth = 0;
    job_poll(unit->job);
    return does;
}

/* Only a changed mean carries over to a draw that is given the fitted rows. */
static void require_same_covariance(const scenario *made) {
    const forecast *s = made->forecast;
    for (const drawn *d = s->outcomes.items; d < s->outcomes.items + s->outcomes.count; d++) {
        const ast_expression *covariance = joint_covariance(s->info->job, d);
        if (!covariance)
            continue;
        slice reads = model_info_slice(s->info);
        slice_want(&reads, covariance);
        slice_cut(&reads, s->program.body);
        const bool *needs = forecast_reads(s, reads);
        const ast_variable *changed = forecast_find_changed(s, needs);
        const ast_variable *contrasted =
            changes_find_contrasted(made->changes, needs + s->info->first_clone);
        if (contrasted)
            span_fail(s->info->job, covariance->where,
                      "--contrast cannot change '%s', because this covariance reads it\n" SUBTRACT,
                      contrasted->name);
        if (changed && !s->request.files)
            forecast_refuse(s, covariance->where,
                            "this covariance reads '%s'\nGive the rows as new data.",
                            changed->name);
    }
}

/* Each side of a contrast would draw the process alone, and miss how the two draws are related. */
static void require_same_processes(const scenario *made) {
    const model_info *info = made->all->info;
    const ast_program *program = info->unit->options.program;
    for (size_t i = 0; made->request.contrast && i < program->processes.count; i++) {
        const ast_process *process = program->processes.items[i];
        if (!process->for_new_rows || !process->points || centres_has(info, process->rows))
            continue;
        slice reads = model_info_slice(info);
        reads.needs[process->points->slot] = true;
        slice_cut(&reads, program->blocks[BLOCK_TRANSFORMED_DATA]);
        const ast_variable *contrasted = changes_find_contrasted(made->changes, reads.needs);
        if (contrasted)
            span_fail(
                info->job, process->rows->where,
                "--contrast cannot change '%s', because '%s' is drawn at its values\n" SUBTRACT,
                contrasted->name, process->name);
    }
}

/* An outcome that the new rows give is not drawn, so no change acts through it. */
static void note_mediators(const scenario *made) {
    const model_info *info = made->all->info;
    const bool *needs = made->rows ? made->rows->needs : made->forecast->needs;
    const ast_variables *data = &info->unit->declared[BLOCK_DATA];
    for (size_t i = 0; i < info->outcomes.count; i++) {
        const ast_variable *own = info->outcomes.items[i];
        bool is_given = made->rows ? made->rows->supplied[own->slot] != NULL
                                   : forecast_is_supplied(made->forecast, own);
        if (!is_given || !needs[info->first_clone + own->slot] || changes_set(made->changes, own))
            continue;
        const bool *reads = outcome_tables_reads(info, own);
        bool is_reached = false;
        for (size_t k = 0; k < data->count; k++)
            is_reached |= reads[data->items[k]->slot] && changes_set(made->changes, data->items[k]);
        if (is_reached && !(reads[own->slot] && made->request.is_wanted[i]))
            job_warn(info->job,
                     "note: '%s' keeps the values that the new rows give, so this leaves out any "
                     "effect through it; leave its column out to draw it",
                     own->name);
    }
}

const scenario *scenario_new(outcome_tables *all, scenario_request request) {
    scenario *made = JOB_KEEP(all->info->job, (scenario){all, .request = request});
    made->changes = list_changes(all->info, &request);
    if (!made->changes && request.without.count)
        centres_choose(all->info, request.without, request.is_wanted, request.continues, NULL);
    require_same_processes(made);
    const ast_expression *covariance = find_joint(made);
    if (request.files && (request.continues || covariance)) {
        made->forecast =
            forecast_new(all, request_forecast(made, 1 + (covariance && request.is_expected)));
        request.try_out(request.context, forecast_check(made->forecast));
    } else if (request.files) {
        made->rows = predict_read_rows(all, request.is_wanted, request.files,
                                       request.allows_new_levels, made->changes);
        changes_require_effect(made->changes, made->rows->needs);
    } else {
        forecast_request asked = request_forecast(made, covariance && takes_copies(made));
        /* A given covariance is that of the errors, and nothing in it is left to learn. */
        asked.is_given_outcomes = covariance && (asked.copies || !covariance->is_data);
        if (made->changes || asked.is_given_outcomes)
            made->forecast = forecast_new(all, asked);
    }
    if (request.files && (request.contrast || request.replacements.count))
        note_mediators(made);
    if (made->forecast && made->forecast->request.is_given_outcomes)
        require_same_covariance(made);
    return made;
}

prediction_function scenario_function(const scenario *made, prediction_request request) {
    return made->forecast ? forecast_function(made->forecast, request)
                          : predict_function(made->all, made->rows, request);
}

shown_rows scenario_rows(const scenario *made) {
    size_t first = 0;
    while (!made->request.is_wanted[first])
        first++;
    const model_info *info = made->all->info;
    shown_rows shown = {predict_inputs(made->all, made->rows, first), changes_shown(made->changes),
                        .count = made->rows
                                     ? made->rows->row_count
                                     : model_info_row_count(info, info->outcomes.items[first])};
    if (made->forecast && made->request.files) {
        shown.inputs = made->forecast->added.inputs;
        shown.count = made->forecast->added.row_count;
    }
    return shown;
}

const data_files *scenario_files(const scenario *made) {
    return made->request.files ? made->request.files : made->all->info->unit->options.files;
}
