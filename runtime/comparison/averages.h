/* A density averaged over draws, with its Monte Carlo error. */
#pragma once

#include "runtime/predict/outcomes.h"

enum { AVERAGE_BATCHES = 24 };
#define NO_CASE SIZE_MAX

typedef struct {
    double log_mean;
    double error;                      /* Of the log mean. It is NaN if that is not finite. */
    float deviations[AVERAGE_BATCHES]; /* Each batch's mean over the whole mean, less 1. */
} average;

/* The log densities of the cases are sums of the table's columns. */
typedef struct {
    quantity *table;
    const size_t *case_of; /* For each column, its case or NO_CASE. NULL gives each its own. */
    size_t case_count;
} case_table;

/* For each case, from about so many evenly spaced draws, or all that there are. */
average *averages_find(job *job, case_table cases, size_t draw_count);
/* Of these log values, which are in the order of the chains. */
average averages_of_logs(const double *values, size_t count);
/* Pools one more independent average with so many earlier ones of the same size. */
void averages_pool(average *pooled, size_t earlier, const average *next);
/* The standard error of an estimate whose batches deviate by so much. */
double averages_error(const double deviations[AVERAGE_BATCHES]);

/* Fills each draw's log density of a table that has one case. */
void averages_read_case(job *job, quantity *table, double *values);
