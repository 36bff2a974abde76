/* When a changed column moves the prior of a parameter, the parameter keeps its innovation: its
 * distance from the prior's location, in scales. So a centred state answers as it would if it were
 * written non-centred. */
#pragma once

#include "compiler/forms/predict/distributions.h"

/* Whether the parameter can be taken to its innovations and back. */
bool innovations_exist(const model_info *info, const ast_variable *parameter);
/* The innovation of the given value. */
const value *innovations_find(lowering *l, distribution_use use);
/* The value that has the given innovation. */
const value *innovations_apply(lowering *l, distribution_use use);
