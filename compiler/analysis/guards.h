/* Guards: the statements that add nothing to the log density, but can reject a value. */
#pragma once

#include "grammar/ast.h"

/* Whether it is the user's, and has a reject or fatal_error in it or in what it calls. */
bool guards_are_in(const ast_function *function);
/* A reject, a fatal_error, a call of a function that has one, or a declaration with a constraint.
 */
bool guard_is(const ast_statement *s);
/* Those at any depth. */
ast_statements guards_list(job *job, ast_statements statements);

/* The derived variable whose constraint the guard states, or NULL. */
const ast_variable *guard_constrained(const ast_statement *s);

typedef ast_expression *guard_rewriter(void *context, ast_expression *entries);

/* `if (min(v) < c) reject(...)` is a test of each entry of v, though it is written as a summary.
 * Returns a copy of such a statement with each v rewritten, or NULL if that changes nothing. */
ast_statement *guard_rewrite_entries(job *job, const ast_statement *s, guard_rewriter *rewrite,
                                     void *context);
/* A rewriter, whose context is a job: the variable itself, and not a summary's view of its data. */
ast_expression *guard_every_entry(void *job, ast_expression *entries);
