#include "runtime/netcdf/array_file.h"

#include "base/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void unmap(file_mapping *mapping) {
    if (mapping->bytes)
        munmap(mapping->bytes, mapping->length);
    *mapping = (file_mapping){0};
}

static void release(void *resource) {
    array_file *array_file = resource;
    unmap(&array_file->own);
    unmap(&array_file->source);
    if (array_file->file)
        (void)fclose(array_file->file);
}

static _Noreturn void fail(const array_file *array_file) {
    job_fail(array_file->job, "error: cannot hold the arrays in memory: %s", strerror(errno));
}

array_file *array_file_new(job *job, int descriptor) {
    array_file *made = JOB_NEW(job, array_file);
    made->job = job;
    job_defer(job, release, made);
    made->file = descriptor < 0 ? NULL : fdopen(descriptor, "r+");
    if (!made->file)
        fail(made);
    return made;
}

size_t mapped_array_size(const mc_array *array) {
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
static file_mapping map(int file, size_t offset, size_t length, int protection) {
    void *bytes = mmap(NULL, length, protection, MAP_SHARED, file, (off_t)offset);
    return bytes == MAP_FAILED ? (file_mapping){0} : (file_mapping){bytes, length};
}

static mc_dimension transfer_dimension(archive *a, mc_dimension dimension) {
    dimension.name = archive_name(a, dimension.name);
    if (!archive_number(a, dimension.labels != NULL, 1)) {
        ARCHIVE_COUNT(a, dimension.size, SIZE_MAX);
        ARCHIVE_COUNT(a, dimension.skipped, UINT32_MAX);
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
    ARCHIVE_COUNT(a, array.rank, ARRAY_FILE_MAX_RANK);
    mc_dimension *dimensions = JOB_ARRAY(a->job, mc_dimension, array.rank);
    for (size_t d = 0; d < array.rank; d++)
        dimensions[d] = transfer_dimension(a, a->is_loading ? dimensions[d] : array.dimensions[d]);
    array.dimensions = dimensions;
    return array;
}

static void put_description(array_file *array_file, const mc_array *array, size_t source_offset) {
    archive out = {array_file->job, .file = array_file->file};
    transfer_description(&out, *array);
    archive_string(&out, array_file->verdict);
    array_file->verdict = NULL;
    archive_number(&out, source_offset, SIZE_MAX);
}

void array_file_refer(array_file *array_file, const mc_array *array, size_t offset) {
    put_description(array_file, array, offset);
    if (fflush(array_file->file) != 0 || ferror(array_file->file))
        fail(array_file);
}

double *array_file_add(array_file *array_file, const mc_array *array) {
    unmap(&array_file->own);
    put_description(array_file, array, 0);
    size_t start = page_after((size_t)ftello(array_file->file));
    size_t bytes = mapped_array_size(array) * sizeof(double);
    if (fseeko(array_file->file, (off_t)(start + bytes), SEEK_SET) != 0 ||
        ferror(array_file->file) ||
        ftruncate(fileno(array_file->file), (off_t)(start + bytes)) != 0)
        fail(array_file);
    array_file->own = map(fileno(array_file->file), start, MAX(bytes, 1), PROT_READ | PROT_WRITE);
    if (!array_file->own.bytes)
        fail(array_file);
    return array_file->own.bytes;
}

/* The writer may have read a damaged file, so every field is validated. */
static archive read_mapping(job *job, file_mapping mapping) {
    return (archive){job, true, .bytes = mapping.bytes, .end = mapping.length,
                     .damage = "error: the arrays from the NetCDF file are damaged"};
}

static const double *take_values(archive *in, size_t offset, size_t count) {
    archive_require(in, offset <= in->end && offset % sizeof(double) == 0);
    in->position = offset;
    return archive_in_place(in, NULL, count, sizeof(double));
}

static const double *take_from_source(array_file *array_file, size_t offset, size_t count) {
    if (!array_file->source.bytes && array_file->source_path) {
        int file = open(array_file->source_path, O_RDONLY | O_CLOEXEC);
        array_file->source = map(file, 0, (size_t)lseek(file, 0, SEEK_END), PROT_READ);
        if (file >= 0)
            close(file);
        if (!array_file->source.bytes)
            fail(array_file);
    }
    archive source = read_mapping(array_file->job, array_file->source);
    return take_values(&source, offset, count);
}

static mapped_array take_array(array_file *array_file, archive *in) {
    mc_array array = transfer_description(in, (mc_array){0});
    const char *verdict = archive_string(in, NULL);
    if (!array_file->verdict)
        array_file->verdict = verdict;
    size_t offset = archive_number(in, 0, SIZE_MAX), count = mapped_array_size(&array);
    return (mapped_array){array, offset ? take_from_source(array_file, offset, count)
                                        : take_values(in, page_after(in->position), count)};
}

mapped_arrays array_file_unpack(array_file *array_file) {
    mapped_arrays contents = {0};
    struct stat status;
    if (fstat(fileno(array_file->file), &status) != 0)
        fail(array_file);
    if (status.st_size == 0)
        return contents;
    unmap(&array_file->own);
    array_file->own = map(fileno(array_file->file), 0, (size_t)status.st_size, PROT_READ);
    if (!array_file->own.bytes)
        fail(array_file);
    archive in = read_mapping(array_file->job, array_file->own);
    while (in.position < in.end)
        LIST_PUSH(array_file->job, contents, take_array(array_file, &in));
    return contents;
}
