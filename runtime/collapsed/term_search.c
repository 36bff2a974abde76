/* The climbs leave out the terms that are not normal, so they may end far out in such a term's
 * tail, where the data have overruled it. There may then be another mode, where the term overrules
 * the data: a slope stays in its prior's spike, or a small factor takes over from the intercept.
 * With the term's parabola at its own peak, Laplace's method measures that mode instead. */
#include "runtime/collapsed/term_search.h"

#include "base/scratch.h"
#include "runtime/sparse/unknowns.h"

#include <string.h>

enum { MOST_DOUBLINGS = 200, BISECTIONS = 80, SCAN_STEPS = 24 };
#define FIRST_STEP 1e-30
#define SCAN_GAP 0.5
#define LEAST_SHARPENING 4.0
/* In log density. A mode that is lower by the first is negligible, and one that gains less than the
 * second from the parabola is within reach of the flat proposals. */
#define MOST_DROP 6.0
#define LEAST_GAIN 2.0
/* In standard deviations. Those proposals seldom go further. */
#define LEAST_PULL 3.0

typedef struct {
    const block_cover *cover;
    block_mover *const *movers;
    const parabolas *parabolas;
    const ensemble *ensemble;
    const latent_form *form;
    assembly_values at;
    size_t term;
    double peak, curvature; /* Of that term. */
    bool is_found;
} term_search;

static double slope_at(const term_search *s, double predictor) {
    const assembly_values *v = &s->at;
    v->predictors[s->term] = predictor;
    s->form->differentiate(s->form, v->weights, v->predictors, v->slopes, v->curvatures,
                           v->scratch);
    return v->slopes[s->term];
}

/* Returns false unless the term has a peak uphill of its predictor, and is sharper there. */
static bool find_peak(term_search *s) {
    double near = s->at.predictors[s->term], sign = copysign(1, slope_at(s, near));
    double step = sign * FIRST_STEP, bend = fmin(s->at.curvatures[s->term], 0);
    for (int k = 0; k < MOST_DOUBLINGS && sign * slope_at(s, near + step) > 0; k++)
        step *= 2;
    for (int k = 0; k < BISECTIONS; k++) {
        step /= 2;
        near += sign * slope_at(s, near + step) > 0 ? step : 0;
    }
    slope_at(s, s->peak = near);
    s->curvature = s->at.curvatures[s->term];
    return s->curvature < LEAST_SHARPENING * bend && isfinite(s->curvature);
}

static void set_parabola(const term_search *s, double curvature) {
    s->parabolas->curvatures[s->term] = curvature;
    s->parabolas->slopes[s->term] = -curvature * s->peak;
}

static double marginal_at_peak(const term_search *s, block_mover *mover, const double *hypers) {
    set_parabola(s, s->curvature);
    double height = block_mover_marginal(mover, hypers);
    set_parabola(s, 0);
    return height;
}

static bool finds_mode(const term_search *s, block_mover *mover, size_t count) {
    hyper_vector hypers, best;
    if (!block_mover_enter(mover, hypers))
        return false;
    memcpy(best, hypers, sizeof best);
    double start = block_mover_marginal(mover, hypers), least = start - MOST_DROP;
    double top = marginal_at_peak(s, mover, hypers);
    top = block_mover_distance(mover) > LEAST_PULL ? fmax(top, least) : least;
    for (size_t j = 0; j < count; j++) {
        double centre = hypers[j];
        for (int k = -SCAN_STEPS; k <= SCAN_STEPS && !ensemble_is_interrupted(s->ensemble); k++) {
            hypers[j] = centre + k * SCAN_GAP;
            double height = marginal_at_peak(s, mover, hypers);
            if (height > top && height > block_mover_marginal(mover, hypers) + LEAST_GAIN) {
                top = height;
                memcpy(best, hypers, sizeof best);
            }
        }
        hypers[j] = centre;
    }
    /* A lone chain is better off in the greater mode. */
    if (top > (s->ensemble->count > 1 ? least : start)) {
        set_parabola(s, s->curvature);
        block_mover_place(mover, best);
        set_parabola(s, 0);
    }
    return top > least;
}

static void search(job *scratch, void *context) {
    term_search *s = context;
    const assembly *any = &s->cover->blocks[0].restriction.assembly;
    const latent_form *form = s->form = any->form;
    const double *position = s->ensemble->members[0].chain->here->position;
    double *unknowns = vectors_new(scratch, 1, form->unknown_count + 1);
    unknowns[form->unknown_count] = 1;
    s->at = assembly_values_new(scratch, any);
    assembly_set_hyperparameters(any, &s->at, position);
    unknowns_from_position(form, s->at.weights, position, unknowns);
    unknowns_predict(form, s->at.weights, unknowns, s->at.predictors);
    for (; s->term < form->predictors.count && !s->is_found; s->term++) {
        bool has_peak = find_peak(s);
        for (size_t k = 0; k < s->cover->count && has_peak && !s->is_found; k++)
            s->is_found = finds_mode(s, s->movers[k], s->cover->blocks[k].hypers.count);
    }
}

bool term_search_finds_mode(const block_cover *cover, block_mover *const *movers,
                            const parabolas *parabolas, const ensemble *ensemble) {
    term_search s = {cover, movers, parabolas, .ensemble = ensemble};
    scratch_run(ensemble->job, search, &s);
    return s.is_found;
}
