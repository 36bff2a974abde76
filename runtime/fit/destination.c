#include "runtime/fit/destination.h"

#include "runtime/document.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OPEN_FOLDERS = 16 };
#define SUFFIX ".fit"

struct destination {
    job *job;
    const char *asked; /* As the user wrote it. */
    const char *path;  /* With links followed. */
    bool is_named, force;
    char *hidden; /* NULL when there is nothing to remove. */
};

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    (void)remove(path);
    return 0;
}

static void remove_hidden(void *argument) {
    destination *destination = argument;
    if (destination->hidden && rmdir(destination->hidden) != 0)
        nftw(destination->hidden, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    destination->hidden = NULL;
}

void destination_fail(const destination *destination, int error) {
    job_fail(destination->job, "%s: error: cannot save the fit there: %s", destination->asked,
             strerror(error));
}

static void make_hidden(destination *destination) {
    job *job = destination->job;
    char *parent = dirname(job_format(job, "%s", destination->path));
    destination->hidden = mkdtemp(job_format(job, "%s/.mcmcc-XXXXXX", parent));
    if (!destination->hidden && errno == ENOENT)
        job_fail(job, "%s: error: cannot save the fit there: the folder %s does not exist",
                 destination->asked, parent);
    if (!destination->hidden)
        destination_fail(destination, errno);
}

static bool is_empty_folder(const char *path) {
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    size_t count = 0;
    for (const struct dirent *entry; count == 0 && (entry = readdir(folder));)
        count += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    closedir(folder);
    return count == 0;
}

/* Other programs may write a fit.json too, so the name alone is not enough to delete a folder. */
static bool is_fit_folder(job *job, const char *path) {
    json_object *record = json_object_from_file(job_format(job, "%s/fit.json", path));
    bool is_ours = document_member(record, "mcmcc_version") != NULL;
    json_object_put(record);
    return is_ours;
}

static void check_existing(destination *destination) {
    job *job = destination->job;
    const char *asked = destination->asked;
    char *real = realpath(asked, job_alloc(job, PATH_MAX, 1));
    if (!real)
        destination_fail(destination, errno);
    destination->path = real;
    bool is_fit = is_fit_folder(job, real);
    if (is_fit && !destination->force)
        job_fail(job, "%s: error: a fit is already saved there; --force replaces it", asked);
    if (!is_fit && !is_empty_folder(real))
        job_fail(job,
                 "%s: error: this exists and is not a fit folder, so it is never replaced; choose "
                 "another --out",
                 asked);
    const char *here = getcwd(job_alloc(job, PATH_MAX, 1), PATH_MAX);
    if (here && strcmp(here, real) == 0)
        job_fail(job, "%s: error: the fit cannot replace the current folder; choose another --out",
                 asked);
}

destination *destination_new(job *job, const char *path, const char *name, bool force) {
    char *asked = path ? job_format(job, "%s", path) : job_format(job, "%s" SUFFIX, name);
    for (size_t length = strlen(asked); length > 1 && asked[length - 1] == '/';)
        asked[--length] = '\0';
    destination *made = JOB_NEW(job, destination);
    *made = (destination){job, asked, asked, path != NULL, force, NULL};
    job_defer(job, remove_hidden, made);
    struct stat status;
    if (lstat(asked, &status) == 0) {
        if (path || force)
            check_existing(made);
    } else if (errno != ENOENT) {
        destination_fail(made, errno);
    }
    make_hidden(made);
    remove_hidden(made);
    return made;
}

static const char *staged_path(const destination *destination) {
    return job_format(destination->job, "%s/new", destination->hidden);
}

const char *destination_stage(destination *destination) {
    make_hidden(destination);
    const char *staged = staged_path(destination);
    if (mkdir(staged, ACCESSPERMS) != 0)
        destination_fail(destination, errno);
    return staged;
}

/* Renaming a folder replaces nothing but an empty folder, so two runs cannot share a place. */
static bool move_if_free(const destination *destination, const char *staged, const char *path) {
    if (rename(staged, path) == 0)
        return true;
    if (errno != EEXIST && errno != ENOTEMPTY && errno != ENOTDIR)
        destination_fail(destination, errno);
    return false;
}

static bool replace(destination *destination, const char *staged) {
    const char *old = job_format(destination->job, "%s/old", destination->hidden);
    if (rename(destination->path, old) != 0)
        return false;
    if (rename(staged, destination->path) == 0)
        return true;
    (void)rename(old, destination->path);
    return false;
}

static const char *move_to_numbered(const destination *destination, const char *staged) {
    const char *asked = destination->path, *dot = strrchr(asked, '.');
    const char *suffix = dot && strcmp(dot, SUFFIX) == 0 ? SUFFIX : "";
    int stem = (int)(strlen(asked) - strlen(suffix));
    for (size_t number = 2;; number++) {
        const char *path = job_format(destination->job, "%.*s-%zu%s", stem, asked, number, suffix);
        if (move_if_free(destination, staged, path))
            return path;
    }
}

const char *destination_commit(destination *destination) {
    job *job = destination->job;
    const char *staged = staged_path(destination), *path = destination->asked;
    bool is_moved = move_if_free(destination, staged, destination->path) ||
                    (destination->force && is_fit_folder(job, destination->path) &&
                     replace(destination, staged));
    if (!is_moved)
        path = move_to_numbered(destination, staged);
    if (!is_moved && (destination->is_named || destination->force))
        job_warn(job,
                 "%s: warning: this place was not free when the fit ended, so the fit is in %s",
                 destination->asked, path);
    remove_hidden(destination);
    return path;
}
