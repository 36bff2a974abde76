/* Given its data, a true value is one more draw from the posterior, so its rank among independent
 * draws is uniform. That still holds among the trusted fits alone, since trust depends on the data
 * and the draws, and not on the truth. */
#include "runtime/calibration/calibration.h"

#include "runtime/comparison/relabelled.h"
#include "runtime/data/labels.h"
#include "runtime/fit/process_parts.h"

#include <math.h>

/* Of one variable. The memory is that of the elements times the fits. */
enum { MOST_ELEMENTS = 1000 };

static void add_variable(job *job, calibration *made, const draws_variable *variable,
                         const assessment *prior) {
    calibrated_variable added = {.variable = variable};
    size_t count = MIN(variable->column_count, MOST_ELEMENTS);
    for (size_t i = 0; i < count; i++) {
        size_t column = variable->first_column + i * variable->column_count / count;
        if (prior->columns[column].kind != COLUMN_FIXED)
            LIST_PUSH(job, added.columns,
                      ((calibrated_column){
                          column, .recoveries = JOB_ARRAY(job, recovery, made->truths->length)}));
    }
    if (added.columns.count)
        LIST_PUSH(job, made->variables, added);
}

calibration *calibration_new(job *job, const model *model, const draws *truths, double interval,
                             uint64_t seed) {
    calibration *made = JOB_NEW(job, calibration);
    *made = (calibration){truths, interval, seed, .trials = JOB_ARRAY(job, trial, truths->length)};
    const assessment *prior = diagnostics_assess(diagnostics_new(job, truths, interval, 1));
    fit simulated = {.draws = (draws *)truths, .run = document_new(job)};
    process_parts_record(job, model, simulated.run);
    const bool *is_part = process_parts_find(job, &simulated);
    for (size_t v = 0; v < truths->variable_count; v++)
        if (truths->variables[v].role != ROLE_GENERATED && !is_part[v])
            add_variable(job, made, &truths->variables[v], prior);
    return made;
}

/* A trusted fit has at least 400 effective draws, so these few are all but independent. Ties are
 * broken at random, which keeps the ranks of whole numbers uniform. */
static int rank_among(const draws *draws, size_t column, double truth, random_stream *random) {
    size_t total = draws->chain_count * draws->length, below = 0, ties = 0;
    for (size_t k = 0; k + 1 < CALIBRATION_RANKS; k++) {
        size_t number = k * total / (CALIBRATION_RANKS - 1);
        double value =
            draws_value(draws, number / draws->length, number % draws->length, STAT_COUNT + column);
        below += value < truth;
        ties += value == truth;
    }
    return (int)(below + random_below(random, ties + 1));
}

/* For each column of the truths, the fit's column of that name, or -1. */
static const int64_t *match_columns(job *job, const draws *truths, const draws *fitted) {
    label_dictionary names = {0};
    for (size_t k = 0; k < fitted->column_count; k++)
        labels_add(job, &names, fitted->columns[k].name);
    int64_t *places = JOB_ARRAY(job, int64_t, truths->column_count);
    for (size_t k = 0; k < truths->column_count; k++)
        places[k] = labels_find(&names, truths->columns[k].name);
    return places;
}

/* The truth as a row of the fit. If the fit was relabelled, the same rule applies to it. */
static const double *true_row(job *job, const draws *truths, size_t trial, const fit *fit,
                              const int64_t *places) {
    double *given = JOB_ARRAY(job, double, draws_width(truths));
    double *row = JOB_ARRAY(job, double, draws_width(fit->draws));
    draws_read_row(truths, 0, trial, given);
    for (size_t k = 0; k < draws_width(fit->draws); k++)
        row[k] = NAN;
    for (size_t k = 0; k < truths->column_count; k++)
        if (places[k] >= 0)
            row[STAT_COUNT + places[k]] = given[STAT_COUNT + k];
    relabelled_apply(job, fit, row);
    return row + STAT_COUNT;
}

void calibration_record(job *job, const calibration *calibration, size_t trial, const fit *fit) {
    const int64_t *places = match_columns(job, calibration->truths, fit->draws);
    const double *truths = true_row(job, calibration->truths, trial, fit, places);
    random_stream random = random_seeded(calibration->seed, trial, RANDOM_OUTPUT);
    for (size_t v = 0; v < calibration->variables.count; v++) {
        const calibrated_variable *variable = &calibration->variables.items[v];
        for (size_t i = 0; i < variable->columns.count; i++) {
            const calibrated_column *each = &variable->columns.items[i];
            int64_t place = places[each->column];
            if (place < 0 || isnan(truths[place]))
                continue;
            const column_summary *found = &fit->assessment->columns[place];
            each->recoveries[trial] =
                (recovery){true,
                           rank_among(fit->draws, (size_t)place, truths[place], &random),
                           truths[place],
                           found->mean,
                           found->eti_lower,
                           found->eti_upper};
        }
    }
    draws_check_in(job, fit->draws);
}
