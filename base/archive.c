#include "base/archive.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are stored as they are held");

void archive_require(const archive *archive, bool holds) {
    if (!archive->is_loading || holds)
        return;
    if (archive->damage)
        job_fail(archive->job, "%s", archive->damage);
    job_fail(archive->job, "%s: error: this is damaged, or belongs to another fit", archive->name);
}

/* A failed write is found afterwards, from the stream's error flag. */
static void put(archive *archive, const void *bytes, size_t size) {
    if (archive->file)
        (void)fwrite(bytes, 1, size, archive->file);
    if (archive->file || archive->is_measuring)
        return;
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

const void *archive_in_place(archive *archive, const void *items, size_t count, size_t size) {
    if (!archive->is_loading) {
        transfer(archive, (void *)items, count * size);
        return items;
    }
    archive_require(archive, count <= (archive->end - archive->position) / size);
    archive->position += count * size;
    return archive->bytes + archive->position - count * size;
}

void archive_bits(archive *archive, uint64_t *values, size_t count) {
    transfer(archive, values, count * ARCHIVE_WORD);
}

void archive_reals(archive *archive, double *values, size_t count) {
    transfer(archive, values, count * ARCHIVE_WORD);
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

/* An all-zero generator state stays zero, and rejection sampling would never end. */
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
                          (archive->end - archive->position) / ARCHIVE_WORD / MAX(item_values, 1));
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

const char *archive_name(archive *archive, const char *name) {
    name = archive_string(archive, name);
    archive_require(archive, name != NULL);
    return name;
}

const char *const *archive_strings(archive *archive, const char *const *strings, size_t count,
                                   archive_text *each) {
    const char **loaded = archive->is_loading ? JOB_ARRAY(archive->job, const char *, count) : NULL;
    for (size_t i = 0; i < count; i++) {
        if (loaded)
            loaded[i] = each(archive, NULL);
        else
            each(archive, strings[i]);
    }
    return loaded ? loaded : strings;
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
