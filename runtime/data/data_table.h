/* A delimited text file, of which only the columns asked for are kept. */
#pragma once

#include "runtime/data/data_column.h"
#include "runtime/data/header.h"

typedef struct {
    size_t first, last;
} row_span;

typedef struct data_table {
    const data_input *input;
    const char *name; /* Of the `table` in the model that reads it, or NULL. */
    header header;
    LIST(data_column *) columns;
    size_t row_count;
    size_t shard, shard_count; /* As in data_options. */
    size_t whole_row_count;    /* Of all the shards. */
    uint32_t *rows;            /* Where each is in the file. */
    LIST(row_span) spans;      /* The rows of a text file that are data, in any shard. */
    bool has_row_names;        /* R can write a first column with no cell in the header. */
    span order_matters_at;     /* If it has a place, no row may be dropped. */
    const char *ordered_name;  /* The variable that the place concerns. */
    size_t first_empty_row;    /* Of those that were read as blanks, or zero. */
    bool only_counts_rows;     /* The values of its columns are not wanted. */
    /* NULL, or the table whose order its rows have taken, which may not be their file's. */
    struct data_table *leader;
} data_table;

data_column *data_table_add_column(job *job, data_table *table, size_t field, column_type type);

/* The file's last row that was read. */
size_t data_table_last_row(const data_table *table);

/* Nothing, or a line for an error about a blank in this row. */
const char *data_table_blank_hint(const data_table *table, size_t row);
/* The rest of a message that says why --drop-missing will not do. */
const char *data_table_order_note(job *job, const data_table *table);

/* Fills every column that was added. */
void data_table_read(job *job, data_table *table, const data_options *options);
