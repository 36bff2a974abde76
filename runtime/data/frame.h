/* Data that a program hands over in memory: named arrays of typed values. */
#pragma once

#include "base/list.h"
#include "runtime/data/frame_pack.h"
#include "runtime/data/json.h"
#include "runtime/data/table.h"

typedef struct {
    const char *name;
    mc_data_type type;
    shape shape;
    label_set labels;
    bool labels_are_ordered;
    const cell_value *values; /* The last index varies fastest. A missing one is CELL_BLANK. */
} frame_array;

typedef struct frame {
    const char *name;
    LIST(frame_array) arrays;
    bool is_table;
    /* If this table is the arrays of one length among others, the frame that has them all. */
    const struct frame *whole;
} frame;

/* A frame as the binder sees it. One that is not a table is a document, and its arrays of one
 * dimension are also the columns of one table for each length. */
void frame_open(job *job, data_files *files, const frame *frame);
data_value frame_read_array(job *job, const json_data *document, const data_request *request);

/* A frame's versions of header_find, table_read and records_scan. The header is row zero. */
header frame_header(job *job, const frame *frame);
void frame_read_table(job *job, table *table, const data_options *options);
void frame_scan(job *job, const frame *frame, record_visitor *visit, void *context);

/* The levels that a frame gives its column, in order; empty if the table gives none. */
label_set frame_ordered_levels(const table *table, const column *column);
