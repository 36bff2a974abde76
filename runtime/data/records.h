/* Delimited text as a stream of records, of which only a few are in memory at a time. */
#pragma once

#include "runtime/data/cell.h"
#include "runtime/data/input.h"

/* Never a byte of UTF-8, so it leaves each line whole. */
enum { NO_DELIMITER = 0xFF };

typedef struct {
    size_t row; /* From 1, as a spreadsheet would number it. */
    const cell *cells;
    size_t count;  /* Zero for an empty line. */
    size_t filled; /* How many of the cells have text. */
    bool starts_quoted;
    bool encloses_cells;     /* A quoted cell starts and ends with the delimiter. */
    const char *broken_text; /* Of the first cell with a line break, not trimmed; or NULL. */
    size_t broken_field;
    /* NULL, or for each cell, NaN or the value of its digits, which may have a point. */
    const double *numbers;
} record;

/* Returns false to stop. The record lasts until it returns. */
typedef bool record_visitor(void *context, const record *record);

/* Visits the records from the start of the file. Returns zero, or the row at which a quotation mark
 * is out of place. Fails on text that is not UTF-8. */
size_t records_scan(job *job, const data_input *input, unsigned char delimiter,
                    record_visitor *visit, void *context);
