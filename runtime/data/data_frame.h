/* Data that a program hands over in memory: named arrays of typed values. */
#pragma once

#include "base/list.h"
#include "runtime/data/data_frame_pack.h"
#include "runtime/data/data_table.h"
#include "runtime/data/json.h"

typedef struct {
    const char *name;
    mc_data_type type;
    shape shape;
    label_set labels;
    bool labels_are_ordered;
    const cell_value *values; /* The last index varies fastest. A missing one is CELL_BLANK. */
} data_frame_array;

typedef struct data_frame {
    const char *name;
    LIST(data_frame_array) arrays;
    bool is_table;
    /* If this table is the arrays of one length among others, the frame that has them all. */
    const struct data_frame *whole;
} data_frame;

/* A frame as the binder sees it. One that is not a table is a document, and its arrays of one
 * dimension are also the columns of one table for each length. */
void data_frame_open(job *job, data_files *files, data_input input);
/* Fails unless there is one such array, of numbers and of the rank that is asked for. */
const data_frame_array *data_frame_find_array(job *job, const data_frame *frame,
                                              const data_request *request);
data_value data_frame_read_array(job *job, const json_data *document, const data_request *request);

/* A frame's versions of header_find, data_table_read and records_scan. The header is row zero. */
header data_frame_header(job *job, const data_frame *frame);
void data_frame_read_table(job *job, data_table *table, const data_options *options);
void data_frame_scan(job *job, const data_frame *frame, record_visitor *visit, void *context);

/* NaN is how a data frame marks a missing number. A column that is only a name has no rank. */
bool data_frame_is_missing(const data_frame_array *array, size_t index);
/* The levels that a frame gives its column, in order; empty if the table gives none. */
label_set data_frame_ordered_levels(const data_table *table, const data_column *column);
