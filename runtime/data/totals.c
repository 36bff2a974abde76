#include "runtime/data/totals.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* A word that is also found higher up is a label. A sum of few terms is often a coincidence. */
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

void totals_watch_row(job *job, totals_watch *watch, const table *table, const record *record,
                      size_t index) {
    const cell *first = record->cells;
    if (record->filled == 0)
        return;
    while (first->length == 0)
        first++;
    bool follows_gap = index > 0 && table->rows[index - 1] + 1 < record->row;
    bool is_alone = record->filled == 1 && table->header.count > 1;
    bool is_text = (unsigned char)first->text[0] >= 'A';
    if (!watch->note.text && is_alone && is_note(*first, follows_gap))
        watch->note = (totals_sign){job_string(job, first->text, first->length), index};
    else if (!is_alone)
        watch->note.text = NULL;
    if (is_text && starts_with_word(*first, TOTALS)) {
        if (!watch->total.text)
            watch->total = (totals_sign){job_string(job, first->text, first->length), index};
    } else if (!watch->subtotal.text && first->text[first->length - 1] >= 'A' &&
               ends_with_word(*first, SUBTOTALS)) {
        watch->subtotal = (totals_sign){job_string(job, first->text, first->length), index};
    }
}

static double number_at(const column *column, size_t index) {
    cell_value value = column->values[index];
    if (value.integer == CELL_BLANK)
        return 0;
    return column->type == COLUMN_INTEGER ? (double)value.integer : value.real;
}

static bool ends_with_its_sum(const column *column, size_t count) {
    if (column->type != COLUMN_REAL && column->type != COLUMN_INTEGER)
        return false;
    double last = number_at(column, count - 1), sum = 0, largest = 0;
    size_t terms = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        double term = number_at(column, i);
        sum += term;
        largest = MAX(largest, fabs(term));
        terms += term != 0;
    }
    return terms >= FEWEST_TERMS && fabs(last) > largest &&
           fabs(last - sum) < SUM_TOLERANCE * fabs(last);
}

static void warn_of_subtotal(job *job, const table *table, totals_sign sign, size_t kept) {
    if (sign.text && sign.index < kept)
        job_warn(job,
                 "%s: row %u: warning: %s looks like a subtotal, but is read as data\nDelete such "
                 "rows; if they are data, --totals keep silences this.",
                 table->input->name, table->rows[sign.index], cell_quoted(job, sign.text));
}

size_t totals_rows_above(job *job, const table *table, const totals_watch *watch,
                         totals_meaning meaning) {
    size_t count = table->row_count, kept = count;
    if (meaning == TOTALS_KEEP)
        return count;
    const char *reason = NULL;
    if (watch->note.text && watch->note.index > 0) {
        kept = watch->note.index;
        reason = job_format(job, "a note below the data: it holds only %s",
                            cell_quoted(job, watch->note.text));
    }
    totals_sign total = watch->total;
    if (total.text && total.index > 1 && total.index < kept &&
        total.index + MOST_FOOTER_ROWS >= kept) {
        kept = total.index;
        reason =
            job_format(job, "a row of totals: it starts with %s", cell_quoted(job, total.text));
    } else {
        for (size_t i = 0; i < table->columns.count; i++) {
            if (!ends_with_its_sum(table->columns.items[i], kept))
                continue;
            kept--;
            reason = job_format(job, "a row of totals: its %s is the sum of the rows above",
                                cell_quoted(job, table->columns.items[i]->header));
            break;
        }
    }
    if (reason && meaning == TOTALS_UNSTATED)
        job_fail(job,
                 "%s: row %u: error: this looks like %s\nTo leave out this row and any below it, "
                 "add --totals skip; if it is data, --totals keep.",
                 table->input->name, table->rows[kept], reason);
    warn_of_subtotal(job, table, total, kept);
    warn_of_subtotal(job, table, watch->subtotal, kept);
    return kept;
}
