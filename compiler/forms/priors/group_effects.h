/* How a program uses a vector of effects: what scales it, and what it is added to. These are
 * guesses from the program's text, and serve only to word advice. */
#pragma once

#include "compiler/forms/predict/model_info.h"

/* Calls visit for each addend of the expression. An addend that is a derived variable stands for
 * the addends of whatever is assigned to it. */
void effects_visit_addends(const model_info *info, const ast_expression *sum,
                           expression_visitor *visit, void *context);

/* What multiplies the variable and depends on parameters, as tau does in tau * z; or NULL. */
const ast_expression *effects_multiplier(const model_info *info, const ast_variable *effects);

/* The same visit for each sum that has the variable, or a multiple of it, as an addend. */
void effects_visit_partners(const model_info *info, const ast_variable *effects,
                            expression_visitor *visit, void *context);
