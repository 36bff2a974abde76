/* An archive as a whole file, which ends with a checksum. */
#include "base/archive.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <xxhash.h>

enum { PIECE_BYTES = 32 * 1024 };

/* The checksum of the first `size` bytes. It leaves the file positioned after them. */
static uint64_t checksum(FILE *file, size_t size) {
    char piece[PIECE_BYTES];
    uint64_t hash = 0;
    (void)fseeko(file, 0, SEEK_SET);
    for (size_t got; size > 0 && (got = fread(piece, 1, MIN(size, sizeof piece), file));
         size -= got)
        hash = XXH3_64bits_withSeed(piece, got, hash);
    return hash;
}

bool archive_seal(FILE *file) {
    if (fflush(file) != 0 || ferror(file))
        return false;
    uint64_t hash = checksum(file, SIZE_MAX);
    return fwrite(&hash, sizeof hash, 1, file) == 1 && fflush(file) == 0 && !ferror(file);
}

typedef struct {
    archive archive;
    archive_body *body;
    void *context;
} file_task;

static void run_body(void *argument) {
    file_task *task = argument;
    task->body(&task->archive, task->context);
}

int archive_save(job *job, const char *path, bool is_durable, archive_body *body, void *context) {
    const char *staged = job_format(job, "%s.new", path);
    FILE *file = files_create(staged);
    if (!file)
        return errno;
    bool has_run = job_run(job, run_body, &(file_task){{job, .file = file}, body, context});
    if (has_run && archive_seal(file))
        return files_commit(file, staged, path, is_durable);
    int error = errno ? errno : EIO;
    files_abandon(file, staged);
    if (!has_run)
        job_fail(job, "%s", job_error(job));
    return error;
}

void archive_load(job *job, const char *path, archive_body *body, void *context) {
    FILE *file = files_own(job, files_open(path, O_RDONLY, "r"), path);
    archive in = {job, true, path, .file = file};
    struct stat status;
    archive_require(&in, fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode) &&
                             status.st_size >= ARCHIVE_WORD);
    in.end = (size_t)status.st_size - ARCHIVE_WORD;
    uint64_t found = checksum(file, in.end), stored;
    archive_require(&in, fread(&stored, sizeof stored, 1, file) == 1 && stored == found &&
                             fseeko(file, 0, SEEK_SET) == 0);
    body(&in, context);
    job_release(job, file);
}
