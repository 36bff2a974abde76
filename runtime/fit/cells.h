/* The cells of the summary table, which the terminal and the HTML pages share. */
#pragma once

#include "runtime/diagnostics/diagnostics.h"

enum {
    CELL_LABEL,
    CELL_MEAN,
    CELL_SD,
    CELL_LOWER,
    CELL_UPPER,
    CELL_ESS_BULK,
    CELL_ESS_TAIL,
    CELL_R_HAT,
    CELL_MCSE_MEAN,
    CELL_MCSE_SD,
    CELL_HISTOGRAM,
    CELL_COUNT
};

void cells_of_heading(job *job, double interval, const char *cells[CELL_COUNT]);
/* A row that is otherwise empty. */
void cells_of_label(const char *label, const char *cells[CELL_COUNT]);
/* Leaves the histogram for the caller to draw. */
void cells_of_column(job *job, const char *label, const column_summary *summary,
                     const char *cells[CELL_COUNT]);
/* For a terminal. The heights go up to HISTOGRAM_TALLEST. */
const char *cells_histogram(job *job, const uint8_t *heights, size_t count);

/* Shows the digits down to the first one that the error reaches. */
const char *cells_rounded(job *job, double value, double error);
