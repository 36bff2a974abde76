#include "runtime/netcdf/parcel.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void unmap(parcel_mapping *mapping) {
    if (mapping->bytes)
        munmap(mapping->bytes, mapping->length);
    *mapping = (parcel_mapping){0};
}

void parcel_close(parcel *parcel) {
    unmap(&parcel->own);
    unmap(&parcel->source);
    if (parcel->file)
        (void)fclose(parcel->file);
    parcel->file = NULL;
}

static void release(void *argument) {
    parcel_close(argument);
}

static _Noreturn void fail(const parcel *parcel) {
    job_fail(parcel->job, "error: cannot hold the arrays in memory: %s", strerror(errno));
}

parcel *parcel_new(job *job, int descriptor) {
    parcel *made = JOB_NEW(job, parcel);
    made->job = job;
    job_defer(job, release, made);
    made->file = descriptor < 0 ? NULL : fdopen(descriptor, "r+");
    if (!made->file)
        fail(made);
    return made;
}

size_t parcel_array_size(const mc_array *array) {
    size_t size = 1;
    for (size_t d = 0; d < array->rank; d++)
        if (__builtin_mul_overflow(size, array->dimensions[d].size, &size))
            return SIZE_MAX;
    return size;
}

static size_t page_after(size_t offset) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return (offset + page - 1) / page * page;
}

/* Has no bytes if that fails. */
static parcel_mapping map(int file, size_t offset, size_t length, int protection) {
    void *bytes = mmap(NULL, length, protection, MAP_SHARED, file, (off_t)offset);
    return bytes == MAP_FAILED ? (parcel_mapping){0} : (parcel_mapping){bytes, length};
}

static void put_count(parcel *parcel, size_t count) {
    (void)fwrite(&count, sizeof count, 1, parcel->file);
}

static void put_string(parcel *parcel, const char *string) {
    (void)fwrite(string, 1, strlen(string) + 1, parcel->file);
}

static void put_description(parcel *parcel, const mc_array *array, size_t source_offset) {
    put_string(parcel, array->group);
    put_string(parcel, array->name);
    put_count(parcel, array->type);
    put_count(parcel, array->rank);
    for (const mc_dimension *d = array->dimensions; d < array->dimensions + array->rank; d++) {
        put_string(parcel, d->name);
        put_count(parcel, d->size);
        put_count(parcel, d->labels != NULL);
        for (size_t i = 0; d->labels && i < d->size; i++)
            put_string(parcel, d->labels[i]);
    }
    put_count(parcel, source_offset);
}

void parcel_refer(parcel *parcel, const mc_array *array, size_t offset) {
    put_description(parcel, array, offset);
    if (fflush(parcel->file) != 0 || ferror(parcel->file))
        fail(parcel);
}

double *parcel_add(parcel *parcel, const mc_array *array) {
    unmap(&parcel->own);
    put_description(parcel, array, 0);
    size_t start = page_after((size_t)ftello(parcel->file));
    size_t bytes = parcel_array_size(array) * sizeof(double);
    if (fseeko(parcel->file, (off_t)(start + bytes), SEEK_SET) != 0 || ferror(parcel->file) ||
        ftruncate(fileno(parcel->file), (off_t)(start + bytes)) != 0)
        fail(parcel);
    parcel->own = map(fileno(parcel->file), start, MAX(bytes, 1), PROT_READ | PROT_WRITE);
    if (!parcel->own.bytes)
        fail(parcel);
    return parcel->own.bytes;
}

/* The writer may have read a damaged file, so nothing in a parcel is taken on trust. */
typedef struct {
    job *job;
    const char *bytes;
    size_t offset, length;
} cursor;

static void require(const cursor *cursor, bool holds) {
    if (!holds)
        job_fail(cursor->job, "error: the arrays from the NetCDF file are damaged");
}

static const char *take(cursor *cursor, size_t count, size_t size) {
    require(cursor,
            cursor->offset <= cursor->length && count <= (cursor->length - cursor->offset) / size);
    cursor->offset += count * size;
    return cursor->bytes + cursor->offset - count * size;
}

static size_t take_count(cursor *cursor, size_t most) {
    size_t count;
    memcpy(&count, take(cursor, 1, sizeof count), sizeof count);
    require(cursor, count <= most);
    return count;
}

static const char *take_string(cursor *cursor) {
    size_t length = strnlen(cursor->bytes + cursor->offset, cursor->length - cursor->offset);
    return job_string(cursor->job, take(cursor, length + 1, 1), length);
}

static mc_dimension take_dimension(cursor *cursor) {
    mc_dimension dimension = {.name = take_string(cursor)};
    dimension.size = take_count(cursor, SIZE_MAX);
    if (!take_count(cursor, 1))
        return dimension;
    require(cursor, dimension.size <= cursor->length);
    const char **labels = JOB_ARRAY(cursor->job, const char *, dimension.size);
    for (size_t i = 0; i < dimension.size; i++)
        labels[i] = take_string(cursor);
    dimension.labels = labels;
    return dimension;
}

static const double *take_from_source(parcel *parcel, size_t offset, size_t count) {
    if (!parcel->source.bytes && parcel->source_path) {
        int file = open(parcel->source_path, O_RDONLY | O_CLOEXEC);
        parcel->source = map(file, 0, (size_t)lseek(file, 0, SEEK_END), PROT_READ);
        if (file >= 0)
            close(file);
        if (!parcel->source.bytes)
            fail(parcel);
    }
    cursor source = {parcel->job, parcel->source.bytes, offset, parcel->source.length};
    require(&source, offset % sizeof(double) == 0);
    return (const void *)take(&source, count, sizeof(double));
}

static parcel_array take_array(parcel *parcel, cursor *cursor) {
    mc_array array = {.group = take_string(cursor)};
    array.name = take_string(cursor);
    array.type = (mc_value_type)take_count(cursor, MC_VALUE_BOOLEAN);
    array.rank = take_count(cursor, PARCEL_MAX_RANK);
    mc_dimension *dimensions = JOB_ARRAY(cursor->job, mc_dimension, array.rank);
    for (size_t d = 0; d < array.rank; d++)
        dimensions[d] = take_dimension(cursor);
    array.dimensions = dimensions;
    size_t offset = take_count(cursor, SIZE_MAX);
    if (offset)
        return (parcel_array){array, take_from_source(parcel, offset, parcel_array_size(&array))};
    cursor->offset = page_after(cursor->offset);
    const void *values = take(cursor, parcel_array_size(&array), sizeof(double));
    return (parcel_array){array, values};
}

parcel_contents parcel_unpack(parcel *parcel) {
    parcel_contents contents = {0};
    struct stat status;
    if (fstat(fileno(parcel->file), &status) != 0)
        fail(parcel);
    if (status.st_size == 0)
        return contents;
    unmap(&parcel->own);
    parcel->own = map(fileno(parcel->file), 0, (size_t)status.st_size, PROT_READ);
    if (!parcel->own.bytes)
        fail(parcel);
    cursor cursor = {parcel->job, parcel->own.bytes, 0, parcel->own.length};
    while (cursor.offset < cursor.length)
        LIST_PUSH(parcel->job, contents, take_array(parcel, &cursor));
    return contents;
}
