#include "runtime/data/json.h"

#include "base/number.h"
#include "base/text.h"
#include "runtime/data/frame.h"

#include <json-c/json.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

/* Every integer of this many digits fits in 64 bits. */
enum { SAFE_DIGITS = 18, MOST_NESTING = 64 };

typedef struct {
    job *job;
    const char *name, *text;
    json_tokener *tokener;
    json_object *root;
    const char *fed;     /* The tokener has had the text before this. */
    size_t member_count; /* Of the outermost object, as written. */
} json_parser;

static void release_parser(void *resource) {
    json_parser *parser = resource;
    json_object_put(parser->root);
    json_tokener_free(parser->tokener);
}

static _Noreturn void fail_at(const json_parser *parser, const char *at, const char *cause) {
    source *text = JOB_NEW(parser->job, source);
    *text = (source){.path = parser->name, .text = parser->text, .length = strlen(parser->text)};
    uint32_t offset = (uint32_t)MIN((size_t)(at - parser->text), text->length);
    span_fail(parser->job, (span){text, offset, offset}, "this is not valid JSON: %s", cause);
}

/* Feeds the text up to end, and then an insertion of our own. */
static void feed(json_parser *parser, const char *end, const char *insertion) {
    if (parser->root)
        return;
    parser->root = json_tokener_parse_ex(parser->tokener, parser->fed, (int)(end - parser->fed));
    enum json_tokener_error error = json_tokener_get_error(parser->tokener);
    parser->fed += json_tokener_get_parse_end(parser->tokener);
    if (error != json_tokener_continue && error != json_tokener_success)
        fail_at(parser, parser->fed, json_tokener_error_desc(error));
    if (!parser->root)
        json_tokener_parse_ex(parser->tokener, insertion, (int)strlen(insertion));
}

static const char *skip_string(const char *at) {
    for (at++; *at && *at != '"'; at++)
        at += at[0] == '\\' && at[1];
    return at + (*at != '\0');
}

static bool overflows_integer(const char *number, size_t length) {
    size_t sign = *number == '-', digits = length - sign;
    if (digits <= SAFE_DIGITS || strspn(number + sign, "0123456789") != digits)
        return false;
    return digits > SAFE_DIGITS + 1 || strncmp(number + sign, "9223372036854775807", digits) > 0;
}

/* json-c does not know Stan's bare Inf, clamps an integer past 64 bits, and lets the last of two
 * members with one name win. This pass respells the first two, and counts the members. */
static void feed_all(json_parser *parser, const char *end) {
    int depth = 0;
    for (const char *at = parser->text; at < end;) {
        size_t length = strcspn(at, "\"{}[]:, \t\r\n");
        if (length >= 3 && length <= 4 && strncasecmp(at + length - 3, "inf", 3) == 0)
            feed(parser, at + length, "inity");
        else if (overflows_integer(at, length))
            feed(parser, at + length, "e0");
        depth += (*at == '{') - (*at == '}');
        parser->member_count += *at == ':' && depth == 1;
        at = *at == '"' ? skip_string(at) : at + MAX(length, 1);
    }
    feed(parser, end, " ");
}

json_data json_data_parse(job *job, const char *name, const char *text, size_t length) {
    if (length > INT_MAX)
        job_fail(job, "%s: error: JSON data may be at most 2 GB; a table has no such limit", name);
    if (text[strspn(text, " \t\r\n")] != '{')
        job_fail(job, "%s: error: JSON data must be one object, as in {\"N\": 2, \"y\": [1.5, 3]}",
                 name);
    json_parser *parser = JOB_NEW(job, json_parser);
    *parser = (json_parser){.job = job, .name = name, .text = text, .fed = text};
    parser->tokener = json_tokener_new_ex(MOST_NESTING);
    if (!parser->tokener)
        job_fail(job, "error: out of memory");
    job_defer(job, release_parser, parser);
    feed_all(parser, text + length);
    if (!parser->root)
        fail_at(parser, text + length, "it ends before every bracket is closed");
    if (parser->fed + strspn(parser->fed, " \t\r\n") != text + length)
        fail_at(parser, parser->fed, "there is more text after the closing brace");
    if (parser->member_count > (size_t)json_object_object_length(parser->root))
        job_fail(job, "%s: error: a name is given twice", name);
    return (json_data){.name = name, .root = parser->root};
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
    return json_data_parse(job, "--set", text, strlen(text));
}

/* Finds the member that the path names up to its first full stop, and moves the path past it. */
static bool find_member(json_object *object, const char **path, json_object **member) {
    size_t length = strcspn(*path, ".");
    json_object_object_foreach(object, key, value) {
        if (strncmp(key, *path, length) == 0 && !key[length]) {
            *path += length + ((*path)[length] == '.');
            *member = value;
            return true;
        }
    }
    return false;
}

bool json_data_has(const json_data *data, const char *name) {
    json_object *member;
    return find_member(data->root, &name, &member);
}

label_set json_data_names(job *job, const json_data *data) {
    size_t count = 0;
    const char **names = JOB_ARRAY(job, const char *, json_object_object_length(data->root));
    json_object_object_foreach(data->root, key, value) {
        (void)value;
        names[count++] = key;
    }
    return (label_set){count, names};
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

static _Noreturn void fail_as_not(const json_reader *reader, json_object *node, int depth,
                                  const char *wanted) {
    const char *found = json_object_to_json_string_ext(node, JSON_C_TO_STRING_NOSLASHESCAPE);
    job_fail(reader->job, "%s: error: the declaration needs %s here, but there is %s",
             locate(reader, depth), wanted, cell_quoted(reader->job, found ? found : "?"));
}

/* Steps into tuples for as long as the path leads through them. */
static json_object *enter_tuples(const json_reader *reader, json_object *node, const char **path,
                                 int depth) {
    while (**path && json_object_is_type(node, json_type_object))
        if (!find_member(node, path, &node))
            fail_as_not(reader, node, depth, "a tuple with that part");
    return node;
}

static bool read_real(json_object *node, double *real) {
    if (json_object_is_type(node, json_type_string)) {
        const char *word = json_object_get_string(node), *end = word + strlen(word);
        word += *word == '+';
        return word != end && number_read(word, end, real) == end;
    }
    *real = json_object_get_double(node);
    return json_object_is_type(node, json_type_double) ||
           json_object_is_type(node, json_type_int) || json_object_is_type(node, json_type_boolean);
}

static void read_element(json_reader *reader, json_object *node, size_t element) {
    data_value *value = &reader->value;
    double real;
    if (!read_real(node, &real))
        fail_as_not(reader, node, value->shape.rank, "a number");
    if (!value->is_integer)
        value->reals[element] = real;
    else if (json_object_is_type(node, json_type_int))
        value->integers[element] = json_object_get_int64(node);
    else if (!cell_real_to_integer(real, &value->integers[element]))
        fail_as_not(reader, node, value->shape.rank, "an integer");
}

/* Runs twice: with no elements, to find and check the extents before anything is allocated for
 * them, and then to fill the elements in. */
static void walk(json_reader *reader, json_object *node, const char *path, int depth,
                 size_t element) {
    node = enter_tuples(reader, node, &path, depth);
    shape *shape = &reader->value.shape;
    if (depth == shape->rank) {
        if (*path)
            fail_as_not(reader, node, depth, "a tuple such as {\"1\": 0.5, \"2\": 3}");
        if (reader->value.reals)
            read_element(reader, node, element);
        return;
    }
    if (!json_object_is_type(node, json_type_array))
        fail_as_not(reader, node, depth, "an array");
    size_t length = json_object_array_length(node);
    if (shape->extents[depth] == 0 && element == 0)
        shape->extents[depth] = length;
    if (length != shape->extents[depth])
        job_fail(reader->job, "%s: error: this array has length %zu, but those before it have %zu",
                 locate(reader, depth), length, shape->extents[depth]);
    for (size_t i = 0; i < length; i++) {
        reader->indices[depth] = i;
        walk(reader, json_object_array_get_idx(node, i), path, depth + 1,
             element + i * reader->strides[depth]);
    }
}

data_value json_data_read(job *job, const json_data *data, const data_request *request) {
    if (data->frame)
        return frame_read_array(job, data, request);
    json_reader reader = {.job = job, .data = data, .request = request};
    reader.value = (data_value){.is_integer = request->is_integer, .shape.rank = request->rank};
    for (int d = 0; d < request->rank; d++)
        reader.strides[d] = 1;
    walk(&reader, data->root, request->name, 0, 0);
    find_strides(request, &reader.value.shape, reader.strides);
    reader.value.reals = JOB_BLOCK(job, double, shape_size(&reader.value.shape));
    walk(&reader, data->root, request->name, 0, 0);
    return reader.value;
}
