/* The bytes of a frame: 64-bit words, and texts that are padded to whole words. */
#include "runtime/data/frame.h"

#include <string.h>

#define SIGNATURE "\x89MCDATA"
#define ENDING ".mcdata"

enum { WORD = sizeof(uint64_t), FORMAT_VERSION = 1 };

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are stored as they are held");
_Static_assert(sizeof SIGNATURE == WORD, "the signature is one word");

/* With no bytes, it only measures. */
typedef struct {
    char *bytes;
    size_t length;
} packer;

static void put_bytes(packer *out, const void *bytes, size_t length) {
    if (out->bytes && length)
        memcpy(out->bytes + out->length, bytes, length);
    out->length += length;
}

static void put_word(packer *out, uint64_t word) {
    put_bytes(out, &word, WORD);
}

static void put_text(packer *out, const char *text) {
    size_t length = strlen(text);
    put_bytes(out, text, length);
    put_bytes(out, &(uint64_t){0}, WORD - length % WORD);
}

static size_t count_values(job *job, const char *name, const mc_data_array *array) {
    if (!array->name || (unsigned)array->type > MC_DATA_LABEL || (array->rank && !array->shape) ||
        (array->label_count && !array->labels))
        job_fail(job, "%s: error: an array lacks its name, type, shape or labels", name);
    if (array->rank > SHAPE_MAX_RANK)
        job_fail(job, "%s: error: %s has more than %d dimensions", name,
                 cell_quoted(job, array->name), SHAPE_MAX_RANK);
    size_t count = 1;
    for (size_t d = 0; d < array->rank; d++)
        if (__builtin_mul_overflow(count, array->shape[d], &count) || count > UINT64_C(1) << 48)
            job_fail(job, "%s: error: %s is too large", name, cell_quoted(job, array->name));
    if (count && !array->values)
        job_fail(job, "%s: error: %s has no values", name, cell_quoted(job, array->name));
    return count;
}

static void put_array(packer *out, const mc_data_array *array, size_t count) {
    put_text(out, array->name);
    put_word(out, array->type);
    put_word(out, array->rank);
    for (size_t d = 0; d < array->rank; d++)
        put_word(out, array->shape[d]);
    put_word(out, array->labels_are_ordered);
    put_word(out, array->label_count);
    for (size_t i = 0; i < array->label_count; i++)
        put_text(out, array->labels[i] ? array->labels[i] : "");
    size_t start = out->length;
    put_bytes(out, array->values, count * WORD);
    for (size_t i = 0; out->bytes && array->missing && i < count; i++)
        if (array->missing[i])
            memcpy(out->bytes + start + i * WORD, &(int64_t){CELL_BLANK}, WORD);
}

static void put_frame(job *job, packer *out, const char *name, const mc_data *data) {
    put_bytes(out, SIGNATURE, WORD);
    put_word(out, FORMAT_VERSION);
    put_word(out, data->is_table);
    put_word(out, data->array_count);
    for (size_t i = 0; i < data->array_count; i++)
        put_array(out, &data->arrays[i], count_values(job, name, &data->arrays[i]));
}

const source *frame_pack(job *job, const mc_data *data) {
    const char *name = data->name ? data->name : "data";
    packer out = {0};
    put_frame(job, &out, name, data);
    out = (packer){JOB_BLOCK(job, char, out.length + 1), 0};
    put_frame(job, &out, name, data);
    out.bytes[out.length] = '\0';
    source packed = {
        .path = job_format(job, "%s" ENDING, name), .text = out.bytes, .length = out.length};
    return job_copy(job, &packed, 1, sizeof packed);
}

bool frame_is_packed(const char *bytes, size_t length) {
    return length >= WORD && memcmp(bytes, SIGNATURE, WORD) == 0;
}

typedef struct {
    job *job;
    const source *packed;
    size_t offset;
} unpacker;

static _Noreturn void fail_as_damaged(const unpacker *in) {
    job_fail(in->job, "%s: error: the data file is damaged or cut short", in->packed->path);
}

static size_t words_left(const unpacker *in) {
    return (in->packed->length - in->offset) / WORD;
}

static const void *take_words(unpacker *in, size_t count) {
    if (count > words_left(in))
        fail_as_damaged(in);
    in->offset += count * WORD;
    return in->packed->text + in->offset - count * WORD;
}

static uint64_t take_number(unpacker *in, uint64_t most) {
    uint64_t number = *(const uint64_t *)take_words(in, 1);
    if (number > most)
        fail_as_damaged(in);
    return number;
}

/* Trimmed, as the cells of a file are. */
static const char *take_text(unpacker *in) {
    size_t length = strnlen(in->packed->text + in->offset, words_left(in) * WORD);
    cell trimmed = cell_trimmed(take_words(in, length / WORD + 1), length);
    return trimmed.length == length ? trimmed.text
                                    : job_string(in->job, trimmed.text, trimmed.length);
}

static frame_array take_array(unpacker *in) {
    frame_array array = {.name = take_text(in)};
    array.type = (mc_data_type)take_number(in, MC_DATA_LABEL);
    array.shape.rank = (int)take_number(in, SHAPE_MAX_RANK);
    size_t count = 1;
    for (int d = 0; d < array.shape.rank; d++) {
        array.shape.extents[d] = take_number(in, INT64_MAX);
        if (__builtin_mul_overflow(count, array.shape.extents[d], &count))
            fail_as_damaged(in);
    }
    array.labels_are_ordered = take_number(in, 1);
    array.labels.count = take_number(in, words_left(in));
    const char **labels = JOB_ARRAY(in->job, const char *, array.labels.count);
    for (size_t i = 0; i < array.labels.count; i++)
        labels[i] = take_text(in);
    array.labels.labels = labels;
    array.values = take_words(in, count);
    return array;
}

static void check_array(job *job, const frame *frame, const frame_array *array) {
    const frame_array *first = frame->arrays.items;
    if (frame->is_table && array->shape.rank != 1)
        job_fail(job, "%s: error: the column %s has %d dimensions, and a column has one",
                 frame->name, cell_quoted(job, array->name), array->shape.rank);
    if (frame->is_table && array->shape.extents[0] != first->shape.extents[0])
        job_fail(job, "%s: error: the column %s has length %zu, but %s has %zu", frame->name,
                 cell_quoted(job, array->name), array->shape.extents[0],
                 cell_quoted(job, first->name), first->shape.extents[0]);
    size_t count = array->type == MC_DATA_LABEL ? shape_size(&array->shape) : 0;
    for (size_t i = 0; i < count; i++) {
        int64_t code = array->values[i].integer;
        if (code != CELL_BLANK && (uint64_t)code >= array->labels.count)
            job_fail(job, "%s: error: value %zu of %s is %lld, and its %zu labels count from 0",
                     frame->name, i + 1, cell_quoted(job, array->name), (long long)code,
                     array->labels.count);
    }
}

const frame *frame_unpack(job *job, const source *packed) {
    unpacker in = {job, packed, WORD};
    if (take_number(&in, UINT64_MAX) != FORMAT_VERSION)
        job_fail(job, "%s: error: the data file is damaged, or from a newer mcmcc", packed->path);
    frame *made = JOB_NEW(job, frame);
    const char *ending = strrchr(packed->path, '.');
    made->name = ending && strcmp(ending, ENDING) == 0 && !strchr(packed->path, '/')
                     ? job_string(job, packed->path, (size_t)(ending - packed->path))
                     : packed->path;
    made->is_table = take_number(&in, 1);
    for (size_t left = take_number(&in, words_left(&in)); left > 0; left--) {
        LIST_PUSH(job, made->arrays, take_array(&in));
        check_array(job, made, &made->arrays.items[made->arrays.count - 1]);
    }
    if (in.offset != packed->length)
        fail_as_damaged(&in);
    return made;
}
