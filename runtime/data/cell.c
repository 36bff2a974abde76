#include "runtime/data/cell.h"

#include "base/number.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_NUMBER = 400, PLAIN_SIZE = LONGEST_NUMBER + sizeof "-e-2", LONGEST_QUOTED = 60 };

#define NO_BREAK_SPACE "\xC2\xA0"
#define NARROW_SPACE "\xE2\x80\xAF"
#define THIN_SPACE "\xE2\x80\x89"
#define ZERO_WIDTH_SPACE "\xE2\x80\x8B"

static const char *const SPACES[] = {
    " ", "\t", "\r", "\n", THIN_SPACE, NO_BREAK_SPACE, NARROW_SPACE, ZERO_WIDTH_SPACE, NULL};
static const char *const GROUP_MARKS[] = {" ",          "'",        "’", NO_BREAK_SPACE,
                                          NARROW_SPACE, THIN_SPACE, NULL};
static const char *const MINUS_SIGNS[] = {"-", "−", "–", NULL};
static const char *const CURRENCIES[] = {"$", "€", "£", "¥", "₹", NULL};
static const char *const PERCENT[] = {"%", NULL};

/* Takes one of the marks from the start of the cell, if one is there. */
static bool take_first(cell *cell, const char *const *marks) {
    for (; *marks; marks++) {
        size_t length = strlen(*marks);
        if (length <= cell->length && memcmp(cell->text, *marks, length) == 0) {
            cell->text += length;
            cell->length -= length;
            return true;
        }
    }
    return false;
}

static bool take_last(cell *cell, const char *const *marks) {
    for (; *marks; marks++) {
        size_t length = strlen(*marks);
        if (length <= cell->length &&
            memcmp(cell->text + cell->length - length, *marks, length) == 0) {
            cell->length -= length;
            return true;
        }
    }
    return false;
}

static bool is_visible_ascii(char byte) {
    return byte > ' ' && byte <= '~';
}

cell cell_trimmed(const char *text, size_t length) {
    cell trimmed = {text, length};
    if (length == 0 || (is_visible_ascii(text[0]) && is_visible_ascii(text[length - 1])))
        return trimmed;
    while (take_first(&trimmed, SPACES) || take_last(&trimmed, SPACES))
        continue;
    return trimmed;
}

bool cell_is_blank(cell cell) {
    return cell.length == 0 || (cell.length == 2 && memcmp(cell.text, "NA", 2) == 0);
}

bool cell_is_marked(cell cell, label_set marks) {
    for (size_t i = 0; i < marks.count; i++)
        if (strcmp(cell.text, marks.labels[i]) == 0)
            return true;
    return false;
}

bool cell_number_is_marked(double number, label_set marks) {
    for (size_t i = 0; i < marks.count; i++) {
        const char *text = marks.labels[i], *end = text + strlen(text);
        double marked;
        if (end > text && number_read(text, end, &marked) == end && marked == number)
            return true;
    }
    return false;
}

const char *cell_quoted(job *job, const char *text) {
    int length = 0;
    while ((unsigned char)text[length] >= ' ' &&
           (length < LONGEST_QUOTED || (text[length] & 0xC0) == 0x80))
        length++;
    return job_format(job, "'%.*s%s'", length, text, text[length] ? "..." : "");
}

static size_t count_digits(cell cell) {
    size_t count = 0;
    while (count < cell.length && cell.text[count] >= '0' && cell.text[count] <= '9')
        count++;
    return count;
}

/* Takes away what surrounds the digits: a sign, a currency, an accountant's parentheses. Returns
 * whether the number is negative. */
static bool take_sign(cell *number) {
    static const char *const PLUS[] = {"+", NULL};
    bool in_parentheses =
        number->length > 2 && number->text[0] == '(' && number->text[number->length - 1] == ')';
    if (in_parentheses)
        *number = cell_trimmed(number->text + 1, number->length - 2);
    bool has_currency = take_first(number, CURRENCIES) || take_last(number, CURRENCIES);
    *number = cell_trimmed(number->text, number->length);
    bool is_negative =
        in_parentheses || take_first(number, MINUS_SIGNS) || take_last(number, MINUS_SIGNS);
    if (!is_negative)
        take_first(number, PLUS);
    if (!has_currency && take_first(number, CURRENCIES))
        *number = cell_trimmed(number->text, number->length);
    return is_negative;
}

/* Copies the digits before the decimal mark. Groups have three digits, or two before the last as
 * in India. Returns the end of the copy, or NULL if the grouping is wrong. */
static char *copy_whole_part(cell *number, decimal_mark mark, char *out) {
    const char *const other_mark[] = {mark == DECIMAL_COMMA ? "." : ",", NULL};
    bool starts_with_zero = number->text[0] == '0';
    for (bool is_first = true;; is_first = false) {
        size_t digits = count_digits(*number);
        memcpy(out, number->text, digits);
        out += digits;
        number->text += digits;
        number->length -= digits;
        if (!take_first(number, other_mark) && !take_first(number, GROUP_MARKS))
            return is_first || digits == 3 ? out : NULL;
        if (starts_with_zero || digits > 3 || digits < (is_first ? 1U : 2U))
            return NULL;
    }
}

/* Spells the number as C does. Returns the end of the copy, or NULL. */
static char *copy_plain(cell number, decimal_mark mark, char out[PLAIN_SIZE]) {
    if (number.length > LONGEST_NUMBER)
        return NULL;
    bool may_be_percentage = cell_unit(number) == PERCENT[0];
    if (take_sign(&number))
        *out++ = '-';
    bool is_percentage = may_be_percentage && take_last(&number, PERCENT);
    number = is_percentage ? cell_trimmed(number.text, number.length) : number;
    if (number.length == 0 || number.text[0] == '-')
        return NULL;
    out = copy_whole_part(&number, mark, out);
    if (!out)
        return NULL;
    memcpy(out, number.text, number.length);
    if (mark == DECIMAL_COMMA && number.length > 0 && *out == ',')
        *out = '.';
    /* An exponent gives the bits that 0.07 has, where 7 / 100 might not. */
    return stpcpy(out + number.length, is_percentage ? "e-2" : "");
}

static bool read_whole_text(const char *begin, const char *end, double *value) {
    return begin != end && number_read(begin, end, value) == end && !isnan(*value);
}

static bool read_truth(cell cell, double *value) {
    /* A spreadsheet saves true and false in its own language. */
    static const char *const WORDS[] = {
        "false", "true",      "no",    "yes",        "falsch", "wahr", "faux",   "vrai",
        "falso", "verdadero", "falso", "verdadeiro", "falso",  "vero", "onwaar", "waar"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++) {
        if (strcasecmp(cell.text, WORDS[i]) == 0) {
            *value = (double)(i % 2);
            return true;
        }
    }
    return false;
}

bool cell_read_real(cell cell, decimal_mark mark, double *value) {
    bool may_be_plain = mark != DECIMAL_COMMA || !memchr(cell.text, '.', cell.length);
    if (may_be_plain && read_whole_text(cell.text, cell.text + cell.length, value))
        return true;
    char plain[PLAIN_SIZE];
    const char *end = copy_plain(cell, mark, plain);
    return (end && read_whole_text(plain, end, value)) || read_truth(cell, value);
}

const char *cell_unit(cell cell) {
    bool may_have_one = false;
    for (size_t i = 0; i < cell.length; i++)
        may_have_one |= cell.text[i] == '$' || cell.text[i] == '%' || cell.text[i] & 0x80;
    for (const char *const *sign = CURRENCIES; may_have_one && *sign; sign++)
        if (memmem(cell.text, cell.length, *sign, strlen(*sign)))
            return *sign;
    return may_have_one && memchr(cell.text, '%', cell.length) ? PERCENT[0] : NULL;
}

bool cell_real_to_integer(double real, int64_t *integer) {
    if (!(fabs(real) < 0x1p53) || real != trunc(real))
        return false;
    *integer = (int64_t)real;
    return true;
}

bool cell_read_integer(cell cell, decimal_mark mark, int64_t *value) {
    double real;
    if (!cell_read_real(cell, mark, &real))
        return false;
    if (cell_real_to_integer(real, value))
        return true;
    char plain[PLAIN_SIZE], *last;
    const char *end = copy_plain(cell, mark, plain);
    if (!end)
        return false;
    errno = 0;
    *value = strtoll(plain, &last, 10);
    return last == end && errno == 0 && *value != CELL_BLANK;
}

bool cell_read_fraction(cell whole, double *value) {
    const char *bar = memchr(whole.text, '/', whole.length), *end = whole.text + whole.length;
    if (!bar)
        return false;
    cell parts[] = {cell_trimmed(whole.text, (size_t)(bar - whole.text)),
                    cell_trimmed(bar + 1, (size_t)(end - bar - 1))};
    double numbers[2];
    for (int i = 0; i < 2; i++)
        if (!parts[i].length || count_digits(parts[i]) != parts[i].length ||
            !cell_read_real(parts[i], DECIMAL_POINT, &numbers[i]))
            return false;
    *value = numbers[0] / numbers[1];
    return numbers[1] > 0;
}
