/* Where a fit folder goes, and the lock that keeps other runs out of it. A fit that is to replace
 * another is made inside that one's folder, and takes its place only when it is committed. */
#pragma once

#include "base/job.h"

typedef struct destination destination;

/* Makes the folder and locks it, or fails now. With no path, takes the first free one of NAME.fit,
 * NAME-2.fit and so on. With force, an earlier fit may be replaced. Unless it is kept or committed,
 * all that was written goes when the job is freed. */
destination *destination_new(job *job, const char *path, const char *name, bool force);
/* Locks the folder of an earlier run, which is kept whatever happens. */
destination *destination_reopen(job *job, const char *path);

/* Where to write. */
const char *destination_folder(const destination *destination);
/* The final place, as the user knows it. */
const char *destination_name(const destination *destination);
/* Fails with a message that names the place and the errno. */
_Noreturn void destination_fail(const destination *destination, int error);

/* Fails if a copy at this place in the folder would come to replace a file of the user's. */
void destination_require_free(const destination *destination, const char *place);

void destination_keep(destination *destination);
/* Puts the finished fit in place of any earlier one, and unlocks the folder. */
void destination_commit(destination *destination);

/* Whether the folder holds a fit that has yet to replace the one that was there. */
bool destination_has_replacement(job *job, const char *path);
/* The folder of that fit, or else the path itself. */
const char *destination_newest(job *job, const char *path);
