#include "runtime/archive.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <xxhash.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are stored as they are held");

enum { VALUE_BYTES = 8, PIECE_BYTES = 32 * 1024 };

void archive_require(const archive *archive, bool holds) {
    if (archive->is_loading && !holds)
        job_fail(archive->job, "%s: error: this is damaged, or belongs to another fit",
                 archive->name);
}

/* A failed write is found afterwards, from the stream's error flag. */
static void put(archive *archive, const void *bytes, size_t size) {
    if (archive->file) {
        (void)fwrite(bytes, 1, size, archive->file);
        return;
    }
    if (archive->position + size > archive->end) {
        archive->end = 2 * (archive->position + size);
        archive->bytes = job_block_resize(archive->job, archive->bytes, archive->end, 1);
    }
    memcpy(archive->bytes + archive->position, bytes, size);
}

static void get(archive *archive, void *bytes, size_t size) {
    archive_require(archive, size <= archive->end - archive->position);
    if (archive->file)
        archive_require(archive, fread(bytes, 1, size, archive->file) == size);
    else
        memcpy(bytes, archive->bytes + archive->position, size);
}

static void transfer(archive *archive, void *bytes, size_t size) {
    if (size > 0 && archive->is_loading)
        get(archive, bytes, size);
    else if (size > 0)
        put(archive, bytes, size);
    archive->position += size;
}

void archive_bits(archive *archive, uint64_t *values, size_t count) {
    transfer(archive, values, count * VALUE_BYTES);
}

void archive_reals(archive *archive, double *values, size_t count) {
    transfer(archive, values, count * VALUE_BYTES);
}

void archive_real(archive *archive, double *value) {
    archive_reals(archive, value, 1);
}

void archive_real_within(archive *archive, double *value, double least, double most) {
    archive_real(archive, value);
    archive_require(archive, *value >= least && *value <= most);
}

uint64_t archive_number(archive *archive, uint64_t value, uint64_t most) {
    archive_bits(archive, &value, 1);
    archive_require(archive, value <= most);
    return value;
}

/* A stream of zeros would stay so, and a draw by rejection would never end. */
void archive_stream(archive *archive, random_stream *stream) {
    uint64_t *state = stream->state;
    archive_bits(archive, state, COUNT_OF(stream->state));
    archive_require(archive, (state[0] | state[1] | state[2] | state[3]) != 0);
}

void archive_flag(archive *archive, bool *value) {
    ARCHIVE_COUNT(archive, *value, 1);
}

size_t archive_length(archive *archive, size_t length, size_t item_values) {
    return archive_number(archive, length,
                          (archive->end - archive->position) / VALUE_BYTES / MAX(item_values, 1));
}

void archive_place(archive *archive, size_t *place, size_t count) {
    *place = archive_number(archive, *place, count);
    archive_require(archive, *place < count);
}

const char *archive_string(archive *archive, const char *string) {
    size_t size =
        archive_number(archive, string ? strlen(string) + 1 : 0, archive->end - archive->position);
    if (size == 0)
        return NULL;
    char *characters = archive->is_loading ? job_alloc(archive->job, size, 1) : (char *)string;
    transfer(archive, characters, size - 1);
    return characters;
}

void archive_skip_retired(archive *archive, size_t count) {
    for (size_t i = 0; archive->is_first_format && i < count; i++)
        archive_number(archive, 0, UINT64_MAX);
}

void archive_share(archive *archive, const void *object) {
    LIST_PUSH(archive->job, archive->shared, object);
}

bool archive_reference(archive *archive, const void **object) {
    if (!archive_number(archive, *object != NULL, 1)) {
        *object = NULL;
        return false;
    }
    size_t index = 0, count = archive->shared.count;
    while (index < count && archive->shared.items[index] != *object)
        index++;
    ARCHIVE_COUNT(archive, index, count);
    if (index < count)
        *object = archive->shared.items[index];
    return index == count;
}

char *archive_pack(job *job, archive_body *body, void *context, size_t *size) {
    archive packed = {.job = job};
    body(&packed, context);
    *size = packed.position;
    return packed.bytes;
}

void archive_unpack(job *job, archive_body *body, void *context, const char *bytes, size_t size) {
    body(&(archive){job, true, "a chain's state", .bytes = (char *)bytes, .end = size}, context);
}

/* Of the first bytes of the file, which it leaves at their end. */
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

static void check_and_load(void *argument) {
    archive *archive = &((file_task *)argument)->archive;
    struct stat status;
    archive_require(archive, fstat(fileno(archive->file), &status) == 0 &&
                                 S_ISREG(status.st_mode) && status.st_size >= VALUE_BYTES);
    archive->end = (size_t)status.st_size - VALUE_BYTES;
    uint64_t found = checksum(archive->file, archive->end), stored;
    archive_require(archive, fread(&stored, sizeof stored, 1, archive->file) == 1 &&
                                 stored == found && fseeko(archive->file, 0, SEEK_SET) == 0);
    run_body(argument);
}

void archive_load(job *job, const char *path, archive_body *body, void *context) {
    /* Opening a named pipe would otherwise wait for ever. */
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "r");
    if (!file) {
        int error = errno;
        if (descriptor >= 0)
            close(descriptor);
        job_fail(job, "%s: error: cannot read the file: %s", path, strerror(error));
    }
    bool has_run =
        job_run(job, check_and_load, &(file_task){{job, true, path, .file = file}, body, context});
    (void)fclose(file);
    if (!has_run)
        job_fail(job, "%s", job_error(job));
}
