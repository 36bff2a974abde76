/* Users' text as a cell of a CSV file. */
#pragma once

#include "base/text.h"

/* Quotes it if need be. What a spreadsheet would run as a formula gets an apostrophe first. */
void sheet_text_append(job *job, text *out, const char *cell);
