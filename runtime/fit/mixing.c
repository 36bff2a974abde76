#include "runtime/fit/mixing.h"

#include "base/text_table.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

static const size_t lags[] = {1, 2, 5, 10, 20, 50};

enum { LAG_COUNT = COUNT_OF(lags), CELL_COUNT = LAG_COUNT + 3 };

/* What is undefined is NaN. */
typedef struct {
    double correlations[LAG_COUNT];
    double variance; /* The limit of n times the variance of a mean of n draws. */
    double time;     /* The integrated autocorrelation time. */
} mixing;

static double *gather(job *job, const draws *draws, size_t field) {
    double *values = JOB_BLOCK(job, double, draws->chain_count * draws->length);
    draws_gather(draws, field, values);
    return values;
}

double mixing_acceptance_rate(job *job, const draws *draws) {
    double *values = gather(job, draws, STAT_ACCEPT);
    double rate = gsl_stats_mean(values, 1, draws->chain_count * draws->length);
    job_block_free(job, values);
    return rate;
}

/* Deviations are from the mean of all the chains, so chains that disagree stay correlated. */
static double lagged_products(const draws *draws, const double *values, double mean, size_t lag) {
    double total = 0;
    for (size_t c = 0; c < draws->chain_count; c++, values += draws->length)
        for (size_t i = lag; i < draws->length; i++)
            total += (values[i] - mean) * (values[i - lag] - mean);
    return total;
}

static mixing mixing_of(job *job, const fit *fit, size_t column) {
    const draws *draws = fit->draws;
    const column_summary *summary = &fit->assessment->columns[column];
    double *values = gather(job, draws, STAT_COUNT + column);
    double mean = summary->kind == COLUMN_FIXED ? NAN : summary->mean;
    double squares = lagged_products(draws, values, mean, 0);
    mixing found = {.variance = (double)(draws->chain_count * draws->length) * summary->mcse_mean *
                                summary->mcse_mean};
    found.time = found.variance / (summary->sd * summary->sd);
    for (size_t k = 0; k < LAG_COUNT; k++)
        found.correlations[k] =
            lags[k] < draws->length ? lagged_products(draws, values, mean, lags[k]) / squares : NAN;
    job_block_free(job, values);
    return found;
}

static bool is_saved(const draws *draws, size_t column) {
    return draws->variables[draws->columns[column].variable].is_saved;
}

static const char *fixed_text(job *job, double value, int decimals) {
    return isfinite(value) ? job_format(job, "%.*f", decimals, value) : "-";
}

const char *mixing_as_text(job *job, const fit *fit) {
    text_table table = {.column_count = CELL_COUNT, .left_count = 1};
    const char *cells[CELL_COUNT] = {"", [LAG_COUNT + 1] = "tau", "asymptotic_var"};
    for (size_t k = 0; k < LAG_COUNT; k++)
        cells[1 + k] = job_format(job, "lag%zu", lags[k]);
    text_table_add_row(job, &table, cells);
    for (size_t column = 0; column < fit->draws->column_count; column++) {
        if (!is_saved(fit->draws, column))
            continue;
        mixing found = mixing_of(job, fit, column);
        cells[0] = fit->draws->columns[column].label;
        for (size_t k = 0; k < LAG_COUNT; k++)
            cells[1 + k] = fixed_text(job, found.correlations[k], 2);
        cells[LAG_COUNT + 1] = fixed_text(job, found.time, 1);
        cells[LAG_COUNT + 2] =
            isnan(found.variance) ? "-" : job_format(job, "%.3g", found.variance);
        text_table_add_row(job, &table, cells);
    }
    text out = {0};
    text_table_write(job, &table, &out);
    text_append(job, &out, "\nAcceptance rate: %s",
                fixed_text(job, mixing_acceptance_rate(job, fit->draws), 3));
    return text_string(&out);
}

json_object *mixing_as_json(job *job, const fit *fit) {
    json_object *variables = document_new(job);
    for (size_t column = 0; column < fit->draws->column_count; column++) {
        if (!is_saved(fit->draws, column))
            continue;
        mixing found = mixing_of(job, fit, column);
        json_object *entry = document_put_object(job, variables, fit->draws->columns[column].name);
        json_object *by_lag = document_put_object(job, entry, "autocorrelation");
        for (size_t k = 0; k < LAG_COUNT; k++)
            document_put_real(job, by_lag, job_format(job, "%zu", lags[k]), found.correlations[k]);
        document_put_real(job, entry, "autocorrelation_time", found.time);
        document_put_real(job, entry, "asymptotic_variance", found.variance);
    }
    return variables;
}
