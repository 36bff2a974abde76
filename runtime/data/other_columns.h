/* Columns that an option names, from the table of a value that the model has read. */
#pragma once

#include "runtime/data/data.h"

typedef struct {
    const char *header;
    const char **cells; /* As they were written, for each row that was kept. */
    const data_value *beside;
    size_t field, row_count;
} other_column;

/* Fails, in the option's name, if the table has no such header. The hint ends that message. */
other_column other_column_find(job *job, const data_value *beside, const char *name,
                               const char *option, const char *hint);
/* Read as the model's own columns are. A blank is NaN. */
const double *other_column_numbers(job *job, const other_column *column, const data_files *files);
/* "census.csv: row 7, column 'people'". */
const char *other_column_locate(job *job, const other_column *column, size_t row);
