#include "runtime/data/totals.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* A word such as "total" counts only in the last few rows; higher up it is a label. A sum of few
 * terms can match by coincidence. */
enum { MOST_FOOTER_ROWS = 4, FEWEST_TERMS = 6 };

static const double SUM_TOLERANCE = 1e-6;

static const char *const TOTALS[] = {
    "total",         "totals",     "grand total", "sum",    "average",
    "mean",          "overall",    "summe",       "gesamt", "gesamtergebnis",
    "insgesamt",     "mittelwert", "totaal",      "totale", "total général",
    "total general", "summa",      "somme",       "Итого",  "合計",
    "合计",          "总计",       NULL};
static const char *const NOTES[] = {"source", "sources", "note", "notes", "quelle", "fuente", NULL};
static const char *const SUBTOTALS[] = {" total",    "subtotal",      "sub-total",
                                        " ergebnis", "zwischensumme", NULL};

static bool starts_with_word(cell cell, const char *const *words) {
    size_t length = strcspn(cell.text, ":(");
    while (length > 0 && cell.text[length - 1] == ' ')
        length--;
    for (; *words; words++)
        if ((**words | ' ') == (cell.text[0] | ' ') &&
            strncasecmp(cell.text, *words, length) == 0 && !(*words)[length])
            return true;
    return false;
}

static bool ends_with_word(cell cell, const char *const *words) {
    for (; *words; words++) {
        size_t length = strlen(*words);
        if (length <= cell.length && strcasecmp(cell.text + cell.length - length, *words) == 0)
            return true;
    }
    return false;
}

/* A lone label is more often a row to forecast, so only prose or a mark makes a note. */
static bool is_note(cell alone, bool follows_gap) {
    return starts_with_word(alone, NOTES) || strchr("*`", alone.text[0]) ||
           strncmp(alone.text, "# ", 2) == 0 ||
           (follows_gap && strchr(alone.text, ' ') != strrchr(alone.text, ' '));
}

totals_watch totals_watch_new(job *job, const data_table *table) {
    return (totals_watch){.tallies = JOB_ARRAY(job, totals_tally, table->columns.count)};
}

static totals_sign sign_of(job *job, const totals_watch *watch, const record *record, cell first) {
    return (totals_sign){job_string(job, first.text, first.length), watch->count, record->row};
}

void totals_watch_row(job *job, totals_watch *watch, const data_table *table,
                      const record *record) {
    const cell *first = record->cells;
    if (record->filled == 0)
        return;
    while (first->length == 0)
        first++;
    bool follows_gap = watch->count > 0 && watch->latest_row + 1 < record->row;
    bool is_alone = record->filled == 1 && table->header.count > 1;
    bool is_text = (unsigned char)first->text[0] >= 'A';
    if (!watch->note.text && is_alone && is_note(*first, follows_gap))
        watch->note = sign_of(job, watch, record, *first);
    else if (!is_alone)
        watch->note.text = NULL;
    if (is_text && starts_with_word(*first, TOTALS)) {
        if (!watch->total.text)
            watch->total = sign_of(job, watch, record, *first);
    } else if (!watch->subtotal.text && first->text[first->length - 1] >= 'A' &&
               ends_with_word(*first, SUBTOTALS)) {
        watch->subtotal = sign_of(job, watch, record, *first);
    }
}

void totals_watch_entry(totals_watch *watch, const data_table *table, size_t entry, size_t row) {
    for (size_t i = 0; i < table->columns.count; i++) {
        const data_column *column = table->columns.items[i];
        cell_value value = column->values[entry];
        double number = column->type == COLUMN_INTEGER ? (double)value.integer : value.real;
        if (column->type > COLUMN_INTEGER || value.integer == CELL_BLANK || number == 0)
            continue;
        const totals_tally *was = &watch->tallies[i];
        watch->tallies[i] = (totals_tally){was->sum + was->latest,
                                           MAX(was->largest, fabs(was->latest)),
                                           number,
                                           was->count + 1,
                                           watch->count,
                                           row};
    }
    watch->count++;
    watch->latest_row = row;
}

static bool ends_with_its_sum(const totals_tally *tally, size_t count) {
    return tally->latest_index + 1 == count && tally->count > FEWEST_TERMS &&
           fabs(tally->latest) > tally->largest &&
           fabs(tally->latest - tally->sum) < SUM_TOLERANCE * fabs(tally->latest);
}

static void warn_of_subtotal(job *job, const data_table *table, totals_sign sign, size_t kept) {
    if (sign.text && sign.index < kept)
        job_warn(job,
                 "%s: row %zu: warning: %s looks like a subtotal, but is read as data\nDelete such "
                 "rows; if they are data, --totals keep silences this.",
                 table->input->name, sign.row, cell_quoted(job, sign.text));
}

size_t totals_first_footer(job *job, const data_table *table, const totals_watch *watch,
                           totals_meaning meaning) {
    if (meaning == TOTALS_KEEP || table->input->is_extract)
        return 0;
    size_t kept = watch->count, footer = 0;
    const char *reason = NULL;
    if (watch->note.text && watch->note.index > 0) {
        kept = watch->note.index;
        footer = watch->note.row;
        reason = job_format(job, "a note below the data: it holds only %s",
                            cell_quoted(job, watch->note.text));
    }
    totals_sign total = watch->total;
    if (total.text && total.index > 1 && total.index < kept &&
        total.index + MOST_FOOTER_ROWS >= kept) {
        kept = total.index;
        footer = total.row;
        reason =
            job_format(job, "a row of totals: it starts with %s", cell_quoted(job, total.text));
    } else {
        for (size_t i = 0; i < table->columns.count; i++) {
            if (!ends_with_its_sum(&watch->tallies[i], kept))
                continue;
            kept--;
            footer = watch->tallies[i].latest_row;
            reason = job_format(job, "a row of totals: its %s is the sum of the rows above",
                                cell_quoted(job, table->columns.items[i]->header));
            break;
        }
    }
    if (reason && meaning == TOTALS_UNSTATED)
        job_fail(job,
                 "%s: row %zu: error: this looks like %s\nTo leave out this row and any below it, "
                 "add --totals skip; if it is data, --totals keep.",
                 table->input->name, footer, reason);
    warn_of_subtotal(job, table, total, kept);
    warn_of_subtotal(job, table, watch->subtotal, kept);
    return footer;
}
