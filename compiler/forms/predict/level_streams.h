/* Random streams for the parameters of new levels. Each element has its own, which depends only on
 * the parameter's name, the element's labels and the posterior draw. So every prediction from one
 * fit gives a new level the same effect, and the effect cancels in a comparison. */
#pragma once

#include "compiler/forms/predict/query.h"

/* A key for each element of the shape. A dimension's labels are NULL if it is only numbered. */
const value *level_streams_keys(lowering *l, const char *name, const value *shape,
                                const char *const *const *labels);

/* Until level_streams_leave is given the result, draws come from the stream of this key. */
ir_node *level_streams_enter(lowering *l, ir_node *key);
void level_streams_leave(lowering *l, ir_node *saved);
