#include "runtime/predict/thinning.h"

#include "base/printable.h"

#include <string.h>

/* With 8 draws in each of four chains, R-hat and loo are still defined. */
enum { MOST_VALUES = 5000000, LEAST_LENGTH = 8 };

thinning thinning_choose(job *job, const char *rows, size_t width, size_t chain_count,
                         size_t length, const char *subject) {
    size_t most = MAX(MOST_VALUES / MAX(width, 1) / chain_count, LEAST_LENGTH);
    if (length <= most || (rows && strcmp(rows, "all") == 0))
        return (thinning){1, length};
    size_t step = (length + most - 1) / most, kept = (length + step - 1) / step;
    job_warn(job,
             "note: %s %s evenly spaced draws of the %s, since each has %s values for the rows; "
             "--rows all keeps every draw",
             subject, printable_count(job, kept * chain_count),
             printable_count(job, length * chain_count), printable_count(job, width));
    return (thinning){step, kept};
}

size_t thinning_width(outcome_list outcomes) {
    size_t width = 0;
    for (size_t i = 0; i < outcomes.count; i++)
        width += outcomes.items[i].refusal ? 0 : shape_size(&outcomes.items[i].shape);
    return width;
}
