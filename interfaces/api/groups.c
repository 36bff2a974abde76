/* One fit for each group of rows. A group is fitted just as its rows alone would be. */
#include "interfaces/api/groups.h"

#include "interfaces/api/batch.h"
#include "runtime/data/groups.h"
#include "runtime/data/labels.h"
#include "runtime/groups/journal.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

typedef struct {
    size_t group, rows;
} task;

typedef struct {
    const groups_request *request;
    job *job;
    label_set labels;
    label_dictionary numbers;
    const char **records; /* One for each group, or NULL. */
    LIST(task) tasks;
    mc_fit_options each; /* For each fit, but for its seed. */
    journal *journal;
    const char *folder;         /* Of the journal. */
    const char *common_failure; /* The first group's error, if every group had one. */
} group_batch;

typedef struct {
    group_batch *batch;
    mc_fit *handle;
    group_outcome outcome;
    size_t group;
} group_attempt;

static void fit_one(void *argument) {
    group_attempt *a = argument;
    const groups_request *request = a->batch->request;
    mc_fit_options options = a->batch->each;
    options.seed = a->outcome.seed;
    compile_options compile = *request->model->compile;
    compile.group = a->group;
    compile.seed = options.seed;
    a->handle->model = model_variant(a->handle->session.job, request->model, &compile);
    run_sample(&(run_request){a->handle, .options = &options});
    model_warn_of_engine(a->handle->model);
    a->outcome.fit = &a->handle->fit;
}

static bool has_warned(const job *job, const char *warning) {
    for (size_t i = 0; i < job_warning_count(job); i++)
        if (strcmp(job_warning(job, i), warning) == 0)
            return true;
    return false;
}

/* Returns the record. Its seed is of the size that mc_random_seed gives, and depends on no other
 * group. */
static void *fit_group(void *context, size_t index, mc_fit *handle) {
    group_batch *b = context;
    job *job = handle->session.job;
    task own = b->tasks.items[index];
    const char *label = b->labels.labels[own.group];
    uint32_t seed = (uint32_t)XXH3_64bits_withSeed(label, strlen(label), b->request->options->seed);
    group_attempt a = {b, handle, {.label = label, .rows = own.rows, .seed = seed}, own.group};
    if (!job_run(job, fit_one, &a))
        a.outcome.error = job_format(job, "%s", job_error(job));
    for (size_t i = 0; i < job_warning_count(job); i++)
        if (!has_warned(b->request->model->session.job, job_warning(job, i)))
            LIST_PUSH(job, a.outcome.warnings, job_warning(job, i));
    return (void *)results_record(job, &a.outcome);
}

static void keep_record(void *context, size_t index, void *record, const char *failure) {
    group_batch *b = context;
    job_require_memory(b->job, !failure);
    b->records[b->tasks.items[index].group] = job_string(b->job, record, strlen(record));
    int error = b->journal ? journal_append(b->journal, record) : 0;
    if (error)
        job_fail(b->job, "%s: error: cannot save the results there: %s", b->folder,
                 strerror(error));
}

static void place_records(group_batch *b, name_list records) {
    for (size_t i = 0; i < records.count; i++) {
        int64_t group = labels_find(&b->numbers, results_label(b->job, records.items[i]));
        if (group >= 0)
            b->records[group] = records.items[i];
    }
}

static int compare_tasks(const void *left, const void *right) {
    const task *a = left, *b = right;
    return a->rows != b->rows ? (a->rows < b->rows ? 1 : -1)
                              : (a->group > b->group) - (a->group < b->group);
}

/* The largest groups go first, so that no core is left with a long one at the end. */
static void plan_tasks(group_batch *b, const mc_team *team) {
    const data_groups *groups = b->request->model->compile->batch->groups;
    task *all = JOB_ARRAY(b->job, task, b->labels.count);
    size_t count = 0;
    for (size_t g = 0; g < b->labels.count; g++)
        if (!b->records[g])
            all[count++] = (task){g, groups_row_count(groups, g)};
    qsort(all, count, sizeof *all, compare_tasks);
    comm_broadcast(team, 0, &count, sizeof count);
    if (count > b->labels.count)
        job_fail(b->job, "error: the ranks have read different data");
    comm_broadcast(team, 0, all, count * sizeof *all);
    for (size_t i = comm_rank(team); i < count; i += comm_size(team))
        LIST_PUSH(b->job, b->tasks, all[i]);
    b->each.threads = MAX(b->request->options->threads / (int)MAX(b->tasks.count, 1), 1);
}

static void gather_records(group_batch *b, const mc_team *team) {
    text own = {0};
    for (size_t i = 0; comm_rank(team) > 0 && i < b->tasks.count; i++)
        text_append(b->job, &own, "%s\n", b->records[b->tasks.items[i].group]);
    for (size_t rank = 1; rank < comm_size(team); rank++) {
        const char *lines = comm_broadcast_text(b->job, team, rank, text_string(&own));
        name_list records = {0};
        journal_split(b->job, comm_rank(team) == 0 ? lines : "", &records);
        place_records(b, records);
    }
}

/* Each group reads the starting values, and the user's own file may change during the run. */
static const char *lasting_start(job *job, const groups_request *request) {
    json_object *copy = document_member(request->settings, "init");
    return copy && request->destination
               ? model_find_copy(job, destination_folder(request->destination), copy)
               : request->options->init_path;
}

static void fit_all(void *argument) {
    group_batch *b = argument;
    const groups_request *request = b->request;
    const mc_team *team = request->model->options.team;
    const char *folder = request->destination ? folder_state(b->job, request->destination) : NULL;
    folder = comm_broadcast_text(b->job, team, 0, folder);
    b->each = *request->options;
    b->each.progress = NULL;
    b->each.init_path = comm_broadcast_text(b->job, team, 0, lasting_start(b->job, request));
    b->journal = folder ? journal_open(b->job, folder, comm_rank(team)) : NULL;
    plan_tasks(b, team);
    const mc_fit_options *options = request->options;
    b->folder = folder;
    batch_run(&(fit_batch){b->job, request->model->session.stop, b->tasks.count,
                           (size_t)options->threads, b, fit_group, keep_record, options->progress,
                           options->progress_context, .so_far.counts_groups = true});
    gather_records(b, team);
}

static void save_results(job *job, const groups_request *request, group_results *results,
                         group_verdict verdict) {
    text lines = results_room(job, results);
    for (size_t i = 0; i < results->records.count; i++)
        text_append(job, &lines, "%s\n", results->records.items[i]);
    json_object *record = folder_new_record(job, request->settings);
    results_put_verdict(job, results, verdict, record);
    const folder_file files[] = {{FOLDER_GROUP_TABLE, results_as_csv(job, results)},
                                 {FOLDER_GROUP_RECORDS, text_string(&lines)}};
    folder_finish_with(job, request->destination, files, COUNT_OF(files), record);
    results->folder = destination_name(request->destination);
}

void groups_show(mc_result *result, unsigned flags, const group_results *results,
                 group_verdict verdict) {
    job *job = result->session.job;
    table_style style = {flags & MC_SHOW_COLOUR, flags & MC_SHOW_ALL_ROWS};
    result->is_trusted = verdict.is_trusted;
    RESULT_SHOW(result, flags, results_as_json(job, results, verdict),
                results_as_text(job, results, verdict, style));
}

static void conclude(void *argument) {
    const group_batch *b = argument;
    const groups_request *request = b->request;
    group_results results = {request->model->options.by, request->options->interval,
                             .records = {.items = b->records, .count = b->labels.count}};
    group_verdict verdict = results_verdict(b->job, &results);
    if (request->destination)
        save_results(b->job, request, &results, verdict);
    groups_show(request->result, request->flags, &results, verdict);
}

/* If every group fails, the model or the options are at fault, and there is nothing to save. */
static void find_common_failure(void *argument) {
    group_batch *b = argument;
    group_results first = {.records = {.items = b->records, .count = 1}};
    if (!results_verdict(b->job, &first).failed)
        return;
    group_verdict all = results_verdict(
        b->job, &(group_results){.records = {.items = b->records, .count = b->labels.count}});
    if (all.failed == b->labels.count)
        b->common_failure = all.first_error;
}

static _Noreturn void fail_unfinished(job *job, destination *destination) {
    if (destination)
        run_leave_unfinished(job, destination);
    job_fail(job, "%s", job_error(job));
}

void groups_fit(const groups_request *request) {
    job *job = request->result->session.job;
    group_batch b = {request, job, .labels = groups_labels(request->model->compile->batch->groups)};
    b.records = JOB_ARRAY(job, const char *, b.labels.count);
    for (size_t g = 0; g < b.labels.count; g++)
        labels_add(job, &b.numbers, b.labels.labels[g]);
    place_records(&b, request->earlier);
    call_show_warnings(&request->result->session);
    if (!job_run(job, fit_all, &b))
        fail_unfinished(job, request->destination);
    if (comm_rank(request->model->options.team) > 0)
        return;
    if (!job_run(job, find_common_failure, &b))
        fail_unfinished(job, request->destination);
    if (b.common_failure)
        job_fail(job, "%s No group could be fitted.", b.common_failure);
    if (!job_run(job, conclude, &b))
        fail_unfinished(job, request->destination);
}

typedef struct {
    mc_model *model;
    const mc_fit_options *options;
} new_groups;

static void begin_groups(void *argument) {
    const result_call *call = argument;
    const new_groups *given = call->request;
    job *job = call->result->session.job;
    mc_model *model = given->model;
    mc_fit_options options = *given->options;
    if (!model->options.by)
        job_fail(job, "%s: error: the model was not opened with a column to group by",
                 model->options.path);
    if (options.save_warmup)
        job_fail(job, "error: --by saves no draws, so it takes no --save-warmup");
    if (options.csv && strcmp(options.csv, "always") == 0)
        job_fail(job, "error: --by saves no draws, so it takes no --csv always");
    folder_copies copies = {0};
    groups_request request = {call->result, call->flags, model, .options = &options};
    request.destination =
        run_begin(job, model, MC_USE_FIT, &options, &copies, &(privacy){0}, &request.settings);
    groups_fit(&request);
}

mc_result *mc_model_fit_groups(mc_model *model, const mc_fit_options *options, unsigned flags,
                               mc_failure **error) {
    mc_result *result = result_make(begin_groups, &(new_groups){model, options}, flags,
                                    model->session.listener, error);
    if (!result)
        call_report_interrupt(&model->session, error);
    return result_unless_empty(result);
}
