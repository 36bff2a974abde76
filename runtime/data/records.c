#include "runtime/data/records.h"

#include "base/list.h"
#include "base/parallel.h"
#include "base/platform/platform.h"
#include "base/text.h"
#include "runtime/data/data_frame.h"
#include "runtime/data/plain_lines.h"

#include <errno.h>
#include <iconv.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { PIECE_BYTES = 8 * 1024 };
/* Most scans of a file's start end within the first of these. Past it, each thread takes a part. */
enum { SERIAL_BYTES = 32 * 1024, PART_BYTES = 256 * 1024, MOST_PARTS = 8 };

/* Where the scanner is in a record of RFC 4180, which may also have spaces around a quoted cell. */
typedef enum {
    BEFORE_RECORD,
    BEFORE_CELL,
    IN_BARE_CELL,
    IN_QUOTED_CELL,
    AFTER_QUOTE, /* It closed the cell, unless another follows. */
    AFTER_QUOTED_CELL
} scanner_state;

typedef struct {
    job *job;
    const data_input *input;
    record_visitor *visit;
    void *context;
    char delimiter;
    scanner_state state;
    iconv_t decoder;
    bool has_decoder, is_stopped;
    char *characters; /* The cells of this record, each followed by a NUL. */
    size_t length, capacity, cell_start;
    LIST(cell) cells;
    record found; /* What its quoted cells have shown. */
    text broken;
    size_t row;
    int previous_ending;
} record_scanner;

static void release_scanner(void *resource) {
    record_scanner *scan = resource;
    if (scan->has_decoder)
        iconv_close(scan->decoder);
}

static bool record_is_utf8(record_scanner *scan) {
    unsigned char bits = 0;
    size_t ends = 0;
    for (size_t i = 0; i < scan->length; i++) {
        bits |= (unsigned char)scan->characters[i];
        ends += scan->characters[i] == '\0';
    }
    if (bits < 0x80 || ends != scan->cells.count)
        return ends == scan->cells.count;
    if (!scan->has_decoder) {
        scan->decoder = iconv_open("WCHAR_T", "UTF-8");
        scan->has_decoder = (intptr_t)scan->decoder != -1;
        job_require_memory(scan->job, scan->has_decoder);
    }
    char *text = scan->characters, decoded[PIECE_BYTES];
    for (size_t left = scan->length; left > 0;) {
        char *out = decoded;
        size_t room = sizeof decoded;
        if (iconv(scan->decoder, &text, &left, &out, &room) == (size_t)-1 && errno != E2BIG)
            return false;
    }
    return true;
}

/* It leaves room for a NUL. */
static void add_text(record_scanner *scan, const char *text, size_t length) {
    size_t needed = scan->length + length + 1;
    if (needed > scan->capacity) {
        scan->capacity = 2 * needed;
        scan->characters = job_block_resize(scan->job, scan->characters, scan->capacity, 1);
    }
    memcpy(scan->characters + scan->length, text, length);
    scan->length += length;
}

static void note_quoted_cell(record_scanner *scan, const char *start, size_t length) {
    record *found = &scan->found;
    found->starts_quoted |= scan->cells.count == 0;
    found->encloses_cells |=
        length > 0 && start[0] == scan->delimiter && start[length - 1] == scan->delimiter;
    if (found->broken_text || !(memchr(start, '\n', length) || memchr(start, '\r', length)))
        return;
    scan->broken.length = 0;
    text_append(scan->job, &scan->broken, "%.*s", (int)MIN(length, INT_MAX / 2), start);
    found->broken_text = text_string(&scan->broken);
    found->broken_field = scan->cells.count;
}

static void end_cell(record_scanner *scan) {
    if (scan->length == scan->capacity)
        add_text(scan, "", 0);
    char *start = scan->characters + scan->cell_start;
    if (scan->state == AFTER_QUOTE || scan->state == AFTER_QUOTED_CELL)
        note_quoted_cell(scan, start, scan->length - scan->cell_start);
    cell trimmed = cell_trimmed(start, scan->length - scan->cell_start);
    if (trimmed.text != start)
        memmove(start, trimmed.text, trimmed.length);
    start[trimmed.length] = '\0';
    scan->length = scan->cell_start += trimmed.length + 1;
    LIST_PUSH(scan->job, scan->cells, trimmed);
    scan->state = BEFORE_CELL;
}

static void end_record(record_scanner *scan, int ending) {
    if (scan->state != BEFORE_RECORD)
        end_cell(scan);
    scan->state = BEFORE_RECORD;
    bool completes_pair = ending == '\n' && scan->previous_ending == '\r' && !scan->cells.count;
    scan->previous_ending = ending;
    if (completes_pair)
        return;
    record found = scan->found;
    scan->found = (record){0};
    found.row = ++scan->row;
    found.cells = scan->cells.items;
    found.count = scan->cells.count;
    if (!record_is_utf8(scan))
        job_fail(scan->job,
                 "%s: row %zu: error: the text is not UTF-8\nName its encoding, as in --encoding "
                 "windows-1252 for Excel's plain CSV in Western Europe and the Americas, or save "
                 "it as \"CSV UTF-8\".",
                 scan->input->name, found.row);
    const char *text = scan->characters;
    for (size_t i = 0; i < found.count; i++) {
        scan->cells.items[i].text = text;
        text += found.cells[i].length + 1;
        found.filled += found.cells[i].length > 0;
    }
    scan->is_stopped = !scan->visit(scan->context, &found);
    scan->length = scan->cell_start = scan->cells.count = 0;
}

static bool ends_bare_cell(const record_scanner *scan, char byte) {
    return byte == scan->delimiter || byte == '\n' || byte == '\r';
}

/* Adds the cell's text up to the next byte that means something, and returns that place. */
static const char *take_text(record_scanner *scan, const char *at, const char *end) {
    const char *start = at;
    if (scan->state == IN_QUOTED_CELL) {
        const char *quote = memchr(at, '"', (size_t)(end - at));
        at = quote ? quote : end;
    } else {
        while (at < end && !ends_bare_cell(scan, *at))
            at++;
    }
    add_text(scan, start, (size_t)(at - start));
    return at;
}

/* A quotation mark inside a bare cell, as in 5" nails, is text. One inside a quoted cell is
 * refused, since reading on could swallow the rows that follow. */
static bool parse_piece(record_scanner *scan, const char *at, const char *end) {
    while (at < end && !scan->is_stopped) {
        scanner_state state = scan->state;
        if ((state == IN_BARE_CELL || state == IN_QUOTED_CELL) &&
            (at = take_text(scan, at, end)) == end)
            break;
        char byte = *at++;
        if (state == IN_QUOTED_CELL) {
            scan->state = AFTER_QUOTE;
        } else if (byte == scan->delimiter) {
            end_cell(scan);
        } else if (byte == '\n' || byte == '\r') {
            end_record(scan, byte);
        } else if (byte == ' ' || byte == '\t') {
            scan->state = state == AFTER_QUOTE ? AFTER_QUOTED_CELL : state;
        } else if (state == AFTER_QUOTED_CELL || (state == AFTER_QUOTE && byte != '"')) {
            return false;
        } else if (byte == '"') {
            add_text(scan, "\"", state == AFTER_QUOTE);
            scan->state = IN_QUOTED_CELL;
        } else {
            scan->state = IN_BARE_CELL;
            at--;
        }
    }
    return true;
}

/* The last line needs no ending. */
static bool parse_end(record_scanner *scan) {
    if (scan->state == IN_QUOTED_CELL)
        return false;
    if (scan->state != BEFORE_RECORD)
        end_record(scan, EOF);
    return true;
}

static void split_part(void *parts, size_t index, size_t worker) {
    (void)worker;
    plain_lines_split((plain_lines *)parts + index);
}

/* Any line that is not plain, or that goes on with an earlier record, is scanned byte by byte. */
static bool visit_lines(record_scanner *scan, const plain_lines *part) {
    size_t start = 0, first_cell = 0;
    for (const plain_line *line = part->lines;
         line < part->lines + part->line_count && !scan->is_stopped; line++) {
        if (line->count > 0 && scan->state == BEFORE_RECORD) {
            record found = {++scan->row,         part->cells + first_cell,
                            line->count,         line->filled,
                            line->starts_quoted, .numbers = part->numbers + first_cell};
            scan->previous_ending = '\n';
            scan->is_stopped = !scan->visit(scan->context, &found);
        } else if (!parse_piece(scan, part->text + start, part->text + line->end)) {
            return false;
        }
        start = line->end;
        first_cell += line->count;
    }
    return true;
}

/* Each part takes the whole lines that fit in it. What is left is part of a line, or a long one. */
static bool parse_in_parts(record_scanner *scan, plain_lines *parts, size_t count, const char *at,
                           const char *end) {
    for (plain_lines *part = parts; part < parts + count; at += part++->length) {
        part->text = at;
        part->length = MIN((size_t)(end - at), (size_t)PART_BYTES);
        while (part->length > 0 && at[part->length - 1] != '\n')
            part->length--;
    }
    parallel_run(count, count, split_part, parts);
    for (size_t i = 0; i < count; i++)
        if (!visit_lines(scan, &parts[i]))
            return false;
    return parse_piece(scan, at, end);
}

/* Pages that a part does not reach take no memory. */
static plain_lines part_new(job *job, char delimiter) {
    return (plain_lines){.delimiter = delimiter,
                         .characters = JOB_BLOCK(job, char, PART_BYTES),
                         .lines = JOB_BLOCK(job, plain_line, PART_BYTES),
                         .cells = JOB_BLOCK(job, cell, PART_BYTES),
                         .numbers = JOB_BLOCK(job, double, PART_BYTES)};
}

/* After freeing a large block, glibc would put the next table's columns on the heap, where they
 * leave holes as they grow. */
static void shrink_and_free(job *job, void *block) {
    job_block_free(job, job_block_resize(job, block, 1, 1));
}

static void part_free(job *job, const plain_lines *part) {
    shrink_and_free(job, part->characters);
    shrink_and_free(job, part->lines);
    shrink_and_free(job, part->cells);
    shrink_and_free(job, part->numbers);
}

static bool scan_rest(record_scanner *scan) {
    job *job = scan->job;
    int threads = scan->input->threads > 0 ? scan->input->threads : platform_core_count();
    size_t room = (size_t)MIN(threads, MOST_PARTS) * PART_BYTES, made = 0, length;
    char *text = JOB_BLOCK(job, char, room);
    plain_lines parts[MOST_PARTS];
    bool is_sound = true;
    while (is_sound && !scan->is_stopped &&
           (length = input_read(job, scan->input, text, room)) > 0) {
        size_t count = (length - 1) / PART_BYTES + 1;
        while (made < count)
            parts[made++] = part_new(job, scan->delimiter);
        is_sound = parse_in_parts(scan, parts, count, text, text + length);
    }
    while (made > 0)
        part_free(job, &parts[--made]);
    shrink_and_free(job, text);
    return is_sound;
}

size_t records_scan(job *job, const data_input *input, unsigned char delimiter,
                    record_visitor *visit, void *context) {
    if (input->frame) {
        data_frame_scan(job, input->frame, visit, context);
        return 0;
    }
    record_scanner *scan = JOB_NEW(job, record_scanner);
    *scan = (record_scanner){.job = job, .input = input, .visit = visit, .context = context};
    scan->delimiter = (char)delimiter;
    job_defer(job, release_scanner, scan);
    input_rewind(job, input);
    bool is_sound = true;
    for (size_t length = 1, done = 0; length > 0 && is_sound && !scan->is_stopped; done += length) {
        char piece[PIECE_BYTES];
        if (done == SERIAL_BYTES && (!(is_sound = scan_rest(scan)) || scan->is_stopped))
            break;
        length = input_read(job, input, piece, sizeof piece);
        is_sound = length > 0 ? parse_piece(scan, piece, piece + length) : parse_end(scan);
    }
    job_release(job, scan);
    job_block_free(job, scan->characters);
    return is_sound || scan->is_stopped ? 0 : scan->row + 1;
}
