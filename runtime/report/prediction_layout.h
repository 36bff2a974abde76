/* What the rows of a prediction are drawn against. */
#pragma once

#include "runtime/predict/prediction_output.h"
#include "runtime/report/predictors.h"

typedef struct {
    predictor across;     /* The column with the most values, or else the row's number. */
    const char *variable; /* The model's name for that column, or NULL. */
    /* Rows that agree in all the other columns make one curve. There are no curves if some has
     * several rows at one place, or if there would be too many. */
    size_t curve_count;
    const int64_t *curves; /* For each row. */
    const char *const *curve_names;
    const char *const *row_names; /* Of the first rows, from the columns that vary. */
} prediction_layout;

enum { LAYOUT_MOST_CURVES = 6, LAYOUT_MOST_NAMED = 60 };

/* A forecast's rows are numbered on from the fitted ones, and are drawn in their order. */
prediction_layout prediction_layout_find(job *job, const prediction_output *output, bool continues,
                                         size_t first_number);
