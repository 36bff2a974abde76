/* What the runtime can ask of a model's priors. The compiler implements it. */
#pragma once

#include "runtime/model/model.h"

/* Makes approximate draws from the prior. It lives in a job, and runs on that job's thread. */
struct prior_sampler {
    /* For each of the model's variables: whether it is drawn, or one that is drawn reads it. */
    const bool *is_involved;
    /* Overwrites the elements of the position that have a prior. The others must be given, and
     * serve as parents. After a failure, the position holds anything. */
    bool (*draw)(const prior_sampler *sampler, random_stream *random, double *position);
};

/* A statement that gives real values a distribution from the library. */
typedef struct density_statement density_statement;
struct density_statement {
    span where;
    bool is_included;     /* It is not in the program's main file. */
    const char *variable; /* The first variable in the outcome. */
    span outcome;         /* Has a place only if the outcome is no variable or part of one. */
    bool is_observed;
    bool is_hierarchical; /* Its arguments read parameters, or it is non-centred. */
    bool is_noncentred;   /* A parameter multiplies its values. */
    bool learns_scale;    /* It is non-centred, or its scale reads parameters. */
    bool has_fixed_location;
    const char *scale; /* The variable that is its scale or its multiplier, or NULL. */
    /* The prior of the parameter that its location, or its values, are added to; or NULL. */
    const density_statement *intercept;
    bool has_scalar_intercept;
};

enum { DENSITY_MOST_ARGUMENTS = 4 };

/* One value that such a statement distributes. Compiled code fills it, so it holds only reals. */
typedef struct {
    double statement; /* An index. */
    double value;
    double lower, upper; /* Of a truncation. */
    /* For a location-scale family, the value less the location, and that over the scale; else NaN.
     */
    double residual, standardised;
    double arguments[DENSITY_MOST_ARGUMENTS];
} density_element;

/* Evaluates draws under the distributions that the model gives them. It lives in a job, which its
 * functions may fail. */
typedef struct prior_probe prior_probe;
struct prior_probe {
    const density_statement *statements;
    size_t statement_count;
    /* The elements of all the priors, given an output row that holds the parameters. A list lasts
     * as long as the job, and is empty if the draw is not valid. */
    const density_element *(*list_priors)(prior_probe *probe, double *row, size_t *count);
    /* A few hundred elements of an observed statement: the first, which is quick, or some spread
     * over all the rows. */
    const density_element *(*list_rows)(prior_probe *probe, const density_statement *observed,
                                        bool is_spread, double *row, size_t *count);
    /* The log of the probability up to x under a prior's element, untruncated. NaN if x is outside
     * the support. */
    double (*log_below)(prior_probe *probe, const density_element *element, double x);
};
