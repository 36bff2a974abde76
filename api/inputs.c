#include "api/inputs.h"

#include "api/call.h"
#include "runtime/data/frame_pack.h"

/* Each is in the order of the enum that it stands for. */
static const char *const date_orders[] = {"dmy", "mdy", "ymd", NULL};
static const char *const empty_row_meanings[] = {"skip", "blank", NULL};
static const char *const totals_meanings[] = {"skip", "keep", NULL};

const char *mc_data_options_fault(const mc_data_options *options) {
    if (call_choice(options->decimal, call_decimal_marks) < 0)
        return "--decimal takes point or comma";
    if (call_choice(options->dates, date_orders) < 0)
        return "--dates takes dmy, mdy or ymd";
    if (call_choice(options->empty_rows, empty_row_meanings) < 0)
        return "--empty-rows takes skip or blank";
    if (call_choice(options->totals, totals_meanings) < 0)
        return "--totals takes skip or keep";
    return NULL;
}

static const char *const *own_list(job *job, const char *const *list) {
    size_t length = call_list_length(list);
    const char **copy = JOB_ARRAY(job, const char *, length + 1);
    for (size_t i = 0; i < length; i++)
        copy[i] = job_format(job, "%s", list[i]);
    return copy;
}

static const source *const *pack_frames(job *job, const mc_data_options *options) {
    const source **frames = JOB_ARRAY(job, const source *, options->in_memory_count);
    for (size_t i = 0; i < options->in_memory_count; i++)
        frames[i] = frame_pack(job, &options->in_memory[i]);
    return frames;
}

data_options inputs_read_options(job *job, const mc_data_options *options, mc_listener listener) {
    return (data_options){.paths = own_list(job, options->paths),
                          .path_count = call_list_length(options->paths),
                          .opened = JOB_ARRAY(job, FILE *, call_list_length(options->paths)),
                          .frames = pack_frames(job, options),
                          .frame_count = options->in_memory_count,
                          .assignments = own_list(job, options->assignments),
                          .assignment_count = call_list_length(options->assignments),
                          .drop_missing = options->drop_missing,
                          .show_reading = listener.show_reading,
                          .reading_context = listener.context,
                          .decimal = call_choice(options->decimal, call_decimal_marks),
                          .dates = call_choice(options->dates, date_orders),
                          .empty_rows = call_choice(options->empty_rows, empty_row_meanings),
                          .totals = call_choice(options->totals, totals_meanings)};
}

void inputs_record(job *job, json_object *inputs, const mc_data_options *options) {
    document_put_strings(job, inputs, "set", options->assignments,
                         call_list_length(options->assignments));
    document_put_bool(job, inputs, "drop_missing", options->drop_missing);
    document_put_string(job, inputs, "decimal", options->decimal);
    document_put_string(job, inputs, "dates", options->dates);
    document_put_string(job, inputs, "empty_rows", options->empty_rows);
    document_put_string(job, inputs, "totals", options->totals);
}

mc_data_options inputs_recall(job *job, json_object *inputs) {
    json_object *set = document_member(inputs, "set");
    const char **assignments = JOB_ARRAY(job, const char *, document_length(set) + 1);
    for (size_t i = 0; i < document_length(set); i++)
        assignments[i] = document_string(json_object_array_get_idx(set, i));
    return (mc_data_options){
        .assignments = assignments,
        .drop_missing = json_object_get_boolean(document_member(inputs, "drop_missing")),
        .decimal = document_word(inputs, "decimal"),
        .dates = document_word(inputs, "dates"),
        .empty_rows = document_word(inputs, "empty_rows"),
        .totals = document_word(inputs, "totals"),
    };
}
