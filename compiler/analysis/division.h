/* The proof that a density is a sum over one table's rows, plus a part that reads none of them. */
#pragma once

#include "grammar/ast.h"

/* Takes the data that are sharded, and the ints that count their rows. Returns the statements whose
 * terms belong to rows, or fails at the first place that the proof does not cover. */
ast_statements division_find(job *job, const ast_program *program, ast_variables sharded);

_Noreturn void division_refuse(job *job, span where, const char *reason);
