/* The platform layer on macOS. It has been compiled, but never run. */
#include "base/platform/platform.h"

#include <copyfile.h>
#include <crt_externs.h>
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc/malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A library here must link to the system's, so -nostdlib will not do. */
const char *const PLATFORM_LIBRARY_FLAGS[] = {"-dynamiclib", NULL};

const char PLATFORM_UTF8_LOCALE[] = "UTF-8";

int platform_core_count(void) {
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

int64_t platform_memory_bytes(void) {
    return (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

size_t platform_block_bytes(void *block) {
    return malloc_size(block);
}

/* The size of a page cannot be changed once it is mapped. */
void platform_prefer_large_pages(void *start, size_t bytes) {
    (void)start, (void)bytes;
}

void *platform_prepare_heap(void) {
    return NULL;
}

void platform_discard_pages(void *start, size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)start % page;
    if (bytes > skipped)
        (void)madvise((char *)start + skipped, (bytes - skipped) / page * page, MADV_FREE);
}

size_t platform_stack_bytes(void) {
    char *highest = pthread_get_stackaddr_np(pthread_self());
    size_t used = (size_t)(highest - (char *)__builtin_frame_address(0));
    return pthread_get_stacksize_np(pthread_self()) - used;
}

int platform_copy_file(int from, int to) {
    return lseek(from, 0, SEEK_SET) == 0 && fcopyfile(from, to, NULL, COPYFILE_DATA) == 0 ? 0
                                                                                          : errno;
}

int platform_sync_data(int file) {
    return fsync(file) == 0 ? 0 : errno;
}

/* Its file system gains nothing by this. */
void platform_reserve_file(int file, int64_t offset, int64_t bytes) {
    (void)file, (void)offset, (void)bytes;
}

/* Its lists leave the group's bits their meaning. */
bool platform_has_access_list(const char *path) {
    (void)path;
    return false;
}

struct timespec platform_modified_time(const struct stat *status) {
    return status->st_mtimespec;
}

void platform_each_name(int folder, void (*take)(void *context, const char *name), void *context) {
    /* The stream closes the descriptor that it is given. */
    int copy = fcntl(folder, F_DUPFD_CLOEXEC, 0);
    DIR *stream = fdopendir(copy);
    if (!stream) {
        close(copy);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(stream));)
        take(context, entry->d_name);
    closedir(stream);
}

int platform_anonymous_file(const char *label) {
    char path[PATH_MAX];
    const char *folder = getenv("TMPDIR");
    (void)snprintf(path, sizeof path, "%s/%s.XXXXXX", folder ? folder : "/tmp", label);
    int file = mkostemp(path, O_CLOEXEC);
    if (file >= 0)
        (void)unlink(path);
    return file;
}

int platform_pipe(int ends[2]) {
    if (pipe(ends) != 0)
        return -1;
    (void)fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    (void)fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    return 0;
}

char **platform_environment(void) {
    return *_NSGetEnviron();
}

bool platform_own_path(char path[PATH_MAX]) {
    Dl_info information;
    return dladdr(PLATFORM_LIBRARY_FLAGS, &information) && realpath(information.dli_fname, path);
}

typedef struct {
    int (*compare)(const void *, const void *, void *);
    void *context;
} comparison;

/* This system's qsort_r gives the context first. */
static int compare_in_our_order(void *wrapped, const void *a, const void *b) {
    const comparison *ours = wrapped;
    return ours->compare(a, b, ours->context);
}

void platform_sort(void *items, size_t count, size_t size,
                   int (*compare)(const void *, const void *, void *), void *context) {
    qsort_r(items, count, size, &(comparison){compare, context}, compare_in_our_order);
}
