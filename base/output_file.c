#include "base/output_file.h"

#include "base/files.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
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
    const char *staged;
    FILE *stream; /* NULL when there is nothing to remove. */
    mode_t denied;
};

static void discard(void *argument) {
    output_file *file = argument;
    if (file->stream)
        files_abandon(file->stream, file->staged);
    file->stream = NULL;
}

void output_file_fail(const output_file *file, const char *cause) {
    job_fail(file->job, "%s: error: cannot write the result there: %s", file->asked, cause);
}

/* Unlike mkstemp, this gives the permissions of any other new file, less those that are denied. */
const char *output_file_staged(output_file *file) {
    job *job = file->job;
    for (size_t number = 0; !file->stream; number++) {
        const char *parent = dirname(job_format(job, "%s", file->path));
        const char *path = job_format(job, "%s/.mcmcc-%d-%zu", parent, (int)getpid(), number);
        int made = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE & ~file->denied);
        file->stream = made < 0 ? NULL : fdopen(made, "w");
        if (made >= 0 && !file->stream) {
            close(made);
            (void)unlink(path);
            job_require_memory(job, false);
        }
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

output_file *output_file_new(job *job, const char *path, const char *default_name, bool force,
                             privacy inputs) {
    output_file *file = JOB_NEW(job, output_file);
    const char *asked = job_format(job, "%s", path ? path : default_name);
    *file = (output_file){job, asked, asked, path != NULL, force, NULL, NULL, 0};
    job_defer(job, discard, file);
    struct stat status;
    if (lstat(asked, &status) == 0) {
        if (path || force)
            check_existing(file);
    } else if (errno != ENOENT || !*asked) {
        output_file_fail(file, strerror(errno));
    }
    /* A trial shows that the place can be written, and which group a new file gets there. */
    file->denied = privacy_denied(inputs, output_file_staged(file));
    discard(file);
    return file;
}

void output_file_write(output_file *file, const void *bytes, size_t length) {
    output_file_staged(file);
    if (fwrite(bytes, 1, length, file->stream) != length)
        output_file_fail(file, strerror(errno));
}

/* Creating the name first settles a race between two runs, on any file system. */
static bool claim(const output_file *file, const char *path) {
    int made = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
    if (made < 0 && errno != EEXIST)
        output_file_fail(file, strerror(errno));
    if (made >= 0)
        close(made);
    return made >= 0;
}

static const char *claim_free_name(const output_file *file) {
    const char *path = file->asked, *ending = strrchr(path, '.');
    int stem = (int)(ending ? (size_t)(ending - path) : strlen(path));
    for (size_t number = 2; !claim(file, path); number++) {
        if (file->is_named)
            output_file_fail(file, TAKEN);
        path = job_format(file->job, "%.*s-%zu%s", stem, file->asked, number, file->asked + stem);
    }
    return path;
}

/* A new file reaches the disk before the old one goes, and is no more public than that was. */
const char *output_file_commit(output_file *file) {
    output_file_staged(file);
    if (fflush(file->stream) != 0)
        output_file_fail(file, strerror(errno));
    struct stat old;
    bool replaces = file->force && stat(file->path, &old) == 0;
    if (replaces)
        (void)fchmod(fileno(file->stream), old.st_mode & ACCESSPERMS & ~file->denied);
    const char *place = file->force ? file->path : claim_free_name(file);
    int error = files_commit(file->stream, file->staged, place, replaces);
    file->stream = NULL;
    if (error && !file->force)
        (void)unlink(place);
    if (error)
        output_file_fail(file, strerror(error));
    return file->force ? file->asked : place;
}

const char *output_file_name_after(job *job, const char *path, const char *ending) {
    const char *stem = path_stem(job, path);
    return job_format(job, "%s%s", stem[strspn(stem, "./")] ? stem : "fit", ending);
}
