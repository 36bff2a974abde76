/* Doubling steps bracket the zero of the term's slope, and bisection closes in on it. */
#include "runtime/sparse/term_peak.h"

#include "runtime/sparse/unknowns.h"

enum { MOST_DOUBLINGS = 200, BISECTIONS = 80 };
#define FIRST_STEP 1e-30
#define LEAST_SHARPENING 4.0

void term_peak_prepare(const assembly *assembly, const assembly_values *at, const double *position,
                       double *unknowns) {
    const latent_form *form = assembly->form;
    unknowns[form->unknown_count] = 1;
    assembly_set_hyperparameters(assembly, at, position);
    unknowns_from_position(form, at->weights, position, unknowns);
    unknowns_predict(form, at->weights, unknowns, at->predictors);
}

static double slope_at(const latent_form *form, const assembly_values *at, size_t term,
                       double predictor) {
    at->predictors[term] = predictor;
    form->differentiate(form, at->weights, at->predictors, at->slopes, at->curvatures, at->scratch);
    return at->slopes[term];
}

bool term_peak_find(const latent_form *form, const assembly_values *at, size_t term,
                    term_peak *peak) {
    double near = at->predictors[term], sign = copysign(1, slope_at(form, at, term, near));
    double step = sign * FIRST_STEP, bend = fmin(at->curvatures[term], 0);
    for (int k = 0; k < MOST_DOUBLINGS && sign * slope_at(form, at, term, near + step) > 0; k++)
        step *= 2;
    for (int k = 0; k < BISECTIONS; k++) {
        step /= 2;
        near += sign * slope_at(form, at, term, near + step) > 0 ? step : 0;
    }
    slope_at(form, at, term, near);
    *peak = (term_peak){near, at->curvatures[term]};
    return peak->curvature < LEAST_SHARPENING * bend && isfinite(peak->curvature);
}
