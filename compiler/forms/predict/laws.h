/* Draws from the distribution that a term gives its outcome, and that distribution's mean. Each is
 * written as a function in the library's dialect, wrapper and truncation included. */
#pragma once

#include "compiler/forms/predict/pieces.h"

/* NULL, or why there can be no draw. */
const char *law_refusal(const study *study, const term *term);
/* Whether law_draw can take bounds. */
bool law_can_be_bounded(const study *study, const term *term);

typedef struct {
    const term *term;
    const piece *piece;
    const value *given;         /* The piece's outcome in the data, or NULL. */
    const value *lower, *upper; /* NULL, or scalars that truncate it further. */
} law_use;

const value *law_draw(lowering *l, const study *study, law_use use);
/* A draw that ignores any truncation or wrapper, and so is quick to lower. */
const value *law_draw_untruncated(lowering *l, const study *study, law_use use);
/* Narrows two reals to the law's truncation. */
void law_truncate(lowering *l, const study *study, law_use use, ir_node **low, ir_node **high);
const value *law_mean(lowering *l, const study *study, law_use use);
