#include "base/files.h"

#include "base/list.h"
#include "base/platform/platform.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

FILE *files_create(const char *path) {
    (void)unlink(path);
    return fopen(path, "w+xe");
}

/* These errors mean that the file system has no way to sync. */
static bool is_written(FILE *file, bool is_durable) {
    return fflush(file) == 0 && !ferror(file) &&
           (!is_durable || fsync(fileno(file)) == 0 || errno == EINVAL || errno == ENOTSUP ||
            errno == ENOSYS);
}

static int close_written(FILE *file, bool is_durable) {
    int error = is_written(file, is_durable) ? 0 : errno ? errno : EIO;
    return fclose(file) != 0 && !error ? errno : error;
}

int files_close(FILE *file) {
    return file ? close_written(file, false) : errno;
}

int files_finish(FILE *file, const char *path, bool is_durable) {
    if (!file)
        return errno;
    int error = close_written(file, is_durable);
    if (error)
        (void)unlink(path);
    return error;
}

int files_commit(FILE *file, const char *staged, const char *place, bool is_durable) {
    int error = files_finish(file, staged, is_durable);
    if (error || rename(staged, place) == 0)
        return error;
    error = errno;
    (void)unlink(staged);
    return error;
}

void files_abandon(FILE *file, const char *path) {
    (void)fclose(file);
    (void)unlink(path);
}

int files_write(const char *path, const void *bytes, size_t length, bool is_durable) {
    FILE *file = files_create(path);
    if (file)
        (void)fwrite(bytes, 1, length, file);
    return files_finish(file, path, is_durable);
}

static void close_file(void *file) {
    (void)fclose(file);
}

void files_fail_to_read(job *job, const char *name) {
    job_fail(job, "%s: error: cannot read the file: %s", name, strerror(errno));
}

FILE *files_own(job *job, FILE *file, const char *name) {
    if (!file)
        files_fail_to_read(job, name);
    return job_own(job, close_file, file);
}

FILE *files_open(const char *path, int flags, const char *mode) {
    int descriptor = open(path, flags | O_NONBLOCK | O_CLOEXEC, DEFFILEMODE);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, mode);
    if (!file && descriptor >= 0)
        close(descriptor);
    return file;
}

static void close_folder(void *folder) {
    closedir(folder);
}

const char *const *files_list(job *job, const char *path) {
    DIR *folder = opendir(path);
    if (!folder)
        return NULL;
    job_defer(job, close_folder, folder);
    LIST(const char *) names = {0};
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            LIST_PUSH(job, names, job_format(job, "%s", entry->d_name));
    job_release(job, folder);
    LIST_PUSH(job, names, NULL);
    return names.items;
}

static void sync_at(int folder, const char *name) {
    int file = openat(folder, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return;
    (void)fsync(file);
    close(file);
}

void files_sync(const char *path) {
    sync_at(AT_FDCWD, path);
}

typedef void visitor(int folder, const char *name, const struct stat *status);

typedef struct {
    int file;
    const struct stat *status;
    visitor *visit;
} open_folder;

static void walk_entry(void *context, const char *name);

/* Visits what a folder holds and then the folder, through no link and on one device. Unlike nftw,
 * it needs no memory from the heap, so it still cleans up when there is none. */
static void walk(int parent, const char *name, const struct stat *above, visitor *visit) {
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        (above && status.st_dev != above->st_dev))
        return;
    int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int folder = S_ISDIR(status.st_mode) ? openat(parent, name, flags) : -1;
    if (folder >= 0) {
        platform_each_name(folder, walk_entry, &(open_folder){folder, &status, visit});
        close(folder);
    }
    visit(parent, name, &status);
}

static void walk_entry(void *context, const char *name) {
    const open_folder *folder = context;
    if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
        walk(folder->file, name, folder->status, folder->visit);
}

static void sync_entry(int folder, const char *name, const struct stat *status) {
    if (!S_ISLNK(status->st_mode))
        sync_at(folder, name);
}

void files_sync_tree(const char *path) {
    walk(AT_FDCWD, path, NULL, sync_entry);
}

static void remove_entry(int folder, const char *name, const struct stat *status) {
    (void)unlinkat(folder, name, S_ISDIR(status->st_mode) ? AT_REMOVEDIR : 0);
}

int files_remove_tree(const char *path) {
    walk(AT_FDCWD, path, NULL, remove_entry);
    return remove(path) == 0 || errno == ENOENT ? 0 : errno;
}
