/* The log likelihood of each row in each draw, from a model or from InferenceData. */
#pragma once

#include "runtime/netcdf/inference_data.h"
#include "runtime/predict/outcomes.h"

typedef struct {
    const char *name;
    size_t first_unit, count;
    const double *values;
} row_predictor;

/* What tells one row from another, in any fit. The arrays are by unit. */
typedef struct {
    const size_t *places;     /* Among the rows of the tables, with any that were dropped. */
    const uint64_t *outcomes; /* A hash of those that are scored. */
    LIST(row_predictor) predictors;
} row_identity;

typedef struct likelihoods likelihoods;
struct likelihoods {
    size_t unit_count;
    const bool *is_empty; /* NULL, or a flag for each unit that is not an observation. */
    size_t thinned_count; /* Of its draws, if it has only some of the fit's; otherwise zero. */
    size_t block;         /* So many units are best filled at once. */
    /* Fills values[u * draws + draw] for the units first + u. */
    void (*fill)(job *job, const likelihoods *source, size_t first, size_t count, double *values);
    /* Names a unit for the user. */
    const char *(*locate)(job *job, const likelihoods *source, size_t unit);
    void *context;
    const double *shifts; /* NULL, or by unit: what to add to its values, for a change of scale. */
    const row_identity *rows; /* NULL unless the units are a model's rows. */

    /* Each is zero if it is not known. Only a model gives the first. */
    uint64_t fingerprint, observed_hash;
    /* As in pointwise. */
    uint64_t transforms;
    bool is_of_left_sides;
};

/* The variable log_lik of draws that have no model. The name is theirs, for the error. */
pointwise likelihoods_among_draws(job *job, const draws *draws, const char *name, size_t threads);

/* The outcomes may be none. */
likelihoods likelihoods_of_model(job *job, pointwise table, outcome_list outcomes);
/* Reads the log_likelihood group of the InferenceData whose posterior these draws are: all of
 * it, or the variables that are named. */
likelihoods likelihoods_of_inference_data(job *job, const inference_data *data, const draws *draws,
                                          name_list outcomes, size_t threads);
