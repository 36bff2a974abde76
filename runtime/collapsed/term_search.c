/* The climbs leave out the terms that are not normal, so they may end far out in such a term's
 * tail, where the data have overruled it. There may then be another mode, where the term overrules
 * the data: a slope stays in its prior's spike, or a small factor takes over from the intercept.
 * With the term's parabola at its own peak, Laplace's method measures that mode instead. */
#include "runtime/collapsed/term_search.h"

#include "base/scratch.h"
#include "runtime/sparse/term_peak.h"

#include <string.h>

enum { SCAN_STEPS = 24 };
#define SCAN_GAP 0.5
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
    size_t term;
    term_peak peak; /* Of that term. */
    bool is_found;
} term_search;

static void set_parabola(const term_search *s, double curvature) {
    s->parabolas->curvatures[s->term] = curvature;
    s->parabolas->slopes[s->term] = -curvature * s->peak.place;
}

static double marginal_at_peak(const term_search *s, block_mover *mover, const double *hypers) {
    set_parabola(s, s->peak.curvature);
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
        set_parabola(s, s->peak.curvature);
        block_mover_place(mover, best);
        set_parabola(s, 0);
    }
    return top > least;
}

static void search(job *scratch, void *context) {
    term_search *s = context;
    const assembly *any = &s->cover->blocks[0].restriction.assembly;
    const latent_form *form = any->form;
    assembly_values at = assembly_values_new(scratch, any);
    term_peak_prepare(any, &at, s->ensemble->members[0].chain->here->position,
                      vectors_new(scratch, 1, form->unknown_count + 1));
    for (; s->term < form->predictors.count && !s->is_found; s->term++) {
        bool has_peak = term_peak_find(form, &at, s->term, &s->peak);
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
