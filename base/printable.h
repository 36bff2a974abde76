/* Users' text, made safe to show on a terminal. */
#pragma once

#include "base/job.h"

/* Spells out control characters, changes of direction and bytes that are not UTF-8. */
const char *printable_line(job *job, const char *characters);
/* The same, except that tabs and line breaks stay. */
const char *printable_lines(job *job, const char *characters);

/* The terminal cells that a printable line takes. */
size_t printable_width(const char *line);

/* The shortest text that reads back to the same number. */
const char *printable_number(job *job, double number);
/* "12,573" */
const char *printable_count(job *job, size_t count);
/* "1 draw", "4,000 draws" */
const char *printable_amount(job *job, size_t count, const char *noun);
