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
 * whose slot is i, inside an EXPRESSION_CONVERT where the function needs one. The caller's job
 * need not be the checker's. */
ast_expression *check_resolve_in(job *caller, checker *checker, const char *name,
                                 const ast_type *types, size_t count, span where);

/* Parses and checks an expression of a .model file in which only these variables are visible.
 * Each stands there as an argument, whose slot is its place in the list. With a factor, the value
 * must be its levels. */
ast_expression *check_expression_in(job *caller, checker *checker, span text,
                                    ast_variables variables, const ast_variable *factor);

/* A part of a distribution, such as its "rng" or its "mean". The arguments are the leaves of the
 * wrapper, or with none the family's own, and then the bounds of any truncation. An outcome may
 * come before them. */
typedef struct {
    const ast_function *family;
    const ast_expression *wrapper;
    bool has_outcome, has_lower, has_upper;
    ast_type result;
    const char *lacking_format; /* The message if a definition is missing, with %s for its name. */
} part_request;

ast_expression *check_resolve_part(job *caller, checker *checker, const char *part,
                                   const part_request *request, const ast_type *types, size_t count,
                                   span where);

/* The library's template with this name, such as _hurdle_lpdf, for a tree to point at. */
const ast_function *check_find_template(job *caller, checker *checker, const char *name,
                                        size_t parameter_count);

/* What a variable of the data block asks of the data files. For a tuple, the caller sets the name,
 * is_integer, rank and is_matrix of each part. */
data_request check_data_request(const ast_variable *variable);

/* A type as the user would write it, such as "array[] vector". */
const char *check_type_name(job *job, ast_type type);
