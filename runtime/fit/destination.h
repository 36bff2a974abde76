/* Where a fit folder goes. It is written in a hidden folder beside its place and then renamed, so
 * that it appears whole or not at all. */
#pragma once

#include "base/job.h"

typedef struct destination destination;

/* Fails now if the place cannot be used. With no path, takes the first free one of NAME.fit,
 * NAME-2.fit and so on. With force, an earlier fit may be replaced. */
destination *destination_new(job *job, const char *path, const char *name, bool force);

/* Makes the empty folder to write in. Unless it is committed, it goes when the job is freed. */
const char *destination_stage(destination *destination);
/* Fails with a message that names the place and the errno. */
_Noreturn void destination_fail(const destination *destination, int error);
/* Returns the final path, which is a numbered one if another run took the place meanwhile. */
const char *destination_commit(destination *destination);
