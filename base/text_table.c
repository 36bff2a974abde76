#include "base/text_table.h"

#include "base/printable.h"

/* A wider cell shifts only its own row, so that one long label does not widen every row. */
enum { WIDEST_COLUMN = 40, GAP = 2 };

static bool is_drawing(const text_table *table, size_t column) {
    return table->ends_with_drawing && column + 1 == table->column_count;
}

void text_table_add_row(job *job, text_table *table, const char *const *cells) {
    for (size_t c = 0; c < table->column_count; c++)
        LIST_PUSH(job, table->cells,
                  is_drawing(table, c) ? cells[c] : printable_line(job, cells[c]));
}

void text_table_write(job *job, const text_table *table, text *out) {
    size_t *widths = JOB_ARRAY(job, size_t, table->cells.count);
    size_t *column_widths = JOB_ARRAY(job, size_t, table->column_count);
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t c = i % table->column_count;
        widths[i] =
            is_drawing(table, c) ? 0 : MIN(printable_width(table->cells.items[i]), WIDEST_COLUMN);
        column_widths[c] = MAX(column_widths[c], widths[i]);
    }
    /* Padding is deferred until more text follows, so that no line has trailing spaces. */
    size_t owed = 0;
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t c = i % table->column_count, padding = column_widths[c] - widths[i];
        owed += c < table->left_count ? 0 : padding;
        if (*table->cells.items[i]) {
            text_append(job, out, "%*s%s", (int)owed, "", table->cells.items[i]);
            owed = 0;
        }
        owed += GAP + (c < table->left_count ? padding : 0);
        if (c + 1 == table->column_count) {
            text_append(job, out, "\n");
            owed = 0;
        }
    }
}
