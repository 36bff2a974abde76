/* Each chain holds its latest rows in memory, and the rest in a file that all chains share. */
#include "runtime/draws/store.h"

#include "base/files.h"
#include "base/platform/platform.h"
#include "runtime/draws/tiles.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <xxhash.h>
#ifdef MCMCC_XXHASH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

/* Counts of values, and then of the columns that are gathered together from memory. */
enum { MOST_HELD = 8 << 20, GATHERED_VALUES = 2 << 20, HELD_BLOCK_WIDTH = 16 };
/* In bytes. A write is much cheaper where the file already has its space. */
enum { RESERVED_STEP = 32 << 20, LEAST_RESERVED = 1 << 20 };

typedef struct {
    double *rows;
    size_t first_held, written;
    uint64_t checksum; /* Of the rows written. */
} chain_store;

/* A caller that gathers one field after another is served from a block of them. */
typedef struct {
    pthread_mutex_t lock;
    double *values;
    size_t first, count, expected;
} lookahead;

struct draws_store {
    chain_store *shelves;
    size_t capacity; /* The rows that each chain can hold in memory. */
    int file;
    tiling tiling;
    _Atomic off_t reserved;
    const char *place; /* For messages. */
    atomic_int error;
    lookahead ahead;
};

static void release(void *resource) {
    struct draws_store *store = resource;
    if (store->file >= 0)
        close(store->file);
    free(store->ahead.values);
}

static const char *temporary_folder(job *job) {
    const char *named = getenv("TMPDIR");
    return job_format(job, "%s", named && *named ? named : P_tmpdir);
}

static struct draws_store *store_of(draws *draws) {
    if (draws->store)
        return draws->store;
    struct draws_store *store = JOB_NEW(draws->job, struct draws_store);
    *store =
        (struct draws_store){.shelves = JOB_ARRAY(draws->job, chain_store, draws->chain_count),
                             .file = -1,
                             .tiling = tiling_new(draws_width(draws), draws->chain_count, false),
                             .place = temporary_folder(draws->job),
                             .ahead.lock = PTHREAD_MUTEX_INITIALIZER};
    job_defer(draws->job, release, store);
    return draws->store = store;
}

bool store_has_failed(const draws *draws) {
    return draws->store && atomic_load_explicit(&draws->store->error, memory_order_relaxed);
}

void draws_check(const draws *draws) {
    draws_check_in(draws->job, draws);
}

void draws_check_in(job *job, const draws *draws) {
    if (store_has_failed(draws))
        job_fail(job, "%s: error: cannot keep the draws there: %s", draws->store->place,
                 strerror(draws->store->error));
}

void store_attach(draws *draws, const char *path, bool is_written) {
    struct draws_store *store = store_of(draws);
    store->place = path;
    int mode = is_written ? O_RDWR | O_CREAT | O_NOFOLLOW : O_RDONLY;
    store->file = open(path, mode | O_NONBLOCK | O_CLOEXEC, DEFFILEMODE);
    if (store->file < 0)
        job_fail(draws->job, "%s: error: cannot open the file: %s", path, strerror(errno));
}

void store_keep_rows_whole(draws *draws) {
    store_of(draws)->tiling = tiling_new(draws_width(draws), draws->chain_count, true);
}

static int open_unnamed(draws *draws) {
    struct draws_store *store = draws->store;
    store->place = temporary_folder(draws->job);
    char *path = job_format(draws->job, "%s/mcmcc-XXXXXX", store->place);
    int file = mkostemp(path, O_CLOEXEC);
    if (file < 0 || unlink(path) != 0)
        store->error = errno;
    draws_check(draws);
    return file;
}

void store_detach(draws *draws) {
    struct draws_store *store = draws->store;
    int copy = open_unnamed(draws);
    store->error = platform_copy_file(store->file, copy);
    close(store->file);
    store->file = copy;
    draws_check(draws);
}

static size_t block_rows(const draws *draws) {
    return draws->store->tiling.block_rows;
}

static size_t most_held_rows(const draws *draws) {
    return MAX(MOST_HELD / draws_width(draws) / draws->chain_count, 1);
}

static bool is_all_held(const draws *draws) {
    return draws->length <= draws->store->capacity;
}

static double bytes_of(const draws *draws, size_t length) {
    return (double)length * (double)(draws_width(draws) * draws->chain_count) * sizeof(double);
}

/* In bytes, with what the file already takes. */
static double disk_room(const struct draws_store *store) {
    struct statvfs disk;
    struct stat file = {0};
    if (statvfs(store->place, &disk) != 0 || disk.f_blocks == 0)
        return INFINITY;
    (void)fstat(store->file, &file);
    return (double)disk.f_bavail * (double)disk.f_frsize + 512 * (double)file.st_blocks;
}

bool store_has_room(draws *draws, size_t length) {
    return length <= most_held_rows(draws) || bytes_of(draws, length) <= disk_room(store_of(draws));
}

void store_require_room(draws *draws, size_t length) {
    if (!store_has_room(draws, length))
        job_fail(draws->job,
                 "error: the draws would take %.1f GB, and the disk of %s has room for %.1f\n"
                 "Save fewer variables with --keep or --drop, or ask for fewer with --draws.",
                 bytes_of(draws, length) / 1e9, draws->store->place, disk_room(draws->store) / 1e9);
}

void draws_resize(draws *draws, size_t length) {
    struct draws_store *store = store_of(draws);
    size_t most = most_held_rows(draws);
    size_t capacity = length <= most ? MAX(length, 1) : MIN(block_rows(draws), most);
    for (chain_store *s = store->shelves; s < store->shelves + draws->chain_count; s++) {
        size_t row_bytes = draws_width(draws) * sizeof(double);
        if (capacity > store->capacity)
            s->rows = job_block_resize(draws->job, s->rows, capacity, row_bytes);
        /* They will all be filled, so large pages waste nothing. */
        if (capacity > store->capacity && capacity * row_bytes >= PLATFORM_LARGE_PAGE_BYTES)
            platform_prefer_large_pages(s->rows, capacity * row_bytes + JOB_BLOCK_SLACK);
        if (length == 0)
            *s = (chain_store){.rows = s->rows};
    }
    store->capacity = MAX(store->capacity, capacity);
    if (length > store->capacity && store->file < 0)
        store->file = open_unnamed(draws);
    store->ahead.count = 0;
    draws->length = length;
    draws->revision++;
}

bool store_is_at(const draws *draws, const char *path) {
    struct stat held, named;
    return draws->store && fstat(draws->store->file, &held) == 0 && stat(path, &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

void store_trim(const draws *draws) {
    if (ftruncate(draws->store->file, tiling_bytes(&draws->store->tiling, draws->length)) != 0)
        draws->store->error = errno;
}

void store_close_if_held(draws *draws) {
    if (!is_all_held(draws))
        return;
    close(draws->store->file);
    draws->store->file = -1;
}

uint64_t store_hash(const draws *draws) {
    uint64_t hash = 0;
    for (size_t c = 0; c < draws->chain_count; c++)
        hash = XXH3_64bits_withSeed(&draws->store->shelves[c].checksum, sizeof hash, hash);
    return hash;
}

static void note_error(struct draws_store *store, int error) {
    if (error)
        store->error = error;
}

/* Stays a step ahead of the chains, so that a run which is stopped early holds little in vain. */
static void reserve(const draws *draws, size_t count) {
    struct draws_store *store = draws->store;
    off_t had = store->reserved, needed = tiling_bytes(&store->tiling, count);
    off_t wanted = MIN(needed + RESERVED_STEP, tiling_bytes(&store->tiling, draws->length));
    if (needed > had && wanted - had >= LEAST_RESERVED &&
        atomic_compare_exchange_strong(&store->reserved, &had, wanted))
        platform_reserve_file(store->file, had, wanted - had);
}

static void add_to_checksum(const draws *draws, chain_store *stored, const double *rows,
                            size_t count) {
    size_t width = draws_width(draws);
    for (const double *row = rows; row < rows + count * width; row += width)
        stored->checksum = XXH3_64bits_withSeed(row, width * sizeof *row, stored->checksum);
    stored->written += count;
}

void store_flush(draws *draws, size_t chain, size_t count) {
    struct draws_store *store = draws->store;
    chain_store *stored = &store->shelves[chain];
    size_t block = block_rows(draws);
    while (stored->written < count) {
        size_t index = stored->written, end = MIN(count, index - index % block + block);
        const double *values = stored->rows + (index - stored->first_held) * draws_width(draws);
        add_to_checksum(draws, stored, values, end - index);
        if (store->error)
            continue;
        reserve(draws, end);
        note_error(store, tiles_write(&store->tiling, store->file, chain, index, end, values));
    }
}

void store_sync(draws *draws) {
    note_error(draws->store, platform_sync_data(draws->store->file));
}

double *draws_place_row(draws *draws, size_t chain, size_t index) {
    chain_store *stored = &draws->store->shelves[chain];
    bool ends_block =
        !is_all_held(draws) && index >= stored->written && index % block_rows(draws) == 0;
    if (ends_block || index == stored->first_held + draws->store->capacity) {
        store_flush(draws, chain, index);
        stored->first_held = index;
    }
    return stored->rows + (index - stored->first_held) * draws_width(draws);
}

static void read_part(const draws *draws, size_t chain, size_t index, size_t end, row_target to) {
    struct draws_store *store = draws->store;
    const chain_store *stored = &store->shelves[chain];
    size_t width = draws_width(draws), held = MIN(MAX(index, stored->first_held), end);
    if (index < held)
        note_error(store, tiles_read(&store->tiling, store->file, chain, index, held, &to));
    to.values += (held - index) * to.row_step;
    if (held < end)
        tiles_scatter(&to, stored->rows + (held - stored->first_held) * width + to.first_field,
                      end - held, width);
}

void draws_read(const draws *draws, size_t chain, draws_range rows, draws_range fields,
                double *values) {
    read_part(draws, chain, rows.first, rows.first + rows.count,
              (row_target){fields.first, fields.count, values, fields.count, 1});
}

void draws_gather_block(const draws *draws, draws_range fields, double *values) {
    size_t count = draws->chain_count * draws->length;
    for (size_t c = 0; c < draws->chain_count && draws->length > 0; c++)
        read_part(draws, c, 0, draws->length,
                  (row_target){fields.first, fields.count, values + c * draws->length, 1, count});
}

/* Halving keeps the blocks from straddling the file's strips. */
size_t draws_block_width(const draws *draws) {
    bool is_held = !draws->store || is_all_held(draws);
    size_t width = is_held ? HELD_BLOCK_WIDTH : draws->store->tiling.strip_width;
    while (width > 1 && width * draws->chain_count * draws->length > GATHERED_VALUES)
        width /= 2;
    return width;
}

size_t draws_block_length(const draws *draws) {
    size_t fitting = MAX(GATHERED_VALUES / draws_width(draws), 1);
    return !draws->store || is_all_held(draws) ? 1 : MIN(block_rows(draws), fitting);
}

/* Returns false if the caller must gather the field itself. */
static bool gather_ahead(const draws *draws, size_t field, double *values) {
    lookahead *ahead = &draws->store->ahead;
    size_t count = draws->chain_count * draws->length, width = draws_block_width(draws);
    pthread_mutex_lock(&ahead->lock);
    if (field - ahead->first >= ahead->count && field == ahead->expected &&
        (ahead->values || (ahead->values = malloc(GATHERED_VALUES * sizeof *values)))) {
        ahead->first = field;
        ahead->count = MIN(width - field % width, draws_width(draws) - field);
        draws_gather_block(draws, (draws_range){field, ahead->count}, ahead->values);
    }
    ahead->expected = field + 1;
    bool is_held = field - ahead->first < ahead->count;
    if (is_held)
        memcpy(values, ahead->values + (field - ahead->first) * count, count * sizeof *values);
    pthread_mutex_unlock(&ahead->lock);
    return is_held;
}

void draws_gather(const draws *draws, size_t field, double *values) {
    if (draws_block_width(draws) == 1 || !draws->store || is_all_held(draws) ||
        !gather_ahead(draws, field, values))
        draws_gather_block(draws, (draws_range){field, 1}, values);
}

void store_transfer_checksum(archive *archive, draws *draws, size_t chain, size_t count) {
    chain_store *stored = &draws->store->shelves[chain];
    uint64_t checksum = stored->checksum;
    archive_bits(archive, &checksum, 1);
    if (!archive->is_loading)
        return;
    size_t width = draws_width(draws), block = block_rows(draws);
    while (stored->written < count && !draws->store->error) {
        size_t index = stored->written;
        size_t rows = MIN(MIN(count - index, block - index % block), draws->store->capacity);
        double *values = stored->rows + (is_all_held(draws) ? index * width : 0);
        note_error(draws->store,
                   tiles_read(&draws->store->tiling, draws->store->file, chain, index, index + rows,
                              &(row_target){0, width, values, width, 1}));
        add_to_checksum(draws, stored, values, rows);
    }
    if (draws->store->error || stored->checksum != checksum)
        job_fail(draws->job, "%s: error: this is damaged: it lacks the draws that %s records",
                 draws->store->place, archive->name);
    stored->first_held = is_all_held(draws) ? 0 : count;
}

void store_transfer_rows(archive *archive, draws *draws, size_t chain, size_t first, size_t end) {
    size_t width = draws_width(draws);
    double *row = JOB_BLOCK(archive->job, double, width);
    for (size_t i = first; i < end; i++) {
        if (!archive->is_loading)
            draws_read_row(draws, chain, i, row);
        archive_reals(archive, archive->is_loading ? draws_place_row(draws, chain, i) : row, width);
    }
    job_block_free(archive->job, row);
}
