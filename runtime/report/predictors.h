/* The data that have a value for each row of an outcome, as things to plot it against. */
#pragma once

#include "runtime/page/spread.h"
#include "runtime/predict/outcomes.h"

typedef struct {
    plot_axis axis;          /* Its title, and whether it is a date; it covers nothing yet. */
    const double *values;    /* By row; NaN at a blank. */
    const label_set *levels; /* Of a factor, whose values are codes from 1. */
    bool is_time;            /* A date, or the order of the rows. */
} predictor;

typedef LIST(predictor) predictor_list;

/* The numbers from 1, as a time. */
predictor predictors_numbered(job *job, const char *title, size_t count);
/* Each column of a matrix is one. The order of the rows is another, where the model may read it. */
predictor_list predictors_list(job *job, constant_data data, outcome_list outcomes,
                               const outcome *outcome);
