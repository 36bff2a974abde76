#include "base/source.h"

#include "base/files.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>

/* How much of a very long line is shown on each side of the caret. */
enum { CONTEXT_BYTES = 120, FIRST_READ_BYTES = 16 * 1024 };

source *source_read(job *job, const char *path) {
    FILE *file = files_own(job, fopen(path, "rbe"), path);
    char *bytes = NULL;
    size_t length = 0;
    for (size_t capacity = FIRST_READ_BYTES; !bytes || (!feof(file) && !ferror(file));
         capacity *= 2) {
        bytes = job_block_resize(job, bytes, capacity + 1, 1);
        length += fread(bytes + length, 1, capacity - length, file);
    }
    if (ferror(file))
        files_fail_to_read(job, path);
    job_release(job, file);
    bytes[length] = '\0';
    return JOB_KEEP(job,
                    (source){.path = job_format(job, "%s", path), .text = bytes, .length = length});
}

int span_line(span where) {
    int line = 1;
    for (uint32_t i = 0; where.source && i < where.begin; i++)
        line += where.source->text[i] == '\n';
    return line;
}

static bool starts_character(char byte) {
    return (byte & 0xC0) != 0x80;
}

static void append_excerpt(job *job, text *out, span where, const char *line) {
    const char *begin = where.source->text + where.begin, *end = where.source->text + where.end;
    const char *first = begin - MIN(begin - line, CONTEXT_BYTES);
    const char *last = begin + MIN(strcspn(begin, "\r\n"), CONTEXT_BYTES);
    while (first < begin && !starts_character(*first))
        first++;
    while (!starts_character(*last))
        last++;
    text_append(job, out, "\n%5d | %.*s\n      | ", span_line(where), (int)(last - first), first);
    for (const char *c = first; c < begin; c++)
        if (starts_character(*c))
            text_append(job, out, "%c", *c == '\t' ? '\t' : ' ');
    text_append(job, out, "^");
    for (const char *c = begin + 1; c < end && c < last; c++)
        if (starts_character(*c))
            text_append(job, out, "~");
}

char *span_message(job *job, span where, const char *severity, const char *message) {
    if (!where.source)
        return job_format(job, "%s: %s", severity, message);
    const char *line = where.source->text + where.begin;
    int column = 1;
    while (line > where.source->text && line[-1] != '\n')
        column += starts_character(*--line);
    int headline = (int)strcspn(message, "\n");
    text out = {0};
    text_append(job, &out, "%s:%d:%d: %s: %.*s", where.source->path, span_line(where), column,
                severity, headline, message);
    append_excerpt(job, &out, where, line);
    text_append(job, &out, "%s", message + headline);
    return out.characters;
}

void span_fail(job *job, span where, const char *format, ...) {
    const char *message;
    TEXT_FORMAT_ARGUMENTS(job, message, format);
    job_fail(job, "%s", span_message(job, where, "error", message));
}

void span_warn(job *job, span where, const char *format, ...) {
    const char *message;
    TEXT_FORMAT_ARGUMENTS(job, message, format);
    job_warn(job, "%s", span_message(job, where, "warning", message));
}
