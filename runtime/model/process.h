/* What the runtime knows of a variable that is a process: an unknown function of an input. */
#pragma once

#include "base/shape.h"
#include "base/text.h"

#include <stdint.h>

/* What an input counts, from 1970-01-01. Week 0 starts on the Monday before that. */
typedef enum { CALENDAR_NONE, CALENDAR_DAYS, CALENDAR_WEEKS, CALENDAR_MONTHS } input_calendar;

/* The variable is a vector, with an element for each point. Points are sorted by level and then by
 * input, and the variable's labels show both. */
typedef struct model_process {
    const char *kind;  /* As written: "random_walk". */
    const char *input; /* As written: "months(day)". For a map, the factor of its areas. */
    int line;
    /* The points' inputs, one column after another. A map has none: its labels are its areas. */
    size_t input_count;
    const double *inputs;
    input_calendar calendar;
    /* With one function for each level: the factor, its labels, and each point's code from 1. The
     * code 0 is for a point that all levels share. Otherwise these are NULL. */
    const char *factor;
    const label_set *level_labels;
    const int64_t *levels;
    name_list parts; /* The parameters that it is computed from, such as a basis's weights. */
    /* For an approximation, the variable that is the share of the variance which it misses, and the
     * most that can be trusted. Otherwise NULL. */
    const char *missed;
    double tolerance;
} model_process;
