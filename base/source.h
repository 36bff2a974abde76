/* Source text, positions in it, and messages that point at them. */
#pragma once

#include "base/job.h"

#include <stdint.h>

/* Where a model's includes are sought, besides its own folder. */
typedef struct {
    const char *const *folders; /* They end with NULL. */
    const char *const *files;   /* NULL, or paths and texts in turn, which stand for the disk. */
} include_search;

typedef struct {
    const char *path;
    const char *text; /* Ends with a NUL. */
    size_t length;
    bool is_library;
    const char *fence;            /* NULL, or a folder outside which it may include nothing. */
    const include_search *search; /* It may be NULL. */
} source;

/* The bytes from begin up to end. A span with no source stands for no place. */
typedef struct {
    const source *source;
    uint32_t begin, end;
} span;

/* Reads a whole file, or fails with the path and the cause. */
source *source_read(job *job, const char *path);

/* Counted from 1. */
int span_line(span where);

/* "file:line:column: severity: message", then the source line with a caret under the span. Lines of
 * the message after its first follow the caret, which suits a hint. */
char *span_message(job *job, span where, const char *severity, const char *message);
_Noreturn void span_fail(job *job, span where, const char *format, ...) PRINTF_LIKE(3, 4);
void span_warn(job *job, span where, const char *format, ...) PRINTF_LIKE(3, 4);
