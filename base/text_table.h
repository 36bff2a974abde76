/* Text in aligned columns. A zeroed table with its column count set is empty. */
#pragma once

#include "base/list.h"
#include "base/text.h"

typedef struct {
    size_t column_count;
    size_t left_count; /* So many columns are aligned left, and the rest right. */
    /* The last column is our own text and is not aligned. This spares loading a locale. */
    bool ends_with_drawing;
    LIST(const char *) cells; /* Row after row. */
} text_table;

/* Adds column_count cells, which may hold any text. */
void text_table_add_row(job *job, text_table *table, const char *const *cells);
void text_table_write(job *job, const text_table *table, text *out);
