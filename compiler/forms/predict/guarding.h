/* Running a model's guards on drawn values. */
#pragma once

#include "compiler/analysis/guards.h"
#include "compiler/forms/predict/query.h"

/* The statements that the guards need, with the guards themselves. */
slice guarding_slice(const model_info *info, ast_statements guards, ast_statements body);
/* By slot, what one guard reads. */
const bool *guarding_reads(const model_info *info, ast_statement *guard, ast_statements body);
/* Checks the constraints that the guards declare, once their variables have their values. */
void guarding_check_constraints(lowering *l, ast_statements guards);
/* The query rejects whatever the guards do. */
void guarding_lower(const query *query, ast_statements guards, ast_statements body);
