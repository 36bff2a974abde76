#include "base/csv_writer.h"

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

void csv_put_word(csv_writer *w, const char *cell) {
    if (w->is_in_row)
        sink_put_byte(&w->out, ',');
    w->is_in_row = true;
    sink_put(&w->out, cell);
}

void csv_put_text(csv_writer *w, const char *cell) {
    const char *quote = strpbrk(cell, ",;\t\"\r\n") ? "\"" : "";
    csv_put_word(w, quote);
    if (is_formula(cell))
        sink_put_byte(&w->out, '\'');
    for (; *cell; cell++) {
        if (*cell == '"')
            sink_put_byte(&w->out, '"');
        sink_put_byte(&w->out, *cell);
    }
    sink_put(&w->out, quote);
}

void csv_end_row(csv_writer *w) {
    sink_put_byte(&w->out, '\n');
    w->is_in_row = false;
}
