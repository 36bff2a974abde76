/* Which files of a fit folder mcmcc wrote. The settings in its record say: their "copies" give a
 * hash for each copy of an input, and the rest follow from the options. */
#pragma once

#include "base/document.h"

#include <stdio.h>

/* The settings alone, since the rest of a record can be very long. They are empty if the file is
 * missing or damaged. */
json_object *manifest_read(job *job, const char *record_path);

/* Hashes a whole file, going on from the hash given. Its position stays as it is. */
uint64_t manifest_hash(job *job, FILE *file, uint64_t hash);
/* Records the hash of a copy that has just been written at this place in the folder. */
void manifest_add_copy(job *job, json_object *settings, const char *folder, const char *place);
/* Whether the record shows that a file at this place is not one of the fit's copies. */
bool manifest_lacks_copy(json_object *settings, const char *place);
/* The path of a copy that is there but differs from what was written, or NULL. */
const char *manifest_changed_copy(job *job, const char *folder, json_object *settings);

/* Removes the fit's files but for its record, and any folders that this empties. A copy that has
 * been edited stays. */
void manifest_remove_files(job *job, const char *folder, json_object *settings);
/* The same for the files of resume/ alone. */
void manifest_remove_state(job *job, const char *folder);
/* The same for the Stan CSV files alone. */
void manifest_remove_csv(job *job, const char *folder, size_t chain_count);
