/* Data in memory as the bytes of a data file, which docs/reference/files.md describes. So they are
 * opened, copied into a fit and opened again just as a text file is. */
#pragma once

#include "base/source.h"
#include "mcmcc.h"

#include <stdio.h>

struct data_frame;

/* Checks and copies the data. The result's path is their name, with the ending of such files. */
const source *data_frame_pack(job *job, const mc_data *data);
void data_frame_write(job *job, const struct data_frame *frame, FILE *file);
bool data_frame_is_packed(const char *bytes, size_t length);
/* Fails if the bytes are damaged. They must outlive the frame. */
const struct data_frame *data_frame_unpack(job *job, const source *packed);
