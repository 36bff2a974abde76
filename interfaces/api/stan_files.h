/* The parameters' values in a Stan CSV file. */
#pragma once

#include "interfaces/api/model.h"

typedef struct {
    const draws *layout, *file; /* The model's columns, and the file's with its rows. */
    size_t *fields;             /* For each of the first, its field in the second, or zero. */
    double *row;
} parameter_rows;

/* Fails unless the file has a column for each element of each parameter. */
parameter_rows stan_files_read(job *job, const model *model, const char *path);
/* Puts the parameters of one row in their places in an output row. */
void stan_files_take_row(const parameter_rows *rows, size_t index, double *output);
