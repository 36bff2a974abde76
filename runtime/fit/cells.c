#include "runtime/fit/cells.h"

#include "runtime/diagnostics/figures.h"

#include <math.h>
#include <string.h>

const char *cells_rounded(job *job, double value, double error) {
    if (!isfinite(value))
        return "-";
    if (!(error > 0 && isfinite(error)))
        return job_format(job, "%.6g", value);
    int place = (int)floor(log10(error));
    int leading = fabs(value) > error ? (int)floor(log10(fabs(value))) : place;
    if (place > 6 || leading < -5 || leading - place > 15 || leading > 12)
        return job_format(job, "%.*e", MIN(leading - place, 16), value);
    double unit = pow(10, place);
    /* Adding zero removes the sign from a negative value that rounds to nothing. */
    return job_format(job, "%.*f", MAX(-place, 0), round(value / unit) * unit + 0.0);
}

/* The end of a count's interval is a count, and needs no decimals. */
static const char *interval_end(job *job, double value, double error) {
    return cells_rounded(job, value, value == rint(value) ? fmax(error, 1) : error);
}

void cells_of_heading(job *job, double interval, const char *cells[CELL_COUNT]) {
    const char *lower = job_format(job, "eti%g_lb", 100 * interval);
    const char *upper = job_format(job, "eti%g_ub", 100 * interval);
    const char *names[CELL_COUNT] = {"",          "mean",     "sd",       lower,
                                     upper,       "ess_bulk", "ess_tail", "r_hat",
                                     "mcse_mean", "mcse_sd",  "histogram"};
    memcpy((void *)cells, (const void *)names, sizeof names);
}

void cells_of_label(const char *label, const char *cells[CELL_COUNT]) {
    for (size_t c = 0; c < CELL_COUNT; c++)
        cells[c] = c == CELL_LABEL ? label : "";
}

void cells_of_column(job *job, const char *label, const column_summary *summary,
                     const char *cells[CELL_COUNT]) {
    cells_of_label(label, cells);
    if (summary->kind == COLUMN_NOT_FINITE) {
        cells[CELL_MEAN] = "not finite";
    } else if (summary->kind == COLUMN_FIXED) {
        cells[CELL_MEAN] = job_format(job, "%.10g", summary->mean);
        cells[CELL_SD] = "fixed";
    } else {
        /* Without an MCSE, assume four independent draws. */
        double error = isnan(summary->mcse_mean) ? summary->sd / 2 : 2 * summary->mcse_mean;
        double sd_error =
            summary->mcse_sd > 0 && !summary->fails_r_hat ? 2 * summary->mcse_sd : error;
        cells[CELL_MEAN] = cells_rounded(job, summary->mean, error);
        cells[CELL_SD] = cells_rounded(job, summary->sd, MIN(sd_error, summary->sd));
        /* A heavy tail inflates the mean's error, but not that of the interval's ends. */
        double width = summary->eti_upper - summary->eti_lower;
        double end_error = fmin(2 * error, width / sqrt(summary->ess_tail));
        cells[CELL_LOWER] = interval_end(job, summary->eti_lower, end_error);
        cells[CELL_UPPER] = interval_end(job, summary->eti_upper, end_error);
        cells[CELL_ESS_BULK] =
            summary->kind == COLUMN_RARE ? "rare" : figures_ess(job, summary->ess_bulk);
        cells[CELL_ESS_TAIL] = figures_ess(job, summary->ess_tail);
        cells[CELL_R_HAT] = figures_r_hat(job, summary->r_hat);
        cells[CELL_MCSE_MEAN] = cells_rounded(job, summary->mcse_mean, summary->mcse_mean / 10);
        cells[CELL_MCSE_SD] = cells_rounded(job, summary->mcse_sd, summary->mcse_sd / 10);
    }
}

const char *cells_histogram(job *job, const uint8_t *heights, size_t count) {
    static const char blocks[][4] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    char *drawn = job_alloc(job, count + 1, sizeof *blocks), *end = drawn;
    for (size_t bin = 0; bin < count; bin++)
        end = stpcpy(end, blocks[heights[bin] * COUNT_OF(blocks) / (HISTOGRAM_TALLEST + 1)]);
    return drawn;
}
