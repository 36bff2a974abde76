/* State as bytes. One function describes a piece of state, and both saves and loads it, by passing
 * the address of each value. Every value takes eight bytes. Loading trusts nothing: a count, an
 * index or a size out of range fails the job. */
#pragma once

#include "base/list.h"
#include "base/random.h"

#include <stdint.h>
#include <stdio.h>

enum { ARCHIVE_WORD = 8 };

typedef struct {
    job *job;
    bool is_loading;
    const char *name; /* For messages. */
    FILE *file;       /* If NULL, the bytes are in memory. */
    char *bytes;
    size_t position, end;
    LIST(const void *) shared;
    const char *damage;   /* If not NULL, the whole message for bytes that cannot be right. */
    bool is_measuring;    /* Saving only counts the bytes. */
    bool is_first_format; /* A checkpoint that lacks the state added since. */
} archive;

typedef void archive_body(archive *archive, void *context);
typedef const char *archive_text(archive *archive, const char *string);

/* Returns a block, which the caller may free. */
char *archive_pack(job *job, archive_body *body, void *context, size_t *size);
void archive_unpack(job *job, archive_body *body, void *context, const char *bytes, size_t size);

/* Replaces the file in one step, by way of PATH.new, and ends it with a checksum. A durable one has
 * reached the disk by then. Returns zero, or the errno of a failure. */
int archive_save(job *job, const char *path, bool is_durable, archive_body *body, void *context);
/* Tests the checksum first. The body may leave the rest of the file unread. */
void archive_load(job *job, const char *path, archive_body *body, void *context);
/* Appends the checksum to a file that is open for both reading and writing. */
bool archive_seal(FILE *file);

/* Fails a load unless the condition holds. */
void archive_require(const archive *archive, bool holds);

void archive_bits(archive *archive, uint64_t *values, size_t count);
void archive_reals(archive *archive, double *values, size_t count);
void archive_real(archive *archive, double *value);
void archive_real_within(archive *archive, double *value, double least, double most);
void archive_stream(archive *archive, random_stream *stream);
void archive_flag(archive *archive, bool *value);
/* These take a value to save, and return it or the one loaded. */
uint64_t archive_number(archive *archive, uint64_t value, uint64_t most);
/* The length of a list whose items take at least that many values, and so must fit in the rest. */
size_t archive_length(archive *archive, size_t length, size_t item_values);
/* An index into so many items. */
void archive_place(archive *archive, size_t *place, size_t count);
/* It may be NULL. */
const char *archive_string(archive *archive, const char *string);
/* The same for a string that is never NULL. */
const char *archive_name(archive *archive, const char *name);
/* So many strings, each by way of the function. The count must be known to fit in the archive. */
const char *const *archive_strings(archive *archive, const char *const *strings, size_t count,
                                   archive_text *each);

/* Loads from memory with no copy, by returning where the items lie. */
const void *archive_in_place(archive *archive, const void *items, size_t count, size_t size);

/* Skips values that the first format stored here and that are now unused. */
void archive_skip_retired(archive *archive, size_t count);

/* For any type of integer or enum, from zero up to the most. */
#define ARCHIVE_COUNT(archive, place, most)                                                        \
    ((place) = (__typeof__(place))archive_number(archive, (uint64_t)(place), (uint64_t)(most)))

/* The length of a LIST, to which a load gives as many zeroed items. */
#define ARCHIVE_LIST(archive, list, item_values)                                                   \
    do {                                                                                           \
        (list).count = archive_length(archive, (list).count, item_values);                         \
        if ((archive)->is_loading)                                                                 \
            (list).items =                                                                         \
                job_alloc((archive)->job, (list).capacity = (list).count, sizeof *(list).items);   \
    } while (0)

/* An object that several others point to is stored once, and all such objects are of one type.
 * Returns whether its contents must follow. A load then makes the object, and passes it to
 * archive_share, which also declares any that both sides have already. It may be NULL. */
bool archive_reference(archive *archive, const void **object);
void archive_share(archive *archive, const void *object);
