/* The bytes of a frame: 64-bit words, and texts that are padded to whole words. */
#include "runtime/data/data_frame.h"

#include "base/archive.h"

#include <string.h>

#define SIGNATURE "\x89MCDATA"
#define ENDING ".mcdata"

enum { WORD = ARCHIVE_WORD, FORMAT_VERSION = 1 };

_Static_assert(sizeof SIGNATURE == WORD, "the signature is one word");

/* A loaded text is trimmed, as the cells of a file are. */
static const char *transfer_text(archive *a, const char *text) {
    size_t length = a->is_loading ? strnlen(a->bytes + a->position, a->end - a->position)
                                  : strlen(text ? text : "");
    text = archive_in_place(a, text, length, 1);
    archive_in_place(a, &(uint64_t){0}, WORD - length % WORD, 1);
    if (!a->is_loading)
        return text;
    cell trimmed = cell_trimmed(text, length);
    return trimmed.length == length ? text : job_string(a->job, trimmed.text, trimmed.length);
}

static void transfer_array(archive *a, data_frame_array *array) {
    array->name = transfer_text(a, array->name);
    ARCHIVE_COUNT(a, array->type, MC_DATA_LABEL);
    ARCHIVE_COUNT(a, array->shape.rank, SHAPE_MAX_RANK);
    size_t count = 1;
    for (int d = 0; d < array->shape.rank; d++) {
        ARCHIVE_COUNT(a, array->shape.extents[d], INT64_MAX);
        archive_require(a, !__builtin_mul_overflow(count, array->shape.extents[d], &count));
    }
    archive_flag(a, &array->labels_are_ordered);
    label_set *set = &array->labels;
    set->count = archive_length(a, set->count, 1);
    set->labels = archive_strings(a, set->labels, set->count, transfer_text);
    array->values = archive_in_place(a, array->values, count, WORD);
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

static void put_head(archive *out, bool is_table, size_t array_count) {
    archive_in_place(out, SIGNATURE, 1, WORD);
    archive_bits(out, (uint64_t[]){FORMAT_VERSION, is_table, array_count}, 3);
}

void data_frame_write(job *job, const data_frame *frame, FILE *file) {
    archive out = {job, .file = file};
    put_head(&out, frame->is_table, frame->arrays.count);
    for (size_t k = 0; k < frame->arrays.count; k++)
        transfer_array(&out, &frame->arrays.items[k]);
}

static void put_frame(archive *out, const char *name, const mc_data *data) {
    put_head(out, data->is_table, data->array_count);
    for (size_t k = 0; k < data->array_count; k++) {
        const mc_data_array *given = &data->arrays[k];
        size_t count = count_values(out->job, name, given);
        data_frame_array array = {given->name,
                                  given->type,
                                  {.rank = (int)given->rank},
                                  {given->label_count, given->labels},
                                  given->labels_are_ordered,
                                  given->values};
        for (size_t d = 0; d < given->rank; d++)
            array.shape.extents[d] = given->shape[d];
        transfer_array(out, &array);
        for (size_t i = 0; !out->is_measuring && given->missing && i < count; i++)
            if (given->missing[i])
                memcpy(out->bytes + out->position - (count - i) * WORD, &(int64_t){CELL_BLANK},
                       WORD);
    }
}

/* The data may be large, so they are measured first and get no spare room. */
const source *data_frame_pack(job *job, const mc_data *data) {
    const char *name = data->name ? data->name : "data";
    archive out = {job, .is_measuring = true};
    put_frame(&out, name, data);
    out = (archive){job, .bytes = JOB_BLOCK(job, char, out.position + 1), .end = out.position};
    put_frame(&out, name, data);
    out.bytes[out.end] = '\0';
    source packed = {
        .path = job_format(job, "%s" ENDING, name), .text = out.bytes, .length = out.end};
    return job_copy(job, &packed, 1, sizeof packed);
}

bool data_frame_is_packed(const char *bytes, size_t length) {
    return length >= WORD && memcmp(bytes, SIGNATURE, WORD) == 0;
}

static void check_array(job *job, const data_frame *frame, const data_frame_array *array) {
    const data_frame_array *first = frame->arrays.items;
    if (frame->is_table && array->shape.rank == 0 && array != first)
        return;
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

const data_frame *data_frame_unpack(job *job, const source *packed) {
    archive in = {job,
                  true,
                  .bytes = (char *)packed->text,
                  .position = WORD,
                  .end = packed->length,
                  .damage = job_format(job, "%s: error: the data file is damaged or cut short",
                                       packed->path)};
    if (archive_number(&in, 0, UINT64_MAX) != FORMAT_VERSION)
        job_fail(job, "%s: error: the data file is damaged, or from a newer mcmcc", packed->path);
    data_frame *made = JOB_NEW(job, data_frame);
    const char *ending = strrchr(packed->path, '.');
    made->name = ending && strcmp(ending, ENDING) == 0 && !strchr(packed->path, '/')
                     ? job_string(job, packed->path, (size_t)(ending - packed->path))
                     : packed->path;
    archive_flag(&in, &made->is_table);
    for (size_t left = archive_length(&in, 0, 1); left > 0; left--) {
        data_frame_array array = {0};
        transfer_array(&in, &array);
        LIST_PUSH(job, made->arrays, array);
        check_array(job, made, &array);
    }
    archive_require(&in, in.position == in.end);
    return made;
}
