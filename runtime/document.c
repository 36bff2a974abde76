#include "runtime/document.h"

#include "base/number.h"
#include "base/source.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <string.h>

static void *allocated(job *job, const void *memory) {
    if (!memory)
        job_fail(job, "error: out of memory");
    return (void *)memory;
}

static void release(void *document) {
    json_object_put(document);
}

json_object *document_new(job *job) {
    json_object *document = allocated(job, json_object_new_object());
    job_defer(job, release, document);
    return document;
}

json_object *document_read(job *job, const char *path) {
    const source *source = source_read(job, path);
    if (source->length >= INT_MAX)
        job_fail(job, "%s: error: a JSON file must be smaller than 2 GB", path);
    uint32_t mark = strncmp(source->text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    json_tokener *tokener = allocated(job, json_tokener_new());
    json_object *document =
        json_tokener_parse_ex(tokener, source->text + mark, (int)(source->length - mark) + 1);
    enum json_tokener_error error = json_tokener_get_error(tokener);
    uint32_t end = (uint32_t)MIN(mark + json_tokener_get_parse_end(tokener), source->length);
    json_tokener_free(tokener);
    job_defer(job, release, document);
    if (error != json_tokener_success || end < source->length)
        span_fail(job, (span){source, end, end}, "this is not valid JSON: %s",
                  error ? json_tokener_error_desc(error) : "more text follows the value");
    return document;
}

const char *document_text(job *job, json_object *document) {
    int flags = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    /* When its buffer cannot grow, json-c leaves some pieces out and reports success. */
    errno = 0;
    const char *json = json_object_to_json_string_ext(document, flags);
    return allocated(job, errno == ENOMEM ? NULL : json);
}

static json_object *put(job *job, json_object *parent, const char *key, json_object *value) {
    if (key ? json_object_object_add(parent, key, value) : json_object_array_add(parent, value)) {
        json_object_put(value);
        allocated(job, NULL);
    }
    return value;
}

json_object *document_put_object(job *job, json_object *parent, const char *key) {
    return put(job, parent, key, allocated(job, json_object_new_object()));
}

json_object *document_put_array(job *job, json_object *parent, const char *key) {
    return put(job, parent, key, allocated(job, json_object_new_array()));
}

void document_put_real(job *job, json_object *parent, const char *key, double value) {
    char digits[NUMBER_TEXT_SIZE];
    *number_write(digits, value) = '\0';
    put(job, parent, key,
        isfinite(value) ? allocated(job, json_object_new_double_s(value, digits)) : NULL);
}

void document_put_string(job *job, json_object *parent, const char *key, const char *value) {
    put(job, parent, key, value ? allocated(job, json_object_new_string(value)) : NULL);
}

void document_put_count(job *job, json_object *parent, const char *key, uint64_t value) {
    put(job, parent, key, allocated(job, json_object_new_uint64(value)));
}

void document_put_bool(job *job, json_object *parent, const char *key, bool value) {
    put(job, parent, key, allocated(job, json_object_new_boolean(value)));
}

void document_put_strings(job *job, json_object *parent, const char *key, const char *const *values,
                          size_t count) {
    json_object *array = document_put_array(job, parent, key);
    for (size_t i = 0; i < count; i++)
        document_put_string(job, array, NULL, values[i]);
}

void document_put_shared(job *job, json_object *parent, const char *key, json_object *value) {
    put(job, parent, key, json_object_get(value));
}

json_object *document_member(json_object *object, const char *key) {
    return json_object_object_get(object, key);
}

double document_real(json_object *value) {
    bool is_number =
        json_object_is_type(value, json_type_double) || json_object_is_type(value, json_type_int);
    return is_number ? json_object_get_double(value) : NAN;
}

const char *document_string(json_object *value) {
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";
}

const char *document_word(json_object *object, const char *key) {
    const char *word = document_string(document_member(object, key));
    return *word ? word : NULL;
}

size_t document_length(json_object *array) {
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}
