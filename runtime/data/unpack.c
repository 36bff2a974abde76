#include "runtime/data/unpack.h"

#include "base/files.h"

#include <iconv.h>
#include <string.h>
#include <zlib.h>

enum { PIECE_BYTES = 16 * 1024, GZIP_FIRST_BYTE = 0x1f, GZIP_WINDOW_BITS = MAX_WBITS + 16 };

static void close_gzip(void *stream) {
    (void)inflateEnd(stream);
}

/* gzread would skip whatever follows the last member, such as rows that were appended as text. Only
 * zeros, with which archives are padded, are skipped here. */
FILE *unpack_gzip(job *job, const data_input *input) {
    FILE *plain = files_own(job, tmpfile(), input->name);
    z_stream *stream = JOB_NEW(job, z_stream);
    job_require_memory(job, inflateInit2(stream, GZIP_WINDOW_BITS) == Z_OK);
    job_own(job, close_gzip, stream);
    input_rewind(job, input);
    char piece[PIECE_BYTES], inflated[PIECE_BYTES];
    int status = Z_OK;
    while (status == Z_OK || status == Z_STREAM_END) {
        if (stream->avail_in == 0) {
            stream->next_in = (Bytef *)piece;
            stream->avail_in = (uInt)input_read(job, input, piece, sizeof piece);
        }
        if (status == Z_STREAM_END && stream->avail_in == 0)
            break;
        if (status == Z_STREAM_END && *stream->next_in == 0) {
            stream->next_in++;
            stream->avail_in--;
            continue;
        }
        if (status == Z_STREAM_END && *stream->next_in != GZIP_FIRST_BYTE)
            job_fail(job,
                     "%s: error: other data follow the compressed data\nCompress the whole file, "
                     "or compress each part before joining them.",
                     input->name);
        if (status == Z_STREAM_END)
            (void)inflateReset(stream);
        stream->next_out = (Bytef *)inflated;
        stream->avail_out = sizeof inflated;
        status = inflate(stream, Z_NO_FLUSH);
        input_write(job, input, plain, inflated, sizeof inflated - stream->avail_out);
    }
    job_require_memory(job, status != Z_MEM_ERROR);
    if (status != Z_STREAM_END)
        job_fail(job, "%s: error: the compressed data are %s\nCopy or compress the file again.",
                 input->name, status == Z_BUF_ERROR ? "cut short" : "damaged");
    job_release(job, stream);
    return plain;
}

static void close_decoder(void *decoder) {
    (void)iconv_close(decoder);
}

FILE *unpack_encoding(job *job, const data_input *input, const char *encoding) {
    /* To iconv, an empty name means the locale's encoding. */
    iconv_t decoder = iconv_open("UTF-8", *encoding ? encoding : "no name");
    if ((intptr_t)decoder == -1)
        job_fail(job,
                 "error: --encoding does not know '%s'\nIt takes the names that 'iconv -l' lists, "
                 "such as windows-1252, shift_jis and utf-16.",
                 encoding);
    job_own(job, close_decoder, decoder);
    FILE *plain = files_own(job, tmpfile(), input->name);
    input_rewind(job, input);
    char piece[PIECE_BYTES], decoded[PIECE_BYTES];
    for (size_t left = 0, line = 1;;) {
        left += input_read(job, input, piece + left, sizeof piece - left);
        char *next = piece, *out = decoded;
        size_t room = sizeof decoded;
        /* With no input, iconv gives up a letter that it held in case an accent followed. */
        bool is_last = left == 0;
        bool is_stuck = iconv(decoder, is_last ? NULL : &next, &left, &out, &room) == (size_t)-1 &&
                        next == piece;
        input_write(job, input, plain, decoded, (size_t)(out - decoded));
        while (out > decoded)
            line += *--out == '\n';
        if (is_stuck)
            job_fail(job, "%s: line %zu: error: the text is not %s\nGive its own with --encoding.",
                     input->name, line, encoding);
        if (is_last)
            break;
        memmove(piece, next, left);
    }
    job_release(job, decoder);
    return plain;
}
