#include "runtime/data/input.h"

#include "base/files.h"
#include "base/path.h"
#include "runtime/data/data_frame_pack.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum { PIECE_BYTES = 4096 };

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

static const struct {
    const char *signature, *description;
} FOREIGN_FORMATS[] = {
    {"PK\x03\x04", "a workbook or a zip archive"},
    {"\xD0\xCF\x11\xE0", "an Excel workbook"},
    {"\x1F\x8B", "a compressed file"},
    {"\xFF\xFE", "UTF-16 text"},
    {"\xFE\xFF", "UTF-16 text"},
};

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

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void recognise(job *job, data_input *input, const char *head, size_t length) {
    const char *foreign = memchr(head, '\0', length) ? "binary data or UTF-16 text" : NULL;
    for (size_t i = 0; i < COUNT_OF(FOREIGN_FORMATS); i++)
        if (starts_with(head, FOREIGN_FORMATS[i].signature))
            foreign = FOREIGN_FORMATS[i].description;
    if (foreign)
        job_fail(job, "%s: error: this is %s, and data must be a text table or JSON\n%s",
                 input->name, foreign, INPUT_HOW_TO_SAVE);
    if (starts_with(head, BYTE_ORDER_MARK))
        input->start = sizeof BYTE_ORDER_MARK - 1;
    const char *first = head + input->start + strspn(head + input->start, " \t\r\n");
    if (!*first && length < PIECE_BYTES)
        job_fail(job, "%s: error: the file is empty", input->name);
    if (path_has_ending(input->name, ".R") || path_has_ending(input->name, ".rdump"))
        job_fail(job,
                 "%s: error: this is an R dump file, which mcmcc does not read\nSave the data as "
                 "JSON, as cmdstanr::write_stan_json does.",
                 input->name);
    input->is_json = *first == '{' || path_has_ending(input->name, ".json");
}

/* A pipe can be read only once, so its bytes go to an unnamed file. */
static FILE *spool(job *job, const data_input *input, char *piece, size_t length) {
    FILE *copy = files_own(job, tmpfile(), input->name);
    for (; length > 0; length = input_read(job, input, piece, PIECE_BYTES))
        if (fwrite(piece, 1, length, copy) != length)
            files_fail_to_read(job, input->name);
    return copy;
}

data_input input_open(job *job, const char *path) {
    bool is_standard = strcmp(path, "-") == 0;
    data_input opened = {.name = is_standard ? "standard input" : job_format(job, "%s", path)};
    opened.file = is_standard ? stdin : files_own(job, fopen(path, "rbe"), path);
    char head[PIECE_BYTES + 1];
    size_t length = input_read(job, &opened, head, PIECE_BYTES);
    head[length] = '\0';
    bool is_packed = data_frame_is_packed(head, length);
    if (!is_packed)
        recognise(job, &opened, head, length);
    struct stat status;
    if (is_standard || fstat(fileno(opened.file), &status) != 0 || !S_ISREG(status.st_mode))
        opened.file = spool(job, &opened, head, length);
    if (is_packed) {
        source packed = {.path = opened.name};
        packed.text = input_read_all(job, &opened, &packed.length);
        opened.frame = data_frame_unpack(job, &packed);
    }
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
