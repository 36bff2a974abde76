#include "runtime/data/data_table.h"

#include "runtime/data/data_frame.h"
#include "runtime/data/stray_quotes.h"
#include "runtime/data/totals.h"
#include "runtime/data/use.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 256, MOST_ROWS = INT32_MAX, CELLS_BETWEEN_REPORTS = 1 << 20 };

typedef struct {
    job *job;
    data_table *table;
    const data_options *options;
    size_t capacity;
    totals_omissions omitted;
    size_t omitted_count;   /* Of its rows, those that have gone past. */
    LIST(row_span) empties; /* The rows with no text since the last value, if they may be blanks. */
    size_t count;           /* Of the rows so far, in all the shards. */
    bool are_names_numbered; /* The row names have only 1, 2 and so on to show what they are. */
    size_t first_row, short_row;
    totals_watch totals;
    size_t cell_count, bad_row;
} table_reader;

data_column *data_table_add_column(job *job, data_table *table, size_t field, column_type type) {
    data_column *added = JOB_NEW(job, data_column);
    *added = (data_column){.type = type,
                           .file = table->input->name,
                           .header = table->header.names[field],
                           .field = field};
    LIST_PUSH(job, table->columns, added);
    return added;
}

size_t data_table_last_row(const data_table *table) {
    size_t last = 0;
    for (size_t i = 0; i < table->row_count; i++)
        last = MAX(last, table->rows[i]);
    return last;
}

const char *data_table_blank_hint(const data_table *table, size_t row) {
    return row == table->first_empty_row
               ? "\nThe whole row is empty. If it is only a gap, add --empty-rows skip."
               : "";
}

const char *data_table_order_note(job *job, const data_table *table) {
    return job_format(
        job,
        ": --drop-missing cannot leave the row out, because the model relates each "
        "row of '%s' to others.\n%s",
        table->ordered_name,
        span_message(job, table->order_matters_at, "note", "the rows' order matters here"));
}

static void reserve_rows(table_reader *reader, size_t capacity) {
    data_table *table = reader->table;
    table->rows = job_block_resize(reader->job, table->rows, capacity, sizeof *table->rows);
    for (size_t i = 0; i < table->columns.count; i++) {
        data_column *column = table->columns.items[i];
        column->values =
            job_block_resize(reader->job, column->values, capacity, sizeof(cell_value));
        if (column->keeps_all)
            column->all_values =
                job_block_resize(reader->job, column->all_values,
                                 (capacity + 1) * table->shard_count, sizeof(cell_value));
    }
    reader->capacity = capacity;
}

/* The record is NULL for a row of blanks. */
static void add_row(table_reader *reader, size_t row, const record *record) {
    data_table *table = reader->table;
    if (row > MOST_ROWS)
        job_fail(reader->job, "%s: error: a table may have at most %d rows", table->input->name,
                 MOST_ROWS);
    if (table->row_count == reader->capacity)
        reserve_rows(reader, MAX(reader->capacity + reader->capacity / 2,
                                 FIRST_CAPACITY / table->columns.count + 2));
    for (size_t i = 0; i < table->columns.count; i++) {
        data_column *column = table->columns.items[i];
        size_t field = column->field + table->has_row_names;
        bool is_given = record && field < record->count;
        cell cell = is_given ? record->cells[field] : (struct cell){"", 0};
        cell_value value;
        if (!is_given || !record->numbers ||
            !data_column_takes(column, cell, record->numbers[field], &value))
            value = data_column_read(reader->job, column, cell, row);
        column->values[table->row_count] = value;
        if (column->keeps_all)
            column->all_values[reader->count - column->blank_count] = value;
        column->blank_count += value.integer == CELL_BLANK;
    }
    table->rows[table->row_count] = (uint32_t)row;
    if (table->spans.count == 0 || table->spans.items[table->spans.count - 1].last + 1 != row)
        LIST_PUSH(reader->job, table->spans, (row_span){.first = row});
    table->spans.items[table->spans.count - 1].last = row;
    /* Every rank reads every cell, so that all agree on the levels and the conventions. */
    bool is_own = !table->shard_count || reader->count % table->shard_count == table->shard;
    if (record) {
        totals_watch_row(reader->job, &reader->totals, table, record, table->row_count);
        reader->first_row = reader->first_row ? reader->first_row : row;
    }
    table->row_count += is_own;
    reader->count++;
}

/* A row with no text is a row of blanks, or only a gap. That matters if the rows' order does, and
 * then bare separators are blanks, as pandas and spreadsheets write them. A table of one column has
 * no separators to tell by. */
static void note_empty_row(table_reader *reader, const record *record) {
    const data_table *table = reader->table;
    empty_row_meaning meaning = reader->options->empty_rows;
    bool is_ordered = table->order_matters_at.source && !data_are_from_old_fit(reader->options);
    bool may_be_blank = table->header.count == 1 || meaning == EMPTY_ROWS_BLANK
                            ? reader->first_row || is_ordered
                            : is_ordered && record->count > 1;
    if (!may_be_blank || meaning == EMPTY_ROWS_SKIP)
        return;
    size_t count = reader->empties.count;
    if (count == 0 || reader->empties.items[count - 1].last + 1 != record->row)
        LIST_PUSH(reader->job, reader->empties, (row_span){.first = record->row});
    reader->empties.items[reader->empties.count - 1].last = record->row;
}

/* Those that no value follows are never added. */
static void add_empty_rows(table_reader *reader) {
    data_table *table = reader->table;
    size_t first = reader->empties.items[0].first;
    if (table->header.count == 1 && reader->options->empty_rows == EMPTY_ROWS_UNSTATED)
        job_fail(reader->job,
                 "%s: error: the row is empty, and in a table of one column that may be a blank "
                 "value or only a gap\nSay which with --empty-rows blank or --empty-rows skip.",
                 data_column_locate(reader->job, table->columns.items[0], first));
    table->first_empty_row = table->first_empty_row ? table->first_empty_row : first;
    for (size_t i = 0; i < reader->empties.count; i++)
        for (size_t row = reader->empties.items[i].first; row <= reader->empties.items[i].last;
             row++)
            add_row(reader, row, NULL);
    reader->empties.count = 0;
}

/* R's write.table starts each row, but not the header, with the row's name. It quotes that, unless
 * it is told not to, and then only the numbers 1, 2 and so on tell a name from a stray cell. */
static bool starts_with_name(const table_reader *reader, const record *record) {
    char *end;
    return record->count == reader->table->header.count + 1 &&
           (reader->are_names_numbered
                ? strtoull(record->cells[0].text, &end, 10) == reader->totals.count + 1 && !*end
                : record->starts_quoted);
}

static void check_width(table_reader *reader, const record *record) {
    data_table *table = reader->table;
    size_t width = table->header.count, count = record->count;
    while (count > width && record->cells[count - 1].length == 0)
        count--;
    if (!reader->first_row) {
        reader->are_names_numbered = !record->starts_quoted;
        table->has_row_names = count > width && starts_with_name(reader, record);
    }
    stray_quotes_check(reader->job, table, record);
    if (table->has_row_names ? !starts_with_name(reader, record) : count > width)
        job_fail(
            reader->job,
            "%s: row %zu: error: the row has %zu cells, but the header has %zu\nA cell that "
            "contains the delimiter must be in double quotes, and every column needs a header.",
            table->input->name, table->has_row_names ? reader->first_row : record->row,
            table->has_row_names ? width + 1 : count, width);
    if (count < width && table->header.delimiter == ' ')
        job_fail(reader->job,
                 "%s: row %zu: error: the row has %zu cells, but the header has %zu\nBetween "
                 "spaces, write NA for a blank.",
                 table->input->name, record->row, count, width);
    if (count < width && *table->header.names[width - 1] && !reader->short_row)
        reader->short_row = record->row;
}

/* A header repeats where files were concatenated. One of years or codes could also be a row of
 * data. */
static bool repeats_header(const header *header, const record *record) {
    if (record->count != header->count || record->filled < 2)
        return false;
    bool has_word = false;
    for (size_t i = 0; i < record->count; i++) {
        if (strcmp(record->cells[i].text, header->names[i]) != 0)
            return false;
        has_word |= (unsigned char)header->names[i][0] >= 'A' && header->names[i][1];
    }
    return has_word;
}

static void report_progress(table_reader *reader, const record *record) {
    size_t reports = reader->cell_count / CELLS_BETWEEN_REPORTS;
    reader->cell_count += record->count;
    if (reader->cell_count / CELLS_BETWEEN_REPORTS == reports)
        return;
    const data_options *options = reader->options;
    const data_input *input = reader->table->input;
    if (options->show_reading)
        options->show_reading(options->reading_context, input->name, input_share_read(input));
    job_poll(reader->job);
}

static bool read_record(void *context, const record *record) {
    table_reader *reader = context;
    const data_table *table = reader->table;
    report_progress(reader, record);
    if (record->row <= table->header.row)
        return true;
    const totals_omissions *omitted = &reader->omitted;
    if (omitted->footer && record->row >= omitted->footer)
        return false;
    if (reader->omitted_count < omitted->rows.count &&
        record->row == omitted->rows.items[reader->omitted_count]) {
        reader->omitted_count++;
        return true;
    }
    if (table->input->is_extract) {
        if (record->count > 0)
            add_row(reader, record->row, record);
        return true;
    }
    /* In one column, a pair of quotation marks is how a blank is told from an empty line. */
    if (record->filled == 0 && !record->broken_text &&
        !(table->header.count == 1 && record->count == 1)) {
        note_empty_row(reader, record);
        return true;
    }
    if (repeats_header(&table->header, record))
        return true;
    check_width(reader, record);
    if (reader->empties.count)
        add_empty_rows(reader);
    add_row(reader, record->row, record);
    return true;
}

static void scan_records(void *argument) {
    table_reader *reader = argument;
    const data_table *table = reader->table;
    reader->bad_row =
        records_scan(reader->job, table->input, table->header.delimiter, read_record, reader);
}

/* The progress bar is erased before any message is shown. */
static size_t scan_with_progress(table_reader *reader) {
    bool has_ended = job_run(reader->job, scan_records, reader);
    const data_options *options = reader->options;
    if (options->show_reading && reader->cell_count >= CELLS_BETWEEN_REPORTS)
        options->show_reading(options->reading_context, NULL, 1);
    if (!has_ended)
        job_fail(reader->job, "%s", job_error(reader->job));
    return reader->bad_row;
}

static table_reader read_rows(job *job, data_table *table, const data_options *options,
                              totals_omissions omitted) {
    table_reader reader = {.job = job,
                           .table = table,
                           .options = options,
                           .omitted = omitted,
                           .totals = totals_watch_new(job, table)};
    table->row_count = table->spans.count = 0;
    for (size_t i = 0; i < table->columns.count; i++)
        table->columns.items[i]->blank_count = 0;
    size_t bad_row = scan_with_progress(&reader);
    if (bad_row)
        job_fail(job,
                 "%s: row %zu: error: a cell opens with a quotation mark, but does not end with "
                 "one\n" STRAY_QUOTES_REMEDY,
                 table->input->name, bad_row);
    if (!reader.first_row)
        job_fail(job, "%s: error: the table has a header, but no rows", table->input->name);
    if (reader.count < table->shard_count)
        job_fail(job, "%s: error: the table has fewer rows than there are ranks",
                 table->input->name);
    table->whole_row_count = reader.count;
    reserve_rows(&reader, table->row_count);
    return reader;
}

/* Forgets what earlier rows showed, since a row of totals may have been among them. */
static void start_columns(data_table *table, const data_options *options) {
    for (size_t i = 0; i < table->columns.count; i++) {
        data_column *column = table->columns.items[i];
        column->ambiguous = (cell_sample){0};
        column->dictionary = (label_dictionary){0};
        for (int convention = 0; convention < CONVENTION_LIMIT; convention++)
            column->misfits[convention] = (cell_sample){0};
        data_column_start(column, options);
    }
}

static void settle_columns(job *job, data_table *table, const data_options *options,
                           const table_reader *reader) {
    data_column **columns = table->columns.items;
    size_t count = table->columns.count;
    for (size_t i = 0; i < count; i++)
        data_column_check(job, columns[i], reader->first_row);
    column_vetoes vetoes = data_column_count_vetoes(columns, count);
    bool is_stale = false;
    for (size_t i = 0; i < count; i++)
        is_stale |= data_column_settle(job, columns[i], &vetoes, table->header.delimiter);
    if (is_stale)
        read_rows(job, table, options, reader->omitted);
}

void data_table_read(job *job, data_table *table, const data_options *options) {
    use_note_table(job, table);
    if (table->input->frame) {
        data_frame_read_table(job, table, options);
        return;
    }
    start_columns(table, options);
    table_reader reader = read_rows(job, table, options, (totals_omissions){0});
    totals_omissions omitted = totals_find(job, table, &reader.totals, options);
    if (omitted.footer || omitted.rows.count) {
        start_columns(table, options);
        reader = read_rows(job, table, options, omitted);
    }
    settle_columns(job, table, options, &reader);
    if (reader.short_row)
        job_warn(job,
                 "%s: row %zu: warning: the row has fewer cells than the header; those missing "
                 "from the end are taken as blank",
                 table->input->name, reader.short_row);
}
