/* Predictions as CSV or JSON, a row of the data at a time. */
#pragma once

#include "runtime/predict/intervals.h"
#include "runtime/predict/shown_rows.h"

typedef struct {
    quantity *table;
    outcome_list outcomes; /* They have the same rows. */
    shown_rows rows;
    const intervals *summary; /* NULL writes the draws. */
    double interval;
    bool is_expected;
    bool is_rounded; /* The CSV of a summary has only the digits that the draws support. */

    void (*write)(void *context, const char *bytes, size_t length);
    void *context;
} prediction_output;

/* Such as "y[2]", for an element of each row. */
const char *prediction_field_name(job *job, const outcome *each, size_t element);

void prediction_write_csv(job *job, const prediction_output *output);
void prediction_write_json(job *job, const prediction_output *output);
