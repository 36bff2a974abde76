/* An extract is the part of a data file that a model reads, as a file of the same kind. A fit keeps
 * it in place of the whole, whose other columns may be large or confidential.
 *
 * What counts as a row can depend on those other columns, as when one holds the word "Total". So a
 * table's extract has exactly the rows that were read, and is read back with no guess about them.
 * Every other row becomes an empty line, which keeps the numbers of the rows for messages. */
#pragma once

#include "base/text.h"
#include "runtime/data/data.h"

/* The names between the commas of a list, which may be NULL. A name may have spaces inside it. */
name_list extract_carried_names(job *job, const char *list);
/* Also keeps the columns or members in such a list. They match as after `from`, and it is an error
 * if one matches none. */
void extract_carry(job *job, data_use *const *uses, size_t count, const char *list);

/* The name for a file's copy, which is neither compressed nor an R dump. */
const char *extract_name(const data_use *use);
/* Returns an unnamed file that lasts as long as the job, or NULL if nothing would be left out. */
FILE *extract_make(job *job, const data_use *use);
