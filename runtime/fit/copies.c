#include "runtime/fit/copies.h"

#include "base/files.h"
#include "base/path.h"
#include "base/platform/platform.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { MOST_HELD_BYTES = 4 << 20 };

/* With no "." or ".." left. Links are not followed, because an include names the link. */
static char *absolute_path(job *job, const char *path) {
    const char *here = *path == '/' ? "" : getcwd(job_alloc(job, PATH_MAX, 1), PATH_MAX);
    if (!here)
        job_fail(job, "error: cannot find the current folder: %s", strerror(errno));
    char *parts = job_format(job, "%s/%s", here, path);
    char *absolute = job_alloc(job, strlen(parts) + 1, 1), *end = absolute;
    for (const char *part; (part = strsep(&parts, "/"));) {
        if (strcmp(part, "..") == 0)
            end = end > absolute ? strrchr(absolute, '/') : end;
        else if (*part && strcmp(part, ".") != 0)
            end = stpcpy(stpcpy(end, "/"), part);
        *end = '\0';
    }
    return absolute;
}

static bool has_copy(const folder_copies *copies, const char *path) {
    for (size_t i = 0; i < copies->count; i++)
        if (strcmp(copies->items[i].path, path) == 0)
            return true;
    return false;
}

/* The length of the deepest folder that holds them all. */
static size_t common_folder(name_list paths) {
    size_t common = SIZE_MAX;
    for (size_t s = 0; s < paths.count; s++) {
        size_t slash = 0;
        for (size_t i = 0; paths.items[s][i] && paths.items[s][i] == paths.items[0][i]; i++)
            slash = paths.items[s][i] == '/' ? i : slash;
        common = MIN(common, slash);
    }
    return common;
}

const char *folder_add_model(job *job, folder_copies *copies, const source *const *sources,
                             size_t count, name_list *include_places) {
    name_list paths = {0};
    for (size_t s = 0; s < count; s++)
        LIST_PUSH(job, paths, absolute_path(job, sources[s]->path));
    const include_search *search = count > 1 ? sources[0]->search : NULL;
    for (size_t i = 0; search && search->folders[i]; i++)
        text_push(job, &paths, "%s/", absolute_path(job, search->folders[i]));
    size_t common = common_folder(paths), first = copies->count;
    for (size_t s = 0; s < paths.count; s++) {
        const char *place = job_format(job, "model%s", paths.items[s] + common);
        if (s >= count)
            LIST_PUSH(job, *include_places, place);
        else if (!has_copy(copies, place))
            LIST_PUSH(job, *copies, (folder_copy){.path = place, .source = sources[s]});
    }
    return copies->items[first].path;
}

static const char *free_data_place(job *job, const folder_copies *copies, const char *path) {
    const char *place = job_format(job, "data/%s", path_name(path));
    for (size_t number = 2; has_copy(copies, place); number++)
        place = job_format(job, "data/%zu-%s", number, path_name(path));
    return place;
}

const char *folder_add_frame(job *job, folder_copies *copies, const source *packed) {
    const char *place = free_data_place(job, copies, packed->path);
    LIST_PUSH(job, *copies, (folder_copy){.path = place, .source = packed});
    return place;
}

const char *folder_add_data(job *job, folder_copies *copies, const char *path, FILE *file) {
    const char *place = free_data_place(job, copies, path);
    folder_copy copy = {.path = place, .file = fileno(file)};
    bool is_read = fflush(file) == 0 && fstat(copy.file, &copy.status) == 0;
    size_t length = (size_t)copy.status.st_size;
    if (is_read && length <= MOST_HELD_BYTES) {
        char *text = JOB_BLOCK(job, char, length + 1);
        is_read = pread(copy.file, text, length, 0) == (ssize_t)length;
        copy.source = job_copy(job, &(source){.text = text, .length = length}, 1, sizeof(source));
    }
    if (!is_read)
        files_fail_to_read(job, path);
    LIST_PUSH(job, *copies, copy);
    return place;
}

static bool is_unchanged(const folder_copy *copy) {
    struct stat now;
    if (fstat(copy->file, &now) != 0 || now.st_size != copy->status.st_size)
        return false;
    struct timespec first = platform_modified_time(&copy->status),
                    last = platform_modified_time(&now);
    return first.tv_sec == last.tv_sec && first.tv_nsec == last.tv_nsec;
}

static int write_open_file(const folder_copy *copy, const char *path) {
    FILE *file = files_create(path);
    int error = file ? platform_copy_file(copy->file, fileno(file)) : 0;
    if (!error)
        return files_finish(file, path, false);
    files_abandon(file, path);
    return error;
}

void folder_write_copy(job *job, const destination *destination, const folder_copy *copy) {
    const char *folder = destination_folder(destination);
    char *path = job_format(job, "%s/%s", folder, copy->path);
    for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(path, ACCESSPERMS) != 0 && errno != EEXIST)
            destination_fail(destination, errno);
    }
    const source *held = copy->source;
    int error =
        held ? files_write(path, held->text, held->length, false) : write_open_file(copy, path);
    if (error)
        destination_fail(destination, error);
    if (!held && !is_unchanged(copy))
        job_fail(job,
                 "%s: error: the file has changed since it was read, so the fit cannot hold it",
                 path_name(copy->path));
}
