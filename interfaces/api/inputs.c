#include "interfaces/api/inputs.h"

#include "interfaces/api/entry.h"
#include "interfaces/api/option_table.h"
#include "runtime/data/data_frame_pack.h"

const char *mc_data_options_fault(const mc_data_options *options) {
    return option_part_fault("data", options);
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
        frames[i] = data_frame_pack(job, &options->in_memory[i]);
    return frames;
}

data_options inputs_read_options(job *job, const mc_data_options *options, mc_listener listener) {
    return (data_options){
        .paths = own_list(job, options->paths),
        .path_count = call_list_length(options->paths),
        .opened = JOB_ARRAY(job, FILE *, call_list_length(options->paths)),
        .frames = pack_frames(job, options),
        .frame_count = options->in_memory_count,
        .assignments = own_list(job, options->assignments),
        .assignment_count = call_list_length(options->assignments),
        .drop_missing = options->drop_missing,
        .exact_labels = options->exact_labels,
        .threads = options->threads,
        .show_reading = listener.show_reading,
        .reading_context = listener.context,
        .decimal = option_choice("decimal", options->decimal),
        .dates = option_choice("dates", options->dates),
        .empty_rows = option_choice("empty-rows", options->empty_rows),
        .totals = option_choice("totals", options->totals),
        .encoding = options->encoding ? job_format(job, "%s", options->encoding) : NULL,
        .missing = {call_list_length(options->missing), own_list(job, options->missing)}};
}

data_options inputs_for_new_rows(job *job, const mc_data_options *options,
                                 const data_options *fitted, mc_listener listener, int threads) {
    data_options data = inputs_read_options(job, options, listener);
    data.decimal = data.decimal ? data.decimal : fitted->decimal;
    data.dates = data.dates ? data.dates : fitted->dates;
    data.empty_rows = data.empty_rows ? data.empty_rows : fitted->empty_rows;
    data.totals = data.totals ? data.totals : fitted->totals;
    data.encoding = data.encoding ? data.encoding : fitted->encoding;
    LIST(const char *) marks = {0};
    for (size_t i = 0; i < data.missing.count; i++)
        LIST_PUSH(job, marks, data.missing.labels[i]);
    for (size_t i = 0; i < fitted->missing.count; i++)
        LIST_PUSH(job, marks, fitted->missing.labels[i]);
    data.missing = (label_set){marks.count, marks.items};
    data.exact_labels |= fitted->exact_labels;
    data.fitted = fitted->spellings;
    data.threads = data.threads ? data.threads : threads;
    return data;
}
