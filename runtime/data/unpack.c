#include "runtime/data/unpack.h"

#include "base/files.h"

#include <fcntl.h>
#include <iconv.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { PIECE_BYTES = 16 * 1024 };

static void close_gzip(void *file) {
    (void)gzclose(file);
}

FILE *unpack_gzip(job *job, const data_input *input) {
    FILE *plain = files_own(job, tmpfile(), input->name);
    int descriptor = fcntl(fileno(input->file), F_DUPFD_CLOEXEC, 0);
    gzFile packed = lseek(descriptor, 0, SEEK_SET) == 0 ? gzdopen(descriptor, "rb") : NULL;
    if (!packed) {
        (void)close(descriptor);
        files_fail_to_read(job, input->name);
    }
    job_own(job, close_gzip, packed);
    char piece[PIECE_BYTES];
    for (int length; (length = gzread(packed, piece, sizeof piece)) > 0;)
        input_write(job, input, plain, piece, (size_t)length);
    int status;
    (void)gzerror(packed, &status);
    job_require_memory(job, status != Z_MEM_ERROR);
    if (status != Z_OK)
        job_fail(job, "%s: error: the compressed data are %s\nCopy or compress the file again.",
                 input->name, status == Z_BUF_ERROR ? "cut short" : "damaged");
    job_release(job, packed);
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
