/* The values that a lowered program took or worked out from its data, for writing elsewhere. */
#pragma once

#include "compiler/lower/lower.h"

/* The extents and elements of an expression of data and transformed data alone, which is not a
 * tuple. A variable's blank cells stay as they were read. False if the evaluation fails. */
bool known_evaluate(const lowered *model, const ast_expression *expression, data_value *result);

/* What the files gave a variable of the data block. */
const data_value *known_data(const lowered *model, const ast_variable *variable);
/* The labels that a factor or a column matrix gives a dimension. */
const label_set *known_labels(const lowered *model, const ast_variable *variable);
/* The parameter that stands for the blank cells of a column, or NULL. */
const ast_variable *known_imputing(const lowered *model, const ast_variable *column);
/* The variables at the top level of a block. */
ast_variables known_declared(const lowered *model, ast_block block);
const ast_program *known_program(const lowered *model);
