/* Summaries of draws, and whether they are good enough (Vehtari, Gelman, Simpson, Carpenter and
 * Bürkner, 2021). */
#pragma once

#include "runtime/draws/draws.h"

#include <stdatomic.h>

#define DIAGNOSTICS_MOST_R_HAT 1.01
#define DIAGNOSTICS_LEAST_ESS 400.0
#define DIAGNOSTICS_LEAST_BFMI 0.3

typedef enum {
    COLUMN_VARIES,
    COLUMN_FIXED,     /* One value in every draw, to rounding error. */
    COLUMN_RARE,      /* One value but for a few short stays, too few for an ESS or an R-hat. */
    COLUMN_NOT_FINITE /* Some draw is NaN or infinite. */
} column_kind;

enum { HISTOGRAM_BINS = 8, HISTOGRAM_TALLEST = 255 };

/* What is undefined is NaN. */
typedef struct {
    column_kind kind;
    double mean, sd, eti_lower, eti_upper;
    double ess_bulk, ess_tail, r_hat, mcse_mean, mcse_sd;
    bool lacks_ess, fails_r_hat;
    /* Of the middle 99% of the draws. A few whole numbers need fewer bins; a constant has none. */
    uint8_t bin_count, bins[HISTOGRAM_BINS];
} column_summary;

/* The lesser of the bulk and the tail ESS, or zero if the chains are too short to have them. */
double diagnostics_least_ess(const column_summary *summary);

typedef struct {
    const column_summary *columns;
    size_t judged_count; /* Of the columns that vary. All that have an ESS are among them. */
    size_t least_ess_column, worst_r_hat_column; /* The first, if several tie. */
    size_t divergences, max_depth_hits;
    bool records_divergences; /* Files and other samplers' positions may not. */
    double least_bfmi;        /* Over the chains; NaN if there is no energy. */
    double least_ess;   /* Bulk or tail, over the columns that are judged; infinite if none is. */
    double worst_r_hat; /* Over the same columns; 1 if there are none. */
    double r_hat_limit; /* 1.01, or more when so many columns would pass that by chance. */
    bool has_mixed;     /* R-hat and ESS are good. More draws can bring this about. */
    bool is_good;       /* That, with no divergence and a good E-BFMI: sampling can stop. */
} assessment;

typedef struct diagnostics diagnostics;

/* The interval is the probability between eti_lower and eti_upper. */
diagnostics *diagnostics_new(job *job, const draws *draws, double interval, size_t threads);
/* Makes an assessment fail the job soon after the flag is set. */
void diagnostics_stop_at(diagnostics *diagnostics, const atomic_bool *stop);

/* Judges by the limit that a saved fit had, when it also held its dropped parameters. */
void diagnostics_keep_limit(diagnostics *diagnostics, double r_hat_limit);

/* Assesses the draws as they stand, on the job's thread. The result is kept until the draws are
 * next resized, so the sampler's last test is also the final summary. It does not depend on the
 * number of threads. */
const assessment *diagnostics_assess(diagnostics *diagnostics);
