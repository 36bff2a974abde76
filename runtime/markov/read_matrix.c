/* Reads a transition matrix, inferring from its shape whether it has a header or row names. */
#include "base/printable.h"
#include "runtime/markov/raw_table.h"
#include "runtime/markov/reading.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    job *job;
    const raw_table *raw_table;
    bool has_header;
    data_table table;
    data_column *row_names; /* NULL if there are none. */
    data_column **columns;  /* In the order of the rows. */
    size_t count;
} matrix_file;

/* States may be numbered, but a fraction is never a name. */
static bool may_be_name(const char *text) {
    return *text && (!raw_table_is_number(text) || !strpbrk(text, ".,/"));
}

/* Where the numbers alone make a square, any columns of words may be anywhere. The names are those
 * with no header, or else the first, and the rest are remarks. */
static const raw_table *with_names_first(job *job, const raw_table *whole) {
    size_t *order = JOB_ARRAY(job, size_t, whole->width + 1), width = 1;
    bool has_names = false;
    for (size_t j = 0; j < whole->width; j++) {
        const char *last = whole->last.cells[j];
        if (raw_table_is_number(last)) {
            order[width++] = j;
        } else if (*last && (!has_names || !*whole->first.cells[j])) {
            order[0] = j;
            has_names = true;
        }
    }
    bool is_usual = order[0] == 0 && width == whole->width;
    return has_names && !is_usual && width == whole->row_count && width > 2
               ? raw_table_select(job, whole, order, width)
               : whole;
}

/* A header of numbers shows only in the shape of the table. */
static bool has_header(const raw_table *raw_table) {
    const raw_table_row *first = &raw_table->first;
    bool has_words = first->width == 1 && !raw_table_is_number(first->cells[0]);
    for (size_t i = 1; i < first->width; i++) {
        if (!may_be_name(first->cells[i]))
            return false;
        has_words |= !raw_table_is_number(first->cells[i]);
    }
    if (has_words || !*first->cells[0])
        return true;
    if (raw_table->row_count == raw_table->width)
        return !raw_table_is_number(first->cells[0]) || first->width + 1 == raw_table->width;
    return raw_table->row_count == raw_table->width + 1 && may_be_name(first->cells[0]);
}

static bool has_row_names(const raw_table *raw_table, size_t row_count) {
    const char *name = raw_table->last.cells[0];
    return raw_table->width != row_count && may_be_name(name) &&
           (raw_table->width == row_count + 1 || !raw_table_is_number(name));
}

static void add_name(const matrix_file *file, label_dictionary *names, const char *name,
                     size_t row) {
    size_t before = names->labels.count;
    if ((size_t)labels_add(file->job, names, name) != before)
        job_fail(file->job, "%s: row %zu: error: two states are named %s",
                 file->raw_table->input.name, row, cell_quoted(file->job, name));
}

/* The names less what they all start and end with, as in "to dry" or R's "X1". */
static label_set stems_of(job *job, const label_dictionary *names) {
    const char *const *labels = names->labels.items;
    size_t count = names->labels.count, first = strlen(labels[0]), start = first, end = first;
    for (size_t i = 1; i < count; i++) {
        size_t same = 0;
        while (same < start && labels[i][same] == labels[0][same])
            same++;
        start = same;
    }
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(labels[i]), same = 0;
        while (same < MIN(end, length - start) &&
               labels[i][length - 1 - same] == labels[0][first - 1 - same])
            same++;
        end = same;
    }
    const char **stems = JOB_ARRAY(job, const char *, count);
    for (size_t i = 0; i < count; i++)
        stems[i] = job_string(job, labels[i] + start, strlen(labels[i]) - start - end);
    return (label_set){count, stems};
}

/* Whether the names only count from 0 or 1, as V1 and V2 do. */
static bool only_count(label_set stems) {
    for (size_t i = 0; i < stems.count; i++) {
        char *end;
        size_t number = strtoull(stems.labels[i], &end, 10);
        if (*end || end == stems.labels[i] || number != i + (stems.labels[0][0] != '0'))
            return false;
    }
    return true;
}

/* Gives each row the column of its name, with case and spacing ignored. Returns whether each found
 * one of its own. */
static bool match_loosely(const matrix_file *file, label_set rows, label_set headers,
                          data_column **matched) {
    bool *is_taken = JOB_ARRAY(file->job, bool, file->count);
    for (size_t i = 0; i < file->count; i++) {
        size_t match_count = 0, place = 0;
        for (size_t j = 0; j < file->count; j++) {
            if (header_is_pattern(rows.labels[i]) ||
                !header_compare(headers.labels[j], rows.labels[i]))
                continue;
            match_count++;
            place = j;
        }
        if (match_count != 1 || is_taken[place])
            return false;
        is_taken[place] = true;
        matched[i] = file->columns[place];
    }
    return true;
}

/* Columns pair with rows by name. They are taken in order only if one side has no real names. */
static void match_columns(matrix_file *file, const label_dictionary *rows,
                          const label_dictionary *headers) {
    job *job = file->job;
    data_column **matched = JOB_ARRAY(job, data_column *, file->count);
    const char *unmatched = NULL;
    size_t match_count = 0;
    for (size_t i = 0; i < file->count; i++) {
        int64_t place = labels_find(headers, rows->labels.items[i]);
        match_count += place >= 0;
        if (place >= 0)
            matched[i] = file->columns[place];
        else if (!unmatched)
            unmatched = rows->labels.items[i];
    }
    label_set row_names = {file->count, rows->labels.items}, row_stems = stems_of(job, rows),
              names = {file->count, headers->labels.items}, stems = stems_of(job, headers);
    /* R numbers the columns V1, V2 and so on by their places, whatever the rows are called. */
    if (!match_count && (file->count == 1 || (only_count(stems) && names.labels[0][0] == 'V')))
        return;
    if (!unmatched || match_loosely(file, row_names, names, matched) ||
        match_loosely(file, row_stems, stems, matched))
        file->columns = matched;
    else if (match_count || !(only_count(stems) || only_count(row_stems)))
        job_fail(job,
                 "%s: error: the state %s has a row, but no column\nThe columns are %s. Give them "
                 "the rows' names, or remove the header to take them in order.",
                 file->raw_table->input.name, cell_quoted(job, unmatched), labels_list(job, names));
}

static label_set name_states(matrix_file *file) {
    label_dictionary rows = {0}, headers = {0};
    const raw_table_row *first = &file->raw_table->first;
    if (file->has_header && first->width < file->count)
        job_fail(file->job, "%s: row %zu: error: the header has %s for %zu states",
                 file->raw_table->input.name, first->row,
                 printable_amount(file->job, first->width, "name"), file->count);
    for (size_t i = 0; i < file->count; i++) {
        if (file->has_header)
            add_name(file, &headers, first->cells[first->width - file->count + i], first->row);
        if (file->row_names) {
            uint32_t label = raw_table_label(file->job, &file->table, file->row_names, i);
            add_name(file, &rows, file->row_names->dictionary.labels.items[label],
                     file->table.rows[i]);
        } else if (!file->has_header) {
            labels_add(file->job, &rows, job_format(file->job, "%zu", i + 1));
        }
    }
    if (file->has_header && file->row_names)
        match_columns(file, &rows, &headers);
    return (label_set){file->count, (rows.labels.count ? rows : headers).labels.items};
}

static const char *hint_for_sum(const matrix_file *file, double sum) {
    bool columns_sum_to_one = true;
    for (size_t j = 0; j < file->count; j++) {
        double total = 0;
        for (size_t i = 0; i < file->count; i++)
            total += file->columns[j]->values[i].real;
        columns_sum_to_one &= fabs(total - 1) <= TYPED_TOLERANCE;
    }
    if (columns_sum_to_one)
        return "The columns sum to 1, so transpose the matrix: a row holds the moves from a state.";
    return fabs(sum - 1) < 0.02 ? "If the entries are rounded, give six decimals, or write 1/3."
                                : "A row holds the probabilities of the moves from one state.";
}

static transitions gather(const matrix_file *file, label_set states) {
    job *job = file->job;
    size_t arc_count = 0;
    for (size_t i = 0; i < file->count; i++) {
        double sum = 0;
        for (size_t j = 0; j < file->count; j++) {
            double weight = raw_table_weight(job, &file->table, file->columns[j], i);
            sum += weight;
            arc_count += weight > 0;
        }
        if (fabs(sum - 1) > TYPED_TOLERANCE)
            job_fail(job, "%s: row %u: error: the row of state %s sums to %.8g, not 1\n%s",
                     file->raw_table->input.name, file->table.rows[i],
                     cell_quoted(job, states.labels[i]), sum, hint_for_sum(file, sum));
    }
    arc *arcs = JOB_BLOCK(job, arc, arc_count), *next = arcs;
    for (uint32_t j = 0; j < file->count; j++) {
        for (uint32_t i = 0; i < file->count; i++)
            if (file->columns[j]->values[i].real > 0)
                *next++ = (arc){i, j, file->columns[j]->values[i].real};
        job_block_free(job, file->columns[j]->values);
    }
    return transitions_from_arcs(job, states, arcs, arc_count);
}

transitions reading_matrix(job *job, const char *path, const data_options *reading) {
    const raw_table *raw_table =
        with_names_first(job, raw_table_open(job, path, reading->encoding, SIZE_MAX));
    matrix_file file = {.job = job, .raw_table = raw_table, .has_header = has_header(raw_table)};
    file.count = raw_table->row_count - file.has_header;
    bool is_labelled = has_row_names(raw_table, file.count);
    if (raw_table->width - is_labelled != file.count || !file.count)
        job_fail(job,
                 "%s: error: a transition matrix is square, but apart from names this has %s and "
                 "%s\nIf it lists the edges of a graph, add --edges.",
                 raw_table->input.name, printable_amount(job, file.count, "row"),
                 printable_amount(job, raw_table->width - is_labelled, "column"));
    file.table = raw_table_to_data(job, raw_table, file.has_header);
    if (is_labelled)
        file.row_names = raw_table_add_column(job, raw_table, &file.table, 0, COLUMN_LABEL);
    file.columns = JOB_ARRAY(job, data_column *, file.count);
    for (size_t j = 0; j < file.count; j++)
        file.columns[j] =
            raw_table_add_column(job, raw_table, &file.table, is_labelled + j, COLUMN_REAL);
    raw_table_read(job, &file.table, reading);
    if (file.table.row_count != file.count)
        job_fail(job, "%s: error: the matrix has a blank row", raw_table->input.name);
    label_set states = name_states(&file);
    transitions chain = gather(&file, states);
    chain.is_named = file.has_header || is_labelled;
    return chain;
}
