/* Finding a statement whose arguments read the very value that it gives a distribution. */
#pragma once

#include "compiler/forms/predict/outcome_tables.h"

/* The place of one for this outcome, or no place. */
span own_value_find(const outcome_tables *all, const ast_variable *variable);
