/* Finding a table's header among its first rows, and a column in the header. */
#pragma once

#include "runtime/data/records.h"

typedef struct {
    unsigned char delimiter;
    size_t row;
    const char **names; /* Empty for an unnamed column. */
    size_t count;
} header;

/* The header is the row, under whichever delimiter, that has the most of the wanted names. */
header header_find(job *job, const data_input *input, label_set wanted);

/* A loose match ignores case, spaces, '_', '-' and '.'. */
typedef enum { MATCH_NONE, MATCH_LOOSE, MATCH_EXACT } header_match;

bool header_is_pattern(const char *wanted);
header_match header_compare(const char *name, const char *wanted);
header_match header_best_match(const header *header, const char *wanted);

/* Whether the column seems to be the row numbers that R's write.csv saves with no name, and that
 * read.csv then calls X. */
bool header_is_row_numbers(job *job, const data_input *input, const header *header, size_t field);
