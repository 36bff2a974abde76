/* One hyperparameter's marginal density over its whole range, with the latent values and the other
 * hyperparameters integrated out. It is approximate, so it only proposes and audits. */
#pragma once

#include "runtime/marginal/marginal.h"
#include "runtime/marginal/profile.h"

typedef struct {
    double at, log_density;
    hyper_vector centre;     /* The hyperparameters' mode, given this one. */
    hyper_vector log_widths; /* Of the others there, along the scan's axes. */
    double log_volume;       /* Of the latent values. */
    latent_point mode; /* Its position is NULL unless it differs from the peak's, and matters. */
} knot;

typedef struct {
    size_t hyper, peak;
    const metric
        *axes; /* Whitens the others at the peak, given this one; NULL if there are none. */
    LIST(knot) knots;
    profile density, proposal; /* The second has heavier tails. */
    double mean, sd;
    interval basin; /* About the top, for as far as the density keeps falling about as steeply. */
    /* Of the latent values, where a scale's density beyond the basin matters most. */
    double far_misfit;
    bool is_closed; /* It reached negligible mass on both sides. */
    /* If Laplace's error was measured and removed, the side whose tail it understated, as 1 or -1,
     * and the standard error that is left in the log density. Otherwise both are zero. */
    int corrected_side;
    double correction_error;
} scan;

/* Scans from the peak with that index. The scan of an angle, or of a lone hyperparameter, takes in
 * the other peaks too. */
scan scan_run(marginal *marginal, const peak *peaks, size_t peak_count, size_t peak_index,
              size_t hyper);

/* Sets all that follows from the knots. */
void scan_summarise(job *job, scan *scan);

/* Whether the knot is the top of another basin, which deserves a climb. */
bool scan_has_rival_at(const scan *scan, const peak *peak, size_t knot);
/* Gives back the memory of the knots that no chain will come near. */
void scan_trim(job *job, scan *scan);
/* Frees the memory of all the knots. */
void scan_free(job *job, const scan *scan);

/* The centre and the widths at any place. */
knot scan_between(const scan *scan, double at);
/* Between the hyperparameters, and the others' distances from the centre in widths. */
void scan_whiten(const scan *scan, const knot *between, const double *hypers, double *whitened);
void scan_colour(const scan *scan, const knot *between, const double *whitened, double *hypers);
double scan_log_volume(const knot *between);

/* On the scale of a peak's. */
double scan_log_mass(const scan *scan);
/* The share of the mass that lies outside the basin where the density is nearly level, or rises. */
double scan_plateau_share(const scan *scan);
/* The shares of the mass and of the variance that lie outside the basin. */
double scan_share_off_basin(const scan *scan);
double scan_variance_off_basin(const scan *scan);
/* The most that the latent values' log volume changes from the middle of the mass to a far tail. */
double scan_funnel_depth(const scan *scan);
/* The share of the variance that comes from below the place or, if it is above the mean, above. */
double scan_tail_variance(const scan *scan, double at);
