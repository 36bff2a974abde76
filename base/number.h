/* Exact conversions between doubles and text, whatever the locale. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { NUMBER_TEXT_SIZE = 32 };

/* Writes the shortest text that reads back to the same bits, with no NUL; returns its end. */
char *number_write(char *out, double value);
/* The same, but a whole number below 2^53 gets no exponent. */
char *number_write_in_full(char *out, double value);
/* The nearest number with so many significant digits, from 1 to 18. */
double number_to_digits(double value, int digits);
typedef char *number_writer(char *out, double value);
/* Writes each value as number_write would, and then its separator. Each needs NUMBER_TEXT_SIZE
 * bytes. Whole numbers, and any that are very large or small or not finite, are left to the writer.
 */
char *number_write_list(char *out, const double *values, const char *separators, size_t count,
                        number_writer *write);

/* The nearest number with so many decimal places, which may be fewer than none. */
double number_round(double value, int decimals);

/* Reads the number that starts at begin. Returns its end, or begin if there is none or no double
 * can hold it. */
const char *number_read(const char *begin, const char *end, double *value);

#ifdef __cplusplus
}
#endif
