/* It works on a copy of the text, in which a NUL replaces the byte after each cell. The text stays
 * as it is, since a line that looks plain may lie inside a quoted cell. Every loop stops at a line
 * feed, so none needs the text's length. */
#include "runtime/data/plain_lines.h"

#include "base/number.h"

#include <math.h>
#include <string.h>

/* So many digits make an exact double, and so does that power of ten. Their quotient is then
 * rounded once, which gives the nearest double (Clinger, 1990). */
enum { MOST_EXACT_DIGITS = 15 };

static bool is_digit(char byte) {
    return (unsigned char)(byte - '0') <= 9;
}

static bool is_text(char byte) {
    return (signed char)byte >= ' ' || byte == '\t';
}

static bool ends_cell(char byte, char delimiter) {
    return byte == delimiter || byte == '\n' || byte == '\r';
}

static char *take_digits(char *at, uint64_t *digits) {
    for (; is_digit(*at); at++)
        *digits = 10 * *digits + (uint64_t)(*at - '0');
    return at;
}

/* Returns the end of a number such as -1.5 or 2e-7, or else the start. */
static char *take_number(char *start, const char *limit, double *value) {
    static const double POWERS[MOST_EXACT_DIGITS] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                                     1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
    static const double SIGNS[] = {1, -1};
    bool is_negative = *start == '-';
    uint64_t digits = 0;
    char *first = start + is_negative, *point = take_digits(first, &digits);
    if (point == first)
        return start;
    char *fraction = point + (*point == '.'), *end = take_digits(fraction, &digits);
    if ((point - first) + (end - fraction) > MOST_EXACT_DIGITS || (*end | ' ') == 'e')
        return start + (number_read(start, limit, value) - start);
    *value = (double)(int64_t)digits / POWERS[end - fraction] * SIGNS[is_negative];
    return end;
}

/* Returns the place of the byte that ends the cell, or NULL if the cell is not plain. */
static char *take_other_cell(char *start, char delimiter, cell *found) {
    bool is_quoted = *start == '"';
    char *text = start + is_quoted, *end = text, closing = (char)(is_quoted ? '"' : delimiter);
    if (is_quoted ? *text == delimiter : *text != delimiter && (*text == ' ' || *text == '\t'))
        return NULL;
    while (*end != closing && is_text(*end))
        end++;
    if (is_quoted && *end != '"')
        return NULL;
    *found = cell_trimmed(text, (size_t)(end - text));
    char *after = text + (found->text - text) + found->length;
    end += is_quoted;
    if (after < end)
        *after = '\0';
    return ends_cell(*end, delimiter) ? end : NULL;
}

/* Returns the start of the next line, or NULL if this one is not plain. */
static char *take_line(const plain_lines *part, char *at, size_t first_cell, plain_line *line) {
    const char delimiter = part->delimiter, *limit = part->characters + part->length;
    cell *cells = part->cells + first_cell;
    double *numbers = part->numbers + first_cell;
    uint32_t count = 0, filled = 0;
    bool starts_quoted = *at == '"';
    char ending = delimiter;
    if (*at == '\n' || *at == '\r')
        return NULL;
    for (; ending == delimiter; count++) {
        char *end = take_number(at, limit, &numbers[count]);
        cells[count] = (cell){at, (size_t)(end - at)};
        if (end == at || !ends_cell(*end, delimiter)) {
            numbers[count] = NAN;
            if (!(end = take_other_cell(at, delimiter, &cells[count])))
                return NULL;
        }
        filled += cells[count].length > 0;
        ending = *end;
        *end = '\0';
        at = end + 1;
    }
    if (ending == '\r' && *at++ != '\n')
        return NULL;
    *line = (plain_line){.count = count, filled, starts_quoted};
    return at;
}

void plain_lines_split(plain_lines *part) {
    memcpy(part->characters, part->text, part->length);
    size_t line_count = 0;
    for (size_t start = 0, cell_count = 0; start < part->length; line_count++) {
        plain_line line = {0};
        const char *next = take_line(part, part->characters + start, cell_count, &line);
        if (next)
            start = (size_t)(next - part->characters);
        else
            start = (size_t)((const char *)memchr(part->text + start, '\n', part->length - start) -
                             part->text) +
                    1;
        line.end = (uint32_t)start;
        part->lines[line_count] = line;
        cell_count += line.count;
    }
    part->line_count = line_count;
}
