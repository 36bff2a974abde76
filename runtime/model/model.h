/* All that a sampler knows of a model. The compiler implements it; tests implement it by hand. */
#pragma once

#include "base/random.h"
#include "base/shape.h"
#include "base/source.h"
#include "base/status.h"
#include "base/text.h"

#include <math.h>

typedef enum { ROLE_PARAMETER, ROLE_DERIVED, ROLE_GENERATED } variable_role;

/* One variable of a draw. Its values are in Stan's CSV order: the first index varies fastest. */
typedef struct {
    const char *name; /* A tuple's parts are variables named "pair:1", "pair:2". */
    /* For a tuple's part, the name with a dot wherever an index goes: "pairs.:2". Else NULL. */
    const char *index_places;
    variable_role role;
    bool is_integer;
    bool is_complex; /* Its first dimension has the labels of complex_parts. */
    shape shape;
    size_t offset; /* In the output row. */
    span declared;
    const struct model_process *process; /* NULL unless it is one; see runtime/model/process.h. */

    /* For parameters only. */
    const char *support; /* In the user's words: "positive", "(0, 1)", "simplex". */
    double lower, upper; /* Bounds that are the same for every element and draw, or infinite. */
    bool has_multiplier; /* Its declaration makes it non-centred. */
    size_t position_offset, position_count; /* In the position, or among the discrete values. */
} model_variable;

extern const label_set complex_parts; /* "real" and "imag", as Stan CSV ends their names. */

static inline bool variable_is_continuous(const model_variable *variable) {
    return variable->role == ROLE_PARAMETER && !variable->is_integer;
}

static inline bool variable_is_discrete(const model_variable *variable) {
    return variable->role == ROLE_PARAMETER && variable->is_integer;
}

static inline bool variable_is_bounded(const model_variable *variable) {
    return isfinite(variable->lower) || isfinite(variable->upper);
}

/* The continuous parameter that holds an element of the position. */
static inline const model_variable *variable_holding(const model_variable *variables,
                                                     size_t element) {
    while (!variable_is_continuous(variables) ||
           element - variables->position_offset >= variables->position_count)
        variables++;
    return variables;
}

/* One statement's addition to the log density. */
typedef struct {
    span where;
    const char *distribution; /* NULL when the term is opaque, as most of `target +=` are. */
    const char *variable;     /* What is distributed, or NULL if that is an expression. */
    bool is_observed;
    bool is_location_scale; /* The distribution is a family that can be non-centred. */
    bool is_plain;          /* It is a library distribution with no truncation or wrapper. */
    bool has_heavy_tails;
    const char *heavier_relative; /* A distribution like it with heavier tails, or NULL. */
    const size_t *dependencies;   /* The parameters that it reads, as indices of variables. */
    size_t dependency_count;
} model_term;

/* One element of a term such as `outcome ~ normal(location, scale)`. */
typedef struct {
    double outcome, location, log_scale;
} location_scale;

typedef struct {
    double low, high;
} interval;

/* The role of an element of the position in the model's hierarchy. Given every element that is not
 * latent, the density of the latent ones is bounded and smooth, and usually close to normal. */
typedef enum {
    ELEMENT_LATENT,
    ELEMENT_PLAIN_LATENT, /* One that only sums and products act on, as in a normal density. */
    ELEMENT_OFFSET,       /* It enters a large predictor through a curve, as a cutpoint does. */
    ELEMENT_COEFFICIENT,  /* It multiplies latent values, as the slope on a noisy predictor does. */
    ELEMENT_SCALE,        /* Or a concentration, a shape or a correlation. */
    ELEMENT_ANGLE,        /* It reaches a sine or a cosine. */
    ELEMENT_THRESHOLD     /* It is compared or rounded, so the density may jump. */
} element_kind;

/* See runtime/model/conditionals.h. */
typedef struct conditionals conditionals;
typedef enum {
    CONDITIONALS_IN_BLOCKS, /* Elements that are jointly normal share an update. */
    CONDITIONALS_SINGLY,
    CONDITIONALS_OF_DISCRETE
} conditional_scope;

typedef struct prior_sampler prior_sampler; /* See runtime/model/priors.h. */

/* See runtime/model/symmetries.h. */
typedef struct symmetries symmetries;

typedef struct latent_form latent_form;   /* See runtime/model/latent_form.h. */
typedef struct rowwise_form rowwise_form; /* See runtime/model/rowwise_form.h. */

typedef struct model model;
/* The mutable state of one chain. Threads share a model, and never a workspace. */
typedef struct workspace workspace;

struct model {
    const char *name;
    size_t dimension;      /* Of the position: the unconstrained continuous values. */
    size_t discrete_count; /* Of the discrete parameters' elements. */
    size_t output_count;   /* Of the output row. */
    const model_variable *variables;
    size_t variable_count;
    const model_term *terms;
    size_t term_count;
    bool takes_turns;     /* Densities must be evaluated one at a time, as when rows are sharded. */
    double gradient_cost; /* A rough count of operations, the same for every engine. */
    /* Whether parameters pass through a solver of equations, or a dense Cholesky factorisation. */
    bool has_solver;

    /* Returns NULL when memory is short. A model for one chain may leave these two members NULL,
     * and is then its own workspace. */
    workspace *(*workspace_new)(const model *model);
    void (*workspace_free)(workspace *work);
    /* Lets a workspace share its long sums among so many threads, the caller's included. No result
     * depends on the number. This member may be NULL. */
    void (*set_threads)(workspace *work, size_t count);
    /* Says that the calls to come, in all workspaces and on so many threads, are about this
     * multiple of the workspace's own since it was last told. Zero only marks the time. The model
     * may then invest in being quicker; no result depends on it. This member may be NULL. */
    void (*expect_calls)(workspace *work, double multiple, size_t threads);

    /* The log density, Jacobian included, and its gradient; valid only on RUN_OK. Either may still
     * be infinite or NaN. A NULL gradient is not computed. */
    run_status (*log_density)(workspace *work, const double *position, double *lp,
                              double *gradient);

    /* The Hessian of that log density, times a direction. Where the model has no exact rule, it
     * returns RUN_REJECT or a product that is not finite. This member may be NULL. Call it through
     * runtime/chain/derivatives.h, which then takes differences. */
    run_status (*hessian_product)(workspace *work, const double *position, const double *direction,
                                  double *product);

    /* Fills the output row: parameters, derived and generated quantities. */
    run_status (*write_output)(workspace *work, const double *position, random_stream *random,
                               double *row);

    /* Lists the location-scale terms in which both outcome and scale depend on the position, for
     * samplers that reparameterise. Given a direction, it lists their derivatives along it, which
     * are not finite where there is no exact rule. The list lasts until the workspace is next used,
     * and is empty on failure. This member may be NULL. */
    const location_scale *(*list_location_scales)(workspace *work, const double *position,
                                                  const double *direction, size_t *count);

    /* Gives a kind for each element of the position. They guide the sampler, and a wrong one
     * affects only its efficiency. This member may be NULL, which makes them all latent. */
    const element_kind *(*classify)(job *job, const model *model);

    /* The form in which the flagged elements of the position are the hyperparameters and the rest
     * are latent, or NULL if none is proved. It lasts as long as the job. This member may be NULL.
     */
    const latent_form *(*find_latent_form)(job *job, const model *model, const bool *is_hyper);

    /* The density as a sum over many rows and the rest, or NULL if it is no such sum. It lasts as
     * long as the job. This member may be NULL. */
    const rowwise_form *(*find_rowwise_form)(job *job, const model *model);

    /* These two are for Gibbs sampling and for discrete values. The conditionals last as long as
     * the job. */
    const conditionals *(*find_conditionals)(job *job, const model *model, conditional_scope scope);
    void (*set_discrete)(workspace *work, const int64_t *values);

    /* The same model with no discrete values, because its density sums over them; its write_output
     * draws them exactly. NULL if the sum does not factorise. Only a model that has discrete values
     * needs this member. The result lasts as long as the job. */
    const model *(*sum_out)(job *job, const model *model);
    /* The same by an earlier rule, for a run whose checkpoint was begun under it. */
    const model *(*sum_out_by_size)(job *job, const model *model);
    /* NULL unless the model is another form of the user's: what must be added to the log density at
     * the last output to make that of the user's model. For a model from sum_out, it is the log
     * probability of the discrete values drawn. */
    double (*drawn_log_probability)(const workspace *work);

    /* A model with the same position, whose log density is only the log Jacobian of the declared
     * transforms of the flagged elements. The flags must cover whole variables. The result lasts as
     * long as the job. Only a search for the marginal mode needs this member. */
    const model *(*find_jacobian)(job *job, const model *model, const bool *is_counted);

    /* NULL if no prior can be drawn from. This member may be NULL. */
    const prior_sampler *(*find_prior_sampler)(job *job, const model *model);

    /* The relabellings that are proved to leave the density as it is, and that only permute or
     * negate the output, which is tested around the position. It costs a few hundred gradients. The
     * result lasts as long as the job. This member may be NULL. */
    const symmetries *(*find_symmetries)(job *job, const model *model, const double *position);

    /* Why the last call failed or was not finite, as a full message with the statement and the
     * value. It replays that call slowly, so the position must be unchanged. The text lasts until
     * the workspace is next used. */
    const char *(*explain)(workspace *work);

    /* Counts the calls that lacked memory. Each workspace that is older than one fails from then
     * on. This member may be NULL. */
    unsigned (*count_shortages)(const model *model);
};

/* A workspace that is freed with the job. */
workspace *model_workspace_in_job(job *job, const model *model);

/* As in Stan, a rejection among the generated quantities makes those of that row NaN. */
void model_blank_generated(const model *model, double *row);

/* Sets the flag of each variable that an option such as --keep lists. A tuple's name stands for all
 * its parts. Fails at a name that is none of theirs; a variable named "" cannot be listed. */
void variables_mark(job *job, name_list variables, const char *option, const char *listed,
                    bool value, bool *flags);
