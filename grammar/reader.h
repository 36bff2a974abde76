/* What the scanner, the parser and their helpers share while they read one text. */
#pragma once

#include "grammar/parse.h"

typedef struct {
    ast_type type;
    ast_constraint constraint;
} result_type;

typedef LIST(ast_type) ast_types;
typedef struct reader reader;

#include "grammar/parser.h"

typedef struct {
    int kind;
    span where;
    bool follows_name, starts_line;
} token;

typedef struct {
    void *scanner;
    span place; /* Of the text that the scanner matched last. */
} scanner_input;

struct reader {
    job *job;
    ast_program *program;
    const ast_program *earlier; /* As for parse_program. */
    bool is_library, is_expression;
    ast_expression *expression; /* The result, if that is all of the text. */
    scanner_input inputs[PARSE_MOST_INCLUDE_DEPTH + 1];
    int include_depth, include_count;
    size_t text_bytes; /* Of the model and all that it has included. */

    token current, previous, before_previous;
    token brackets[PARSE_MOST_BRACKETS]; /* Those that are open. */
    int bracket_count;
    bool follows_tilde;
    ast_block block; /* The latest to begin; BLOCK_COUNT before the first. */
};

/* scanner.l */
void *scanner_new(reader *reader, span text);
int scanner_next(YYSTYPE *value, void *scanner);

/* tokens.c */
int tokens_next(YYSTYPE *value, span *where, reader *reader);
int tokens_number(reader *reader, int kind, YYSTYPE *value);
const char *tokens_text(job *job, span where);
bool tokens_spell(span where, const char *word);

static inline span *tokens_place(reader *reader) {
    return &reader->inputs[reader->include_depth].place;
}

/* ast_build.c */
span build_span(span first, span last);
ast_expression *build_node(reader *reader, ast_expression_kind kind, span where,
                           ast_expressions operands);
ast_expression *build_named(reader *reader, ast_expression_kind kind, span where, const char *text,
                            ast_expressions operands);
ast_expressions build_list(reader *reader, ast_expression *first, ast_expressions rest);
ast_expression *build_operator(reader *reader, ast_operator operation, span where,
                               ast_expression *left, ast_expression *right);
ast_expression *build_index(reader *reader, span where, ast_expression *base, ast_indices indices);
ast_expression *build_part(reader *reader, span where, ast_expression *base, span number);
ast_statement *build_statement(reader *reader, span where, ast_statement fields);
ast_statement *build_tilde(reader *reader, span where, ast_expression *outcome, ast_tilde *tilde);
ast_variable *build_variable(reader *reader, const char *name, span where);
ast_statements build_declarations(reader *reader, ast_layout *layout, ast_variables variables);
ast_layout *build_sized(reader *reader, ast_layout *layout, span where, ast_base base,
                        ast_expressions sizes);
ast_layout *build_structured(reader *reader, span where, ast_constraint constraint,
                             ast_expressions sizes);
ast_variable *build_column(reader *reader, ast_column column, ast_base base, ast_layout *bounds,
                           span name);
void build_bound(reader *reader, ast_layout *layout, span name, ast_expression *value);
void build_clause(reader *reader, ast_variable *variable, span word, ast_word name,
                  ast_strings strings);
void build_block(reader *reader, span name);

/* foreign_syntax.c */
void foreign_syntax_fail_if_known(job *job, span where);

/* syntax_errors.c */
typedef struct {
    char punctuation[16]; /* Each of ; , ( ) [ ] { } > : = that could come next. */
    bool name, value, type, string, in;
} expectation;

_Noreturn void syntax_fail(reader *reader, const expectation *expected);
_Noreturn void syntax_fail_character(reader *reader);
_Noreturn void syntax_fail_depth(reader *reader, span where);
_Noreturn void syntax_fail_old_array(reader *reader, span type, span name, span sizes);
