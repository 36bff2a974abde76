#include "runtime/data/input.h"

#include "base/files.h"
#include "base/path.h"
#include "runtime/data/data_frame_pack.h"
#include "runtime/data/foreign.h"
#include "runtime/data/r_dump.h"
#include "runtime/data/unpack.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum { PIECE_BYTES = 4096 };

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF", GZIP_SIGNATURE[] = "\x1F\x8B";

size_t input_read(job *job, const data_input *input, char *bytes, size_t capacity) {
    size_t count = fread(bytes, 1, capacity, input->file);
    if (ferror(input->file))
        files_fail_to_read(job, input->name);
    return count;
}

void input_rewind(job *job, const data_input *input) {
    if (fseek(input->file, input->start, SEEK_SET) != 0)
        files_fail_to_read(job, input->name);
}

double input_share_read(const data_input *input) {
    struct stat status;
    if (fstat(fileno(input->file), &status) != 0 || status.st_size == 0)
        return 0;
    return (double)ftell(input->file) / (double)status.st_size;
}

static _Noreturn void fail_to_copy(job *job, const data_input *input) {
    job_fail(job, "%s: error: cannot copy its text to a temporary file: %s", input->name,
             strerror(errno));
}

void input_write(job *job, const data_input *input, FILE *copy, const char *bytes, size_t length) {
    if (fwrite(bytes, 1, length, copy) != length)
        fail_to_copy(job, input);
    job_poll(job);
}

typedef struct {
    char bytes[PIECE_BYTES + 1];
    size_t length;
} file_head;

static void read_head(job *job, const data_input *input, file_head *head) {
    head->length = input_read(job, input, head->bytes, PIECE_BYTES);
    head->bytes[head->length] = '\0';
}

static bool starts_with(const file_head *head, const char *prefix) {
    return strncmp(head->bytes, prefix, strlen(prefix)) == 0;
}

/* Reads a copy from now on. */
static void take_copy(job *job, data_input *input, FILE *copy, file_head *head) {
    if (fflush(copy) != 0)
        fail_to_copy(job, input);
    input->file = copy;
    input->start = 0;
    input_rewind(job, input);
    read_head(job, input, head);
}

static void recognise(job *job, data_input *input, file_head *head) {
    foreign_refuse(job, input->name, head->bytes, head->length, false);
    if (starts_with(head, BYTE_ORDER_MARK))
        input->start = sizeof BYTE_ORDER_MARK - 1;
    const char *first = head->bytes + input->start;
    first += strspn(first, " \t\r\n");
    if (!*first && head->length < PIECE_BYTES)
        job_fail(job, "%s: error: the file is empty", input->name);
    input->is_json = *first == '{' || path_has_ending(input->plain_name, ".json");
    if (!input->is_json && (r_dump_starts(first) || path_has_ending(input->plain_name, ".R") ||
                            path_has_ending(input->plain_name, ".rdump"))) {
        take_copy(job, input, r_dump_to_json(job, input), head);
        input->plain_name = job_format(job, "%s.json", input->plain_name);
        input->is_json = true;
    }
}

/* A pipe can be read only once, so its bytes go to an unnamed file. */
static void spool(job *job, data_input *input, file_head *head) {
    FILE *copy = files_own(job, tmpfile(), input->name);
    for (; head->length > 0; read_head(job, input, head))
        input_write(job, input, copy, head->bytes, head->length);
    take_copy(job, input, copy, head);
}

data_input input_open(job *job, const char *path, const char *encoding) {
    bool is_standard = strcmp(path, "-") == 0;
    data_input opened = {.name = is_standard ? "standard input" : job_format(job, "%s", path)};
    opened.plain_name = is_standard ? "stdin" : opened.name;
    opened.file = is_standard ? stdin : files_own(job, fopen(path, "rbe"), path);
    file_head head;
    read_head(job, &opened, &head);
    bool is_packed = data_frame_is_packed(head.bytes, head.length);
    bool is_compressed = starts_with(&head, GZIP_SIGNATURE);
    if (!is_packed && !is_compressed)
        foreign_refuse(job, opened.name, head.bytes, head.length, encoding != NULL);
    struct stat status;
    if (is_standard || fstat(fileno(opened.file), &status) != 0 || !S_ISREG(status.st_mode))
        spool(job, &opened, &head);
    if (is_packed) {
        source packed = {.path = opened.name};
        packed.text = input_read_all(job, &opened, &packed.length);
        opened.frame = data_frame_unpack(job, &packed);
        return opened;
    }
    if (is_compressed) {
        take_copy(job, &opened, unpack_gzip(job, &opened), &head);
        foreign_refuse(job, opened.name, head.bytes, head.length, encoding != NULL);
    }
    if (path_has_ending(opened.plain_name, ".gz"))
        opened.plain_name = path_stem(job, opened.plain_name);
    if (encoding)
        take_copy(job, &opened, unpack_encoding(job, &opened, encoding), &head);
    recognise(job, &opened, &head);
    return opened;
}

size_t input_size(job *job, const data_input *input) {
    long size = fseek(input->file, 0, SEEK_END) == 0 ? ftell(input->file) : -1;
    if (size < 0)
        files_fail_to_read(job, input->name);
    return (size_t)size;
}

char *input_read_all(job *job, const data_input *input, size_t *length) {
    size_t size = input_size(job, input);
    input_rewind(job, input);
    char *bytes = JOB_BLOCK(job, char, size + 1);
    *length = input_read(job, input, bytes, size);
    bytes[*length] = '\0';
    return bytes;
}
