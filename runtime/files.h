/* Whole files and folders: listing, copying and removing them, and making them last. */
#pragma once

#include "base/job.h"

#include <stdio.h>

/* Waiting for the disk would slow a short run, which costs little to repeat after a power cut. */
#define FILES_DURABLE_SECONDS 2.0

/* Closes the file when the job is freed. */
void files_close_with(job *job, FILE *file);

/* The names in a folder, without "." and "..", and then NULL. Returns NULL with errno set if the
 * folder cannot be opened. */
const char *const *files_list(job *job, const char *path);

/* These wait for a file or a folder's entries to reach the disk, where the system can tell. */
void files_sync(const char *path);
void files_sync_tree(const char *path);

/* Copies a whole file, without passing it through memory. Returns zero, or an errno. */
int files_copy(int from, int to);

/* It follows no link. Returns zero if nothing is left at the path, or else an errno. */
int files_remove_tree(const char *path);
