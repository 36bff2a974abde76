/* Between the scanner and the parser: keywords, numbers, includes, and the open brackets. */
#include "base/number.h"
#include "base/path.h"
#include "grammar/reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Positions have 32 bits, and the scanner counts in an int. */
enum { MOST_SOURCE_BYTES = 64 << 20 };

typedef struct {
    const char *word;
    int value;
} word_row;

static const word_row keywords[] = {{"array", ARRAY},
                                    {"break", BREAK},
                                    {"continue", CONTINUE},
                                    {"else", ELSE},
                                    {"for", FOR},
                                    {"if", IF},
                                    {"in", IN},
                                    {"int", INT},
                                    {"matrix", MATRIX},
                                    {"profile", PROFILE},
                                    {"real", REAL},
                                    {"return", RETURN},
                                    {"tuple", TUPLE},
                                    {"vector", VECTOR},
                                    {"void", VOID},
                                    {"row_vector", ROW_VECTOR},
                                    {"while", WHILE}};

static const word_row generic_types[] = {{"auto", TYPE_AUTO},
                                         {"any", TYPE_ANY},
                                         {"container", TYPE_CONTAINER},
                                         {"sequence", TYPE_SEQUENCE},
                                         {"reals", TYPE_REALS},
                                         {"ints", TYPE_INTS},
                                         {"vectors", TYPE_VECTORS},
                                         {"complexes", TYPE_COMPLEXES},
                                         {"list", TYPE_LIST},
                                         {"distribution", TYPE_DISTRIBUTION},
                                         {"function", TYPE_DISTRIBUTION}};

static const word_row complex_types[] = {{"complex", TYPE_COMPLEX},
                                         {"complex_vector", TYPE_COMPLEX_VECTOR},
                                         {"complex_row_vector", TYPE_COMPLEX_ROW_VECTOR},
                                         {"complex_matrix", TYPE_COMPLEX_MATRIX}};

const char *tokens_text(job *job, span where) {
    return job_string(job, where.source->text + where.begin, where.end - where.begin);
}

bool tokens_spell(span where, const char *word) {
    size_t length = where.end - where.begin;
    return where.source && where.source->text[where.begin] == word[0] &&
           strncmp(where.source->text + where.begin, word, length) == 0 && word[length] == '\0';
}

static int find_word(span where, const word_row *rows, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (tokens_spell(where, rows[i].word))
            return rows[i].value;
    return 0;
}

/* Whether a function's result type or the type of one of its arguments could start here. */
static bool starts_signature_type(const reader *reader) {
    int previous = reader->previous.kind;
    int outside = reader->is_library ? 0 : 1;
    if (reader->block != BLOCK_FUNCTIONS)
        return false;
    return previous == START_DEFINITION ||
           (reader->bracket_count == outside + 1 && reader->brackets[outside].kind == '(' &&
            (previous == '(' || previous == ',' || previous == DATA));
}

/* Words that are keywords in one place only, so that they stay usable as names. */
static int contextual_word(const reader *reader, token word, YYSTYPE *value) {
    span where = word.where;
    int previous = reader->previous.kind;
    if (starts_signature_type(reader)) {
        value->base = (ast_base)find_word(where, generic_types, COUNT_OF(generic_types));
        if (value->base && reader->is_library)
            return GENERIC;
        if (tokens_spell(where, "data"))
            return DATA;
    }
    if (reader->bracket_count == 0 && !reader->is_library && tokens_spell(where, "functions"))
        return FUNCTIONS;
    if (reader->follows_tilde && previous == ')' && tokens_spell(where, "T"))
        return TRUNCATE;
    /* On a new line after a finished declaration, only its ';' can be missing. */
    bool may_start = previous == '{' || previous == ';' || previous == '}' ||
                     (word.starts_line && (previous == NAME || previous == STRING));
    if (reader->block == BLOCK_DATA && may_start) {
        if (tokens_spell(where, "column"))
            return COLUMN;
        if (tokens_spell(where, "factor"))
            return FACTOR;
        if (tokens_spell(where, "table") && reader->bracket_count == 1 && previous != NAME)
            return TABLE;
    }
    return previous == COLUMN && tokens_spell(where, "date") ? DATE : 0;
}

static int classify_word(reader *reader, token word, YYSTYPE *value) {
    span where = word.where;
    int kind = find_word(where, keywords, COUNT_OF(keywords));
    if (kind || (kind = contextual_word(reader, word, value)))
        return kind;
    for (int i = CONSTRAINT_NONE + 1; i < CONSTRAINT_COUNT; i++) {
        value->constraint = (ast_constraint)i;
        if (tokens_spell(where, ast_constraints[i].keyword))
            return STRUCTURED;
    }
    value->base = (ast_base)find_word(where, complex_types, COUNT_OF(complex_types));
    if (value->base)
        return value->base == TYPE_COMPLEX ? COMPLEX : COMPLEX_CONTAINER;
    value->text = tokens_text(reader->job, where);
    if (value->text[0] == '_' && !reader->is_library)
        span_fail(reader->job, where, "a name must start with a letter");
    return NAME;
}

int tokens_number(reader *reader, int kind, YYSTYPE *value) {
    span where = *tokens_place(reader);
    char *digits = job_alloc(reader->job, where.end - where.begin + 1, 1), *end = digits;
    for (uint32_t i = where.begin; i < where.end; i++)
        if (where.source->text[i] != '_')
            *end++ = where.source->text[i];
    ast_expression *number = ast_expression_new(
        reader->job, kind == INTEGER ? EXPRESSION_INTEGER : EXPRESSION_REAL, where);
    value->expression = number;
    if (end > digits && end[-1] == 'i') {
        number->kind = EXPRESSION_IMAGINARY;
        *--end = '\0';
    }
    if (kind == INTEGER) {
        errno = 0;
        number->integer = strtoll(digits, NULL, 10);
        if (errno == ERANGE)
            span_fail(reader->job, where,
                      "this number is too large for an int\nAdd .0 to make it a real.");
    } else if (number_read(digits, end, &number->real) != end) {
        span_fail(reader->job, where, "this number is outside the range of a real");
    }
    return kind;
}

static void require_small(job *job, const char *path, size_t bytes) {
    if (bytes > MOST_SOURCE_BYTES)
        job_fail(job, "%s: error: a model and its includes may hold at most %d MB", path,
                 MOST_SOURCE_BYTES >> 20);
}

const source *parse_read(job *job, const char *path) {
    struct stat status;
    if (stat(path, &status) == 0)
        require_small(job, path, (size_t)status.st_size);
    return source_read(job, path);
}

static void open_text(reader *reader, span text) {
    reader->text_bytes += text.end - text.begin;
    require_small(reader->job, reader->program->source->path,
                  reader->is_library ? 0 : reader->text_bytes);
    LIST_PUSH(reader->job, reader->program->sources, text.source);
    reader->inputs[reader->include_depth] =
        (scanner_input){scanner_new(reader, text), {text.source, text.begin, text.begin}};
}

/* Returns NULL if there is no such file. */
static const source *try_included(reader *reader, const char *path, span where) {
    const source *model = reader->program->source;
    if (model->search && model->search->files) {
        for (const char *const *file = model->search->files; *file; file += 2)
            if (strcmp(*file, path) == 0)
                return JOB_KEEP(reader->job,
                                (source){.path = path, .text = file[1], .length = strlen(file[1])});
        return NULL;
    }
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    if (model->fence && !path_is_inside(path, model->fence))
        span_fail(reader->job, where, "a saved model may include only files in its fit folder");
    return parse_read(reader->job, path);
}

/* Tries the include paths, then beside the file that has the directive, and then beside those that
 * included it. As in Stan, a leading slash may stand for any of those folders. */
static const source *read_included(reader *reader, const char *name, span where) {
    if (reader->earlier)
        return reader->earlier->sources.items[reader->program->sources.count];
    const include_search *search = reader->program->source->search;
    const char *relative = name + strspn(name, "/");
    const source *found = NULL;
    for (size_t i = 0; !found && search && search->folders[i]; i++)
        found = try_included(reader, job_format(reader->job, "%s/%s", search->folders[i], relative),
                             where);
    for (int depth = reader->include_depth; !found && depth >= 0; depth--) {
        const char *from = reader->inputs[depth].place.source->path;
        int folder = (int)(path_name(from) - from);
        found =
            try_included(reader, job_format(reader->job, "%.*s%s", folder, from, relative), where);
    }
    if (!found && relative > name)
        found = try_included(reader, name, where);
    if (!found)
        span_fail(reader->job, where,
                  "cannot read the included file '%s'\nIts path starts from the folder of this "
                  "file, or from one in --include-paths.",
                  name);
    return found;
}

static void include(reader *reader, span where) {
    const char *name = tokens_text(reader->job, where) + strlen("#include");
    name += strspn(name, " \t");
    if (*name == '"' || *name == '<')
        name = job_string(reader->job, name + 1, strlen(name) - 2);
    if (reader->include_depth == PARSE_MOST_INCLUDE_DEPTH)
        span_fail(reader->job, where,
                  "includes are nested more than %d deep\nDoes a file include itself?",
                  PARSE_MOST_INCLUDE_DEPTH);
    if (reader->include_count++ == PARSE_MOST_INCLUDES)
        span_fail(reader->job, where, "a model may have at most %d includes", PARSE_MOST_INCLUDES);
    const source *file = read_included(reader, name, where);
    reader->include_depth++;
    open_text(reader, (span){file, 0, (uint32_t)file->length});
}

static token describe_token(reader *reader, int kind, span where, YYSTYPE *value) {
    span before = reader->previous.where;
    token next = {kind, where, .follows_name = reader->previous.kind == NAME};
    next.starts_line = before.source != where.source ||
                       (before.end < where.begin &&
                        memchr(where.source->text + before.end, '\n', where.begin - before.end));
    if (kind == NAME)
        next.kind = classify_word(reader, next, value);
    return next;
}

static token scan(reader *reader, YYSTYPE *value) {
    for (;;) {
        int kind = scanner_next(value, reader->inputs[reader->include_depth].scanner);
        span where = *tokens_place(reader);
        if (kind == INCLUDE)
            include(reader, where);
        else if (kind == YYEOF && reader->include_depth > 0)
            reader->include_depth--;
        else
            return describe_token(reader, kind, where, value);
    }
}

/* Notes what the parser has just accepted, for contextual words and for messages. */
static void advance(reader *reader) {
    token accepted = reader->current;
    reader->before_previous = reader->previous;
    reader->previous = accepted;
    if (accepted.kind == '(' || accepted.kind == '[' || accepted.kind == '{') {
        if (reader->bracket_count == PARSE_MOST_BRACKETS)
            span_fail(reader->job, accepted.where, "brackets are nested more than %d deep",
                      PARSE_MOST_BRACKETS);
        reader->brackets[reader->bracket_count++] = accepted;
    } else if (accepted.kind == ')' || accepted.kind == ']' || accepted.kind == '}') {
        reader->bracket_count--;
    } else if (accepted.kind == '~' || accepted.kind == ';') {
        reader->follows_tilde = accepted.kind == '~';
    }
}

int tokens_next(YYSTYPE *value, span *where, reader *reader) {
    if (!reader->current.where.source) {
        int start = reader->is_library      ? START_DEFINITION
                    : reader->is_expression ? START_EXPRESSION
                                            : START_PROGRAM;
        reader->current = (token){.kind = start, .where = *tokens_place(reader)};
    } else {
        advance(reader);
        reader->current = scan(reader, value);
    }
    *where = reader->current.where;
    return reader->current.kind;
}

static ast_program *parse(job *job, span text, bool is_library, const ast_program *earlier) {
    reader reader = {.job = job,
                     .program = JOB_NEW(job, ast_program),
                     .is_library = is_library,
                     .earlier = earlier,
                     .block = is_library ? BLOCK_FUNCTIONS : BLOCK_COUNT};
    reader.program->source = text.source;
    const char *extension = strrchr(text.source->path, '.');
    reader.program->is_stan = extension && strcmp(extension, ".stan") == 0;
    open_text(&reader, text);
    (void)parser_parse(&reader);
    return reader.program;
}

ast_program *parse_program(job *job, const source *source, const ast_program *earlier) {
    return parse(job, (span){source, 0, (uint32_t)source->length}, false, earlier);
}

ast_function *parse_definition(job *job, span text) {
    return parse(job, text, true, NULL)->functions.items[0];
}

ast_expression *parse_expression(job *job, span text) {
    reader reader = {.job = job,
                     .program = JOB_KEEP(job, (ast_program){.source = text.source}),
                     .is_expression = true,
                     .block = BLOCK_TRANSFORMED_DATA};
    open_text(&reader, text);
    (void)parser_parse(&reader);
    return reader.expression;
}
