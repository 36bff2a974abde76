/* Diagnoses multimodality and label switching: chains that settle apart, or in permuted places. */
#include "runtime/verdict/advice.h"

#include "runtime/diagnostics/column_summary.h"

#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

enum { COLUMNS_EXAMINED = 200, MOST_LABELS = 50, MOST_SWITCHING = 10 };
/* In standard deviations within a chain. */
#define APART 3.0
#define SETTLED 1.0
/* The correlation of one draw with the next. */
#define CRAWLING 0.97

typedef struct {
    double mean, sd, drift; /* The drift is between the means of the two halves. */
    double memory;          /* The correlation of one draw with the next. */
} place;

static place place_of(const diagnosis *diagnosis, size_t chain, size_t field) {
    const draws *draws = diagnosis->draws;
    size_t length = draws->length, half = length / 2;
    double *values = JOB_BLOCK(diagnosis->job, double, length);
    draws_read(draws, chain, (draws_range){0, length}, (draws_range){field, 1}, values);
    double mean = gsl_stats_mean(values, 1, length);
    place found = {mean, gsl_stats_sd_m(values, 1, length, mean),
                   fabs(gsl_stats_mean(values, 1, half) - gsl_stats_mean(values + half, 1, half)),
                   gsl_stats_lag1_autocorrelation_m(values, 1, length, mean)};
    job_block_free(diagnosis->job, values);
    return found;
}

typedef struct {
    size_t column, low, high; /* The chains with the least and the greatest mean. */
    double distance;
} split;

/* Chains that drift or crawl, as in the neck of a funnel, have not found a mode and do not count.
 */
static split split_of(const diagnosis *diagnosis, size_t column) {
    const draws *draws = diagnosis->draws;
    split found = {.column = column};
    place low = {.mean = INFINITY}, high = {.mean = -INFINITY};
    for (size_t c = 0; c < draws->chain_count; c++) {
        place here = place_of(diagnosis, c, STAT_COUNT + column);
        if (!(here.drift < SETTLED * here.sd && here.memory < CRAWLING))
            continue;
        if (here.mean < low.mean) {
            low = here;
            found.low = c;
        }
        if (here.mean > high.mean) {
            high = here;
            found.high = c;
        }
    }
    if (high.mean > low.mean)
        found.distance = (high.mean - low.mean) / fmax(low.sd, high.sd);
    return found;
}

static bool are_close(place a, place b) {
    return fabs(a.mean - b.mean) <= 0.5 * fmin(a.sd, b.sd);
}

/* Whether each element in one chain sits where some element of the variable sits in the other. */
static bool is_permuted(const diagnosis *diagnosis, split split, size_t first, size_t count) {
    bool is_taken[MOST_LABELS] = {false};
    place others[MOST_LABELS];
    for (size_t i = 0; i < count; i++)
        others[i] = place_of(diagnosis, split.high, STAT_COUNT + first + i);
    for (size_t i = 0; i < count; i++) {
        place here = place_of(diagnosis, split.low, STAT_COUNT + first + i);
        size_t match = 0;
        while (match < count && (is_taken[match] || !are_close(here, others[match])))
            match++;
        if (match == count)
            return false;
        is_taken[match] = true;
    }
    return true;
}

/* Components may also be scalars with names of their own, which then trade places. */
static const char *swapped_partner(const diagnosis *diagnosis, split split) {
    const draws_variable *variable = diagnosis_variable(diagnosis, split.column);
    if (variable->column_count > 1 && variable->column_count <= MOST_LABELS &&
        is_permuted(diagnosis, split, variable->first_column, variable->column_count))
        return variable->name;
    place low = place_of(diagnosis, split.low, STAT_COUNT + split.column);
    place high = place_of(diagnosis, split.high, STAT_COUNT + split.column);
    for (size_t s = 0; s < MIN(diagnosis->suspects.count, COLUMNS_EXAMINED); s++) {
        size_t other = diagnosis->suspects.items[s];
        if (are_close(low, place_of(diagnosis, split.high, STAT_COUNT + other)) &&
            are_close(high, place_of(diagnosis, split.low, STAT_COUNT + other)))
            return diagnosis_variable(diagnosis, other)->name;
    }
    return NULL;
}

static void report_swap(diagnosis *diagnosis, size_t column, const char *partner) {
    name_list names = text_list_of(diagnosis->job, diagnosis_variable(diagnosis, column)->name);
    diagnosis_name(diagnosis, &names, partner);
    const char *listed = diagnosis_listed(diagnosis, names);
    advice_leave_out(diagnosis, CHOICE_OF_SAMPLER);
    advice_add(diagnosis, "declare %s as %s ordered vector", listed,
               names.count > 1 ? "one" : "an");
    advice_add(diagnosis, "give the components priors that tell them apart");
    diagnosis_report(diagnosis, "swapped_labels", names,
                     "The labels of %s are swapped: the chains find the same values, but in "
                     "different orders (label switching).",
                     listed);
}

/* A mode's probability is its density times its volume, so the log density ranks no chain. */
static void report_modes(diagnosis *diagnosis, split split, name_list names, double lp_gap) {
    place low = place_of(diagnosis, split.low, STAT_COUNT + split.column);
    place high = place_of(diagnosis, split.high, STAT_COUNT + split.column);
    const char *label = diagnosis->draws->columns[split.column].label;
    bool are_mirrored =
        are_close(low, (place){.mean = -high.mean, .sd = high.sd}) && fabs(lp_gap) < 2;
    if (are_mirrored)
        advice_add(diagnosis, "constrain %s to be positive if its sign has no meaning", label);
    advice_temper(diagnosis);
    if (!are_mirrored)
        advice_add(diagnosis,
                   "add a prior or a constraint that rules out any mode that makes no sense");
    diagnosis_report(diagnosis, "modes", names,
                     "The chains are in different modes: %s stays near %.4g in chain %zu and near "
                     "%.4g in chain %zu. The draws do not weigh the modes rightly.",
                     label, low.mean, split.low + 1, high.mean, split.high + 1);
}

bool find_modes(diagnosis *diagnosis) {
    split widest = {0};
    name_list names = {0};
    for (size_t s = 0; s < MIN(diagnosis->suspects.count, COLUMNS_EXAMINED); s++) {
        size_t column = diagnosis->suspects.items[s];
        split here =
            diagnosis_is_slow(diagnosis, column) ? split_of(diagnosis, column) : (split){0};
        if (here.distance > APART)
            diagnosis_name(diagnosis, &names, diagnosis_variable(diagnosis, column)->name);
        if (here.distance > widest.distance)
            widest = here;
    }
    if (names.count == 0)
        return false;
    /* Chains that stick at different depths of a funnel differ in its scale. */
    if (diagnosis_variable(diagnosis, widest.column)->lower == 0 && find_funnel(diagnosis, true))
        return true;
    place low = place_of(diagnosis, widest.low, STAT_LP),
          high = place_of(diagnosis, widest.high, STAT_LP);
    double lp_gap = high.mean - low.mean;
    const char *partner = fabs(lp_gap) > 10 ? NULL : swapped_partner(diagnosis, widest);
    if (partner)
        report_swap(diagnosis, widest.column, partner);
    else
        report_modes(diagnosis, widest, names, lp_gap);
    return true;
}

static bool is_frozen(const diagnosis *diagnosis, size_t column) {
    for (size_t c = 0; c < diagnosis->draws->chain_count; c++)
        if (place_of(diagnosis, c, STAT_COUNT + column).sd > 0)
            return false;
    return true;
}

static void advise_summing(diagnosis *diagnosis, name_list names) {
    name_list unbounded = {0};
    for (size_t i = 0; i < names.count; i++) {
        const model_variable *declared = advice_declaration(diagnosis, names.items[i]);
        if (declared && isinf(declared->upper))
            diagnosis_name(diagnosis, &unbounded, declared->name);
    }
    if (advice_can_sum_out(diagnosis)) {
        advice_leave_out(diagnosis, CHOICE_OF_SAMPLER);
        advice_temper(diagnosis);
    } else if (unbounded.count) {
        advice_add(
            diagnosis,
            "give %s a fixed upper bound, which the default sampler needs in order to sum them out",
            diagnosis_listed(diagnosis, unbounded));
    }
    if (diagnosis->advice.count == 0)
        advice_add(diagnosis, "sum over %s in the model", diagnosis_listed(diagnosis, names));
}

bool find_frozen_discrete(diagnosis *diagnosis) {
    name_list names = {0};
    for (size_t k = 0; k < diagnosis->draws->column_count; k++)
        if (diagnosis_variable(diagnosis, k)->is_discrete && diagnosis_is_slow(diagnosis, k) &&
            is_frozen(diagnosis, k))
            diagnosis_name(diagnosis, &names, diagnosis_variable(diagnosis, k)->name);
    if (names.count == 0)
        return false;
    const char *listed = diagnosis_listed(diagnosis, names);
    advise_summing(diagnosis, names);
    diagnosis_report(diagnosis, "modes", names,
                     "Each chain keeps its own values of %s, because no single change leads from "
                     "one likely set of values to another.",
                     listed);
    return true;
}

/* The least bulk ESS of a variable's elements, once those of each draw are put in order. */
static double ess_when_sorted(const diagnosis *diagnosis, const draws_variable *variable,
                              column_workspace *work) {
    const draws *draws = diagnosis->draws;
    size_t width = variable->column_count;
    double *sorted = JOB_BLOCK(diagnosis->job, double, width * diagnosis->count), least = INFINITY;
    draws_gather_block(draws, (draws_range){STAT_COUNT + variable->first_column, width}, sorted);
    for (size_t i = 0; i < diagnosis->count; i++)
        gsl_sort(sorted + i, diagnosis->count, width);
    for (size_t k = 0; k < width; k++)
        least = fmin(least, column_summarise(work, sorted + k * diagnosis->count, 0.5).ess_bulk);
    job_block_free(diagnosis->job, sorted);
    return least;
}

/* Components that overlap trade places within a chain too. They mix well once sorted. */
bool find_switching(diagnosis *diagnosis) {
    const draws *draws = diagnosis->draws;
    if (diagnosis->suspects.count == 0 ||
        !diagnosis_is_slow(diagnosis, diagnosis->suspects.items[0]))
        return false;
    size_t column = diagnosis->suspects.items[0];
    const draws_variable *variable = diagnosis_variable(diagnosis, column);
    if (variable->column_count < 2 || variable->column_count > MOST_SWITCHING)
        return false;
    column_workspace *work =
        column_workspace_new(diagnosis->job, draws->chain_count, draws->length,
                             column_scores(diagnosis->job, draws->chain_count, draws->length));
    double unsorted = diagnosis->assessment->columns[column].ess_bulk;
    if (!(ess_when_sorted(diagnosis, variable, work) >
          MAX(5 * unsorted, DIAGNOSTICS_LEAST_ESS / 4)))
        return false;
    report_swap(diagnosis, column, variable->name);
    return true;
}
