/* Finding a table's header among its first rows, and a column in the header. */
#pragma once

#include "runtime/data/records.h"

typedef struct {
    unsigned char delimiter;
    size_t row;
    const char **names; /* Empty for an unnamed column. */
    size_t count;
    const struct header_index *index; /* Without one, each search reads all the names. */
} header;

/* The same header with an index, for one that is searched for many names. */
header header_indexed(job *job, header plain);

/* The header is the row, under whichever delimiter, that has the most of the wanted names. */
header header_find(job *job, const data_input *input, label_set wanted);

/* A loose match ignores case, spaces, '_', '-' and '.'. */
typedef enum { MATCH_NONE, MATCH_LOOSE, MATCH_EXACT } header_match;

bool header_is_pattern(const char *wanted);
header_match header_compare(const char *name, const char *wanted);
header_match header_best_match(const header *header, const char *wanted);
/* Moves to the first field, from the one given, that has this match, which is not MATCH_NONE.
 * Returns whether there is one. */
bool header_next_match(const header *header, const char *wanted, header_match match, size_t *field);

/* Whether the column seems to be the row numbers that R's write.csv saves with no name, and that
 * read.csv then calls X. */
bool header_is_row_numbers(job *job, const data_input *input, const header *header, size_t field);
