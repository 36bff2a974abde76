/* A data file, open so that it can be read more than once. */
#pragma once

#include "base/job.h"

#include <stdio.h>

typedef struct {
    const char *name;       /* For messages. */
    FILE *file;             /* Unless it is a packed frame, UTF-8 text: a table or JSON. */
    const char *plain_name; /* A name that suits a copy of that text. */
    long start;             /* Past any byte-order mark. */
    bool is_json;
    const struct data_frame *frame; /* If set, it holds the data, and the file is not read. */
    struct data_use *use;           /* NULL, or where to record what is read. */
    bool is_extract;                /* See extract.h. */
    int threads;                    /* The most that split its lines, or zero for the cores. */
} data_input;

/* Takes gzip and R dump files too. Refuses a file that is empty, or plainly not text. The path "-"
 * is standard input, and the encoding is NULL for UTF-8. */
data_input input_open(job *job, const char *path, const char *encoding);
/* Adds to a temporary copy of the input. */
void input_write(job *job, const data_input *input, FILE *copy, const char *bytes, size_t length);

void input_rewind(job *job, const data_input *input);
/* Returns how many bytes it read, which is zero at the end. */
size_t input_read(job *job, const data_input *input, char *bytes, size_t capacity);
/* How much of the file has been read, from 0 to 1. */
double input_share_read(const data_input *input);
/* In bytes. It moves to the end of the file. */
size_t input_size(job *job, const data_input *input);
/* The whole text with a NUL after it, in a block. */
char *input_read_all(job *job, const data_input *input, size_t *length);
