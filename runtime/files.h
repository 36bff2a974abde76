/* Whole files and folders: making them last, and removing them. */
#pragma once

/* Waiting for the disk would slow a short run, which costs little to repeat after a power cut. */
#define FILES_DURABLE_SECONDS 2.0

/* These wait for a file or a folder's entries to reach the disk, where the system can tell. */
void files_sync(const char *path);
void files_sync_tree(const char *path);

/* Copies a whole file, without passing it through memory. Returns zero, or an errno. */
int files_copy(int from, int to);

/* It follows no link. Returns zero if nothing is left at the path, or else an errno. */
int files_remove_tree(const char *path);
