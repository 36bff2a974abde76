/* What Stan forbids and .model files allow. Each function fails the job if its rule is broken in a
 * .stan file, and otherwise does nothing. */
#pragma once

#include "compiler/check/check.h"

/* Turns the rules off for this checker. No program's meaning depends on them. */
void stan_rules_waive(checker *checker);

void stan_rules_variable(checker *checker, const ast_variable *variable);
void stan_rules_function(checker *checker, const ast_function *function);
/* For a function with the same argument types as an earlier one. */
void stan_rules_redeclaration(checker *checker, const ast_function *earlier,
                              const ast_function *function);
void stan_rules_layout(checker *checker, const ast_layout *layout);
/* These two take the parsed call, before and after its arguments are checked. */
void stan_rules_callee(checker *checker, const ast_expression *call);
void stan_rules_arguments(checker *checker, const ast_expression *call);
/* The rest take checked nodes. The first two are for an embedded Laplace approximation. */
void stan_rules_likelihood(checker *checker, const ast_function *likelihood, span where);
void stan_rules_options(checker *checker, const ast_expression *options);
void stan_rules_size(checker *checker, const ast_expression *size);
void stan_rules_assignment(checker *checker, const ast_statement *assignment);
