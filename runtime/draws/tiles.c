/* The file is a series of blocks of rows, one for each chain in turn. A block is cut into strips of
 * columns, and holds one strip after another, each row by row. A block is written from end to end,
 * and a strip of it, a tile, takes one read. A system call costs as much as copying a thousand
 * values, so both must be large, while the columns that are read together stay few enough for the
 * cache. */
#include "runtime/draws/tiles.h"

#include "base/vector.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* The first two are part of the file's format. */
enum { TILE_VALUES = 4096, STRIP_WIDTH = 256, TURNED_ROWS = 16, MOST_SEGMENTS = 32 };
/* Writes end at multiples of this. A longer one saves little, and gets larger pages, which a
 * virtual machine may have to fetch back from its host at ten times the cost. */
enum { WRITTEN_BYTES = 1 << 15 };

tiling tiling_new(size_t width, size_t chain_count, bool has_whole_rows) {
    size_t strip_width = MIN(width, has_whole_rows ? TILE_VALUES : STRIP_WIDTH);
    return (tiling){width, chain_count, TILE_VALUES / strip_width, strip_width};
}

/* Of the strip that holds the field. The last may be narrower than the others. */
static size_t strip_width_at(const tiling *tiling, size_t field) {
    return MIN(tiling->strip_width, tiling->width - (field - field % tiling->strip_width));
}

static off_t offset_of(const tiling *tiling, size_t chain, size_t index, size_t field) {
    size_t rows = tiling->block_rows, block = index / rows * tiling->chain_count + chain;
    size_t within = field % tiling->strip_width;
    size_t tile = (block * tiling->width + field - within) * rows;
    return (off_t)((tile + index % rows * strip_width_at(tiling, field) + within) * sizeof(double));
}

off_t tiling_bytes(const tiling *tiling, size_t length) {
    if (length == 0)
        return 0;
    return offset_of(tiling, tiling->chain_count - 1, length - 1, tiling->width - 1) +
           (off_t)sizeof(double);
}

/* A few rows are turned at a time, so that whole cache lines are written. The columns are too many
 * for the processor to see that each is written in order, so we ask for their next lines. */
VECTORISED static void turn_rows(const row_target *to, const double *from, size_t rows,
                                 size_t width) {
    enum { LINE = CACHE_LINE / sizeof(double), AHEAD = 8 };
    size_t count = to->field_count, step = to->field_step;
    for (size_t first = 0; first < rows; first += TURNED_ROWS) {
        size_t end = MIN(first + TURNED_ROWS, rows);
        for (size_t f = 0; f < count; f++) {
            double *column = to->values + f * step;
            for (size_t i = first; f + AHEAD < count && i < end; i += LINE)
                __builtin_prefetch(column + AHEAD * step + MIN(i + LINE, end) - 1, 1);
            size_t i = first;
            for (const double *x = from + i * width + f; i + VECTOR_LANES <= end;
                 i += VECTOR_LANES, x += VECTOR_LANES * width)
                LANES(column, i) = (lanes){x[0], x[width], x[2 * width], x[3 * width]};
            for (; i < end; i++)
                column[i] = from[i * width + f];
        }
    }
}

void tiles_scatter(const row_target *to, const double *from, size_t rows, size_t width) {
    if (to->row_step == 1) {
        turn_rows(to, from, rows, width);
        return;
    }
    for (size_t i = 0; i < rows; i++)
        memcpy(to->values + i * to->row_step, from + i * width, to->field_count * sizeof *from);
}

static int read_values(int file, double *values, size_t count, off_t offset) {
    for (size_t done = 0, size = count * sizeof *values; done < size;) {
        ssize_t moved = pread(file, (char *)values + done, size - done, offset + (off_t)done);
        if (moved > 0) {
            done += (size_t)moved;
        } else if (moved == 0 || errno != EINTR) {
            vector_fill(values, count, NAN);
            return moved ? errno : ENODATA;
        }
    }
    return 0;
}

int tiles_read(const tiling *tiling, int file, size_t chain, size_t index, size_t end,
               const row_target *to) {
    _Alignas(CACHE_LINE) double tile[TILE_VALUES];
    int error = 0;
    for (size_t i = index, rows; i < end; i += rows) {
        rows = MIN(end - i, tiling->block_rows - i % tiling->block_rows);
        row_target part = *to;
        for (size_t done = 0; done < to->field_count; done += part.field_count) {
            size_t field = to->first_field + done, width = strip_width_at(tiling, field);
            part.field_count = MIN(to->field_count - done, width - field % tiling->strip_width);
            part.values = to->values + (i - index) * to->row_step + done * to->field_step;
            int failure = read_values(file, tile, (rows - 1) * width + part.field_count,
                                      offset_of(tiling, chain, i, field));
            error = error ? error : failure;
            tiles_scatter(&part, tile, rows, width);
        }
    }
    return error;
}

/* Pieces of memory that follow one another in the file. */
typedef struct {
    int file, error;
    off_t start, end;
    int count;
    struct iovec segments[MOST_SEGMENTS];
} pending_write;

static void finish_write(pending_write *pending) {
    struct iovec *next = pending->segments, *last = next + pending->count;
    while (next < last && !pending->error) {
        ssize_t moved = pwritev(pending->file, next, (int)(last - next), pending->start);
        if (moved < 0) {
            pending->error = errno == EINTR ? 0 : errno;
            continue;
        }
        pending->start += moved;
        size_t left = (size_t)moved;
        for (; next < last && left >= next->iov_len; next++)
            left -= next->iov_len;
        if (left > 0)
            *next = (struct iovec){(char *)next->iov_base + left, next->iov_len - left};
    }
    pending->count = 0;
}

static void add_segment(pending_write *pending, const double *values, size_t count, off_t offset) {
    for (size_t part; count > 0; count -= part, values += part, offset = pending->end) {
        size_t within = (size_t)(offset % WRITTEN_BYTES);
        if (within == 0 || offset != pending->end || pending->count == MOST_SEGMENTS) {
            finish_write(pending);
            pending->start = offset;
        }
        part = MIN(count, (WRITTEN_BYTES - within) / sizeof *values);
        pending->segments[pending->count++] = (struct iovec){(void *)values, part * sizeof *values};
        pending->end = offset + (off_t)(part * sizeof *values);
    }
}

int tiles_write(const tiling *tiling, int file, size_t chain, size_t index, size_t end,
                const double *rows) {
    pending_write pending = {.file = file};
    size_t width = tiling->width;
    for (size_t count; index < end; index += count, rows += count * width) {
        count = MIN(end - index, tiling->block_rows - index % tiling->block_rows);
        size_t together = tiling->strip_width == width ? count : 1;
        for (size_t field = 0; field < width; field += tiling->strip_width) {
            size_t size = together * strip_width_at(tiling, field);
            off_t offset = offset_of(tiling, chain, index, field);
            for (size_t i = 0; i < count; i += together, offset += (off_t)(size * sizeof *rows))
                add_segment(&pending, rows + i * width + field, size, offset);
        }
    }
    finish_write(&pending);
    return pending.error;
}
