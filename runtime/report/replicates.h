/* Data sets that the model simulates for the fitted rows, which several sections compare with the
 * observed one. */
#pragma once

#include "runtime/predict/outcomes.h"

/* Some elements of one outcome. */
typedef struct {
    const outcome *outcome;
    size_t *elements, count;
    size_t usable;             /* There are this many before they are thinned. */
    double *observed;          /* NULL if the data lack them. */
    censored_value *censoring; /* NULL if the outcome is not censored. */
    double *weights;           /* NULL if the elements count equally. */
    double *replicates;        /* One data set after another. */
    size_t replicate_count;
} check;

typedef LIST(check) check_list;

/* For the first few outcomes, with or without the elements that are blank. */
check_list replicates_draw(job *job, quantity *table, outcome_list outcomes, bool with_blanks);
/* The same elements and draws of another table with the same columns. */
check_list replicates_match(job *job, quantity *table, check_list checks);
/* With no weights: each element is instead repeated about in proportion to its own. The choice does
 * not look at the values, and is the same for every data set, so any statistic is a fair test. */
check replicates_resample(job *job, const check *weighted);

static inline bool replicates_is_censored(const check *check, size_t element) {
    return check->censoring && check->censoring[element].least < check->censoring[element].most;
}

bool replicates_are_binary(const check *check);
/* Of the data sets, the share that a value exceeds, with ties broken at random. */
double replicates_rank(const check *check, size_t element, double value, random_stream *random);
/* The observed values, with each censored one replaced by a simulated one that it allows
 * (Gelman and others, 2005). */
double *replicates_complete(job *job, const check *check);
double *replicates_means(job *job, const check *check);

static inline double replicates_at(const check *check, size_t replicate, size_t element) {
    return check->replicates[replicate * check->count + element];
}
