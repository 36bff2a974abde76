#include "base/document.h"

#include "base/json_tokens.h"
#include "base/number.h"
#include "base/source.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <string.h>

static void *allocated(job *job, const void *memory) {
    job_require_memory(job, memory);
    return (void *)memory;
}

static void release(void *document) {
    json_object_put(document);
}

json_object *document_new(job *job) {
    return job_own(job, release, json_object_new_object());
}

static const char *write_document(job *job, json_object *document, int layout) {
    int flags = layout | JSON_C_TO_STRING_NOSLASHESCAPE;
    /* When its buffer cannot grow, json-c leaves some pieces out and reports success. */
    errno = 0;
    const char *json = json_object_to_json_string_ext(document, flags);
    return allocated(job, errno == ENOMEM ? NULL : json);
}

const char *document_text(job *job, json_object *document) {
    return write_document(job, document, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED);
}

const char *document_line(job *job, json_object *document) {
    return write_document(job, document, JSON_C_TO_STRING_PLAIN);
}

const char *document_quote(job *job, const char *string) {
    return document_line(job, job_own(job, release, json_object_new_string(string)));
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

void document_put_reals(job *job, json_object *parent, const char *key, const double *values,
                        size_t count) {
    json_object *array = document_put_array(job, parent, key);
    for (size_t i = 0; i < count; i++)
        document_put_real(job, array, NULL, values[i]);
}

void document_put_strings(job *job, json_object *parent, const char *key, const char *const *values,
                          size_t count) {
    json_object *array = document_put_array(job, parent, key);
    for (size_t i = 0; i < count; i++)
        document_put_string(job, array, NULL, values[i]);
}

static bool begin_line(struct printbuf *out, int level, int flags) {
    return !(flags & JSON_C_TO_STRING_PRETTY) ||
           (printbuf_strappend(out, "\n") >= 0 && printbuf_memset(out, -1, ' ', 2 * level) >= 0);
}

static int write_lines(json_object *object, struct printbuf *out, int level, int flags) {
    const char *first = json_object_get_userdata(object);
    bool is_written = printbuf_strappend(out, "{") >= 0;
    for (const char *line = first, *end; is_written && (end = strchr(line, '\n')); line = end + 1)
        is_written = (line == first || printbuf_strappend(out, ",") >= 0) &&
                     begin_line(out, level + 1, flags) &&
                     printbuf_memappend(out, line, (int)(end - line)) >= 0;
    return is_written && begin_line(out, level, flags) ? printbuf_strappend(out, "}") : -1;
}

void document_put_lines(job *job, json_object *parent, const char *key, const char *lines) {
    json_object_set_serializer(document_put_object(job, parent, key), write_lines, (void *)lines,
                               NULL);
}

void document_put_shared(job *job, json_object *parent, const char *key, json_object *value) {
    put(job, parent, key, json_object_get(value));
}

static void put_contents(job *job, json_object *container, const json_tokens *tokens, size_t token);

static void put_tokens(job *job, json_object *parent, const char *key, const json_tokens *tokens,
                       size_t token) {
    json_value value = tokens->values[token];
    json_object *made = NULL;
    switch (tokens->kinds[token]) {
    case JSON_REAL: made = json_object_new_double(value.real); break;
    case JSON_INTEGER: made = json_object_new_int64(value.integer); break;
    case JSON_UNSIGNED: made = json_object_new_uint64(value.large); break;
    case JSON_TRUTH: made = json_object_new_boolean(value.integer != 0); break;
    case JSON_STRING: made = json_object_new_string(json_string_at(tokens, token)); break;
    case JSON_ARRAY: made = json_object_new_array(); break;
    case JSON_OBJECT: made = json_object_new_object(); break;
    default: put(job, parent, key, NULL); return;
    }
    put_contents(job, put(job, parent, key, allocated(job, made)), tokens, token);
}

static void put_contents(job *job, json_object *container, const json_tokens *tokens,
                         size_t token) {
    for (size_t inner = token + 1; inner < json_token_after(tokens, token);
         inner = json_token_after(tokens, inner)) {
        bool is_member = tokens->kinds[token] == JSON_OBJECT;
        const char *name = is_member ? json_string_at(tokens, inner++) : NULL;
        put_tokens(job, container, name, tokens, inner);
    }
}

/* json-c's own parser crashes when an allocation fails. */
json_object *document_parse(job *job, const char *text) {
    json_object *document = document_new(job);
    json_tokens tokens = {0};
    size_t length = strlen(text);
    if (length < INT_MAX && json_tokens_read_object(job, text, length, &tokens))
        put_contents(job, document, &tokens, 0);
    json_tokens_free(job, &tokens);
    return document;
}

json_object *document_read(job *job, const char *path) {
    const source *source = source_read(job, path);
    if (source->length >= INT_MAX)
        job_fail(job, "%s: error: a JSON file must be smaller than 2 GB", path);
    size_t mark = strncmp(source->text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    json_tokens tokens = json_tokens_read(job, path, source->text + mark, source->length - mark);
    json_object *holder = document_new(job);
    put_tokens(job, holder, "", &tokens, 0);
    json_tokens_free(job, &tokens);
    return document_member(holder, "");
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
