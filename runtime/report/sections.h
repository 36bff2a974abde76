/* The sections of a report, and what they share. A section that cannot be made fails the job with
 * one line that says why. */
#pragma once

#include "runtime/page/spread.h"
#include "runtime/report/choice.h"
#include "runtime/report/predictors.h"
#include "runtime/report/replicates.h"
#include "runtime/report/report.h"

enum { MOST_CHAINS_SHOWN = 8 };

/* A column that has plots of its own. */
typedef struct {
    size_t column;
    const char *label;
    const column_summary *summary;
    double *values; /* Chain after chain. */
    spread spread;
} featured;

typedef struct report {
    job *job;
    page page;
    const report_request *request;
    const fit *fit;
    const draws *draws;
    size_t draw_count;       /* Of all the chains. */
    const double *divergent; /* For each draw. */
    json_object *findings;

    /* For each variable of the draws, that of the model or NULL. */
    const model_variable **declared;
    bool *is_series; /* For each variable, whether it has been plotted against an input. */
    column_choice choice;
    LIST(featured) featured; /* Those in trouble come first. */
    size_t chains[MOST_CHAINS_SHOWN], chain_count;

    /* These are found when a section first asks for them. */
    outcome_list outcomes;
    quantity *predictions;
    check_list checks;
    const constant_data *data;
    name_list failed_checks;
} report;

/* A block that holds one field of every draw. */
double *sections_gather(const report *report, size_t field);
/* Says so if only some of the columns have plots. */
void sections_note_featured(report *report);
/* The outcomes' observed elements, with their replicates. Fails if there are none. */
check_list sections_checks(report *report);
predictor_list sections_predictors(report *report, const outcome *outcome);
/* Records that an outcome differs from its replicates, as in "by hour" or "in its zeros". */
void sections_flag(report *report, const char *outcome, const char *how);
/* Runs work. If that fails, undoes what it wrote and returns the reason; otherwise returns NULL. */
const char *sections_attempt(report *report, void (*work)(void *), void *argument);

void section_verdict(report *report);
void section_trends(report *report);
void section_series(report *report);
void section_groups(report *report);
void section_residuals(report *report);
void section_loo(report *report);
void section_table(report *report);
void section_overview(report *report);
void section_densities(report *report);
void section_forests(report *report);
void section_traces(report *report);
void section_ranks(report *report);
void section_autocorrelation(report *report);
void section_running_means(report *report);
void section_pairs(report *report);
void section_energy(report *report);
void section_predictions(report *report);
void section_sensitivity(report *report);
