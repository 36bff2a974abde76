#include "runtime/sheet_text.h"

#include "base/number.h"

#include <csv.h>
#include <math.h>
#include <string.h>

static bool is_formula(const char *cell) {
    cell += strspn(cell, " \t\r\n");
    bool is_signed = *cell == '+' || *cell == '-';
    double number;
    if (is_signed && !*number_read(cell, cell + strlen(cell), &number) && isfinite(number))
        return false;
    return *cell == '=' || *cell == '@' ||
           (is_signed && cell[1 + strspn(cell + 1, "0123456789.,")]);
}

void sheet_text_append(job *job, text *out, const char *cell) {
    if (is_formula(cell))
        cell = job_format(job, "'%s", cell);
    size_t length = strlen(cell);
    if (strpbrk(cell, ",;\t\"\r\n")) {
        size_t size = csv_write(NULL, 0, cell, length);
        char *quoted = job_alloc(job, size + 1, 1);
        csv_write(quoted, size, cell, length);
        cell = quoted;
    }
    text_append(job, out, "%s", cell);
}
