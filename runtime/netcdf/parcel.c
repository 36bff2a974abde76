#include "runtime/netcdf/parcel.h"

#include "base/archive.h"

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

static void release(void *resource) {
    parcel *parcel = resource;
    unmap(&parcel->own);
    unmap(&parcel->source);
    if (parcel->file)
        (void)fclose(parcel->file);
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

static mc_dimension transfer_dimension(archive *a, mc_dimension dimension) {
    dimension.name = archive_name(a, dimension.name);
    if (!archive_number(a, dimension.labels != NULL, 1)) {
        ARCHIVE_COUNT(a, dimension.size, SIZE_MAX);
        return dimension;
    }
    dimension.size = archive_length(a, dimension.size, 1);
    dimension.labels = archive_strings(a, dimension.labels, dimension.size, archive_name);
    return dimension;
}

static mc_array transfer_description(archive *a, mc_array array) {
    array.group = archive_name(a, array.group);
    array.name = archive_name(a, array.name);
    ARCHIVE_COUNT(a, array.type, MC_VALUE_BOOLEAN);
    ARCHIVE_COUNT(a, array.rank, PARCEL_MAX_RANK);
    mc_dimension *dimensions = JOB_ARRAY(a->job, mc_dimension, array.rank);
    for (size_t d = 0; d < array.rank; d++)
        dimensions[d] = transfer_dimension(a, a->is_loading ? dimensions[d] : array.dimensions[d]);
    array.dimensions = dimensions;
    return array;
}

static void put_description(parcel *parcel, const mc_array *array, size_t source_offset) {
    archive out = {parcel->job, .file = parcel->file};
    transfer_description(&out, *array);
    archive_number(&out, source_offset, SIZE_MAX);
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
static archive read_mapping(job *job, parcel_mapping mapping) {
    return (archive){job, true, .bytes = mapping.bytes, .end = mapping.length,
                     .damage = "error: the arrays from the NetCDF file are damaged"};
}

static const double *take_values(archive *in, size_t offset, size_t count) {
    archive_require(in, offset <= in->end && offset % sizeof(double) == 0);
    in->position = offset;
    return archive_in_place(in, NULL, count, sizeof(double));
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
    archive source = read_mapping(parcel->job, parcel->source);
    return take_values(&source, offset, count);
}

static parcel_array take_array(parcel *parcel, archive *in) {
    mc_array array = transfer_description(in, (mc_array){0});
    size_t offset = archive_number(in, 0, SIZE_MAX), count = parcel_array_size(&array);
    return (parcel_array){array, offset ? take_from_source(parcel, offset, count)
                                        : take_values(in, page_after(in->position), count)};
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
    archive in = read_mapping(parcel->job, parcel->own);
    while (in.position < in.end)
        LIST_PUSH(parcel->job, contents, take_array(parcel, &in));
    return contents;
}
