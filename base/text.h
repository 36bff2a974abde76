/* Building strings in a job's memory. A zeroed text is empty. */
#pragma once

#include "base/list.h"

#include <stdarg.h>

typedef struct {
    char *characters;
    size_t length, capacity;
} text;

void text_append(job *job, text *text, const char *format, ...) PRINTF_LIKE(3, 4);
void text_append_list(job *job, text *text, const char *format, va_list arguments);
/* Much quicker, where nothing needs formatting. */
void text_append_bytes(job *job, text *text, const char *bytes, size_t count);
const char *text_string(const text *text);

/* In a variadic function, sets result to the string that format and the arguments after it make. */
#define TEXT_FORMAT_ARGUMENTS(job, result, format)                                                 \
    do {                                                                                           \
        text formatted_ = {0};                                                                     \
        va_list arguments_;                                                                        \
        va_start(arguments_, format);                                                              \
        text_append_list(job, &formatted_, format, arguments_);                                    \
        va_end(arguments_);                                                                        \
        (result) = formatted_.characters;                                                          \
    } while (0)

/* The number of insertions, deletions, replacements and swaps between two short names, with letter
 * case ignored. */
size_t text_distance(const char *a, const char *b);
/* The candidate that name is most likely a misspelling of, or NULL if none is close. */
const char *text_nearest(const char *name, const char *const *candidates, size_t count);

/* "; did you mean 'x'?", or "" if no candidate is close. */
const char *text_suggestion(job *job, const char *name, const char *const *candidates,
                            size_t count);

typedef LIST(const char *) name_list;

name_list text_list_of(job *job, const char *only);
/* The place of the first equal name, or the count if there is none. */
size_t text_place(const char *name, const char *const *names, size_t count);
bool text_is_among(const char *name, name_list names);
/* Adds the formatted string to the list. */
void text_push(job *job, name_list *list, const char *format, ...) PRINTF_LIKE(3, 4);
/* "a, b, c" */
const char *text_join(job *job, name_list names);
/* The same of the first few, and then "and 12 more". */
const char *text_join_few(job *job, name_list names);
/* The names between the commas and spaces of a list, which may be NULL. */
name_list text_split(job *job, const char *list);
