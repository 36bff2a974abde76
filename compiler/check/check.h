/* The front end: from source text to the checked tree that grammar/ast.h describes. Each function
 * fails the job, with a message for the user, at the first error. */
#pragma once

#include "grammar/ast.h"
#include "runtime/data/data.h"

typedef struct checker checker;

checker *check_new(job *job);

/* Parses and checks a program. Includes are read from beside the file that names them. */
ast_program *check_program(checker *checker, const source *source);
/* A tree of this checker's own from the same texts, whatever has become of their files. */
ast_program *check_program_again(checker *checker, const ast_program *earlier);

/* Resolves a call of a library function, private or not, on arguments of the given types, and
 * vectorises it if need be. Operand i of the result is an EXPRESSION_VARIABLE for a fresh variable
 * whose slot is i, inside an EXPRESSION_CONVERT where the function needs one. */
ast_expression *check_resolve(checker *checker, const char *name, const ast_type *types,
                              size_t count, span where);

/* The same for a caller whose job may not be the checker's. The name may instead be the text of one
 * definition in the library's dialect, which calls the user's functions with this prefix. */
#define USER_PREFIX "_user_"
ast_expression *check_resolve_in(job *caller, checker *checker, const char *name,
                                 const ast_type *types, size_t count, span where);

/* What a variable of the data block asks of the data files. For a tuple, the caller sets the name,
 * is_integer, rank and is_matrix of each part. */
data_request check_data_request(const ast_variable *variable);

/* A type as the user would write it, such as "array[] vector". */
const char *check_type_name(job *job, ast_type type);
