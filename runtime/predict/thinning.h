/* Values for each row and draw soon dwarf a fit, so `--rows auto` keeps only some of their draws.
 */
#pragma once

#include "runtime/predict/outcomes.h"

/* Each chain keeps its draws 0, step, 2 step and so on. */
typedef struct {
    size_t step, length;
} thinning;

/* For so many values in each draw. `rows` is the option's value, or NULL. If any draws go, the job
 * is told, in a sentence that begins with the subject. */
thinning thinning_choose(job *job, const char *rows, size_t width, size_t chain_count,
                         size_t length, const char *subject);

/* The values in one draw of the outcomes that can be predicted. */
size_t thinning_width(outcome_list outcomes);
