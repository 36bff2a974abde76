/* Transformed data that follow an outcome entry by entry, as a lag does. They must be computed
 * again from simulated outcomes, whereas a summary stays that of the given data. */
#pragma once

#include "compiler/forms/predict/outcome_tables.h"

/* The statements of transformed data that follow these variables, and then the model's body. */
ast_statements replay_body(const outcome_tables *all, ast_variables changed);
/* The containers among the data from which an outcome in transformed data is made. */
ast_variables replay_sources(const model_info *info, const ast_variable *outcome);
