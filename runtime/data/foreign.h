/* Files that hold data in a format that mcmcc does not read. */
#pragma once

#include "base/job.h"

/* Fails if the first bytes, which a NUL follows, show such a format. UTF-16 counts as one unless it
 * is yet to be decoded. */
void foreign_refuse(job *job, const char *name, const char *head, size_t length, bool is_encoded);
