#include "runtime/fit/destination.h"

#include "base/files.h"
#include "runtime/fit/manifest.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEAD_BYTES = 256 };
#define SUFFIX ".fit"
#define RECORD "fit.json"
#define LOCK "mcmcc-lock"
/* A replacement's folder has the first name until the old fit is deleted, and the second while its
 * files are moved up. */
#define REPLACEMENT "mcmcc-replacement"
#define ARRIVING "mcmcc-arriving"
/* The old fit's record, while the files that it lists are deleted. */
#define LEAVING "mcmcc-leaving.json"

/* All that a run writes before its first record, and last of all the record. */
static const char *const first_entries[] = {RECORD, "model", "data", "resume"};

struct destination {
    job *job;
    const char *asked; /* As the user wrote it. */
    const char *path;  /* With links followed. */
    const char *folder;
    const char *lock_path;
    int lock; /* Negative unless it is held. */
    bool is_made, is_kept;
};

static const char *inside(job *job, const char *folder, const char *name) {
    return job_format(job, "%s/%s", folder, name);
}

static bool is_real_folder(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* It needs no memory from the job, which may have run out. */
static void remove_first_entries(const char *folder) {
    for (size_t i = 0; i < COUNT_OF(first_entries); i++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s/%s", folder, first_entries[i]) < (int)sizeof path)
            files_remove_tree(path);
    }
}

static void release(void *argument) {
    destination *destination = argument;
    bool is_abandoned = !destination->is_kept && destination->folder;
    if (is_abandoned)
        remove_first_entries(destination->folder);
    if (is_abandoned && destination->folder != destination->path)
        files_remove_tree(destination->folder);
    if (destination->lock >= 0) {
        (void)unlink(destination->lock_path);
        close(destination->lock);
    }
    destination->lock = -1;
    if (destination->is_made && !destination->is_kept)
        (void)rmdir(destination->path);
}

void destination_fail(const destination *destination, int error) {
    job_fail(destination->job, "%s: error: cannot save the fit there: %s", destination->asked,
             strerror(error));
}

/* The system releases the lock of a process that dies. The holder deletes the lock file when done,
 * so a lock on a file that has since been deleted is void. Some file systems have no locks. */
static void lock(destination *destination) {
    const char *path = destination->lock_path = inside(destination->job, destination->path, LOCK);
    while (destination->lock < 0) {
        int file = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, DEFFILEMODE);
        if (file < 0)
            destination_fail(destination, errno);
        bool is_taken = flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
        struct stat held, named;
        if (!is_taken && fstat(file, &held) == 0 && stat(path, &named) == 0 &&
            held.st_ino == named.st_ino)
            destination->lock = file;
        else
            close(file);
        if (is_taken)
            job_fail(destination->job, "%s: error: another run is writing this fit",
                     destination->asked);
    }
}

static const char *const *list_entries(const destination *destination, const char *path) {
    const char *const *names = files_list(destination->job, path);
    if (!names)
        destination_fail(destination, errno);
    return names;
}

/* Empty, or left by a run that had yet to write its first record. */
static bool is_vacant(const destination *destination) {
    if (!is_real_folder(destination->path))
        return false;
    const char *const *names = list_entries(destination, destination->path);
    size_t count = 0, locks = 0, others = 0;
    for (; names[count]; count++) {
        locks += strcmp(names[count], LOCK) == 0;
        for (size_t k = 1; k < COUNT_OF(first_entries); k++)
            others += strcmp(names[count], first_entries[k]) == 0;
    }
    return count == (locks ? locks + others : 0);
}

/* Other programs may write a fit.json too, so the name alone is not enough to delete a folder. Ours
 * can be very long, and is known by its first two keys. */
static bool has_record(job *job, const char *folder) {
    char head[HEAD_BYTES] = "";
    int file = open(inside(job, folder, RECORD), O_RDONLY | O_NONBLOCK | O_CLOEXEC), end = 0;
    if (file < 0)
        return false;
    if (read(file, head, sizeof head - 1) > 0)
        (void)sscanf(head, " { \"format_version\" : %*[0-9] , \"mcmcc_version\"%n", &end);
    close(file);
    return end > 0 && is_real_folder(folder);
}

const char *destination_newest(job *job, const char *path) {
    const char *replacement = inside(job, path, REPLACEMENT),
               *arriving = inside(job, path, ARRIVING);
    return has_record(job, replacement) ? replacement : has_record(job, arriving) ? arriving : path;
}

bool destination_has_replacement(job *job, const char *path) {
    return destination_newest(job, path) != path;
}

static bool is_fit_folder(job *job, const char *path) {
    return has_record(job, path) || destination_has_replacement(job, path);
}

static void move(const destination *destination, const char *from, const char *to) {
    if (rename(from, to) != 0)
        destination_fail(destination, errno);
}

static void remove_tree(const destination *destination, const char *path) {
    int error = files_remove_tree(path);
    if (error)
        job_fail(destination->job, "%s: error: cannot remove this to make room for the fit: %s",
                 path, strerror(error));
}

static bool exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0;
}

/* The old fit's files have gone, so whatever still has the name is the user's. */
static void move_aside(const destination *destination, const char *path) {
    const char *backup = path;
    for (size_t number = 1; exists(backup); number++)
        backup = job_format(destination->job, "%s.~%zu~", path, number);
    if (backup == path)
        return;
    move(destination, path, backup);
    job_warn(destination->job, "%s%s: warning: the new fit needs this name, so your file is now %s",
             destination->asked, path + strlen(destination->path), strrchr(backup, '/') + 1);
}

/* The record is moved last, so an incomplete folder is never mistaken for a fit. */
static void merge(const destination *destination, const char *from, const char *to) {
    job *job = destination->job;
    if (!is_real_folder(from) || !is_real_folder(to)) {
        move_aside(destination, to);
        move(destination, from, to);
        return;
    }
    const char *const *names = list_entries(destination, from);
    for (int is_record = 0; is_record < 2; is_record++)
        for (size_t i = 0; names[i]; i++)
            if ((strcmp(names[i], RECORD) == 0) == is_record)
                merge(destination, inside(job, from, names[i]), inside(job, to, names[i]));
    (void)rmdir(from);
}

static void finish_arriving(const destination *destination) {
    const char *arriving = inside(destination->job, destination->path, ARRIVING);
    if (is_real_folder(arriving))
        merge(destination, arriving, destination->path);
}

/* After a kill at any point, reopening the folder and committing it again does the rest. */
static void replace(const destination *destination) {
    job *job = destination->job;
    const char *path = destination->path, *leaving = inside(job, path, LEAVING);
    if (exists(inside(job, path, RECORD)))
        move(destination, inside(job, path, RECORD), leaving);
    manifest_remove_files(job, path, manifest_read(job, leaving));
    (void)unlink(leaving);
    move(destination, inside(job, path, REPLACEMENT), inside(job, path, ARRIVING));
    finish_arriving(destination);
}

void destination_require_free(const destination *destination, const char *place) {
    job *job = destination->job;
    if (exists(inside(job, destination->path, place)) &&
        manifest_lacks_copy(manifest_read(job, inside(job, destination->path, RECORD)), place))
        job_fail(job,
                 "%s/%s: error: the new fit needs this name, and mcmcc did not write the "
                 "file\nMove it, or choose another --out.",
                 destination->asked, place);
}

/* Finishes a replacement that was interrupted after it began to delete the old fit. */
static void settle(const destination *destination) {
    job *job = destination->job;
    finish_arriving(destination);
    if (access(inside(job, destination->path, RECORD), F_OK) != 0 &&
        has_record(job, inside(job, destination->path, REPLACEMENT)))
        replace(destination);
}

static void follow_links(destination *destination) {
    destination->path = realpath(destination->asked, job_alloc(destination->job, PATH_MAX, 1));
    if (!destination->path)
        destination_fail(destination, errno);
}

/* Returns whether there is a fit to replace. */
static bool check_existing(const destination *destination, bool force) {
    job *job = destination->job;
    const char *asked = destination->asked;
    bool is_fit = is_fit_folder(job, destination->path);
    if (is_fit && !force)
        job_fail(job,
                 "%s: error: a fit is already saved there; --force replaces it\n"
                 "If it is unfinished, 'mcmcc resume %s' continues it.",
                 asked, asked);
    if (!is_fit && !is_vacant(destination))
        job_fail(job,
                 "%s: error: this exists and is not a fit folder, so it is never replaced; choose "
                 "another --out",
                 asked);
    const char *here = getcwd(job_alloc(job, PATH_MAX, 1), PATH_MAX);
    if (here && strcmp(here, destination->path) == 0)
        job_fail(job, "%s: error: the fit cannot replace the current folder; choose another --out",
                 asked);
    return is_fit;
}

/* Checks before locking, so that an unrelated folder gets no lock file, and again after, since only
 * that check is free of races. */
static void take(destination *destination, bool force) {
    follow_links(destination);
    if (!destination->is_made)
        check_existing(destination, true);
    lock(destination);
    if (!check_existing(destination, force)) {
        if (!destination->is_made)
            remove_first_entries(destination->path);
        destination->folder = destination->path;
        return;
    }
    settle(destination);
    const char *folder = inside(destination->job, destination->path, REPLACEMENT);
    if (is_real_folder(folder))
        remove_first_entries(folder);
    remove_tree(destination, folder);
    if (mkdir(folder, ACCESSPERMS) != 0)
        destination_fail(destination, errno);
    destination->folder = folder;
}

static destination *destination_at(job *job, const char *path) {
    char *asked = job_format(job, "%s", path);
    for (size_t length = strlen(asked); length > 1 && asked[length - 1] == '/';)
        asked[--length] = '\0';
    destination *made = JOB_NEW(job, destination);
    *made = (destination){job, asked, asked, .lock = -1};
    job_defer(job, release, made);
    return made;
}

destination *destination_new(job *job, const char *path, const char *name, bool force) {
    destination *made = destination_at(job, path ? path : job_format(job, "%s" SUFFIX, name));
    for (size_t number = 2; !(made->is_made = mkdir(made->asked, ACCESSPERMS) == 0); number++) {
        if (errno == ENOENT)
            job_fail(job, "%s: error: cannot save the fit there: the folder %s does not exist",
                     made->asked, dirname(job_format(job, "%s", made->asked)));
        if (errno != EEXIST)
            destination_fail(made, errno);
        if (path || force)
            break;
        made->path = made->asked = job_format(job, "%s-%zu" SUFFIX, name, number);
    }
    take(made, force);
    return made;
}

destination *destination_reopen(job *job, const char *path) {
    destination *found = destination_at(job, path);
    found->is_kept = true;
    if (access(path, F_OK) != 0)
        job_fail(job, "%s: error: cannot open the fit: %s", path, strerror(errno));
    follow_links(found);
    if (!is_fit_folder(job, found->path))
        job_fail(job, "%s: error: %s", path,
                 is_vacant(found) ? "no fit has begun there; run 'mcmcc fit' again"
                                  : "this is not a folder that 'mcmcc fit' wrote");
    lock(found);
    settle(found);
    const char *replacement = inside(job, found->path, REPLACEMENT);
    found->folder = has_record(job, replacement) ? replacement : found->path;
    if (found->folder != replacement)
        files_remove_tree(replacement);
    return found;
}

const char *destination_folder(const destination *destination) {
    return destination->folder;
}

const char *destination_name(const destination *destination) {
    return destination->asked;
}

void destination_keep(destination *destination) {
    destination->is_kept = true;
}

void destination_commit(destination *destination) {
    destination->is_kept = true;
    if (destination->folder != destination->path)
        replace(destination);
    destination->folder = destination->path;
    release(destination);
}
