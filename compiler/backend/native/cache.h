/* The user's own folder of built code. Entries appear whole or not at all, so that several runs can
 * share it. */
#pragma once

#include "base/job.h"

enum { CACHE_MOST_ENTRIES = 256, CACHE_MOST_BYTES = 64 << 20 };

/* Makes the folder if need be. Fails unless only this user can write to it. */
const char *cache_folder(job *job);

/* Returns a handle from dlopen, or NULL if the entry is missing or damaged. */
void *cache_load(job *job, const char *folder, const char *key);

/* A new staging folder to build in, which is removed when the job is freed. */
const char *cache_staging(job *job, const char *folder);

/* Moves a library from a staging folder into the cache, and drops the entries that were least
 * recently used if there are now too many. */
void cache_add(job *job, const char *folder, const char *key, const char *library);

/* Fails with a message that names the path and the errno. */
_Noreturn void cache_fail_to_write(job *job, const char *path, int error);
