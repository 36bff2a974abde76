/* A page that draws a forecast or an effect. */
#pragma once

#include "runtime/predict/prediction_output.h"

typedef struct {
    const prediction_output *output; /* With its summary. */
    const char *title;
    const char *question; /* The options that were asked for, in words; or "". */
    bool is_trusted;      /* The fit is. */
    bool is_contrast, continues;
    /* The fitted rows, to draw a forecast after. These are empty if they would not be comparable.
     */
    outcome_list fitted;
    constant_data data;
} prediction_picture;

const char *prediction_page(job *job, const prediction_picture *picture);
