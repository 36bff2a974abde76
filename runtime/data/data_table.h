/* A delimited text file, of which only the columns asked for are kept. */
#pragma once

#include "runtime/data/data_column.h"
#include "runtime/data/header.h"

typedef struct {
    size_t first, last;
} row_span;

typedef struct {
    const data_input *input;
    header header;
    LIST(data_column *) columns;
    size_t row_count;
    size_t shard, shard_count; /* As in data_options. */
    size_t whole_row_count;    /* Of all the shards. */
    uint32_t *rows;            /* Where each is in the file. */
    LIST(row_span) spans;      /* The rows of a text file that are data, in any shard. */
    bool has_row_names;        /* R can write a first column with no cell in the header. */
    bool only_counts_rows;     /* The values of its columns are not wanted. */
} data_table;

data_column *data_table_add_column(job *job, data_table *table, size_t field, column_type type);

/* Fills every column that was added. */
void data_table_read(job *job, data_table *table, const data_options *options);
