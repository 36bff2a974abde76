/* Draws from the distribution that a term gives its outcome, and that distribution's mean. The
 * library defines both, wrapper and truncation included. */
#pragma once

#include "compiler/forms/predict/pieces.h"

/* NULL, or why there can be no draw. */
const char *distribution_refusal(const model_info *info, const term *term);
/* Whether distribution_draw can take bounds. */
bool distribution_can_be_bounded(const model_info *info, const term *term);

typedef struct {
    const term *term;
    const density_piece *piece;
    const value *given;         /* The piece's outcome in the data, or NULL. */
    const value *lower, *upper; /* NULL, or scalars that truncate it further. */
} distribution_use;

const value *distribution_draw(lowering *l, distribution_use use);
/* A draw that ignores any truncation or wrapper, and so is quick to lower. */
const value *distribution_draw_untruncated(lowering *l, distribution_use use);
/* Narrows two reals to the term's truncation. */
void distribution_truncate(lowering *l, distribution_use use, ir_node **low, ir_node **high);
const value *distribution_mean(lowering *l, distribution_use use);
/* That of the piece's outcome among the draws, so with no weight or censoring. */
ir_node *distribution_log_density(lowering *l, distribution_use use);
/* For a censored term, the three numbers of a censored_value. */
const value *distribution_ends(lowering *l, distribution_use use);
