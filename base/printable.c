#include "base/printable.h"

#include "base/number.h"
#include "base/platform/platform.h"

#include <locale.h>
#include <string.h>
#include <wchar.h>

/* Loading a locale takes time, so plain ASCII does without. Returns what leave_utf8 restores. */
static locale_t enter_utf8(const char *characters) {
    while (*characters && !(*characters & 0x80))
        characters++;
    locale_t utf8 = *characters ? newlocale(LC_CTYPE_MASK, PLATFORM_UTF8_LOCALE, NULL) : NULL;
    return utf8 ? uselocale(utf8) : NULL;
}

static void leave_utf8(locale_t outer) {
    if (outer)
        freelocale(uselocale(outer));
}

/* Returns the bytes of the first character, or zero if they are not valid. */
static size_t decode(const char *characters, wchar_t *character) {
    size_t length = mbrtowc(character, characters, strnlen(characters, 4), &(mbstate_t){0});
    return length <= 4 ? length : 0;
}

static bool is_control(wchar_t c) {
    return c < ' ' || (c >= 0x7F && c < 0xA0) || (c >= 0x2028 && c <= 0x202E) ||
           (c >= 0x2066 && c <= 0x2069);
}

static const char *spell_out(job *job, const char *characters, const char *allowed) {
    enum { ESCAPE_BYTES = 4 };
    char *spelt = job_alloc(job, strlen(characters) + 1, ESCAPE_BYTES), *out = spelt;
    locale_t outer = enter_utf8(characters);
    while (*characters) {
        wchar_t character;
        size_t length = decode(characters, &character);
        if (length && (!is_control(character) || strchr(allowed, *characters))) {
            memcpy(out, characters, length);
            out += length;
            characters += length;
        } else {
            unsigned char byte = (unsigned char)*characters++;
            const char *digits = "0123456789abcdef";
            memcpy(out, (char[]){'\\', 'x', digits[byte / 16], digits[byte % 16]}, ESCAPE_BYTES);
            out += ESCAPE_BYTES;
        }
    }
    leave_utf8(outer);
    return spelt;
}

const char *printable_line(job *job, const char *characters) {
    return spell_out(job, characters, "");
}

const char *printable_lines(job *job, const char *characters) {
    return spell_out(job, characters, "\t\n");
}

size_t printable_width(const char *line) {
    size_t width = 0;
    locale_t outer = enter_utf8(line);
    for (size_t length; *line; line += MAX(length, 1)) {
        wchar_t character;
        length = decode(line, &character);
        int cells = length ? wcwidth(character) : 1;
        width += cells < 0 ? 1 : (size_t)cells;
    }
    leave_utf8(outer);
    return width;
}

const char *printable_count(job *job, size_t count) {
    if (count < 1000)
        return job_format(job, "%zu", count);
    return job_format(job, "%s,%03zu", printable_count(job, count / 1000), count % 1000);
}

const char *printable_amount(job *job, size_t count, const char *noun) {
    return job_format(job, "%s %s%s", printable_count(job, count), noun, count == 1 ? "" : "s");
}

const char *printable_number(job *job, double number) {
    char digits[NUMBER_TEXT_SIZE];
    return job_string(job, digits, (size_t)(number_write(digits, number) - digits));
}
