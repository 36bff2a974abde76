#include "runtime/chain/centring_fit.h"

#include "runtime/chain/sample.h"

#include <math.h>

/* Below this share of an element's precision, its prior does not shape it. */
#define LEAST_PRIOR_SHARE 0.02
enum { REWEIGHTINGS = 2 };

typedef struct {
    double value, prior_precision;
    double data_slope; /* The gradient, less that of a normal prior. */
} observation;

static void observe(const centring_link *link, const window *window, observation *seen) {
    for (size_t c = 0; c < window->chain_count; c++)
        for (size_t age = 0; age < window->length; age++, seen++) {
            const double *position = history_position(window->chains[c], age);
            seen->value = position[link->element];
            seen->prior_precision = exp(-2 * affine_value(&link->log_scale, position));
            seen->data_slope =
                history_gradient(window->chains[c], age)[link->element] +
                (seen->value - affine_value(&link->location, position)) * seen->prior_precision;
        }
}

/* Fits data_slope = pull - precision * value. With these weights, least squares minimises the
 * Fisher divergence of the element's coordinate from a standard normal. */
static void regress(centring_link *link, const observation *seen, size_t count) {
    double total = 0, mean_value = 0, mean_slope = 0, values = 0, products = 0, slopes = 0;
    for (size_t i = 0; i < count; i++) {
        double weight = 1 / (seen[i].prior_precision + link->precision);
        double value = seen[i].value - mean_value, slope = seen[i].data_slope - mean_slope;
        double share = weight / (total + weight), novelty = share * total;
        total += weight;
        mean_value += share * value;
        mean_slope += share * slope;
        values += novelty * value * value;
        products += novelty * value * slope;
        slopes += novelty * slope * slope;
    }
    /* A precision that may be noise is dropped, or at large scales the pull would distort the
     * mean. */
    bool is_clear = -products > 2 * sqrt(values * slopes / (double)count);
    link->precision = is_clear ? -products / values : 0;
    link->pull = is_clear ? mean_slope + link->precision * mean_value : 0;
}

/* Returns whether the link is worth its cost. */
static bool fit_link(centring_link *link, const window *window, observation *seen) {
    size_t count = window->chain_count * window->length;
    observe(link, window, seen);
    for (int pass = 0; pass < REWEIGHTINGS; pass++)
        regress(link, seen, count);
    double prior_share = 0;
    for (size_t i = 0; i < count; i++)
        prior_share += seen[i].prior_precision / (seen[i].prior_precision + link->precision);
    return isfinite(link->pull) && prior_share > LEAST_PRIOR_SHARE * (double)count;
}

static const double *gradient_squares(job *scratch, const window *window,
                                      const centring *centring) {
    warmup_sample sample = sample_new(scratch, window, centring, false);
    const double *squares = sample_squares(scratch, &sample, sample.gradients);
    job_block_free(scratch, sample.coordinates);
    job_block_free(scratch, sample.gradients);
    return squares;
}

const centring *centring_fit(job *job, struct job *scratch, const centring *hierarchy,
                             const window *window, double share) {
    centring_link *links = JOB_ARRAY(scratch, centring_link, hierarchy->link_count);
    observation *seen = JOB_ARRAY(scratch, observation, window->chain_count * window->length);
    centring fitted = {hierarchy->stride, links, 0};
    for (size_t k = 0; k < hierarchy->link_count; k++) {
        links[fitted.link_count] = hierarchy->links[k];
        fitted.link_count += fit_link(&links[fitted.link_count], window, seen);
    }
    if (fitted.link_count == 0)
        return NULL;

    const double *before = gradient_squares(scratch, window, NULL);
    const double *after = gradient_squares(scratch, window, &fitted);
    size_t kept = 0;
    for (size_t k = 0; k < fitted.link_count; k++) {
        bool helps = false;
        for (size_t i = 0; i < links[k].log_scale.input_count; i++) {
            size_t scale = links[k].log_scale.inputs[i].element;
            helps |= after[scale] < share * before[scale];
        }
        if (helps)
            links[kept++] = links[k];
    }
    if (kept == 0)
        return NULL;
    fitted = (centring){hierarchy->stride, job_copy(job, links, kept, sizeof *links), kept};
    return JOB_KEEP(job, fitted);
}
