#include "compiler/backend/native/cache.h"

#include "base/files.h"
#include "base/list.h"
#include "base/path.h"
#include "base/platform/platform.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

enum { ABANDONED_AFTER_SECONDS = 3600 };

#define ENTRY_SUFFIX ".so"
#define WORKSHOP_PREFIX "build-"

void cache_fail_to_write(job *job, const char *path, int error) {
    job_fail(job, "the cache folder cannot be written (%s: %s)", path, strerror(error));
}

const char *cache_folder(job *job) {
    const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (!base || base[0] != '/') {
        if (!home || !home[0])
            job_fail(job, "there is no cache folder, as neither XDG_CACHE_HOME nor HOME is set");
        base = job_format(job, "%s/.cache", home);
    }
    char *folder = job_format(job, "%s/mcmcc", base);
    for (char *slash = folder; (slash = strchr(slash + 1, '/'));)
        mkdir(job_string(job, folder, (size_t)(slash - folder)), S_IRWXU);
    struct stat status;
    if ((mkdir(folder, S_IRWXU) != 0 && errno != EEXIST) || stat(folder, &status) != 0)
        cache_fail_to_write(job, folder, errno);
    /* Whoever can write here can run code in this process. */
    if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
        job_fail(job, "the cache folder %s is not used, as other users can write to it", folder);
    return folder;
}

/* Returns NULL if the file cannot be read. */
static char *read_file(job *job, const char *path, size_t *size) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > CACHE_MOST_BYTES)
        return NULL;
    char *bytes = job_alloc(job, (size_t)status.st_size + 1, 1);
    FILE *file = fopen(path, "rbe");
    if (!file)
        return NULL;
    *size = fread(bytes, 1, (size_t)status.st_size, file);
    fclose(file);
    return bytes;
}

static XXH64_hash_t checksum(const char *key, const char *bytes, size_t size) {
    return XXH3_64bits_withSeed(bytes, size, XXH3_64bits(key, strlen(key)));
}

static const char *entry_path(job *job, const char *folder, const char *key) {
    return job_format(job, "%s/%s" ENTRY_SUFFIX, folder, key);
}

/* An entry ends with a checksum, since loading a damaged library can crash. */
void *cache_load(job *job, const char *folder, const char *key) {
    const char *path = entry_path(job, folder, key);
    size_t size = 0;
    const char *bytes = read_file(job, path, &size);
    if (!bytes || size < sizeof(XXH64_hash_t))
        return NULL;
    size -= sizeof(XXH64_hash_t);
    XXH64_hash_t expected = checksum(key, bytes, size);
    if (memcmp(bytes + size, &expected, sizeof expected) != 0)
        return NULL;
    utimensat(AT_FDCWD, path, NULL, 0);
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static void remove_staging(void *path) {
    files_remove_tree(path);
}

const char *cache_staging(job *job, const char *folder) {
    char *path = job_format(job, "%s/" WORKSHOP_PREFIX "XXXXXX", folder);
    if (!mkdtemp(path))
        cache_fail_to_write(job, folder, errno);
    job_defer(job, remove_staging, path);
    return path;
}

typedef struct {
    const char *path;
    struct timespec used;
    off_t size;
} cache_entry;

static int newest_first(const void *first, const void *second) {
    struct timespec x = ((const cache_entry *)first)->used, y = ((const cache_entry *)second)->used;
    if (x.tv_sec != y.tv_sec)
        return x.tv_sec < y.tv_sec ? 1 : -1;
    return (x.tv_nsec < y.tv_nsec) - (x.tv_nsec > y.tv_nsec);
}

static void prune(job *job, const char *folder) {
    LIST(cache_entry) entries = {0};
    for (const char *const *name = files_list(job, folder); name && *name; name++) {
        char *path = job_format(job, "%s/%s", folder, *name);
        struct stat status;
        if (lstat(path, &status) != 0)
            continue;
        if (path_has_ending(*name, ENTRY_SUFFIX))
            LIST_PUSH(job, entries,
                      (cache_entry){path, platform_modified_time(&status), status.st_size});
        else if (strncmp(*name, WORKSHOP_PREFIX, strlen(WORKSHOP_PREFIX)) == 0 &&
                 status.st_mtime + ABANDONED_AFTER_SECONDS < time(NULL))
            remove_staging(path);
    }
    if (entries.count)
        qsort(entries.items, entries.count, sizeof(cache_entry), newest_first);
    off_t total = 0;
    for (size_t i = 0; i < entries.count; i++) {
        total += entries.items[i].size;
        if (i >= CACHE_MOST_ENTRIES || total > CACHE_MOST_BYTES)
            unlink(entries.items[i].path);
    }
}

void cache_add(job *job, const char *folder, const char *key, const char *library) {
    size_t size = 0;
    const char *bytes = read_file(job, library, &size), *path = entry_path(job, folder, key);
    if (!bytes)
        job_fail(job, "the C compiler made no library");
    XXH64_hash_t sum = checksum(key, bytes, size);
    FILE *file = fopen(library, "abe");
    if (!file)
        cache_fail_to_write(job, library, errno);
    (void)fwrite(&sum, sizeof sum, 1, file);
    int error = files_commit(file, library, path, false);
    if (error)
        cache_fail_to_write(job, path, error);
    prune(job, folder);
}
