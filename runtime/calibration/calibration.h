/* Simulation-based calibration (Talts, Betancourt, Simpson, Vehtari and Gelman, 2018): how well
 * fits to simulated data recover the values that those data were drawn from. */
#pragma once

#include "runtime/fit/fit.h"

/* A rank counts the draws below the true value, among one fewer draws than there are ranks. */
enum { CALIBRATION_RANKS = 100, CALIBRATION_BINS = 10 };

/* What one trusted fit made of one value. */
typedef struct {
    bool is_set;
    int rank;
    double truth, mean, lower, upper;
} recovery;

/* Of one column, or of all those of a variable together. */
typedef struct {
    const char *label;
    size_t count; /* Of the recoveries that are set. */
    size_t bins[CALIBRATION_BINS];
    double coverage; /* The share of the intervals that hold the true value. */
    double width;    /* The median of the intervals' widths, as a share of the prior's. */
    double p_value;  /* That the ranks are uniform. It is NaN for several columns together. */
    /* NULL if the ranks pass, or what the posterior is: "too narrow", say. */
    const char *fault;
} recovery_summary;

typedef struct {
    size_t column;        /* Among the true values. */
    recovery *recoveries; /* One for each fit. */
    recovery_summary summary;
} calibrated_column;

typedef struct {
    const draws_variable *variable;
    LIST(calibrated_column) columns;
    recovery_summary pooled;
} calibrated_variable;

typedef enum { TRIAL_TRUSTED, TRIAL_UNTRUSTED, TRIAL_FAILED, TRIAL_KIND_COUNT } trial_kind;

/* One simulated data set and its fit. */
typedef struct {
    trial_kind kind;
    const char *reason; /* Unless it is trusted, its verdict or its error. */
} trial;

typedef struct {
    const draws *truths; /* One chain, with a draw for each trial. */
    double interval;
    uint64_t seed;
    trial *trials;
    LIST(calibrated_variable) variables;

    /* These are set by calibration_conclude. */
    size_t counts[TRIAL_KIND_COUNT];
    verdict verdict;
} calibration;

/* Follows the parameters and the derived values that vary among the truths. A process stands for
 * its parts. */
calibration *calibration_new(job *job, const model *model, const draws *truths, double interval,
                             uint64_t seed);
/* Records a trusted fit. Threads may record different trials at once, each in a job of its own. */
void calibration_record(job *job, const calibration *calibration, size_t trial, const fit *fit);
/* Once every trial has its kind. */
void calibration_conclude(job *job, calibration *all);

/* Whether the data barely narrow the prior. */
bool calibration_is_unlearnt(const recovery_summary *summary);

/* A row of the table. */
typedef struct {
    const recovery_summary *summary;
    const calibrated_column *columns;
    size_t column_count;
} calibration_row;

typedef LIST(calibration_row) calibration_rows;

enum { CALIBRATION_CELLS = 4 };

/* A long variable has one row for all its elements, and then those of a few that fail. */
calibration_rows calibration_list_rows(job *job, const calibration *calibration, bool has_all_rows);
/* The label, the coverage, the width and the finding. With no summary, their headings. */
void calibration_cells(job *job, const calibration *calibration, const recovery_summary *summary,
                       const char *cells[CALIBRATION_CELLS]);
/* "500 fits to simulated data, seed 1: ..." */
const char *calibration_describe_run(job *job, const calibration *calibration);

const char *calibration_as_text(job *job, const calibration *calibration, table_style style);
const char *calibration_as_json(job *job, const calibration *calibration);
const char *calibration_as_page(job *job, const calibration *calibration, const char *title);
