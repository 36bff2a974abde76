/* R-hat and effective sample size of one quantity, from the halves of its chains. */
#pragma once

#include "base/job.h"

#include <stdint.h>

typedef struct series series;

/* A workspace for count halves, each of the given length, which is at least two. */
series *series_new(job *job, size_t count, size_t length);

/* Takes the values, one half-chain after another. */
void series_load(series *series, const double *values);
/* The same for values that are 1 at these distinct places and 0 elsewhere, but much quicker. */
void series_load_indicator(series *series, const uint32_t *ones, size_t count);

/* The sum of the values, each less the centre. */
double series_sum_about(const double *values, size_t count, double centre);

double series_r_hat(const series *series);
/* By Geyer's initial monotone sequence. A constant series counts every draw. */
double series_ess(series *series);
