/* Explores a posterior before any chain moves: finds the peaks of the hyperparameters' marginal
 * density, and scans each hyperparameter from each of them. The result only proposes and audits. It
 * is a function of the model, the starts and the seed, so a resumed run recomputes it. */
#pragma once

#include "runtime/marginal/restarts.h"
#include "runtime/marginal/scan.h"

/* Peaks past this many get no scans, and no jumps. */
enum { MOST_SCANNED_PEAKS = 4 };

typedef struct {
    job *job;
    const partition *partition;
    marginal *marginal; /* NULL if the latent values could not be integrated out. */
    LIST(peak) peaks;   /* Those with real mass, the greatest first. */
    LIST(scan) scans;
    /* For each start: the index of the peak that it led to, the count of peaks if that one had no
     * real mass, or SIZE_MAX if it led to none. */
    size_t *arrivals;
    bool is_complete;       /* Every peak has every scan, and each reached negligible mass. */
    bool is_conditional;    /* It holds for one set of discrete values, so it can only propose. */
    bool has_images;        /* Each peak stands for its relabellings too. */
    bool has_similar_peaks; /* Two peaks differ in little but their latent values. */
    bool has_jumps;         /* The density jumps along some hyperparameter. */
    /* There is no scan, and a term may be a mixture. Its components can lie beside the mode with no
     * peak of their own for the search to find. */
    bool may_hide_shoulder;
} exploration;

typedef struct {
    const double *const *starts; /* Positions. */
    size_t start_count;
    bool looks_around; /* Whether to try further starts around the greatest peak. */
    /* NULL, or two sets of discrete values, as for partition_plan. It explores under the second. */
    const int64_t *const *discrete;
    aligner aligner;
    start_source source;
    uint64_t seed;
} exploration_request;

/* The chain is the exploration's own from then on. */
exploration *exploration_run(job *job, const partition *given, chain *chain,
                             const exploration_request *request);

/* A peak's share of the mass, by Laplace's estimate. */
double exploration_share(const exploration *exploration, const peak *peak);
/* The share that a scan has found. */
double exploration_scanned_share(const exploration *exploration, const scan *scan);
/* How many peaks the scans from the greatest do not pass through. */
size_t exploration_separate_peaks(const exploration *exploration);
/* Whether there is mass that small steps would seldom reach: a plateau, another basin, a tail
 * that needed correcting, or perhaps a shoulder. */
bool exploration_needs_long_moves(const exploration *exploration);

size_t exploration_corrected_scans(const exploration *exploration);
/* Whether every scale has a whole scan whose masses can be believed, given whether a guide made the
 * draws. */
bool exploration_is_reliable(const exploration *exploration, bool is_guided);

/* The warm start nearest to the hyperparameters, among those of one peak or, for SIZE_MAX, of
 * all. */
const latent_point *exploration_warm_start(const exploration *exploration, const double *hypers,
                                           size_t peak);

/* Sets the chain's point to a draw from the approximation at a peak, and the scales to its widths.
 * Returns false, and leaves the chain as it was, if the model refuses every draw. */
bool exploration_place(const exploration *exploration, const peak *peak, random_stream *random,
                       chain *chain, double *scales);

typedef enum { MASS_UNKNOWN, MASS_NEGLIGIBLE, MASS_REAL } mass_estimate;

/* Of the region that a point is in, with the latent values integrated out. */
mass_estimate exploration_weigh(const exploration *exploration, const point *point);

typedef struct {
    double before, after;
} refit_levels;

/* The marginal log density at a position's hyperparameters, and after a short climb from them. It
 * is under the discrete values that the exploration's chain has been given. */
refit_levels exploration_refit(const exploration *exploration, const double *position);
