/* Splits lines into cells, and reads their numbers, without knowing what came before them. So the
 * parts of a large file can be taken on different threads. */
#pragma once

#include "runtime/data/cell.h"

/* A plain line is a whole record in ASCII, whose quoted cells hold no quotation mark or line break.
 * Its cells are as the record scanner would find them, if it were between records. */
typedef struct {
    uint32_t end;           /* In the text, after its line feed. */
    uint32_t count, filled; /* As in a record. The count is zero unless the line is plain. */
    bool starts_quoted;
} plain_line;

typedef struct {
    const char *text; /* It ends with a line feed. */
    size_t length;
    char delimiter;
    /* Each of these needs room for as many items as the text has bytes. */
    char *characters;
    plain_line *lines;
    cell *cells;     /* Of the plain lines, one after another. */
    double *numbers; /* As in a record. */
    size_t line_count;
} plain_lines;

void plain_lines_split(plain_lines *part);
