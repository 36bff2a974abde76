/* From text to an unchecked tree. A syntax error fails the job. */
#pragma once

#include "grammar/ast.h"

/* Later phases walk the tree by recursion, so these limits also bound their use of the stack. */
enum { PARSE_MOST_BRACKETS = 100, PARSE_MOST_HEIGHT = 500, PARSE_MOST_INCLUDE_DEPTH = 16 };
/* Files that each include the next twice would otherwise double the text at every level. */
enum { PARSE_MOST_INCLUDES = 1000 };

/* Reads a model's file, unless it is too large to parse. */
const source *parse_read(job *job, const char *path);

/* If `earlier`, a parse of the same source, is not NULL, its includes stand for the files. */
ast_program *parse_program(job *job, const source *source, const ast_program *earlier);

/* Parses one function definition in the library's dialect. */
ast_function *parse_definition(job *job, span text);
/* Parses one expression in the dialect of .model files. */
ast_expression *parse_expression(job *job, span text);
