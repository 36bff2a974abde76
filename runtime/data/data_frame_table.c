/* A frame as a table. Numbers and dates are taken as they are; anything else is spelt as a cell and
 * read by the rules for files. */
#include "base/number.h"

#include "base/dates.h"
#include "runtime/data/data_frame.h"
#include "runtime/data/totals.h"

#include <math.h>
#include <string.h>

enum { MOST_ROWS = INT32_MAX };

typedef struct {
    char characters[NUMBER_TEXT_SIZE];
} spelling;

bool data_frame_is_missing(const data_frame_array *array, size_t index) {
    if (array->shape.rank == 0)
        return true;
    cell_value value = array->values[index];
    return value.integer == CELL_BLANK || (array->type == MC_DATA_REAL && isnan(value.real));
}

static cell spell(const data_frame_array *array, size_t index, spelling *room) {
    if (data_frame_is_missing(array, index))
        return (cell){"", 0};
    cell_value value = array->values[index];
    int64_t whole = value.integer;
    const char *text = room->characters;
    if (array->type == MC_DATA_LABEL)
        text = array->labels.labels[whole];
    else if (array->type == MC_DATA_BOOLEAN)
        text = whole ? "True" : "False";
    else if (array->type == MC_DATA_REAL && !cell_real_to_integer(value.real, &whole))
        *number_write(room->characters, value.real) = '\0';
    else if (array->type != MC_DATA_DATE || !dates_write(room->characters, (double)whole))
        (void)snprintf(room->characters, sizeof room->characters, "%lld", (long long)whole);
    return (cell){text, strlen(text)};
}

static size_t row_count_of(const data_frame *frame) {
    return frame->arrays.count ? frame->arrays.items[0].shape.extents[0] : 0;
}

header data_frame_header(job *job, const data_frame *frame) {
    const char **names = JOB_ARRAY(job, const char *, frame->arrays.count);
    bool has_name = false;
    for (size_t i = 0; i < frame->arrays.count; i++)
        has_name |= *(names[i] = frame->arrays.items[i].name) != '\0';
    if (!has_name)
        job_fail(job, "%s: error: the table has no named columns", frame->name);
    return (header){.delimiter = ',', .names = names, .count = frame->arrays.count};
}

void data_frame_scan(job *job, const data_frame *frame, record_visitor *visit, void *context) {
    size_t width = frame->arrays.count;
    cell *cells = JOB_ARRAY(job, cell, width);
    spelling *rooms = JOB_ARRAY(job, spelling, width);
    for (size_t row = 0; row <= row_count_of(frame); row++) {
        record found = {.row = row, .cells = cells, .count = width};
        for (size_t i = 0; i < width; i++) {
            const data_frame_array *array = &frame->arrays.items[i];
            cells[i] =
                row ? spell(array, row - 1, &rooms[i]) : (cell){array->name, strlen(array->name)};
            found.filled += cells[i].length > 0;
        }
        if (!visit(context, &found))
            return;
    }
}

label_set data_frame_ordered_levels(const data_table *table, const data_column *column) {
    const data_frame *frame = table->input->frame;
    const data_frame_array *array = frame ? &frame->arrays.items[column->field] : NULL;
    return array && array->labels_are_ordered ? array->labels : (label_set){0};
}

static bool is_read_as_text(const data_column *column, const data_frame_array *array) {
    return array->type == MC_DATA_LABEL || column->type == COLUMN_LABEL ||
           (column->type == COLUMN_DATE && array->type != MC_DATA_DATE);
}

/* Each distinct label is read once, at the first row that has it. */
static void read_as_text(job *job, data_column *column, const data_frame_array *array,
                         size_t count) {
    size_t *first_rows = JOB_ARRAY(job, size_t, array->labels.count);
    for (size_t i = 0; i < count; i++) {
        size_t *first = array->type == MC_DATA_LABEL && !data_frame_is_missing(array, i)
                            ? &first_rows[array->values[i].integer]
                            : &(size_t){0};
        if (*first) {
            column->values[i] = column->values[*first - 1];
            continue;
        }
        *first = i + 1;
        spelling room;
        column->values[i] = data_column_read(job, column, spell(array, i, &room), i + 1);
    }
}

static _Noreturn void refuse(job *job, const data_column *column, const data_frame_array *array,
                             size_t index, const char *fault) {
    spelling room;
    job_fail(job, "%s: error: %s %s", data_column_locate(job, column, index + 1),
             cell_quoted(job, spell(array, index, &room).text), fault);
}

static void read_as_typed(job *job, data_column *column, const data_frame_array *array,
                          size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (data_frame_is_missing(array, i)) {
            column->values[i].integer = CELL_BLANK;
            continue;
        }
        cell_value value = array->values[i];
        double number = array->type == MC_DATA_REAL ? value.real : (double)value.integer;
        if (array->type != MC_DATA_DATE && cell_number_is_marked(number, column->missing))
            value.integer = CELL_BLANK;
        else if (array->type == MC_DATA_DATE && column->type != COLUMN_DATE)
            refuse(job, column, array, i, "is not a number\nDeclare the column as a date.");
        else if (array->type != MC_DATA_REAL && column->type == COLUMN_REAL)
            value.real = (double)value.integer;
        else if (array->type == MC_DATA_REAL && column->type == COLUMN_INTEGER &&
                 !cell_real_to_integer(value.real, &value.integer))
            refuse(job, column, array, i,
                   "is not an integer\nIf the column has fractions, declare it as real.");
        column->values[i] = value;
    }
}

static void read_columns(job *job, data_table *table, const data_options *options) {
    const data_frame *frame = table->input->frame;
    for (size_t i = 0; i < table->columns.count; i++) {
        data_column *column = table->columns.items[i];
        const data_frame_array *array = &frame->arrays.items[column->field];
        data_column_start(column, options);
        (is_read_as_text(column, array) ? read_as_text : read_as_typed)(job, column, array,
                                                                        table->row_count);
    }
}

static void settle_columns(job *job, data_table *table) {
    data_column **columns = table->columns.items;
    for (size_t i = 0; i < table->columns.count; i++)
        data_column_check(job, columns[i], 0);
    column_vetoes vetoes = data_column_count_vetoes(columns, table->columns.count);
    for (size_t i = 0; i < table->columns.count; i++)
        if (data_column_settle(job, columns[i], &vetoes, table->header.delimiter))
            read_as_text(job, columns[i], &table->input->frame->arrays.items[columns[i]->field],
                         table->row_count);
}

static size_t rows_above_totals(job *job, const data_table *table, const data_options *options) {
    const data_frame_array *first = table->input->frame->arrays.items;
    totals_watch watch = totals_watch_new(job, table);
    for (size_t i = 0; i < table->row_count; i++) {
        spelling room;
        cell start = first->type == MC_DATA_LABEL ? spell(first, i, &room) : (cell){"", 0};
        record row = {.row = i + 1,
                      .cells = &start,
                      .count = 1,
                      .filled = start.length ? table->header.count : 0};
        totals_watch_row(job, &watch, table, &row, i);
    }
    totals_omissions omitted = totals_find(job, table, &watch, options);
    size_t kept = omitted.footer ? omitted.footer - 1 : table->row_count;
    for (; omitted.rows.count > 0 && omitted.rows.items[omitted.rows.count - 1] == kept; kept--)
        omitted.rows.count--;
    if (omitted.rows.count > 0 || kept == 0)
        job_fail(
            job,
            "%s: row %zu: error: this looks like a subtotal, and --totals skip leaves out only "
            "a frame's last rows\nRemove such rows from the frame.",
            table->input->name, kept ? omitted.rows.items[0] : 1);
    return kept;
}

void data_frame_read_table(job *job, data_table *table, const data_options *options) {
    const data_frame *frame = table->input->frame;
    size_t count = table->row_count = row_count_of(frame);
    if (count == 0 || count > MOST_ROWS)
        job_fail(job, "%s: error: the table has %zu rows, and must have from 1 to %d", frame->name,
                 count, MOST_ROWS);
    table->rows = JOB_BLOCK(job, uint32_t, count);
    for (size_t i = 0; i < count; i++)
        table->rows[i] = (uint32_t)i + 1;
    for (size_t i = 0; i < table->columns.count; i++)
        table->columns.items[i]->values = JOB_BLOCK(job, cell_value, count);
    read_columns(job, table, options);
    /* Loose arrays do not come from a spreadsheet, so they have no row of totals. */
    if (!frame->whole)
        table->row_count = rows_above_totals(job, table, options);
    if (table->row_count < count)
        read_columns(job, table, options);
    settle_columns(job, table);
}
