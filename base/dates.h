/* Dates, which count days from 1970-01-01. */
#pragma once

#include "base/job.h"

#include <time.h>

enum { SECONDS_PER_DAY = 86400, DATE_TEXT_SIZE = 16 };

/* Each of these rounds down to a whole day. The first two return false if that is too far off. */
bool dates_split(double day, struct tm *parts);
/* "2024-03-01" */
bool dates_write(char out[static DATE_TEXT_SIZE], double day);
/* The same, or else the number. */
const char *dates_text(job *job, double day);
