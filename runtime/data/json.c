#include "runtime/data/json.h"

#include "base/number.h"
#include "base/text.h"
#include "runtime/data/data_frame.h"

#include <limits.h>
#include <string.h>

static json_data parse(job *job, const char *name, const char *text, size_t length) {
    json_data data = {.name = name, .tokens = json_tokens_read(job, name, text, length)};
    if (data.tokens.kinds[0] != JSON_OBJECT)
        job_fail(job,
                 "%s: error: JSON data must be one object, as in {\"N\": 2, \"y\": [1.5, 3]}\nSave "
                 "a list of rows as a CSV table instead.",
                 name);
    data.members = JOB_ARRAY(job, size_t, data.tokens.values[0].container.count);
    for (size_t key = 1, i = 0; key < data.tokens.count;
         key = json_token_after(&data.tokens, key + 1)) {
        const char *member = json_string_at(&data.tokens, key);
        if ((size_t)labels_add(job, &data.names, member) != i)
            job_fail(job, "%s: error: %s is given twice", name, cell_quoted(job, member));
        data.members[i++] = key + 1;
    }
    return data;
}

json_data json_data_load(job *job, const data_input *input) {
    if (input_size(job, input) > INT_MAX)
        job_fail(job, "%s: error: JSON data may be at most 2 GB; a table has no such limit",
                 input->name);
    size_t length;
    char *text = input_read_all(job, input, &length);
    json_data data = parse(job, input->name, text, length);
    job_block_free(job, text);
    return data;
}

json_data json_data_assign(job *job, const char *assignment) {
    const char *equals = strchr(assignment, '=');
    cell name = cell_trimmed(assignment, equals ? (size_t)(equals - assignment) : 0);
    if (!equals || name.length == 0)
        job_fail(job, "error: --set %s needs the form name=value, as in --set K=3",
                 cell_quoted(job, assignment));
    /* People leave out the zero of 0.5, which JSON does not allow. */
    const char *value = equals + 1 + strspn(equals + 1, " ");
    const char *text = job_format(job, "{\"%.*s\": %s%s}", (int)name.length, name.text,
                                  *value == '.' ? "0" : "", value);
    return parse(job, "--set", text, strlen(text));
}

/* Returns -1 if there is no member with the name up to its first full stop. */
static int64_t member_number(const json_data *data, const char *name) {
    return labels_find_part(&data->names, name, strcspn(name, "."));
}

bool json_data_has(const json_data *data, const char *name) {
    return member_number(data, name) >= 0;
}

label_set json_data_names(const json_data *data) {
    return (label_set){data->names.labels.count, data->names.labels.items};
}

typedef struct {
    job *job;
    const json_data *data;
    const data_request *request;
    data_value value;
    size_t indices[SHAPE_MAX_RANK];
    size_t strides[SHAPE_MAX_RANK];
} json_reader;

static void find_strides(const data_request *request, const shape *shape, size_t *strides) {
    size_t stride = 1;
    for (int d = shape->rank - 1; d >= 0; d--) {
        strides[d] = stride;
        stride *= shape->extents[d];
    }
    if (request->is_matrix && shape->rank >= 2) {
        strides[shape->rank - 2] = 1;
        strides[shape->rank - 1] = shape->extents[shape->rank - 2];
    }
}

static const char *locate(const json_reader *reader, int depth) {
    text place = {0};
    text_append(reader->job, &place, "%s: %s", reader->data->name, reader->request->name);
    for (int d = 0; d < depth; d++)
        text_append(reader->job, &place, "%s%zu%s", d ? ", " : "[", reader->indices[d] + 1,
                    d + 1 == depth ? "]" : "");
    return place.characters;
}

const char *json_data_locate(job *job, const json_data *data, const data_request *request,
                             const shape *shape, size_t element) {
    json_reader reader = {.job = job, .data = data, .request = request};
    if (shape_size(shape) == 0)
        return locate(&reader, 0);
    find_strides(request, shape, reader.strides);
    for (int d = 0; d < shape->rank; d++)
        reader.indices[d] = element / reader.strides[d] % shape->extents[d];
    return locate(&reader, shape->rank);
}

static const char *describe(job *job, const json_tokens *tokens, size_t token) {
    json_value value = tokens->values[token];
    char digits[NUMBER_TEXT_SIZE];
    switch (tokens->kinds[token]) {
    case JSON_REAL:
        return job_string(job, digits, (size_t)(number_write(digits, value.real) - digits));
    case JSON_INTEGER: return job_format(job, "%lld", (long long)value.integer);
    case JSON_TRUTH: return value.integer ? "true" : "false";
    case JSON_UNSIGNED: return job_format(job, "%llu", (unsigned long long)value.large);
    case JSON_STRING:
        return job_format(job, "the text %s", cell_quoted(job, json_string_at(tokens, token)));
    case JSON_NULL: return "null\nOnly a table may have blanks.";
    case JSON_ARRAY: return job_format(job, "an array of length %u", value.container.count);
    default: return "an object";
    }
}

static _Noreturn void fail_as_not(const json_reader *reader, size_t token, int depth,
                                  const char *wanted) {
    job_fail(reader->job, "%s: error: the declaration needs %s here, but there is %s",
             locate(reader, depth), wanted, describe(reader->job, &reader->data->tokens, token));
}

/* Moves a path such as "2.1" past its first part. */
static const char *rest_of(const char *path) {
    path += strcspn(path, ".");
    return path + (*path == '.');
}

/* Steps into tuples for as long as the path leads through them. */
static size_t enter_tuples(const json_reader *reader, size_t token, const char **path, int depth) {
    const json_tokens *tokens = &reader->data->tokens;
    for (; **path && tokens->kinds[token] == JSON_OBJECT; *path = rest_of(*path)) {
        size_t length = strcspn(*path, "."), part = 0;
        for (size_t key = token + 1; key < json_token_after(tokens, token);
             key = json_token_after(tokens, key + 1)) {
            const char *name = json_string_at(tokens, key);
            if (strncmp(name, *path, length) != 0 || name[length])
                continue;
            if (part)
                job_fail(reader->job, "%s: error: the part '%s' is given twice",
                         locate(reader, depth), name);
            part = key + 1;
        }
        if (!part)
            fail_as_not(reader, token, depth, "a tuple with that part");
        token = part;
    }
    return token;
}

static bool read_real(const json_tokens *tokens, size_t token, double *real) {
    uint8_t kind = tokens->kinds[token];
    if (kind == JSON_STRING) {
        const char *word = json_string_at(tokens, token), *end = word + strlen(word);
        word += *word == '+';
        return word != end && number_read(word, end, real) == end;
    }
    json_value value = tokens->values[token];
    *real = kind == JSON_REAL       ? value.real
            : kind == JSON_UNSIGNED ? (double)value.large
                                    : (double)value.integer;
    return kind < JSON_STRING;
}

static void read_element(json_reader *reader, size_t token, size_t element) {
    const json_tokens *tokens = &reader->data->tokens;
    data_value *value = &reader->value;
    double real;
    if (!read_real(tokens, token, &real))
        fail_as_not(reader, token, value->shape.rank, "a number");
    if (!value->is_integer)
        value->reals[element] = real;
    else if (tokens->kinds[token] == JSON_INTEGER)
        value->integers[element] = tokens->values[token].integer;
    else if (!cell_real_to_integer(real, &value->integers[element]))
        fail_as_not(reader, token, value->shape.rank, "an integer");
}

/* Runs twice: with no elements, to find and check the extents before anything is allocated for
 * them, and then to fill the elements in. */
static void walk(json_reader *reader, size_t token, const char *path, int depth, size_t element) {
    const json_tokens *tokens = &reader->data->tokens;
    token = enter_tuples(reader, token, &path, depth);
    shape *shape = &reader->value.shape;
    if (depth == shape->rank) {
        if (*path)
            fail_as_not(reader, token, depth, "a tuple such as {\"1\": 0.5, \"2\": 3}");
        if (reader->value.reals)
            read_element(reader, token, element);
        return;
    }
    if (tokens->kinds[token] != JSON_ARRAY)
        fail_as_not(reader, token, depth, "an array");
    size_t length = tokens->values[token++].container.count;
    if (shape->extents[depth] == 0 && element == 0)
        shape->extents[depth] = length;
    if (length != shape->extents[depth])
        job_fail(reader->job, "%s: error: this array has length %zu, but those before it have %zu",
                 locate(reader, depth), length, shape->extents[depth]);
    for (size_t i = 0; i < length; i++, token = json_token_after(tokens, token)) {
        reader->indices[depth] = i;
        walk(reader, token, path, depth + 1, element + i * reader->strides[depth]);
    }
}

data_value json_data_read(job *job, const json_data *data, const data_request *request) {
    if (data->frame)
        return data_frame_read_array(job, data, request);
    json_reader reader = {.job = job, .data = data, .request = request};
    reader.value = (data_value){.is_integer = request->is_integer, .shape.rank = request->rank};
    size_t token = data->members[member_number(data, request->name)];
    for (int d = 0; d < request->rank; d++)
        reader.strides[d] = 1;
    walk(&reader, token, rest_of(request->name), 0, 0);
    find_strides(request, &reader.value.shape, reader.strides);
    reader.value.reals = JOB_BLOCK(job, double, shape_size(&reader.value.shape));
    walk(&reader, token, rest_of(request->name), 0, 0);
    return reader.value;
}
