/* Pareto smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry, 2024). */
#pragma once

#include "base/job.h"

/* A workspace for one thread. Its functions use no job. */
typedef struct psis psis;

/* The efficiency is the draws' effective sample size over their count, or 1 if that is unknown. */
psis *psis_new(job *job, size_t count, double efficiency);

typedef struct {
    /* The shape of the ratios' tail. It is infinite if the tail is too short or uneven to fit, and
     * NaN if the ratios take so few values that there is no tail. */
    double k;
    const double *weights; /* Smoothed, with a sum of 1. They last until the next call. */
} psis_weights;

/* The log ratios are finite, or minus infinity for some. */
psis_weights psis_smooth(psis *work, const double *log_ratios);

/* The log predictive density of one row, from all the rows and from all the others. */
typedef struct {
    double within, left_out, k;
} psis_row;

/* Takes the row's finite log likelihood in each draw. */
psis_row psis_leave_out(psis *work, const double *log_likelihoods);

/* The greatest k at which so many draws give a reliable estimate. */
double psis_k_limit(size_t count);
