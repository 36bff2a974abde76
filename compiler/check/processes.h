/* Processes: the `~` statements in priors that stand for a definition of the library. */
#pragma once

#include "compiler/check/checker.h"

/* An example of its arguments, if the name is a process that the user has not hidden; or NULL. */
const char *process_usage(checker *checker, const char *name);
/* Adds the statements that this one stands for. */
void process_expand(checker *checker, const ast_statement *statement, ast_statements *out);

/* process_arguments.c: the checked value for each parameter of the definition, which it chooses. */
ast_expressions process_arguments(checker *checker, const ast_tilde *tilde, ast_process *process,
                                  const ast_function **definition);

/* Whether transformed data could hold it. Unlike is_data, this allows calls of primitives. */
bool process_is_data(const ast_expression *value);

/* priors.c: checks one statement of the top level, and adds those that it becomes. */
void priors_check_statement(checker *checker, ast_statement *statement, ast_statements *out);
