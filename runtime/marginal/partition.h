/* Splits the position into a few hyperparameters and the latent values, and plans how to measure
 * and factor the latent values' Hessian. */
#pragma once

#include "runtime/chain/chain.h"
#include "runtime/sparse/blocks.h"

enum { MOST_HYPERPARAMETERS = 12 };

/* Latent values are numbered in their order of elimination. */
typedef struct {
    const element_kind *kinds; /* For each element of the position. */
    bool *is_held; /* Likewise: it is a hyperparameter or a scale, so no climb may move it. */
    size_t hypers[MOST_HYPERPARAMETERS]; /* Elements of the position, */
    size_t hyper_count, held_count;
    size_t *latents; /* as are these. */
    size_t latent_count;
    bool has_latent_scales; /* There were too many to make them all hyperparameters. */
    bool has_loose_angles;  /* Likewise. Each may have a mode at both ends of its interval. */
    bool is_whole;       /* Every element was made a hyperparameter, so a fit needs no gradient. */
    bool may_be_covered; /* The caller sets this if a cover would serve in place of a plan. */

    const factor_plan *plan;
    bool is_normal; /* Whether the log density is quadratic in the latent values. */
    /* Whether they have a normal prior and a log-concave likelihood, and so one mode. */
    bool is_log_concave;
    /* The Hessian by the unknowns of the model's latent form, or NULL if it is to be measured. */
    const assembly *assembly;
    /* NULL, or blocks of it that are far cheaper to factor. There is then no plan. */
    const block_cover *cover;

    /* For measuring it: the upper triangle in compressed columns, each ending in its diagonal. */
    int *column_starts, *rows, *places;
    /* Columns of one colour are measured by one difference of the gradient. */
    int *colour_starts, *coloured;
    size_t colour_count;
} partition;

/* Chooses the hyperparameters. */
partition *partition_new(job *job, const model *model);

/* Makes every element a hyperparameter, if they are few and none is irregular. A fit is then one
 * evaluation, where Newton's method on latent values would take many gradients. */
void partition_make_whole(job *job, partition *partition, const model *model);

/* Plans the Hessian from the latent form, or else from its pattern at the chain's point. Where
 * discrete values switch terms on and off, it is the union of the patterns under the two sets of
 * values; otherwise those are NULL. Returns false if measuring and factoring it once would take
 * more than so many operations, or if it has made a cover. */
bool partition_plan(job *job, partition *partition, chain *chain, const int64_t *const discrete[2],
                    double most_cost);

/* The operations in measuring and factoring the Hessian once. */
double partition_cost(const partition *partition, const model *model);

/* Whether it is an angle or a threshold that is bounded on both sides, and no hyperparameter. */
bool partition_is_loose_interval(const partition *partition, const model *model, size_t element);
/* Whether it is a scale that may govern many values, as a horseshoe's local ones do not. */
bool partition_is_global_scale(const partition *partition, const model *model, size_t element);
