/* A delimited text file, of which only the columns asked for are kept. */
#pragma once

#include "runtime/data/column.h"
#include "runtime/data/header.h"

typedef struct {
    const input *input;
    header header;
    LIST(column *) columns;
    size_t row_count;
    size_t shard, shard_count; /* As in data_options. */
    size_t whole_row_count;    /* Of all the shards. */
    uint32_t *rows;            /* Where each is in the file. */
} table;

column *table_add_column(job *job, table *table, size_t field, column_type type);

/* Fills every column that was added. */
void table_read(job *job, table *table, const data_options *options);
