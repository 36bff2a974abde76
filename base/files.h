/* Whole files and folders: writing, listing, copying and removing them, and making them last.
 *
 * A file is replaced by writing it under another name, and renaming it once every write and the
 * close are known to have worked. A failure or a kill then leaves the old file as it was. */
#pragma once

#include "base/job.h"

#include <stdio.h>

/* Waiting for the disk would slow a short run, which costs little to repeat after a power cut. */
#define FILES_DURABLE_SECONDS 2.0

/* A new file, for reading and writing. Whatever had the name is removed first, so no link is
 * followed. Returns NULL with errno set if that fails. */
FILE *files_create(const char *path);
/* Closes a new file, and removes it unless all of it was written. A durable one has reached the
 * disk by then. It takes the NULL of a failed open too. Returns zero, or an errno. */
int files_finish(FILE *file, const char *path, bool is_durable);
/* Closes a file that was written in place, and leaves it whatever happens. Returns the same. */
int files_close(FILE *file);
/* As files_finish, and then renames it to its place. */
int files_commit(FILE *file, const char *staged, const char *place, bool is_durable);
/* Closes a new file and removes it. */
void files_abandon(FILE *file, const char *path);
/* Creates, writes and finishes a file. */
int files_write(const char *path, const void *bytes, size_t length, bool is_durable);

/* Takes the result of opening a file, and returns it. It is closed with the job, or earlier by
 * job_release. NULL fails as files_fail_to_read does. */
FILE *files_own(job *job, FILE *file, const char *name);
/* Fails with a message that names the file and errno. */
_Noreturn void files_fail_to_read(job *job, const char *name);
/* Like fopen, but with the flags of open too. It never waits for the other end of a named pipe. */
FILE *files_open(const char *path, int flags, const char *mode);

/* The names in a folder, without "." and "..", and then NULL. Returns NULL with errno set if the
 * folder cannot be opened. */
const char *const *files_list(job *job, const char *path);

/* These wait for a file or a folder's entries to reach the disk, where the system can tell. */
void files_sync(const char *path);
void files_sync_tree(const char *path);

/* It follows no link. Returns zero if nothing is left at the path, or else an errno. */
int files_remove_tree(const char *path);
