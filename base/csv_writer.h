/* Writing a CSV file, a cell at a time. */
#pragma once

#include "base/sink.h"

#include <math.h>
#include <stdbool.h>

typedef struct {
    sink out;
    bool is_in_row;
} csv_writer;

/* Users' text, which is quoted if need be. What a spreadsheet would run as a formula gets an
 * apostrophe first. */
void csv_put_text(csv_writer *w, const char *cell);
/* Text that we generate, which needs no quoting. */
void csv_put_word(csv_writer *w, const char *cell);
void csv_end_row(csv_writer *w);

/* NaN leaves the cell blank. */
static inline void csv_put_number(csv_writer *w, number_writer *write, double value) {
    char *end = w->out.bytes + w->out.length;
    *end = ',';
    end += w->is_in_row;
    w->is_in_row = true;
    sink_advance(&w->out, isnan(value) ? end : write(end, value));
}
