/* Quotation marks that were meant as text, such as ditto marks, and that happen to pair. The file
 * is then valid CSV, but everything between them has become one cell. */
#pragma once

#include "runtime/data/data_table.h"

#define STRAY_QUOTES_REMEDY                                                                        \
    "Replace a ditto mark by the value that it repeats. To keep a quotation mark, quote its cell " \
    "and write the mark twice: \"5\"\" nails\"."

/* Fails if a cell of the record seems to have swallowed other cells or rows. */
void stray_quotes_check(job *job, const data_table *table, const record *record);
