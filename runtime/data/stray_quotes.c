#include "runtime/data/stray_quotes.h"

#include <string.h>

/* A quoted cell's text, read as if the quotation marks round it were plain text. */
typedef struct {
    size_t field;      /* Where the next cell would stand in its row. */
    bool has_shape;    /* Each line that has ended is as wide as the table. */
    bool suits_values; /* No cell is unfit for its column. */
    bool has_value;
} unquoted_reading;

static void try_cell(job *job, const data_table *table, cell piece, unquoted_reading *reading) {
    for (size_t i = 0; !cell_is_blank(piece) && i < table->columns.count; i++) {
        const data_column *column = table->columns.items[i];
        if (column->field + table->has_row_names != reading->field || column->type == COLUMN_LABEL)
            continue;
        char *text = JOB_BLOCK(job, char, piece.length + 1);
        memcpy(text, piece.text, piece.length);
        text[piece.length] = '\0';
        reading->suits_values &= data_column_could_hold(column->type, text) ||
                                 cell_is_marked((cell){text, piece.length}, column->missing);
        reading->has_value = true;
        job_block_free(job, text);
    }
}

static bool swallows_rows(job *job, const data_table *table, const record *record) {
    size_t width = table->header.count + table->has_row_names;
    const char endings[] = {'\r', '\n', (char)table->header.delimiter, '\0'};
    unquoted_reading reading = {record->broken_field, true, true, false};
    bool are_marks_alone = true;
    for (const char *at = record->broken_text; reading.has_shape; at++) {
        size_t length = strcspn(at, endings);
        cell piece = cell_trimmed(at, length);
        if (at == record->broken_text || !at[length])
            are_marks_alone &= piece.length == 0;
        else
            try_cell(job, table, piece, &reading);
        at += length;
        if (!*at)
            break;
        bool ends_line = *at == '\r' || *at == '\n';
        if (ends_line && (reading.field > 0 || length > 0))
            reading.has_shape = reading.field + 1 == width;
        reading.field = ends_line ? 0 : reading.field + 1;
    }
    /* The last line goes on after the closing mark, where another may open. */
    size_t last_width = reading.field + record->count - record->broken_field;
    return reading.has_shape && (are_marks_alone ? last_width <= width : last_width == width) &&
           (are_marks_alone || (reading.suits_values && reading.has_value));
}

void stray_quotes_check(job *job, const data_table *table, const record *record) {
    bool is_short = record->count < table->header.count + table->has_row_names;
    bool has_rows = record->broken_text && swallows_rows(job, table, record);
    if (has_rows || (record->encloses_cells && is_short))
        job_fail(job,
                 "%s: row %zu: error: two quotation marks enclose what looks like other %s, which "
                 "would be read as one cell\n" STRAY_QUOTES_REMEDY "%s",
                 table->input->name, record->row, has_rows ? "rows" : "cells",
                 has_rows ? " If it is one cell, remove its line breaks." : "");
}
