/* Predictions as CSV or JSON, a row of the data at a time. */
#pragma once

#include "runtime/predict/intervals.h"

typedef struct {
    quantity *table;
    outcome_list outcomes; /* They have the same rows. */
    input_columns inputs;
    const intervals *summary; /* NULL writes the draws. */
    double interval;
    bool is_expected;

    void (*write)(void *context, const char *bytes, size_t length);
    void *context;
} prediction_output;

void prediction_write_csv(job *job, const prediction_output *output);
void prediction_write_json(job *job, const prediction_output *output);

/* The first of the inputs that is a table's column, or NULL. */
const data_value *prediction_table_column(input_columns inputs);
