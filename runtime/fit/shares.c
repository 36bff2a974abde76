#include "runtime/fit/shares.h"

#include <math.h>

enum { MOST_VALUES = 1000 };

value_shares shares_of_column(job *job, const draws *draws, size_t column) {
    value_shares found = {0};
    size_t count = draws->chain_count * draws->length;
    if (!draws->variables[draws->columns[column].variable].is_discrete || count == 0)
        return found;
    double *values = JOB_BLOCK(job, double, count);
    draws_gather(draws, STAT_COUNT + column, values);
    double least = values[0], most = values[0];
    for (size_t i = 0; i < count; i++) {
        least = MIN(least, values[i]);
        most = isnan(values[i]) ? INFINITY : MAX(most, values[i]);
    }
    size_t span = most - least < MOST_VALUES ? (size_t)(most - least) + 1 : 0;
    size_t *times = JOB_ARRAY(job, size_t, span);
    for (size_t i = 0; i < count && span > 0; i++)
        times[(size_t)(values[i] - least)]++;
    for (size_t k = 0; k < span; k++)
        if (times[k] > 0)
            LIST_PUSH(job, found,
                      (value_share){least + (double)k, (double)times[k] / (double)count});
    job_block_free(job, values);
    return found;
}
