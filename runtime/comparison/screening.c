/* A row's share of p_loo is about the variance of its log importance ratios, so its Monte Carlo
 * error from S draws is about the root of that share over S. Most rows of a long series have so
 * small a share that a few evenly spaced draws are enough. The rows' errors are correlated, so that
 * of their sum comes from their batches' deviations, added up. */
#include "runtime/comparison/screening.h"

#include "runtime/comparison/averages.h"

#include <math.h>

/* This leaves an error of about 0.01 in a row, from the fewest draws. */
#define MOST_P_LOO 0.025
/* Above it the weights have no variance. */
#define MOST_K 0.5

screening screening_run(job *job, quantity *table, const size_t *units, size_t count,
                        size_t least_draws) {
    size_t width = table->width, step = table->draw_count / least_draws;
    size_t draws = table->draw_count / step;
    double *values = JOB_BLOCK(job, double, width *draws);
    quantity_fill(job, table, 0, step, draws, values);
    bool *is_settled = JOB_ARRAY(job, bool, width);
    for (size_t unit = 0; unit < width; unit++)
        is_settled[unit] = true;
    psis_row *rows = JOB_ARRAY(job, psis_row, width);
    psis *work = psis_new(job, draws, 1);
    double *column = JOB_ARRAY(job, double, draws), deviations[AVERAGE_BATCHES] = {0};
    screening made = {is_settled, rows, .draw_count = draws};
    for (const size_t *unit = units; unit < units + count; unit++) {
        for (size_t d = 0; d < draws; d++)
            column[d] = values[d * width + *unit];
        psis_row row = rows[*unit] = psis_leave_out(work, column);
        is_settled[*unit] = fabs(row.within - row.left_out) <= MOST_P_LOO && !(row.k > MOST_K);
        if (!is_settled[*unit])
            continue;
        made.row_count++;
        for (size_t d = 0; d < draws; d++)
            column[d] = -column[d];
        average ratios = averages_of_logs(column, draws);
        for (size_t b = 0; b < AVERAGE_BATCHES; b++)
            deviations[b] += ratios.deviations[b];
    }
    job_block_free(job, values);
    made.error = averages_error(deviations);
    return made;
}
