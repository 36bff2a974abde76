/* Which of the outcomes that new rows supply tell us about another's prediction. */
#pragma once

#include "compiler/forms/predict/outcome_tables.h"

/* The arrays are by outcome, and the square ones by the predicted outcome and then the other. */
typedef struct {
    size_t count;
    const bool *const *is_supplied; /* NULL, or for each new row, whether it has a value. */
    bool *is_used;
    bool *informs;
    bool *descends;  /* The other reads the predicted one, however indirectly. */
    bool joins_rows; /* Some measurement bears on a new level, which rows share. */
} measurements;

/* Returns NULL if there are none. `has_gaps` says which outcomes have values to be drawn. */
const measurements *measurements_find(const outcome_tables *all, const row_clones *clones,
                                      const bool *is_wanted, const bool *const *is_supplied,
                                      const bool *has_gaps);

/* A value that the row gives for the predicted outcome is not read, so neither is anything that
 * depends on that value. */
static inline bool measurements_count(const measurements *m, size_t predicted, size_t other,
                                      size_t row) {
    size_t pair = predicted * m->count + other;
    return m->informs[pair] && m->is_supplied[other][row] &&
           !(m->descends[pair] && m->is_supplied[predicted] && m->is_supplied[predicted][row]);
}
