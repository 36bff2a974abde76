/* Syntax errors in the user's terms, with hints for the idioms of other languages. */
#include "base/text.h"
#include "grammar/reader.h"

#include <string.h>

typedef struct {
    const char *spelling, *message;
} hint;

static const char *find_hint(span where, const hint *hints, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (tokens_spell(where, hints[i].spelling))
            return hints[i].message;
    return NULL;
}

void syntax_fail_character(reader *reader) {
    static const char quote[] = "this is a typographic quote; write a plain \" instead";
    static const char tick[] = "this is a typographic quote; write \" for text, or ' to transpose";
    static const char dash[] = "this is a typographic dash; write a plain - instead";
    static const hint hints[] = {
        {"#", "a comment starts with //, not #"},
        {"**", "a power is written with ^, as in x^2"},
        {"%*%", "a matrix product is written with *"},
        {"@", "a matrix product is written with *"},
        {"%%", "a remainder is written with %"},
        {"&", "'and' is written &&"},
        {"$", "'$' has no meaning here\nDeclare the column in the data block, and use its name."},
        {".", "a name cannot contain a dot\nWrite _ instead."},
        {"\u201C", quote},
        {"\u201D", quote},
        {"\u201E", quote},
        {"\u2018", tick},
        {"\u2019", tick},
        {"\u2212", dash},
        {"\u2013", dash},
        {"\u2014", dash},
        {"\u00D7", "multiplication is written with *"},
        {"\u00B7", "multiplication is written with *"},
        {"\u00F7", "division is written with /"},
        {"\u00B2", "a power is written with ^, as in x^2"},
        {"\u2260", "'not equal' is written !="},
        {"\u223C", "this is a typographic tilde; write a plain ~ instead"},
        {"\u2264", "'at most' is written <="},
        {"\u2265", "'at least' is written >="}};
    span where = *tokens_place(reader);
    foreign_syntax_fail_if_known(reader->job, where);
    const char *message = find_hint(where, hints, COUNT_OF(hints));
    unsigned char first = (unsigned char)where.source->text[where.begin];
    if (message)
        span_fail(reader->job, where, "%s", message);
    if (where.end - where.begin > 1)
        span_fail(reader->job, where,
                  "'%s' cannot be used outside quotes and comments\nNames use the letters a to z, "
                  "digits and _.",
                  tokens_text(reader->job, where));
    if (first < ' ' || first > '~')
        job_fail(reader->job,
                 "%s:%d: error: this is not UTF-8 text\nSave the model as plain text, in UTF-8.",
                 where.source->path, span_line(where));
    span_fail(reader->job, where, "'%c' has no meaning here", first);
}

void syntax_fail_depth(reader *reader, span where) {
    span_fail(reader->job, where,
              "more than %d operations or statements are chained or nested here\nSplit them up, "
              "with variables or a loop.",
              PARSE_MOST_HEIGHT);
}

void syntax_fail_old_array(reader *reader, span type, span name, span sizes) {
    job *job = reader->job;
    span_fail(job, sizes, "the dimensions of an array go before its type\nWrite: array%s %s%s%s",
              tokens_text(job, sizes), tokens_text(job, type), name.source ? " " : "",
              name.source ? tokens_text(job, name) : "");
}

static token innermost_bracket(const reader *reader) {
    return reader->bracket_count ? reader->brackets[reader->bracket_count - 1] : (token){0};
}

static bool is_keyword(token word) {
    return word.kind >= INT && word.kind <= PROFILE;
}

static const char *foreign_word_hint(const reader *reader) {
    static const hint operators[] = {{"and", "'and' is written &&"}, {"or", "'or' is written ||"}};
    static const hint leaders[] = {
        {"not", "'not' is written !"},
        {"float", "there is no type 'float'; write 'real'"},
        {"double", "there is no type 'double'; write 'real'"},
        {"integer", "there is no type 'integer'; write 'int'"},
        {"bool", "there is no type 'bool'; write 'int<lower=0, upper=1>'"},
        {"column", "a column is declared in the data block"},
        {"factor", "a factor is declared in the data block"}};
    const char *message = find_hint(reader->current.where, operators, COUNT_OF(operators));
    return message ? message : find_hint(reader->previous.where, leaders, COUNT_OF(leaders));
}

/* Recognises a common slip from the tokens around the error. */
static const char *slip_hint(const reader *reader, const expectation *expected) {
    token here = reader->current, previous = reader->previous, earlier = reader->before_previous;
    token open = innermost_bracket(reader);
    if (here.kind == '=' && open.kind == '(')
        return previous.kind == NAME && open.follows_name
                   ? "arguments are given in order, with no names, as in normal(0, 1)"
                   : "a comparison is written ==, and a loop for (i in 1:N)";
    if (here.kind == '<' && here.where.source->text[here.where.end] == '-')
        return "an assignment is written with =, not <-";
    if (here.kind == '\'')
        return "text goes in double quotes, as in \"label\"";
    if (here.kind == '|')
        return "| only follows the first argument of a density\n'or' is written ||.";
    if (here.kind == ':' && previous.kind == NAME && !open.kind)
        return "a block goes in braces, as in data { ... }";
    if ((previous.kind == '+' || previous.kind == '-') && earlier.kind == previous.kind)
        return "there is no ++ or --; write i += 1 or i -= 1";
    if (previous.kind == COLUMN)
        return "a column is real, int, date or matrix, as in: column real x;\nFor labels, write: "
               "factor g;";
    if (earlier.kind == '~' && previous.kind == NAME)
        return "a distribution needs its arguments in brackets, as in normal(0, 1)";
    if (here.kind == '[' && (previous.kind == INT || previous.kind == REAL))
        return "an array is declared as in: array[N] real x;";
    if (here.kind == NAME && (previous.kind == VECTOR || previous.kind == MATRIX))
        return "this type needs its sizes, as in vector[N] or matrix[N, K]";
    if (previous.kind == '<' && !expected->value)
        return "bounds are written as in <lower=0, upper=1>";
    const char *foreign =
        here.kind == NAME || previous.kind == NAME ? foreign_word_hint(reader) : NULL;
    if (foreign || expected->value)
        return foreign;
    bool is_number = here.kind == INTEGER || here.kind == NUMBER;
    if ((is_number || here.kind == NAME) && open.kind != '{' && open.follows_name &&
        !strchr(expected->punctuation, '='))
        return "a ',' or an operator is missing before this";
    bool follows_number = previous.kind == INTEGER || previous.kind == NUMBER;
    return here.kind == NAME && follows_number && !here.starts_line
               ? "a product needs its *, as in 2 * x"
               : NULL;
}

static const char *describe(job *job, const expectation *expected) {
    if (expected->value)
        return expected->type ? "a statement" : "a value";
    if (expected->type)
        return "a type";
    if (expected->string)
        return "text in quotes";
    if (!expected->punctuation[0])
        return expected->in ? "'in'" : "a name";
    text out = {0};
    for (const char *mark = expected->punctuation; *mark; mark++)
        if (*mark != '>' || !strpbrk(expected->punctuation, ";)]}:"))
            text_append(job, &out, "%s'%c'", out.length ? " or " : "", *mark);
    return strchr(expected->punctuation, ';') ? "';'" : text_string(&out);
}

/* As in Python's 7 // 2; */
static bool is_cut_by_comment(span end) {
    const char *rest = end.source->text + end.begin;
    rest += strspn(rest, " ");
    return strncmp(rest, "//", 2) == 0 && rest[strcspn(rest, ";\n")] == ';';
}

void syntax_fail(reader *reader, const expectation *expected) {
    job *job = reader->job;
    token here = reader->current, previous = reader->previous;
    span after_previous = {previous.where.source, previous.where.end, previous.where.end};
    token open = innermost_bracket(reader);
    bool could_end = strchr(expected->punctuation, ';') && !expected->value;
    if (could_end && (here.kind == '}' || here.kind == YYEOF || here.starts_line))
        span_fail(job, after_previous, "a ';' is missing at the end of this statement%s",
                  is_cut_by_comment(after_previous) ? "\n// starts a comment; %/% divides integers."
                                                    : "");
    foreign_syntax_fail_if_known(job, here.where);
    if (open.kind && (here.kind == YYEOF || (open.kind != '{' && !expected->value &&
                                             (here.kind == ';' || here.kind == '}'))))
        span_fail(job, open.where, "this '%c' is never closed", open.kind);
    if (here.kind == YYEOF)
        span_fail(job, after_previous, "expected %s, but the file ends", describe(job, expected));
    const char *found = tokens_text(job, here.where), *message = slip_hint(reader, expected);
    if (message)
        span_fail(job, here.where, "%s", message);
    bool starts_block = (here.kind == '{' && previous.kind == NAME) ||
                        tokens_spell(previous.where, "transformed") ||
                        tokens_spell(previous.where, "generated");
    if (starts_block && reader->bracket_count == 1)
        span_fail(job, open.where, "this '{' is not closed before the next block");
    if (!open.kind && here.kind == '}')
        span_fail(job, here.where, "this '}' closes nothing");
    if (!open.kind && expected->name)
        span_fail(job, here.where, "expected the name of a block, such as data, but found '%s'",
                  found);
    if (expected->name && !expected->type && (is_keyword(here) || here.kind == STRUCTURED))
        span_fail(job, here.where, "'%s' is a reserved word, so it cannot be a name", found);
    int earlier = reader->before_previous.kind;
    if (previous.kind == NAME && here.kind == NAME && (earlier == ';' || earlier == '{'))
        span_fail(job, previous.where, "there is no type '%s'", tokens_text(job, previous.where));
    span_fail(job, here.where, "expected %s, but found '%s'", describe(job, expected), found);
}
