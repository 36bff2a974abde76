/* Decompresses a dataset's chunks in parallel. ArviZ compresses by default, and HDF5 inflates one
 * chunk at a time, which for a large log likelihood would take ten times as long as the
 * cross-validation. */
#include "interfaces/netcdf/program.h"

#include "base/parallel.h"
#include "base/platform/platform.h"

#include <libdeflate.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { MOST_THREADS = 8, LARGEST_CHUNK = 4 << 20 };

typedef struct {
    struct libdeflate_decompressor *decompressor;
    unsigned char *stored, *bytes;
} inflater;

typedef struct {
    hid_t dataset;
    const mc_array *array;
    double *values;
    bool is_shuffled;
    hsize_t chunk[ARRAY_FILE_MAX_RANK];
    size_t chunk_size; /* In values. */
    inflater inflaters[MOST_THREADS];
    pthread_mutex_t lock; /* Over HDF5. */
    atomic_bool has_failed;
} inflation;

static size_t chunks_along(const inflation *task, size_t d) {
    return (task->array->dimensions[d].size + task->chunk[d] - 1) / task->chunk[d];
}

/* Deflate can make incompressible data slightly larger. */
static size_t stored_room(const inflation *task) {
    return 2 * task->chunk_size * sizeof(double) + BUFSIZ;
}

static bool inflate_chunk(inflation *task, const inflater *own, const hsize_t *corner) {
    hsize_t length = 0;
    uint32_t skipped_filters = 0;
    pthread_mutex_lock(&task->lock);
    bool is_read =
        H5Dget_chunk_storage_size(task->dataset, corner, &length) >= 0 &&
        length <= stored_room(task) &&
        H5Dread_chunk(task->dataset, H5P_DEFAULT, corner, &skipped_filters, own->stored) >= 0;
    pthread_mutex_unlock(&task->lock);
    return is_read && !skipped_filters &&
           libdeflate_zlib_decompress(own->decompressor, own->stored, length, own->bytes,
                                      task->chunk_size * sizeof(double),
                                      NULL) == LIBDEFLATE_SUCCESS;
}

/* Shuffling puts the first bytes of all values together, then the second, and so on. */
static void copy_run(const inflation *task, const unsigned char *restrict bytes, size_t first,
                     size_t count, unsigned char *restrict to) {
    size_t size = task->chunk_size;
    if (!task->is_shuffled) {
        memcpy(to, bytes + first * sizeof(double), count * sizeof(double));
        return;
    }
    for (size_t i = 0; i < count; i++)
#pragma GCC unroll 8
        for (size_t b = 0; b < sizeof(double); b++)
            to[i * sizeof(double) + b] = bytes[b * size + first + i];
}

/* A chunk at an edge reaches past the array. */
static void place_chunk(const inflation *task, const unsigned char *bytes, const hsize_t *corner) {
    const mc_dimension *dimensions = task->array->dimensions;
    size_t last = task->array->rank - 1, run = task->chunk[last];
    for (size_t line = 0; line < task->chunk_size / run; line++) {
        size_t place = corner[last], stride = dimensions[last].size, rest = line;
        bool is_inside = true;
        for (size_t d = last; d-- > 0; rest /= task->chunk[d]) {
            size_t index = corner[d] + rest % task->chunk[d];
            is_inside &= index < dimensions[d].size;
            place += index * stride;
            stride *= dimensions[d].size;
        }
        if (is_inside)
            copy_run(task, bytes, line * run, MIN(run, dimensions[last].size - corner[last]),
                     (unsigned char *)(task->values + place));
    }
}

static void read_chunk(void *context, size_t index, size_t worker) {
    inflation *task = context;
    hsize_t corner[ARRAY_FILE_MAX_RANK] = {0};
    for (size_t d = task->array->rank; d-- > 0; index /= chunks_along(task, d))
        corner[d] = index % chunks_along(task, d) * task->chunk[d];
    if (!task->has_failed && inflate_chunk(task, &task->inflaters[worker], corner))
        place_chunk(task, task->inflaters[worker].bytes, corner);
    else
        task->has_failed = true;
}

static bool is_filter(hid_t properties, int place, H5Z_filter_t filter) {
    return H5Pget_filter2(properties, (unsigned)place, NULL, NULL, NULL, 0, NULL, NULL) == filter;
}

/* Returns the number of chunks, or zero if they are not plainly deflated doubles. */
static size_t describe_chunks(inflation *task) {
    hid_t properties = H5Dget_create_plist(task->dataset);
    int filters = H5Pget_nfilters(properties);
    task->is_shuffled = filters == 2 && is_filter(properties, 0, H5Z_FILTER_SHUFFLE);
    if (filters != 1 + task->is_shuffled ||
        !is_filter(properties, filters - 1, H5Z_FILTER_DEFLATE) ||
        H5Tequal(H5Dget_type(task->dataset), H5T_NATIVE_DOUBLE) <= 0 || task->array->rank == 0 ||
        H5Pget_chunk(properties, ARRAY_FILE_MAX_RANK, task->chunk) != (int)task->array->rank)
        return 0;
    size_t count = 1;
    for (size_t d = 0; d < task->array->rank; d++) {
        if (task->chunk[d] == 0 || task->chunk[d] > LARGEST_CHUNK / task->chunk_size)
            return 0;
        task->chunk_size *= task->chunk[d];
        count *= chunks_along(task, d);
    }
    return count;
}

bool chunks_inflate(job *job, hid_t dataset, const mc_array *array, double *values) {
    inflation task = {dataset, array, .chunk_size = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    task.values = values;
    size_t count = describe_chunks(&task);
    size_t threads = (size_t)platform_core_count();
    threads = MIN(MIN(threads, MOST_THREADS), count);
    for (inflater *each = task.inflaters; each < task.inflaters + threads; each++) {
        each->stored = JOB_BLOCK(job, unsigned char, stored_room(&task));
        each->bytes = JOB_BLOCK(job, unsigned char, task.chunk_size * sizeof(double));
        each->decompressor = libdeflate_alloc_decompressor();
        task.has_failed |= !each->decompressor;
    }
    parallel_run(count, threads, read_chunk, &task);
    for (inflater *each = task.inflaters; each < task.inflaters + threads; each++) {
        job_block_free(job, each->stored);
        job_block_free(job, each->bytes);
        libdeflate_free_decompressor(each->decompressor);
    }
    return count > 0 && !task.has_failed;
}
