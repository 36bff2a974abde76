/* The highest point of a model's density, and standard errors from its curvature there. */
#pragma once

#include "base/text.h"
#include "runtime/draws/draws.h"

#include <stdatomic.h>

/* Positions, one after another, and the log density at each. */
typedef struct {
    LIST(double) positions, lp;
} climb_path;

typedef struct {
    bool is_likelihood; /* Only the wording depends on it. */
    uint64_t seed;
    const double *initial; /* NULL, or as for start_find; there is then one start. */
    const atomic_bool *stop;
    /* These three are not for the marginal mode. */
    long most_steps; /* Of each climb, or zero. A search that reaches it ends there. */
    bool keeps_path;
    climb_path *reached; /* NULL, or gets the highest point, even if the search then fails. */
} optimum_options;

typedef enum { OBJECTIVE_POSTERIOR, OBJECTIVE_LIKELIHOOD, OBJECTIVE_MARGINAL } objective_kind;

typedef struct {
    const char *name, *label;
    double value, standard_error; /* The latter is NaN where the curvature gives none. */
    double conditional_sd;        /* NaN unless it depends on values that were integrated out. */
} point_estimate;

typedef struct {
    objective_kind objective;
    double lp;
    uint64_t gradient_count;
    LIST(point_estimate) estimates;
    name_list problems, notes; /* It is trusted if it has no problems. */
    climb_path path;           /* It ends at the optimum, which is all unless it was kept. */
    bool is_cut_short;         /* By most_steps. There are then no estimates. */
} optimum;

/* Fails if there is no finite optimum. */
optimum optimum_find(job *job, const model *model, const optimum_options *options);

/* The mode of the hyperparameters with the latent values integrated out. Here the model's density
 * must have its Jacobian. It also fails if Laplace's method does. */
optimum optimum_find_marginal(job *job, const model *model, const optimum_options *options);

const char *optimum_as_json(job *job, const optimum *optimum);
const char *optimum_as_text(job *job, const optimum *optimum, bool shows_all);
