/* What only the data can say of a process. */
#pragma once

#include "compiler/lower/lowering.h"

/* Labels the saved values of a process by their points, and tells the runtime what they are. */
void process_describe(lowering *l, const ast_process *process, model_variable *described);
/* `_codes_among(factor, levels(other))`: for each label of one factor, its code in the other. */
const value *process_codes_among(lowering *l, const ast_expression *call);
