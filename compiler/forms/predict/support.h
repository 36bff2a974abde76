/* Keeping a statement's draws where its density is defined, which an rng alone does not ensure. */
#pragma once

#include "compiler/forms/predict/distributions.h"

/* Whether the term's density is periodic, so that bounds choose a turn and do not truncate it. */
bool support_repeats(const term *term);
/* Whether the term's density is the user's, and may reject what their rng gives. */
bool support_may_reject(const term *term);
/* The value to use for a draw. The function fails or rejects where there is none. */
const value *support_keep_draw(lowering *l, const model_info *info, distribution_use use,
                               const value *draw);
const value *support_keep_mean(lowering *l, distribution_use use, const value *mean);
