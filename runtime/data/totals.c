#include "runtime/data/totals.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* A sum of few terms can match by coincidence, so a row with no word such as "Total" must be the
 * sum of more rows. */
enum { MOST_FOOTER_ROWS = 4, WORDED_TERMS = 2, UNLABELLED_TERMS = 3, FEWEST_TERMS = 6 };

static const double SUM_TOLERANCE = 1e-6;

static const char *const TOTALS[] = {"total",   "totals",         "grand total",   "sum",
                                     "average", "mean",           "overall",       "summe",
                                     "gesamt",  "gesamtergebnis", "insgesamt",     "mittelwert",
                                     "totaal",  "totale",         "total général", "total general",
                                     "summa",   "somme",          "Итого",         "合計",
                                     "合计",    "总计",           "all",           NULL};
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

static bool is_total_word(cell cell) {
    return (unsigned char)cell.text[0] >= 'A' && starts_with_word(cell, TOTALS);
}

static bool is_subtotal_word(cell cell) {
    return cell.length > 0 && cell.text[cell.length - 1] >= 'A' && ends_with_word(cell, SUBTOTALS);
}

static totals_sign sign_of(job *job, const totals_watch *watch, const record *record, cell word) {
    return (totals_sign){job_string(job, word.text, word.length), watch->count, .row = record->row};
}

/* Zero unless the entry is a number. */
static double number_at(const data_column *column, size_t entry) {
    cell_value value = column->values[entry];
    if (column->type > COLUMN_INTEGER || value.integer == CELL_BLANK)
        return 0;
    return column->type == COLUMN_INTEGER ? (double)value.integer : value.real;
}

static bool is_sum(double number, totals_sum terms, size_t fewest) {
    return terms.count >= fewest && fabs(number - terms.sum) < SUM_TOLERANCE * fabs(number);
}

static bool adds_up(const totals_watch *watch, const data_table *table, size_t entry,
                    size_t fewest) {
    for (size_t i = 0; i < table->columns.count; i++) {
        double number = number_at(table->columns.items[i], entry);
        const totals_tally *tally = &watch->tallies[i];
        if (is_sum(number, tally->run, fewest) || is_sum(number, tally->whole, fewest))
            return true;
    }
    return false;
}

static bool lies_within(const totals_watch *watch, const data_table *table, size_t entry) {
    bool has_range = false;
    for (size_t i = 0; i < table->columns.count; i++) {
        const totals_tally *tally = &watch->tallies[i];
        double number = number_at(table->columns.items[i], entry);
        if (number != 0 && (number < tally->low || number > tally->high))
            return false;
        has_range |= tally->low < number && number < tally->high;
    }
    return has_range && watch->run_length >= WORDED_TERMS;
}

/* A total may also stand above its rows. */
static void end_run(totals_watch *watch, const data_table *table) {
    for (totals_tally *each = watch->tallies; each < watch->tallies + table->columns.count;
         each++) {
        if (is_sum(each->heading, each->run, WORDED_TERMS))
            watch->signs.items[watch->signs.count - 1].adds_up = true;
        each->run = (totals_sum){0};
    }
    watch->run_length = 0;
}

/* The cell that marks the row as a possible total, or NULL. Only a row that adds up is searched
 * past its first text, or past the next if that may be the row's number. */
static const cell *find_mark(totals_watch *watch, const data_table *table, const record *record,
                             const cell *first, size_t entry) {
    bool is_index = first + 1 < record->cells + record->count &&
                    strspn(first->text, "0123456789") == first->length;
    const cell *label = first + is_index;
    if (is_total_word(*label) || is_subtotal_word(*label))
        return label;
    if (adds_up(watch, table, entry, WORDED_TERMS)) {
        for (const cell *each = first; each < record->cells + record->count; each++)
            if (is_total_word(*each) || is_subtotal_word(*each))
                return each;
        if (first != record->cells && !watch->has_unlabelled_row &&
            adds_up(watch, table, entry, UNLABELLED_TERMS))
            return record->cells;
    }
    watch->has_unlabelled_row |= first != record->cells;
    return NULL;
}

static void add_to_tallies(totals_watch *watch, const data_table *table, size_t entry, size_t row,
                           bool is_marked) {
    for (size_t i = 0; i < table->columns.count; i++) {
        double number = number_at(table->columns.items[i], entry);
        totals_tally *tally = &watch->tallies[i];
        if (is_marked)
            tally->heading = number;
        tally->low = watch->run_length ? MIN(tally->low, number) : number;
        tally->high = watch->run_length ? MAX(tally->high, number) : number;
        if (is_marked || number == 0)
            continue;
        tally->whole = (totals_sum){tally->whole.sum + number, tally->whole.count + 1};
        tally->run = (totals_sum){tally->run.sum + number, tally->run.count + 1};
        tally->largest = MAX(tally->largest, fabs(tally->latest));
        tally->latest = number;
        tally->latest_index = watch->count;
        tally->latest_row = row;
    }
}

void totals_watch_row(job *job, totals_watch *watch, const data_table *table, const record *record,
                      size_t entry) {
    const cell *first = record->cells, *mark = NULL;
    if (record->filled > 0) {
        while (first->length == 0)
            first++;
        bool follows_gap = watch->count > 0 && watch->latest_row + 1 < record->row;
        bool is_alone = record->filled == 1 && table->header.count > 1;
        if (!watch->note.text && is_alone && is_note(*first, follows_gap))
            watch->note = sign_of(job, watch, record, *first);
        else if (!is_alone)
            watch->note.text = NULL;
        mark = find_mark(watch, table, record, first, entry);
    }
    if (mark) {
        totals_sign sign = sign_of(job, watch, record, *mark);
        sign.adds_up = adds_up(watch, table, entry, WORDED_TERMS);
        sign.lies_within = lies_within(watch, table, entry);
        end_run(watch, table);
        LIST_PUSH(job, watch->signs, sign);
    }
    add_to_tallies(watch, table, entry, record->row, mark != NULL);
    watch->run_length += !mark;
    watch->count++;
    watch->latest_row = record->row;
}

static bool ends_with_its_sum(const totals_tally *tally, size_t count) {
    totals_sum above = {tally->whole.sum - tally->latest, tally->whole.count - 1};
    return tally->latest_row && tally->latest_index + 1 == count &&
           fabs(tally->latest) > tally->largest && is_sum(tally->latest, above, FEWEST_TERMS);
}

/* Of the signs that have one text. */
typedef struct {
    size_t count, sum_count, within_count, first_index;
} word_use;

static const word_use **find_uses(job *job, const totals_watch *watch) {
    label_dictionary words = {0};
    word_use *uses = JOB_ARRAY(job, word_use, watch->signs.count);
    const word_use **found = JOB_ARRAY(job, const word_use *, watch->signs.count);
    for (size_t i = 0; i < watch->signs.count; i++) {
        totals_sign sign = watch->signs.items[i];
        word_use *use = &uses[labels_add(job, &words, sign.text)];
        use->first_index = use->count++ ? use->first_index : sign.index;
        use->sum_count += sign.adds_up;
        use->within_count += sign.lies_within;
        found[i] = use;
    }
    return found;
}

/* Whether rows that are not sums are still summaries, as averages and ratios are. They are if each
 * lies within the range of the rows above, or if the word is unlikely to be a factor's level. */
static bool is_total_by_word(cell word, const word_use *use, bool is_low) {
    if (use->within_count == use->count)
        return true;
    if (is_subtotal_word(word))
        return use->count == 1 || !strchr(word.text, ' ');
    return is_low || (use->count == 1 && strcasestr(word.text, "total"));
}

typedef struct {
    totals_omissions omissions;
    size_t kept, row; /* How many rows precede the footer, and the first that is left out. */
    const char *reason;
} totals_finding;

static void judge_signs(job *job, const data_table *table, const totals_watch *watch,
                        bool needs_sums, totals_finding *found) {
    const word_use **uses = find_uses(job, watch);
    bool has_warned = needs_sums;
    for (size_t i = 0; i < watch->signs.count && watch->signs.items[i].index < found->kept; i++) {
        totals_sign sign = watch->signs.items[i];
        const word_use *use = uses[i];
        cell word = {sign.text, strlen(sign.text)};
        bool is_low = use->first_index > 1 && use->first_index + MOST_FOOTER_ROWS >= found->kept;
        if (2 * use->sum_count < use->count &&
            (needs_sums || !is_total_by_word(word, use, is_low))) {
            if (!has_warned)
                job_warn(job,
                         "%s: row %zu: warning: %s is read as a label, since its rows are not sums "
                         "or averages of those above\nDelete any that are summaries; --totals keep "
                         "silences this.",
                         table->input->name, sign.row, cell_quoted(job, sign.text));
            has_warned = true;
            continue;
        }
        if (found->omissions.rows.count == 0) {
            found->row = sign.row;
            found->reason =
                word.length
                    ? job_format(job, "a row of totals: it has %s", cell_quoted(job, sign.text))
                    : "a row of totals: it has no label, and holds the sum of the rows above";
        }
        if (is_low && use->count == 1 && is_total_word(word)) {
            found->kept = sign.index;
            found->omissions.footer = sign.row;
        } else {
            LIST_PUSH(job, found->omissions.rows, sign.row);
        }
    }
}

totals_omissions totals_find(job *job, const data_table *table, totals_watch *watch,
                             const data_options *options) {
    totals_meaning meaning = options->totals;
    if (meaning == TOTALS_KEEP || table->input->is_extract || (options->is_saved && !meaning))
        return (totals_omissions){0};
    end_run(watch, table);
    totals_finding found = {.kept = watch->count};
    if (watch->note.text && watch->note.index > 0) {
        found.kept = watch->note.index;
        found.row = found.omissions.footer = watch->note.row;
        found.reason = job_format(job, "a note below the data: it holds only %s",
                                  cell_quoted(job, watch->note.text));
    }
    /* A few new rows cannot show by their number that a word is a label. */
    size_t unjudged = found.kept;
    judge_signs(job, table, watch, options->fitted && !meaning, &found);
    for (size_t i = 0; found.kept == unjudged && i < table->columns.count; i++) {
        if (!ends_with_its_sum(&watch->tallies[i], found.kept))
            continue;
        found.row = found.omissions.footer = watch->tallies[i].latest_row;
        found.reason = job_format(job, "a row of totals: its %s is the sum of the rows above",
                                  cell_quoted(job, table->columns.items[i]->header));
        break;
    }
    if (found.reason && meaning == TOTALS_UNSTATED)
        job_fail(
            job,
            "%s: row %zu: error: this looks like %s\nTo leave out %s, add --totals skip; if it "
            "is data, --totals keep.",
            table->input->name, found.row, found.reason,
            found.row == found.omissions.footer ? "this row and any below it" : "such rows");
    return found.omissions;
}
