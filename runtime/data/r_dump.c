/* Translates the file to JSON, so that one reader checks shapes and types for both formats.
 *
 * An array's elements are listed with the first index varying fastest, so they are gathered first,
 * and then written in JSON's order. */
#include "runtime/data/r_dump.h"

#include "base/document.h"
#include "base/files.h"
#include "base/number.h"
#include "runtime/data/cell.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"

/* A short range could otherwise ask for more than JSON data may hold. */
enum { MOST_ELEMENTS = INT_MAX / 8 };

typedef struct {
    job *job;
    const data_input *input;
    const char *text, *at;
    FILE *json;
    cell_value *elements; /* Reals, and CELL_BLANK for NA. */
    size_t count, capacity;
} dump_reader;

static const char *skip_space(const char *at) {
    while (*(at += strspn(at, " \t\r\n")) == '#')
        at += strcspn(at, "\r\n");
    return at;
}

/* A name may be quoted. Returns the text after it. */
static const char *scan_name(const char *at, cell *name) {
    const char *closing = *at && strchr("\"'`", *at) ? strchr(at + 1, *at) : NULL;
    *name = closing ? (cell){at + 1, (size_t)(closing - at - 1)}
                    : (cell){at, strspn(at, NAME_CHARACTERS)};
    return closing ? closing + 1 : at + name->length;
}

bool r_dump_starts(const char *text) {
    cell name;
    const char *rest = skip_space(scan_name(skip_space(text), &name));
    return name.length > 0 && strncmp(rest, "<-", 2) == 0;
}

static _Noreturn void fail_here(const dump_reader *reader, const char *fault) {
    size_t line = 1;
    for (const char *each = reader->text; each < reader->at; each++)
        line += *each == '\n' || (*each == '\r' && each[1] != '\n');
    job_fail(reader->job, "%s: line %zu: error: %s", reader->input->name, line, fault);
}

static _Noreturn void fail_to_find(dump_reader *reader, const char *wanted) {
    reader->at = skip_space(reader->at);
    fail_here(reader,
              job_format(reader->job,
                         "an R dump file needs %s here, but %s %s\nIt may assign numbers, c(...), "
                         "1:3 and structure(c(...), .Dim = c(...)).",
                         wanted, *reader->at ? "has" : "the file",
                         *reader->at ? cell_quoted(reader->job, reader->at) : "ends"));
}

static bool take(dump_reader *reader, const char *word) {
    const char *at = skip_space(reader->at);
    size_t length = strlen(word);
    bool is_name = strspn(word, NAME_CHARACTERS) == length;
    if (strncmp(at, word, length) != 0 || (is_name && strspn(at, NAME_CHARACTERS) != length))
        return false;
    reader->at = at + length;
    return true;
}

static void require(dump_reader *reader, const char *word) {
    if (!take(reader, word))
        fail_to_find(reader, job_format(reader->job, "'%s'", word));
}

static bool take_call(dump_reader *reader, const char *function) {
    const char *start = reader->at;
    if (take(reader, function) && take(reader, "("))
        return true;
    reader->at = start;
    return false;
}

static cell_value read_number(dump_reader *reader) {
    if (take(reader, "NA") || take(reader, "NA_real_") || take(reader, "NA_integer_"))
        return (cell_value){.integer = CELL_BLANK};
    if (take(reader, "TRUE"))
        return (cell_value){.real = 1};
    if (take(reader, "FALSE"))
        return (cell_value){.real = 0};
    const char *start = skip_space(reader->at);
    start += *start == '+';
    double real;
    const char *end = number_read(start, start + strspn(start, NAME_CHARACTERS "+-"), &real);
    bool is_read = end > start;
    end += *end == 'L';
    if (!is_read || strspn(end, NAME_CHARACTERS "+-") > 0)
        fail_to_find(reader, "a number");
    reader->at = end;
    return (cell_value){.real = real};
}

static int64_t whole(dump_reader *reader, cell_value number, int64_t least) {
    int64_t value;
    if (!cell_real_to_integer(number.real, &value) || value < least || value > INT_MAX)
        fail_here(reader, "a size, or the end of a range, must be a whole number that R can hold");
    return value;
}

static cell_value *add_elements(dump_reader *reader, size_t count) {
    if (count > MOST_ELEMENTS - reader->count)
        fail_here(reader, "the variable has too many elements for an R dump file; use a table");
    reader->count += count;
    if (reader->count >= reader->capacity) {
        reader->capacity = MAX(reader->count + 1, 2 * reader->capacity);
        reader->elements =
            job_block_resize(reader->job, reader->elements, reader->capacity, sizeof(cell_value));
    }
    return reader->elements + reader->count - count;
}

/* Returns whether it was a range. */
static bool read_number_or_range(dump_reader *reader) {
    cell_value number = read_number(reader);
    if (!take(reader, ":")) {
        *add_elements(reader, 1) = number;
        return false;
    }
    int64_t first = whole(reader, number, -INT_MAX),
            last = whole(reader, read_number(reader), -INT_MAX);
    int64_t step = last < first ? -1 : 1, count = (last - first) * step + 1;
    cell_value *added = add_elements(reader, (size_t)count);
    for (int64_t i = 0; i < count; i++)
        added[i].real = (double)(first + i * step);
    return true;
}

static void skip_element_name(dump_reader *reader) {
    cell name;
    const char *rest = skip_space(scan_name(skip_space(reader->at), &name));
    if (name.length > 0 && *rest == '=')
        reader->at = rest + 1;
}

/* Adds the elements, and returns false if they were one bare number. */
static bool read_vector(dump_reader *reader) {
    if (take_call(reader, "integer") || take_call(reader, "double") ||
        take_call(reader, "numeric")) {
        size_t count = (size_t)whole(reader, read_number(reader), 0);
        memset(add_elements(reader, count), 0, count * sizeof(cell_value));
    } else if (!take_call(reader, "c")) {
        return read_number_or_range(reader);
    } else if (*skip_space(reader->at) != ')') {
        do {
            skip_element_name(reader);
            read_number_or_range(reader);
        } while (take(reader, ","));
    }
    require(reader, ")");
    return true;
}

/* Moves to the comma or the parenthesis that ends an argument. */
static void skip_argument(dump_reader *reader) {
    char quote = '\0';
    for (size_t depth = 0; *reader->at; reader->at++) {
        char next = *reader->at;
        if (quote && next == '\\' && reader->at[1])
            reader->at++;
        else if (quote ? next == quote : next == '"' || next == '\'')
            quote = (char)(quote ? '\0' : next);
        else if (!quote && depth == 0 && (next == ',' || next == ')'))
            return;
        else if (!quote)
            depth = depth + (next == '(') - (next == ')');
    }
}

static shape read_dimensions(dump_reader *reader) {
    size_t count = reader->count;
    read_vector(reader);
    if (reader->count - count > SHAPE_MAX_RANK)
        fail_here(reader, "the array has too many dimensions");
    shape found = {.rank = (int)(reader->count - count)};
    double size = 1, written = 1;
    for (int d = 0; d < found.rank; d++) {
        found.extents[d] = (size_t)whole(reader, reader->elements[count + (size_t)d], 0);
        size *= (double)found.extents[d];
        written = MAX(written, size);
    }
    if (size != (double)count || written > MOST_ELEMENTS)
        fail_here(reader, job_format(reader->job, "the dimensions do not suit the %zu %s", count,
                                     count == 1 ? "element" : "elements"));
    reader->count = count;
    return found;
}

static shape read_value(dump_reader *reader) {
    reader->count = 0;
    bool has_attributes = take_call(reader, "structure");
    shape found = {.rank = read_vector(reader)};
    found.extents[0] = reader->count;
    while (has_attributes && take(reader, ",")) {
        bool are_dimensions = take(reader, ".Dim") || take(reader, "dim");
        if (!are_dimensions && !take(reader, ".Dimnames") && !take(reader, "dimnames") &&
            !take(reader, ".Names") && !take(reader, "names"))
            fail_to_find(reader, "'.Dim'");
        require(reader, "=");
        if (are_dimensions)
            found = read_dimensions(reader);
        else
            skip_argument(reader);
    }
    if (has_attributes)
        require(reader, ")");
    return found;
}

static void put(const dump_reader *reader, const char *text) {
    input_write(reader->job, reader->input, reader->json, text, strlen(text));
}

static void put_elements(const dump_reader *reader, const shape *shape, int depth, size_t first,
                         size_t stride) {
    if (depth == shape->rank) {
        cell_value value = reader->elements[first];
        char digits[NUMBER_TEXT_SIZE + 1];
        *number_write_in_full(digits, value.real) = '\0';
        put(reader, value.integer == CELL_BLANK ? "null"
                    : isfinite(value.real)      ? digits
                    : isnan(value.real)         ? "\"NaN\""
                    : value.real > 0            ? "\"Inf\""
                                                : "\"-Inf\"");
        return;
    }
    put(reader, "[");
    for (size_t i = 0; i < shape->extents[depth]; i++) {
        put(reader, i ? "," : "");
        put_elements(reader, shape, depth + 1, first + i * stride, stride * shape->extents[depth]);
    }
    put(reader, "]");
}

FILE *r_dump_to_json(job *job, const data_input *input) {
    size_t length;
    char *text = input_read_all(job, input, &length);
    dump_reader reader = {job, input, text, text, .json = files_own(job, tmpfile(), input->name)};
    put(&reader, "{");
    for (bool is_first = true; (reader.at = skip_space(reader.at)) < text + length;
         is_first = false) {
        cell name;
        const char *rest = scan_name(reader.at, &name);
        if (name.length == 0)
            fail_to_find(&reader, "a name");
        reader.at = rest;
        if (!take(&reader, "="))
            require(&reader, "<-");
        shape found = read_value(&reader);
        take(&reader, ";");
        put(&reader, is_first ? "\n  " : ",\n  ");
        put(&reader, document_quote(job, job_string(job, name.text, name.length)));
        put(&reader, ": ");
        put_elements(&reader, &found, 0, 0, 1);
    }
    put(&reader, "\n}\n");
    job_block_free(job, reader.elements);
    job_block_free(job, text);
    return reader.json;
}
