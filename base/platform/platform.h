/* Everything that we need of the system beyond POSIX. One file beside this defines it for each
 * system, and scripts/cmake/platform.cmake has the options of each system's linker. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

struct stat;

/* The processors that this process may run on. */
int platform_core_count(void);

/* The machine's memory in bytes, or less if the system has set this process a share of it. */
int64_t platform_memory_bytes(void);

/* The bytes that a block from malloc really has, or zero for NULL. */
size_t platform_block_bytes(void *block);

/* Asks for large pages for all the pages that the range touches. */
void platform_prefer_large_pages(void *start, size_t bytes);
enum { PLATFORM_LARGE_PAGE_BYTES = 2 << 20 };

/* Puts the next megabytes from malloc on one large page, which spares a short run hundreds of page
 * faults. Large tables would then take more memory to read, so only the command calls it, for
 * small inputs. Returns NULL, or a block to free at the end. */
void *platform_prepare_heap(void);

/* Lets the system take back the pages that lie wholly in the range. Their contents are lost. */
void platform_discard_pages(void *start, size_t bytes);

/* About how many bytes of stack the calling thread has left, or zero if that is not known. */
size_t platform_stack_bytes(void);

/* Copies a whole file to the other's current place. Returns zero, or an errno. */
int platform_copy_file(int from, int to);

/* Sets disk space aside for a part of a file if that is cheap, and leaves its size as it is. */
void platform_reserve_file(int file, int64_t offset, int64_t bytes);

/* Waits for a file's contents to reach the disk. Returns zero, or an errno. */
int platform_sync_data(int file);

/* Whether the file has an access control list, for which its group's bits are only a limit. */
bool platform_has_access_list(const char *path);

struct timespec platform_modified_time(const struct stat *status);

/* Gives each name in an open folder, "." and ".." too. Where the system allows, it takes no memory
 * from the heap. */
void platform_each_name(int folder, void (*take)(void *context, const char *name), void *context);

/* Opens a file that has no path, for sharing with a child. Returns -1 and sets errno on failure. */
int platform_anonymous_file(const char *label);

/* As pipe, but no program that we start inherits the ends. */
int platform_pipe(int ends[2]);

char **platform_environment(void);

/* Finds the real path of the program or shared library that holds this code. */
bool platform_own_path(char path[PATH_MAX]);

/* The options that make `cc` write a library of generated code for dlopen. A NULL ends them. */
extern const char *const PLATFORM_LIBRARY_FLAGS[];

/* The name of a locale that is always there, and whose text is UTF-8. */
extern const char PLATFORM_UTF8_LOCALE[];

/* As qsort, with a context for the comparison. */
void platform_sort(void *items, size_t count, size_t size,
                   int (*compare)(const void *, const void *, void *), void *context);

/* Readies OpenBLAS for calls from any thread, each of which it serves on that thread alone. Returns
 * false if there is no room for its work buffer. */
bool platform_prepare_blas(void);

/* A work buffer of OpenBLAS maps a little over 128 MB. */
enum { PLATFORM_BLAS_BYTES = 132 << 20 };
