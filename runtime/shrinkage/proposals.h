/* What warm-up learns for the shrinkage kernel, which all the chains share. */
#pragma once

#include "runtime/chain/history.h"
#include "runtime/chain/student_t.h"
#include "runtime/shrinkage/scale_prior.h"

typedef struct {
    const scale_prior *prior;
    /* For each element of the position that is a local scale. Its pull says how it moves with the
     * global scales: at 0 with its prior, and at 1 along its ridge. Its centre and its width are
     * those of what is left of it. */
    double *pulls, *centres, *widths;
    student_t globals; /* With the global scales' mean and covariance. */
    bool rescales;     /* Whether the bulk's variances change nearly in proportion to each other. */
    bool is_dense;     /* The bulk adds far more to the outcome than the noise, or rows are many. */

    /* The rest follows from those. A coefficient is active if it has no local scale, or one that is
     * pulled. The others are the bulk. */
    size_t *active, active_count, most_active;
    size_t *places;  /* Of each coefficient among the active ones, or NO_COEFFICIENT. */
    size_t *owners;  /* Of each coefficient: the last variable of local scales to govern it. */
    double *crossed; /* For each coefficient, its column times each active one's. */
    size_t crossed_stride;
    /* For each active coefficient: the index of a local scale, with which its own may be swapped
     * because their columns are correlated; or SIZE_MAX. */
    size_t *partners;
    /* The elements that are pulled, and where those of each variable end. */
    size_t *pulled, pulled_ends[MOST_LOCAL_VARIABLES];
} shrinkage_proposals;

/* They start from the priors. */
shrinkage_proposals *proposals_new(job *job, const scale_prior *prior, size_t dimension);

void proposals_fit(job *job, shrinkage_proposals *proposals, const window *window);

void proposals_transfer(archive *archive, shrinkage_proposals *proposals);

/* Sets the scales of a second position: other global ones, and local ones that have moved with
 * them.
 */
void proposals_carry(const shrinkage_proposals *proposals, const double *from,
                     const double *globals, double *to);

/* How far the position's global scales carry a variable's elements with no pull, and how much
 * further with all of it. */
typedef struct {
    double shift, ridge;
} local_offsets;

local_offsets proposals_offsets(const scale_prior *prior, const local_scales *locals,
                                const double *position);

static inline double proposals_offset(const shrinkage_proposals *proposals, local_offsets offsets,
                                      size_t element) {
    return offsets.shift + proposals->pulls[element] * offsets.ridge;
}
