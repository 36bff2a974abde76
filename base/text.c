#include "base/text.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_COMPARED = 63 };

static void grow(job *job, text *text, size_t added) {
    size_t capacity = MAX(2 * text->capacity, text->length + added + 1);
    text->characters = memcpy(job_alloc(job, capacity, 1), text_string(text), text->length);
    text->capacity = capacity;
}

void text_append_list(job *job, text *text, const char *format, va_list arguments) {
    va_list trial;
    va_copy(trial, arguments);
    size_t room = text->capacity - text->length;
    int added = vsnprintf(room ? text->characters + text->length : NULL, room, format, trial);
    va_end(trial);
    if (added < 0)
        job_fail(job, "error: a text is too long");
    if ((size_t)added >= room) {
        grow(job, text, (size_t)added);
        (void)vsnprintf(text->characters + text->length, (size_t)added + 1, format, arguments);
    }
    text->length += (size_t)added;
}

void text_append(job *job, text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_append_list(job, text, format, arguments);
    va_end(arguments);
}

void text_append_bytes(job *job, text *text, const char *bytes, size_t count) {
    if (count >= text->capacity - text->length)
        grow(job, text, count);
    memcpy(text->characters + text->length, bytes, count);
    text->length += count;
    text->characters[text->length] = '\0';
}

const char *text_string(const text *text) {
    return text->characters ? text->characters : "";
}

static bool same_letter(const char *a, const char *b) {
    return strncasecmp(a, b, 1) == 0;
}

size_t text_distance(const char *a, const char *b) {
    size_t rows = strnlen(a, LONGEST_COMPARED), columns = strnlen(b, LONGEST_COMPARED);
    uint8_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            int best = (int)(i + j);
            if (i > 0 && j > 0) {
                best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = MIN(best, cost[i - 1][j - 1] + !same_letter(a + i - 1, b + j - 1));
            }
            if (i > 1 && j > 1 && same_letter(a + i - 1, b + j - 2) &&
                same_letter(a + i - 2, b + j - 1))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[rows][columns];
}

const char *text_nearest(const char *name, const char *const *candidates, size_t count) {
    const char *nearest = NULL;
    size_t length = strlen(name), limit = length < 3 ? 1 : 2 + length / 6;
    for (size_t i = 0; i < count; i++) {
        size_t distance = text_distance(name, candidates[i]);
        if (distance < limit) {
            nearest = candidates[i];
            limit = distance;
        }
    }
    return nearest;
}

const char *text_suggestion(job *job, const char *name, const char *const *candidates,
                            size_t count) {
    const char *nearest = text_nearest(name, candidates, count);
    return nearest ? job_format(job, "; did you mean '%s'?", nearest) : "";
}

size_t text_place(const char *name, const char *const *names, size_t count) {
    size_t place = 0;
    while (place < count && strcmp(names[place], name) != 0)
        place++;
    return place;
}

bool text_is_among(const char *name, name_list names) {
    return text_place(name, names.items, names.count) < names.count;
}

const char *text_join(job *job, name_list names) {
    text joined = {0};
    for (size_t i = 0; i < names.count; i++)
        text_append(job, &joined, "%s%s", i ? ", " : "", names.items[i]);
    return text_string(&joined);
}

name_list text_split(job *job, const char *list) {
    name_list names = {0};
    char *rest = list ? job_format(job, "%s", list) : NULL;
    for (const char *name; (name = strsep(&rest, ", "));)
        if (*name)
            LIST_PUSH(job, names, name);
    return names;
}

void text_push(job *job, name_list *list, const char *format, ...) {
    const char *made;
    TEXT_FORMAT_ARGUMENTS(job, made, format);
    LIST_PUSH(job, *list, made);
}

name_list text_list_of(job *job, const char *only) {
    return (name_list){JOB_KEEP(job, only), 1, 1};
}

const char *text_join_few(job *job, name_list names) {
    enum { MOST_NAMED = 5 };
    size_t count = names.count;
    names.count = MIN(count, MOST_NAMED);
    const char *first = text_join(job, names);
    return count > MOST_NAMED ? job_format(job, "%s and %zu more", first, count - MOST_NAMED)
                              : first;
}
