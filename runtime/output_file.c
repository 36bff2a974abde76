#include "runtime/output_file.h"

#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TAKEN "it exists; --force replaces it"

struct output_file {
    job *job;
    const char *asked; /* As the user wrote it. */
    const char *path;  /* With links followed. */
    bool is_named, force;
    const char *staged; /* NULL when there is nothing to remove. */
    FILE *stream;
};

static void discard(void *argument) {
    output_file *file = argument;
    if (file->stream)
        (void)fclose(file->stream);
    if (file->staged)
        (void)unlink(file->staged);
    file->stream = NULL;
    file->staged = NULL;
}

void output_file_fail(const output_file *file, const char *cause) {
    job_fail(file->job, "%s: error: cannot write the result there: %s", file->asked, cause);
}

/* Unlike mkstemp, this gives the permissions of any other new file. */
const char *output_file_staged(output_file *file) {
    job *job = file->job;
    for (size_t number = 0; !file->staged; number++) {
        const char *parent = dirname(job_format(job, "%s", file->path));
        const char *path = job_format(job, "%s/.mcmcc-%d-%zu", parent, (int)getpid(), number);
        file->stream = fopen(path, "wxe");
        if (file->stream)
            file->staged = path;
        else if (errno == ENOENT)
            output_file_fail(file, job_format(job, "the folder %s does not exist", parent));
        else if (errno != EEXIST)
            output_file_fail(file, strerror(errno));
    }
    return file->staged;
}

static void check_existing(output_file *file) {
    struct stat status;
    file->path = realpath(file->asked, job_alloc(file->job, PATH_MAX, 1));
    if (!file->path || stat(file->path, &status) != 0 || !S_ISREG(status.st_mode))
        output_file_fail(file, "it exists and is not a plain file, so it is never replaced");
    if (!file->force)
        output_file_fail(file, TAKEN);
    if (access(file->path, W_OK) != 0)
        output_file_fail(file, strerror(errno));
}

output_file *output_file_new(job *job, const char *path, const char *default_name, bool force) {
    output_file *file = JOB_NEW(job, output_file);
    const char *asked = job_format(job, "%s", path ? path : default_name);
    *file = (output_file){job, asked, asked, path != NULL, force, NULL, NULL};
    job_defer(job, discard, file);
    struct stat status;
    if (lstat(asked, &status) == 0) {
        if (path || force)
            check_existing(file);
    } else if (errno != ENOENT || !*asked) {
        output_file_fail(file, strerror(errno));
    }
    output_file_staged(file);
    discard(file);
    return file;
}

void output_file_write(output_file *file, const void *bytes, size_t length) {
    output_file_staged(file);
    if (fwrite(bytes, 1, length, file->stream) != length)
        output_file_fail(file, strerror(errno));
}

/* Creating the name first settles a race between two runs, on any file system. */
static bool move_if_free(const output_file *file, const char *path) {
    int claim = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
    if (claim < 0 && errno == EEXIST)
        return false;
    if (claim >= 0 && close(claim) == 0 && rename(file->staged, path) == 0)
        return true;
    int error = errno;
    if (claim >= 0)
        (void)unlink(path);
    output_file_fail(file, strerror(error));
}

static const char *move_to_numbered(const output_file *file) {
    const char *ending = strrchr(file->asked, '.');
    int stem = (int)(ending ? (size_t)(ending - file->asked) : strlen(file->asked));
    for (size_t number = 2;; number++) {
        const char *path =
            job_format(file->job, "%.*s-%zu%s", stem, file->asked, number, file->asked + stem);
        if (move_if_free(file, path))
            return path;
    }
}

/* The new file reaches the disk before the old one goes, and is no more public than that was. */
static bool prepare_to_replace(const output_file *file) {
    struct stat old;
    if (stat(file->path, &old) != 0)
        return true;
    (void)fchmod(fileno(file->stream), old.st_mode & ACCESSPERMS);
    return fsync(fileno(file->stream)) == 0;
}

const char *output_file_commit(output_file *file) {
    output_file_staged(file);
    if (fflush(file->stream) != 0 || (file->force && !prepare_to_replace(file)))
        output_file_fail(file, strerror(errno));
    bool is_closed = fclose(file->stream) == 0;
    file->stream = NULL;
    if (!is_closed || (file->force && rename(file->staged, file->path) != 0))
        output_file_fail(file, strerror(errno));
    const char *path = file->asked;
    if (!file->force && !move_if_free(file, file->path)) {
        if (file->is_named)
            output_file_fail(file, TAKEN);
        path = move_to_numbered(file);
    }
    file->staged = NULL;
    return path;
}

const char *output_file_name_after(job *job, const char *path, const char *ending) {
    const char *stem = path_stem(job, path);
    return job_format(job, "%s%s", stem[strspn(stem, "./")] ? stem : "fit", ending);
}
