/* Turns a file into the plain UTF-8 text that the readers take. Each function reads the whole of
 * the input's file, and returns an unnamed one that lasts as long as the job. */
#pragma once

#include "runtime/data/input.h"

FILE *unpack_gzip(job *job, const data_input *input);
/* The encoding is a name that iconv knows. */
FILE *unpack_encoding(job *job, const data_input *input, const char *encoding);
