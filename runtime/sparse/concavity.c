/* Each term's curvature is sampled over a wide range of its predictor. That is no proof, so the
 * answer only decides how hard the search for modes looks. */
#include "runtime/sparse/concavity.h"

#include "base/vector.h"

#include <stdlib.h>

enum { LEAST_POWER = -3, MOST_POWER = 10, LADDER_STEPS = 16 };
/* A curvature below this share of the slope is rounding error. */
#define LEAST_CURVATURE 1e-12
/* So is a rise in the slope that is this small. */
#define LEAST_RISE 1e-6

static void mark_row(const latent_rows *rows, size_t row, bool *is_marked) {
    for (size_t at = rows->starts[row]; at < rows->starts[row + 1]; at++)
        is_marked[rows->entries[at].unknown] = true;
}

/* A term that reads no unknown with a normal prior is taken to be a prior itself. */
static void mark_other_priors(job *scratch, const latent_form *form, bool *is_exception) {
    bool *is_normal = JOB_ARRAY(scratch, bool, form->unknown_count + 1);
    for (const latent_product *p = form->products; p < form->products + form->product_count; p++)
        if (p->left == p->right)
            mark_row(&form->rows, (size_t)p->left, is_normal);
    const latent_rows *rows = &form->predictors;
    for (size_t r = 0; r < rows->count; r++) {
        size_t others = 0, normals = 0;
        for (size_t at = rows->starts[r]; at < rows->starts[r + 1]; at++) {
            size_t unknown = (size_t)rows->entries[at].unknown;
            normals += unknown < form->unknown_count && is_normal[unknown];
            others += unknown < form->unknown_count && !is_normal[unknown];
        }
        is_exception[r] = others > 0 && normals == 0;
    }
}

bool concavity_holds(job *scratch, const latent_form *form, const double *position) {
    size_t count = form->predictors.count, stride = vector_stride(count), exceptions = 0;
    if (count == 0)
        return true;
    bool *is_exception = JOB_ARRAY(scratch, bool, count);
    mark_other_priors(scratch, form, is_exception);
    double *factors = vectors_new(scratch, 1, form->factor_count);
    double *work = vectors_new(scratch, 1, form->scratch_size);
    double *predictors = vectors_new(scratch, 3, stride);
    double *slopes = predictors + stride, *curvatures = slopes + stride;
    form->compute_factors(form, position, factors, work);
    for (int power = LEAST_POWER; power <= MOST_POWER; power++)
        for (int side = -1; side <= 1; side += 2) {
            vector_fill(predictors, count, ldexp(side, power));
            form->differentiate(form, factors, predictors, slopes, curvatures, work);
            for (size_t r = 0; r < count; r++)
                is_exception[r] |= curvatures[r] > LEAST_CURVATURE * fabs(slopes[r]);
        }
    for (size_t r = 0; r < count; r++)
        exceptions += is_exception[r];
    return exceptions <= CONCAVITY_MOST_EXCEPTIONS;
}

/* A mixture is convex only in a narrow valley, which the samples would miss. But from a point in
 * one part, a step that doubles the distance across that valley raises the slope. */
convex_terms concavity_find_exceptions(job *scratch, const latent_form *form, const double *factors,
                                       const double *centres) {
    size_t count = form->predictors.count, stride = vector_stride(count);
    bool *has_risen = JOB_ARRAY(scratch, bool, count);
    double *work = vectors_new(scratch, 1, form->scratch_size);
    double *predictors = vectors_new(scratch, 5, stride), *slopes = predictors + stride;
    double *curvatures = slopes + stride, *before = curvatures + stride;
    double *stiffness = before + stride;
    for (int k = -LADDER_STEPS; k <= LADDER_STEPS; k++) {
        double offset = k ? copysign(ldexp(1, MOST_POWER + abs(k) - LADDER_STEPS), k) : 0;
        for (size_t r = 0; r < count; r++)
            predictors[r] = centres[r] + offset;
        form->differentiate(form, factors, predictors, slopes, curvatures, work);
        for (size_t r = 0; r < count; r++) {
            has_risen[r] |=
                k > -LADDER_STEPS && slopes[r] - before[r] > LEAST_RISE * (1 + fabs(slopes[r]));
            stiffness[r] = fmax(stiffness[r], fabs(curvatures[r]));
            before[r] = slopes[r];
        }
    }
    convex_terms found = {0};
    for (size_t r = 0; r < count && found.count <= CONCAVITY_MOST_EXCEPTIONS; r++)
        if (has_risen[r])
            LIST_PUSH(scratch, found, (convex_term){r, stiffness[r]});
    return found;
}
