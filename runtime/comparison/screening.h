/* Scoring from a few of the draws those rows that need no more, where each draw is costly. */
#pragma once

#include "runtime/diagnostics/psis.h"
#include "runtime/predict/outcomes.h"

/* Fewer would say too little about Pareto k. */
enum { SCREENING_FEWEST_DRAWS = 250 };

typedef struct {
    const bool
        *is_settled;      /* By unit, whether it needs no more draws. NULL if none was screened. */
    const psis_row *rows; /* By unit. */
    size_t row_count, draw_count; /* The rows that it scored, and from how many draws. */
    double error;                 /* The Monte Carlo error of their sum. */
} screening;

/* The table has each unit's log likelihood, and at least so many draws. Only these units
 * are wanted, so the others count as settled. */
screening screening_run(job *job, quantity *table, const size_t *units, size_t count,
                        size_t least_draws);
