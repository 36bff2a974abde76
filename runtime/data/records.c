#include "runtime/data/records.h"

#include "base/list.h"
#include "runtime/data/data_frame.h"

#include <csv.h>
#include <errno.h>
#include <iconv.h>
#include <string.h>

enum { PIECE_BYTES = 8 * 1024, CHECK_OPTIONS = CSV_REPALL_NL | CSV_STRICT | CSV_STRICT_FINI };

typedef struct {
    job *job;
    const data_input *input;
    record_visitor *visit;
    void *context;
    struct csv_parser parser;
    iconv_t decoder;
    bool has_decoder, is_stopped;
    char *characters; /* The cells of this record, each followed by a NUL. */
    size_t length, capacity;
    LIST(cell) cells;
    size_t row;
    int previous_ending;
} record_scanner;

static void release_scanner(void *resource) {
    record_scanner *scan = resource;
    csv_free(&scan->parser);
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

static void on_field(void *text, size_t length, void *context) {
    record_scanner *scan = context;
    if (scan->is_stopped)
        return;
    cell trimmed = cell_trimmed(text, length);
    size_t needed = scan->length + trimmed.length + 1;
    if (needed > scan->capacity) {
        scan->capacity = 2 * needed;
        scan->characters = job_block_resize(scan->job, scan->characters, scan->capacity, 1);
    }
    if (trimmed.length > 0)
        memcpy(scan->characters + scan->length, trimmed.text, trimmed.length);
    scan->characters[needed - 1] = '\0';
    scan->length = needed;
    LIST_PUSH(scan->job, scan->cells, trimmed);
}

static void on_line_end(int ending, void *context) {
    record_scanner *scan = context;
    bool completes_pair = ending == '\n' && scan->previous_ending == '\r' && !scan->cells.count;
    scan->previous_ending = ending;
    if (scan->is_stopped || completes_pair)
        return;
    record found = {.row = ++scan->row, .cells = scan->cells.items, .count = scan->cells.count};
    if (!record_is_utf8(scan))
        job_fail(scan->job, "%s: row %zu: error: the text is not UTF-8\n%s", scan->input->name,
                 found.row, INPUT_HOW_TO_SAVE);
    const char *text = scan->characters;
    for (size_t i = 0; i < found.count; i++) {
        scan->cells.items[i].text = text;
        text += found.cells[i].length + 1;
        found.filled += found.cells[i].length > 0;
    }
    scan->is_stopped = !scan->visit(scan->context, &found);
    scan->length = scan->cells.count = 0;
}

/* A quotation mark inside a bare cell, as in 5" nails, is text. One inside a quoted cell is
 * refused, since reading on could swallow the rows that follow. */
static bool parse_piece(record_scanner *scan, const char *bytes, size_t length) {
    struct csv_parser *parser = &scan->parser;
    for (size_t done = 0; done < length;) {
        done += csv_parse(parser, bytes + done, length - done, on_field, on_line_end, scan);
        if (done == length)
            break;
        job_require_memory(scan->job, csv_error(parser) == CSV_EPARSE);
        if (parser->quoted)
            return false;
        csv_set_opts(parser, CSV_REPALL_NL);
        done += csv_parse(parser, bytes + done, 1, on_field, on_line_end, scan);
        csv_set_opts(parser, CHECK_OPTIONS);
    }
    return true;
}

size_t records_scan(job *job, const data_input *input, unsigned char delimiter,
                    record_visitor *visit, void *context) {
    if (input->frame) {
        data_frame_scan(job, input->frame, visit, context);
        return 0;
    }
    record_scanner *scan = JOB_NEW(job, record_scanner);
    *scan = (record_scanner){.job = job, .input = input, .visit = visit, .context = context};
    csv_init(&scan->parser, CHECK_OPTIONS);
    job_defer(job, release_scanner, scan);
    csv_set_delim(&scan->parser, delimiter);
    csv_set_blk_size(&scan->parser, PIECE_BYTES);
    input_rewind(job, input);
    bool is_sound = true;
    for (size_t length = 1; length > 0 && is_sound && !scan->is_stopped;) {
        char piece[PIECE_BYTES];
        length = input_read(job, input, piece, sizeof piece);
        is_sound = length > 0 ? parse_piece(scan, piece, length)
                              : csv_fini(&scan->parser, on_field, on_line_end, scan) == 0;
    }
    job_release(job, scan);
    job_block_free(job, scan->characters);
    return is_sound || scan->is_stopped ? 0 : scan->row + 1;
}
