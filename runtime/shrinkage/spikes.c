/* The proposals take a prior that is not normal to be flat, so they would almost never hit a spike
 * in it, however much of the mass is there. With one chain in the spike, the chains show whether
 * another kernel can pass in and out. */
#include "runtime/shrinkage/spikes.h"

#include "base/scratch.h"
#include "runtime/sparse/term_peak.h"

#include <gsl/gsl_statistics_double.h>

/* In standard deviations of the term's predictor. */
#define MOST_WIDTH 0.01
#define MOST_DISTANCE 10.0

typedef struct {
    const ensemble *ensemble;
    const latent_form *form;
    const window *draws;
    bool is_found;
} spike_search;

static void shift_predictor(const latent_form *form, const double *factors, size_t term,
                            double shift, double *position) {
    const latent_rows *rows = &form->predictors;
    for (size_t k = rows->starts[term]; k < rows->starts[term + 1]; k++) {
        const latent_entry *e = &rows->entries[k];
        if ((size_t)e->unknown < form->unknown_count) {
            position[form->latents[e->unknown]] += shift / (e->number * factors[e->factor]);
            return;
        }
    }
}

/* The model may refuse the spike. */
static void enter_spike(job *scratch, const spike_search *s, const double *factors, size_t term,
                        double shift) {
    chain *first = s->ensemble->members[0].chain;
    point trial = {.position =
                       job_copy(scratch, first->here->position, first->stride, sizeof(double))};
    shift_predictor(s->form, factors, term, shift, trial.position);
    if (!chain_density(first, &trial))
        return;
    shift_predictor(s->form, factors, term, shift, first->here->position);
    chain_evaluate(first, first->here);
}

static void search(job *scratch, void *context) {
    spike_search *s = context;
    assembly whole = {.form = s->form};
    assembly_values at = assembly_values_new(scratch, &whole);
    size_t count = s->form->predictors.count, length = s->draws->length;
    size_t total = s->draws->chain_count * length;
    double *unknowns = vectors_new(scratch, 1, s->form->unknown_count + 1);
    double *drawn = JOB_ARRAY(scratch, double, count *total);
    for (size_t i = 0; i < total; i++) {
        term_peak_prepare(&whole, &at, history_position(s->draws->chains[i / length], i % length),
                          unknowns);
        for (size_t term = 0; term < count; term++)
            drawn[term * total + i] = at.predictors[term];
    }
    term_peak_prepare(&whole, &at, s->ensemble->members[0].chain->here->position, unknowns);
    for (size_t term = 0; term < count && !s->is_found; term++) {
        double present = at.predictors[term], sd = gsl_stats_sd(drawn + term * total, 1, total);
        term_peak peak;
        s->is_found = term_peak_find(s->form, &at, term, &peak) &&
                      1 / sqrt(-peak.curvature) < MOST_WIDTH * sd &&
                      fabs(peak.place - present) < MOST_DISTANCE * sd;
        if (s->is_found && s->ensemble->count > 1)
            enter_spike(scratch, s, at.weights, term, peak.place - present);
    }
}

bool spikes_find(const ensemble *ensemble, const latent_form *form, const window *draws) {
    spike_search s = {ensemble, form, .draws = draws};
    if (form->predictors.count > 0)
        scratch_run(ensemble->job, search, &s);
    return s.is_found;
}
