#include "runtime/data/totals.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* A word that is also found higher up is a label. A sum of few terms is often a coincidence. */
enum { MOST_FOOTER_ROWS = 4, FEWEST_TERMS = 6 };

static const double SUM_TOLERANCE = 1e-6;

static bool is_totals_word(cell cell) {
    static const char *const WORDS[] = {"total",   "totals", "grand total", "sum",
                                        "average", "mean",   "overall",     "summe",
                                        "gesamt",  "totaal", "totale"};
    if ((unsigned char)cell.text[0] < 'A')
        return false;
    size_t length = strcspn(cell.text, ":(");
    while (length > 0 && cell.text[length - 1] == ' ')
        length--;
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (strlen(WORDS[i]) == length && strncasecmp(cell.text, WORDS[i], length) == 0)
            return true;
    return false;
}

void totals_watch_row(job *job, totals_watch *watch, const record *record, size_t index) {
    if (watch->word || record->filled == 0)
        return;
    const cell *first = record->cells;
    while (first->length == 0)
        first++;
    if (is_totals_word(*first))
        *watch = (totals_watch){job_string(job, first->text, first->length), index};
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

size_t totals_rows_above(job *job, const table *table, const totals_watch *watch,
                         totals_meaning meaning) {
    size_t count = table->row_count, index = count - 1;
    if (meaning == TOTALS_KEEP)
        return count;
    const char *reason = NULL;
    if (watch->word && watch->index > 1 && watch->index + MOST_FOOTER_ROWS >= count) {
        index = watch->index;
        reason = job_format(job, "it starts with %s", cell_quoted(job, watch->word));
    }
    for (size_t i = 0; !reason && i < table->columns.count; i++)
        if (ends_with_its_sum(table->columns.items[i], count))
            reason = job_format(job, "its %s is the sum of the rows above",
                                cell_quoted(job, table->columns.items[i]->header));
    if (!reason)
        return count;
    if (meaning == TOTALS_UNSTATED)
        job_fail(job,
                 "%s: row %u: error: this looks like a row of totals: %s\nTo leave out this row "
                 "and any below it, add --totals skip; if it is data, --totals keep.",
                 table->input->name, table->rows[index], reason);
    return index;
}
