/* Dates in figures or with English month names. strptime would follow the locale. */
#include "runtime/data/cell.h"

#include "base/dates.h"

#include <string.h>
#include <strings.h>

enum { COMPACT_DIGITS = 8 };
/* Spreadsheets put the two-digit years from the first of these in the 1900s, and C and R only those
 * from the second. */
enum { FIRST_DOUBTFUL_YEAR = 50, FIRST_SHORT_YEAR = 69 };

static const char LETTERS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
static const char DIGITS[] = "0123456789";
static const char *const MONTHS[] = {"january",   "february", "march",    "april",
                                     "may",       "june",     "july",     "august",
                                     "september", "october",  "november", "december"};
static const char *const WEEKDAYS[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday"};
static const char *const FILLERS[] = {"st", "nd", "rd", "th", "of", "年", "月", "日"};

typedef struct {
    int value;
    size_t digits; /* Zero for a month's name. */
} date_field;

/* A name may be cut to three letters or more. Returns its number from 1, or 0. */
static int find_name(const char *word, size_t length, const char *const *names, size_t count) {
    for (size_t i = 0; length >= 3 && i < count; i++)
        if (strncasecmp(word, names[i], length) == 0)
            return (int)i + 1;
    return 0;
}

static const char *skip_fillers(const char *text) {
    for (const char *before = NULL; text != before;) {
        before = text;
        text += strspn(text, " ,./-");
        size_t letters = strspn(text, LETTERS);
        if (find_name(text, letters, WEEKDAYS, COUNT_OF(WEEKDAYS)))
            text += letters;
        for (size_t i = 0; i < COUNT_OF(FILLERS); i++)
            if (strncasecmp(text, FILLERS[i], strlen(FILLERS[i])) == 0)
                text += strlen(FILLERS[i]);
    }
    return text;
}

static int read_digits(const char *text, size_t count) {
    int value = 0;
    for (size_t i = 0; i < count; i++)
        value = 10 * value + (text[i] - '0');
    return value;
}

/* Each of these returns the text that follows what it read, or NULL. */
static const char *read_field(const char *text, date_field *field) {
    size_t digits = strspn(text, DIGITS), letters = strspn(text, LETTERS);
    if (digits > 4)
        return NULL;
    field->digits = digits;
    field->value =
        digits ? read_digits(text, digits) : find_name(text, letters, MONTHS, COUNT_OF(MONTHS));
    return digits || field->value ? text + digits + letters : NULL;
}

static const char *read_fields(const char *text, date_field fields[3]) {
    if (strspn(text, DIGITS) == COMPACT_DIGITS) {
        fields[0] = (date_field){read_digits(text, 4), 4};
        fields[1] = (date_field){read_digits(text + 4, 2), 2};
        fields[2] = (date_field){read_digits(text + 6, 2), 2};
        return text + COMPACT_DIGITS;
    }
    for (int i = 0; text && i < 3; i++)
        text = read_field(skip_fillers(text), &fields[i]);
    return text;
}

static bool is_nothing_or_time(const char *text) {
    text = skip_fillers(text);
    if (!*text)
        return true;
    text += *text == 'T';
    size_t digits = strspn(text, DIGITS);
    return (digits == 1 || digits == 2) && text[digits] == ':';
}

/* The order of the fields, or DATES_UNSTATED if this spelling rules out the supposed order. */
static date_order order_of(cell cell, const date_field fields[3], date_order supposed,
                           bool is_stated) {
    if (fields[0].digits == 4)
        return DATES_YMD;
    if (fields[0].digits == 0)
        return DATES_MDY;
    if (fields[1].digits == 0)
        return is_stated && supposed == DATES_YMD && fields[2].digits != 4 ? DATES_YMD : DATES_DMY;
    /* Hardly anyone puts the month first with full stops. */
    if (!is_stated && supposed == DATES_MDY && cell.text[fields[0].digits] == '.')
        return DATES_UNSTATED;
    return supposed;
}

static bool count_days(date_field year, date_field month, date_field day, int64_t *days) {
    if ((year.digits != 2 && year.digits != 4) || day.digits == 0 || day.digits > 2)
        return false;
    if (year.digits == 2 && year.value >= FIRST_DOUBTFUL_YEAR && year.value < FIRST_SHORT_YEAR)
        return false;
    if (year.digits == 2)
        year.value += year.value < FIRST_SHORT_YEAR ? 2000 : 1900;
    struct tm date = {
        .tm_year = year.value - 1900, .tm_mon = month.value - 1, .tm_mday = day.value};
    *days = timegm(&date) / SECONDS_PER_DAY;
    /* timegm carries a day that does not exist into another month. */
    return date.tm_mon == month.value - 1 && date.tm_mday == day.value;
}

/* A month, such as 2024-01 or Jan 2024, is its first day. 2024.1 may be a number or a quarter. */
static bool read_month(const char *text, int64_t *days) {
    date_field first, second;
    const char *gap = read_field(text, &first);
    const char *rest = gap ? read_field(skip_fillers(gap), &second) : NULL;
    if (!rest || (*rest && strcmp(rest, "月") != 0) ||
        (first.digits && second.digits && strchr(".,", *gap)))
        return false;
    date_field year = first.digits == 4 ? first : second,
               month = first.digits == 4 ? second : first;
    return year.digits == 4 && month.digits <= 2 &&
           count_days(year, month, (date_field){1, 1}, days);
}

bool cell_read_date(cell cell, date_order order, bool is_stated, int64_t *days) {
    date_field fields[3];
    const char *rest = read_fields(cell.text, fields);
    if (!rest)
        return read_month(cell.text, days);
    if (!is_nothing_or_time(rest))
        return false;
    switch (order_of(cell, fields, order, is_stated)) {
    case DATES_DMY: return count_days(fields[2], fields[1], fields[0], days);
    case DATES_MDY: return count_days(fields[2], fields[0], fields[1], days);
    case DATES_YMD: return count_days(fields[0], fields[1], fields[2], days);
    case DATES_UNSTATED: break;
    }
    return false;
}
