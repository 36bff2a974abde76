/* The text of one cell, and the ways that people spell a value in it. */
#pragma once

#include "runtime/data/data.h"

/* Trimmed, with a NUL after it. */
typedef struct cell {
    const char *text;
    size_t length;
} cell;

typedef union {
    double real;
    int64_t integer;
} cell_value;

/* Marks a blank among values of any type. No cell is read as these bits, which are also a NaN. */
#define CELL_BLANK INT64_MAX

/* Moves the ends of the text past any white space, no-break spaces included. */
cell cell_trimmed(const char *text, size_t length);
bool cell_is_blank(cell cell);
/* Whether it is one of the marks of --missing. A mark such as -999 also stands for -999.0. */
bool cell_is_marked(cell cell, label_set marks);
bool cell_number_is_marked(double number, label_set marks);
/* The text in quotes, cut short if it is long, for a message. */
const char *cell_quoted(job *job, const char *text);

/* Each returns false if the cell is not such a value under the convention given. */
bool cell_read_real(cell cell, decimal_mark mark, double *value);
bool cell_read_integer(cell cell, decimal_mark mark, int64_t *value);
/* Reads a ratio of whole numbers, such as 1/3. */
bool cell_read_fraction(cell cell, double *value);
/* Gives days since 1970-01-01. The order matters only where the spelling leaves it open. Custom
 * rules some orders out, unless the user stated one. */
bool cell_read_date(cell cell, date_order order, bool is_stated, int64_t *days);
/* The currency sign or the "%" in a number, or NULL. */
const char *cell_unit(cell cell);

/* Whether the real is a whole number small enough that no digit of it can have been lost. */
bool cell_real_to_integer(double real, int64_t *integer);
