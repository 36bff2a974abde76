/* What a table holds, for a caller that has no declarations to read it by. */
#pragma once

#include "runtime/data/header.h"

typedef struct {
    data_input input;
    header header;
} inspected_table;

typedef struct {
    data_kind kind;  /* DATA_COLUMN, DATA_DATE or DATA_FACTOR. */
    bool is_ordered; /* A frame gives its levels in order. */
    bool is_blank;   /* In every row. */
    bool is_logical; /* It is read as 0 and 1 from yes and no, or from true and false. */
} inspected_column;

/* The only table, with its header found by these names. Loose arrays make a table for each length,
 * and of those it is the one with the first name. */
inspected_table inspect_table(job *job, data_files *files, label_set names);

/* One for each field; only the wanted ones are filled in. A column is of numbers or dates if most
 * of its cells are, so that reading it then reports the others, instead of making them levels. */
inspected_column *inspect_columns(job *job, const data_files *files, const inspected_table *table,
                                  const bool *is_wanted);
