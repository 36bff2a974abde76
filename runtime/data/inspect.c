#include "runtime/data/inspect.h"

#include "base/scratch.h"
#include "runtime/data/binding.h"
#include "runtime/data/data_frame.h"

#include <string.h>

inspected_table inspect_table(job *job, data_files *files, label_set names) {
    for (size_t t = 0; t < files->tables.count; t++) {
        const data_input *input = &files->tables.items[t];
        const data_frame *whole = input->frame ? input->frame->whole : NULL;
        if (files->options.path_count + files->options.frame_count > 1)
            break;
        header found = header_find(job, input, names);
        if (whole && t + 1 < files->tables.count && names.count &&
            !header_best_match(&found, names.labels[0]))
            continue;
        files->tables.items += t;
        files->tables.count = files->tables.capacity = 1;
        files->documents.count = 0;
        return (inspected_table){*input, found};
    }
    job_fail(job, "error: the data must be one table, such as a CSV file or a data frame");
}

typedef enum { CELL_TEXT, CELL_NUMBER, CELL_TRUTH, CELL_DATE, CELL_MARK, CELL_KINDS } cell_kind;

static cell_kind kind_of_cell(const char *text) {
    if (labels_find_missing_mark((label_set){1, &text}))
        return CELL_MARK;
    if (!data_column_could_hold(COLUMN_REAL, text))
        return data_column_could_hold(COLUMN_DATE, text) ? CELL_DATE : CELL_TEXT;
    return strpbrk(text, "0123456789") ? CELL_NUMBER : CELL_TRUTH;
}

/* "yes" and "no" are 1 and 0 only if nothing else, such as "maybe", stands beside them. */
static inspected_column inspect_labels(job *job, const data_column *column, size_t row_count) {
    cell_kind *kinds = JOB_ARRAY(job, cell_kind, column->dictionary.labels.count);
    for (size_t i = 0; i < column->dictionary.labels.count; i++)
        kinds[i] = kind_of_cell(column->dictionary.labels.items[i]);
    size_t counts[CELL_KINDS] = {0};
    for (size_t i = 0; i < row_count; i++)
        if (column->values[i].integer != CELL_BLANK)
            counts[kinds[column->values[i].integer]]++;
    bool is_numeric = counts[CELL_TEXT] == 0 || counts[CELL_NUMBER] > counts[CELL_TEXT];
    data_kind kind = counts[CELL_DATE] > counts[CELL_NUMBER] + counts[CELL_TEXT] ? DATA_DATE
                     : is_numeric                                                ? DATA_COLUMN
                                                                                 : DATA_FACTOR;
    return (inspected_column){kind, .is_blank = column->dictionary.labels.count == 0,
                              .is_logical = kind == DATA_COLUMN && counts[CELL_NUMBER] == 0};
}

static bool is_all_missing(const data_frame_array *array) {
    for (size_t i = 0; i < shape_size(&array->shape); i++)
        if (!data_frame_is_missing(array, i))
            return false;
    return true;
}

typedef struct {
    const data_files *files;
    const inspected_table *table;
    const bool *is_wanted;
    inspected_column *found;
} inspection;

/* Totals are kept for now, since only columns of numbers can show that a row is one. */
static void read_as_labels(job *job, void *context) {
    const inspection *call = context;
    const data_frame *frame = call->table->input.frame;
    data_table table = {.input = &call->table->input, .header = call->table->header};
    for (size_t field = 0; field < table.header.count; field++) {
        const data_frame_array *array = frame ? &frame->arrays.items[field] : NULL;
        if (!call->is_wanted[field])
            continue;
        if (!array || (array->type == MC_DATA_LABEL && !array->labels_are_ordered))
            data_table_add_column(job, &table, field, COLUMN_LABEL);
        else if (array->type == MC_DATA_LABEL)
            call->found[field] =
                (inspected_column){DATA_FACTOR, true, is_all_missing(array), false};
        else
            call->found[field] =
                (inspected_column){array->type == MC_DATA_DATE ? DATA_DATE : DATA_COLUMN, false,
                                   is_all_missing(array), array->type == MC_DATA_BOOLEAN};
    }
    data_options options = call->files->options;
    options.totals = options.totals ? options.totals : TOTALS_KEEP;
    if (table.columns.count)
        data_table_read(job, &table, &options);
    for (size_t c = 0; c < table.columns.count; c++) {
        const data_column *column = table.columns.items[c];
        call->found[column->field] = inspect_labels(job, column, table.row_count);
    }
}

inspected_column *inspect_columns(job *job, const data_files *files, const inspected_table *table,
                                  const bool *is_wanted) {
    inspection call = {files, table, is_wanted,
                       JOB_ARRAY(job, inspected_column, table->header.count)};
    scratch_run(job, read_as_labels, &call);
    return call.found;
}
