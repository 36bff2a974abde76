/* Everything that `mcmcc markov` reports. */
#pragma once

#include "base/text.h"
#include "mcmcc.h"
#include "runtime/data/data.h"
#include "runtime/markov/classes.h"

/* A number that is undefined or out of reach is NaN, and what was not asked for is NULL. */
typedef struct {
    const mc_markov_options *options;
    transitions chain;
    class_partition partition;
    equilibrium equilibrium;
    double second_eigenvalue, mixing_time;
    size_t start;
    double *matrix, *power; /* Row after row. */
    double *distribution, *frequencies;
    double expectation, asymptotic_variance, path_average;
    const char *peskun;
    name_list notes;
} markov_analysis;

markov_analysis *markov_analyse(job *job, const mc_markov_options *options,
                                const data_options *reading, acceptance_rule rule);

const char *markov_as_json(job *job, const markov_analysis *analysis);
const char *markov_as_text(job *job, const markov_analysis *analysis, bool shows_all);
const char *markov_as_page(job *job, const markov_analysis *analysis);
