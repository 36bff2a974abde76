#include "runtime/data/data_column.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#define BIT(convention) (1U << (unsigned)(convention))

void data_column_start(data_column *column, const data_options *options) {
    bool is_date = column->type == COLUMN_DATE;
    int stated = is_date ? (int)options->dates : (int)options->decimal;
    unsigned all = is_date ? BIT(DATES_DMY) | BIT(DATES_MDY) | BIT(DATES_YMD)
                           : BIT(DECIMAL_POINT) | BIT(DECIMAL_COMMA);
    column->conventions = stated ? BIT(stated) : all;
    column->is_stated = stated != 0;
    column->missing = options->missing;
    column->units = (column_units){0};
}

const char *data_column_locate(job *job, const data_column *column, size_t row) {
    return job_format(job, "%s: row %zu, column %s", column->file, row,
                      cell_quoted(job, column->header));
}

static bool read_as(column_type type, int convention, bool is_stated, cell cell,
                    cell_value *value) {
    if (type == COLUMN_DATE)
        return cell_read_date(cell, (date_order)convention, is_stated, &value->integer);
    if (type == COLUMN_INTEGER)
        return cell_read_integer(cell, (decimal_mark)convention, &value->integer);
    return cell_read_real(cell, (decimal_mark)convention, &value->real);
}

static cell_sample sample_of(job *job, cell cell, size_t row) {
    return (cell_sample){row, job_string(job, cell.text, cell.length)};
}

static void note_unit(job *job, column_units *units, cell cell, size_t row, double number) {
    const char *sign = cell_unit(cell);
    if (number == 0)
        return;
    units->sign = units->sign ? units->sign : sign;
    cell_sample *kind = !sign ? &units->bare : sign == units->sign ? &units->marked : &units->other;
    if (!kind->row)
        *kind = sample_of(job, cell, row);
    if (!sign && !units->large.row && fabs(number) > 1)
        units->large = sample_of(job, cell, row);
}

static bool may_mean_blank(const char *text) {
    static const char *const MARKS[] = {"na",   "n/a", "#n/a", "<na>",    "nan", "nat", "null",
                                        "none", "-",   ".",    "missing", "?",   "–",   "—"};
    for (size_t i = 0; i < COUNT_OF(MARKS); i++)
        if (strcasecmp(text, MARKS[i]) == 0)
            return true;
    return false;
}

/* A cell such as "12 kg" or "n/a" is more likely a faulty number than a label. */
static bool shows_labels(const data_column *column, const char *text) {
    if (data_column_could_hold(COLUMN_REAL, text))
        return false;
    if (column->may_hold_labels == LABELS_IF_NO_NUMBER)
        return true;
    size_t before = strcspn(text, "0123456789");
    bool starts_with_letter = (*text | ' ') >= 'a' && (*text | ' ') <= 'z';
    return starts_with_letter || (!text[before] && *text != '#' && !may_mean_blank(text));
}

cell_value data_column_read(job *job, data_column *column, cell cell, size_t row) {
    cell_value first = {.integer = CELL_BLANK};
    if ((cell_is_blank(cell) && !(column->na_is_label && cell.length > 0)) ||
        cell_is_marked(cell, column->missing))
        return first;
    if (column->may_hold_labels && shows_labels(column, cell.text))
        column->type = COLUMN_LABEL;
    column->may_hold_labels = LABELS_NEVER;
    if (column->type == COLUMN_LABEL)
        return (cell_value){.integer = labels_add(job, &column->dictionary, cell.text)};
    cell_value value;
    if (column->takes_fractions && cell_read_fraction(cell, &value.real))
        return value;
    for (int convention = 1; convention < CONVENTION_LIMIT; convention++) {
        if (!(column->conventions & BIT(convention)))
            continue;
        if (!read_as(column->type, convention, column->is_stated, cell, &value)) {
            column->conventions &= ~BIT(convention);
            column->misfits[convention] = sample_of(job, cell, row);
        } else if (first.integer == CELL_BLANK) {
            first = value;
        } else if (value.integer != first.integer && !column->ambiguous.row) {
            column->ambiguous = sample_of(job, cell, row);
        }
    }
    if (first.integer == CELL_BLANK || column->type == COLUMN_DATE)
        return first;
    double number = column->type == COLUMN_REAL ? first.real : (double)first.integer;
    if (cell_number_is_marked(number, column->missing))
        return (cell_value){.integer = CELL_BLANK};
    note_unit(job, &column->units, cell, row, number);
    return first;
}

bool data_column_could_hold(column_type type, const char *text) {
    int last = type == COLUMN_DATE ? DATES_YMD : DECIMAL_COMMA;
    cell_value value;
    for (int convention = 1; convention <= last; convention++)
        if (read_as(type, convention, true, (cell){text, strlen(text)}, &value))
            return true;
    return false;
}

static const char *fault_of(job *job, const data_column *column, const char *text) {
    if (column->takes_fractions)
        return "is not a plain number\nWrite it as in 0.25 or 1/4.";
    if (may_mean_blank(text))
        return job_format(job, "is not a value\nIf it marks a missing one, add --missing '%s'.",
                          text);
    if (text[0] == '#')
        return "is a spreadsheet's error, or a comment\nMend it, or leave the cell empty.";
    if (column->type == COLUMN_DATE)
        return "is not a date\nWrite a day, a month and a year, as in 2024-03-31. A year that ends "
               "in 50 to 68 needs all four digits.";
    if (column->type == COLUMN_INTEGER && data_column_could_hold(COLUMN_REAL, text))
        return "is not an integer\nIf the column has fractions, or numbers past 64 bits, declare "
               "it as real.";
    if (strstr(text, "\xEF\xBC"))
        return "has full-width characters\nWrite the number with plain digits, as in 12.5.";
    if (strpbrk(text, "0123456789"))
        return "is not a plain number\nRemove any unit or mark from it. If the column holds "
               "labels, declare it as a factor.";
    return "is not a number\nIf the column holds labels, declare it as a factor.";
}

static bool is_customary_date(const char *text) {
    int64_t days;
    for (date_order order = DATES_DMY; order <= DATES_YMD; order++)
        if (cell_read_date((cell){text, strlen(text)}, order, false, &days))
            return true;
    return false;
}

static _Noreturn void fail_for_unit(job *job, const data_column *column, cell_sample odd,
                                    const char *others) {
    job_fail(job,
             "%s: error: %s is not in the unit of %s\nWrite all the column's numbers in one unit.",
             data_column_locate(job, column, odd.row), cell_quoted(job, odd.text), others);
}

/* A currency's sign is often left off. But beside percentages, a bare 15 may be 15 or 0.15. */
static void check_units(job *job, const data_column *column) {
    const column_units *units = &column->units;
    bool is_percentage = units->sign && *units->sign == '%';
    cell_sample odd = units->other.row || !is_percentage ? units->other : units->bare;
    if (odd.row)
        fail_for_unit(job, column, odd,
                      job_format(job, "%s in row %zu", cell_quoted(job, units->marked.text),
                                 units->marked.row));
    if (!column->fitted)
        return;
    const char *before = column->fitted->unit;
    odd = before && *before == '%' ? units->large : (cell_sample){0};
    if (units->sign && (before ? strcmp(before, units->sign) != 0 : is_percentage))
        odd = units->marked;
    if (odd.row)
        fail_for_unit(job, column, odd,
                      job_format(job, "the fitted rows, which were %s%s",
                                 before ? "in " : "plain numbers", before ? before : ""));
}

void data_column_check(job *job, const data_column *column, size_t first_row) {
    if (column->conventions) {
        check_units(job, column);
        return;
    }
    /* The convention that fitted the most rows is the likely one, so report the cell that broke
     * it. */
    cell_sample odd = {0}, earlier = {0};
    for (int convention = 1; convention < CONVENTION_LIMIT; convention++)
        if (column->misfits[convention].row > odd.row)
            odd = column->misfits[convention];
    for (int convention = 1; convention < CONVENTION_LIMIT; convention++)
        if (column->misfits[convention].row < odd.row &&
            column->misfits[convention].row > earlier.row)
            earlier = column->misfits[convention];
    const char *place = data_column_locate(job, column, odd.row),
               *text = cell_quoted(job, odd.text);
    bool is_date = column->type == COLUMN_DATE;
    if (!data_column_could_hold(column->type, odd.text))
        job_fail(job, "%s: error: %s %s%s", place, text, fault_of(job, column, odd.text),
                 odd.row == first_row && !strpbrk(text, "0123456789#")
                     ? "\nIf this row gives units, or is a second header, delete it."
                     : "");
    if (is_date && !column->is_stated && !is_customary_date(odd.text))
        job_fail(job,
                 "%s: error: %s has an unusual order\nSay which with --dates mdy or --dates ymd.",
                 place, text);
    if (!earlier.row)
        job_fail(job, "%s: error: %s does not suit the %s that was given", place, text,
                 is_date ? "--dates" : "--decimal");
    job_fail(job, "%s: error: %s has another %s than %s in row %zu", place, text,
             is_date ? "order of day and month" : "decimal mark", cell_quoted(job, earlier.text),
             earlier.row);
}

static bool is_single(unsigned conventions) {
    return (conventions & (conventions - 1)) == 0;
}

/* Narrows the conventions to the preferred ones, unless that would leave none. */
static unsigned prefer(unsigned conventions, unsigned preferred) {
    return conventions & preferred ? conventions & preferred : conventions;
}

/* "1.234" in an integer column may be a real that was declared wrongly, so it is no evidence of the
 * decimal mark. */
static bool rests_on_integers(const data_column *column) {
    if (column->type != COLUMN_INTEGER || !is_single(column->conventions))
        return false;
    int other = column->conventions == BIT(DECIMAL_POINT) ? DECIMAL_COMMA : DECIMAL_POINT;
    const char *text = column->misfits[other].text;
    double real;
    return text && cell_read_real((cell){text, strlen(text)}, (decimal_mark)other, &real);
}

static void add_vetoes(column_vetoes *table, const data_column *column, int sign) {
    if (column->type == COLUMN_LABEL || rests_on_integers(column))
        return;
    for (size_t k = 0; k < COUNT_OF(*table->counts); k++)
        if (!(column->conventions & BIT(k)))
            table->counts[column->type == COLUMN_DATE][k] += (size_t)sign;
}

column_vetoes data_column_count_vetoes(data_column *const *table, size_t count) {
    column_vetoes vetoes = {0};
    for (size_t i = 0; i < count; i++)
        add_vetoes(&vetoes, table[i], 1);
    return vetoes;
}

unsigned data_column_consensus(const column_vetoes *table, bool of_dates) {
    unsigned shared = 0;
    for (size_t k = 0; k < COUNT_OF(*table->counts); k++)
        shared |= table->counts[of_dates][k] ? 0 : BIT(k);
    return shared;
}

int data_column_convention(const data_column *column, unsigned consensus) {
    unsigned left = prefer(column->conventions, consensus);
    return left && is_single(left) ? __builtin_ctz(left) : 0;
}

/* The rest of the table, and then the fit, narrow what the column's own cells leave open. */
static unsigned narrow(unsigned open, const data_column *subject, const column_vetoes *others) {
    bool is_date = subject->type == COLUMN_DATE;
    const data_spelling *fitted = subject->fitted;
    open = prefer(open, data_column_consensus(others, is_date));
    return fitted ? prefer(open, is_date ? BIT(fitted->dates) : BIT(fitted->decimal)) : open;
}

static unsigned usual_conventions(const data_column *column, const char *text,
                                  unsigned char delimiter) {
    if (column->type == COLUMN_DATE)
        return strchr(text, '-') ? ~0U : BIT(DATES_DMY) | BIT(DATES_MDY);
    bool point_is_usual =
        strchr(text, '.') ? delimiter != ';' : column->type == COLUMN_INTEGER && delimiter != ';';
    return point_is_usual ? BIT(DECIMAL_POINT) : ~0U;
}

static _Noreturn void fail_as_ambiguous(job *job, const data_column *column, cell_sample sample) {
    const char *place = data_column_locate(job, column, sample.row);
    if (column->type == COLUMN_DATE)
        job_fail(job,
                 "%s: error: %s is ambiguous: no date in the column shows the order of day, month "
                 "and year\nSay which with --dates dmy, --dates mdy or --dates ymd.",
                 place, cell_quoted(job, sample.text));
    bool has_comma = strchr(sample.text, ',') != NULL;
    job_fail(job,
             "%s: error: %s is ambiguous: the %s may mark decimals or thousands\nFor decimals, add "
             "--decimal %s; for thousands, --decimal %s.",
             place, cell_quoted(job, sample.text), has_comma ? "comma" : "point",
             has_comma ? "comma" : "point", has_comma ? "point" : "comma");
}

/* A column of integers that reads only as thousands needs the rest of the table to agree. */
static void confirm_thousands(job *job, const data_column *subject, unsigned open,
                              unsigned char delimiter) {
    bool is_point = subject->conventions == BIT(DECIMAL_POINT);
    cell_sample sample = subject->misfits[is_point ? DECIMAL_COMMA : DECIMAL_POINT];
    unsigned likely = prefer(open, usual_conventions(subject, sample.text, delimiter));
    if (likely != subject->conventions)
        job_fail(job,
                 "%s: error: %s is not an integer\nIf the column has fractions, declare it as "
                 "real. If that mark separates thousands, add --decimal %s.",
                 data_column_locate(job, subject, sample.row), cell_quoted(job, sample.text),
                 is_point ? "point" : "comma");
}

bool data_column_settle(job *job, data_column *subject, column_vetoes *table,
                        unsigned char delimiter) {
    column_vetoes others = *table;
    add_vetoes(&others, subject, -1);
    if (rests_on_integers(subject))
        confirm_thousands(job, subject,
                          narrow(BIT(DECIMAL_POINT) | BIT(DECIMAL_COMMA), subject, &others),
                          delimiter);
    if (!subject->ambiguous.row)
        return false;
    unsigned settled = subject->conventions;
    if (!is_single(settled))
        settled = prefer(narrow(settled, subject, &others),
                         usual_conventions(subject, subject->ambiguous.text, delimiter));
    if (!is_single(settled))
        fail_as_ambiguous(job, subject, subject->ambiguous);
    subject->conventions = settled;
    *table = others;
    add_vetoes(table, subject, 1);
    /* The values kept are those of the first convention that was possible at the time. */
    return settled != BIT(1);
}
