/* Where a scale is large, binary outcomes show little but their predictors' signs, and each effect
 * lies beside a steep wall. No normal approximation carries such effects far. Multiplying all the
 * predictors and the scales by one factor keeps every sign, so it can take long steps there.
 *
 * A shift t adds a fixed multiple of t to each scale's logarithm, and multiplies each unknown's
 * term in its first predictor by exp(t). Those maps form a group, so a slice move in t on the
 * density times the Jacobian is exact (Liu and Sabatti, 2000). */
#include "runtime/marginal/dilation.h"

#include "runtime/gibbs/slice_sampler.h"
#include "runtime/sparse/unknowns.h"

#include <string.h>

#define SLICE_WIDTH 1.5
#define NUDGE 0.25
/* Of a power, from 1 for a standard deviation or a half for a variance. */
#define POWER_TOLERANCE 0.1

struct dilation {
    const partition *partition;
    const latent_form *form;
    chain *chain;
    hyper_vector rates; /* Of the hyperparameters, with the shift. */
    int32_t *leads;     /* For each unknown, its factor in its first predictor. */
    double *factors, *scratch, *unknowns;
    double *terms;     /* The unknowns times those factors, at the start. */
    double log_volume; /* Likewise. */
    point *trial;
};

static double leading_factor(const latent_rows *rows, int32_t row, const double *factors) {
    size_t first = rows->starts[row];
    return first < rows->starts[row + 1] ? factors[rows->entries[first].factor] : 1;
}

/* The factor by which some effects' spread has changed, whether they are centred or not. */
static double spread_change(const latent_form *form, const double *before, const double *after) {
    for (size_t at = 0; at < form->predictors.starts[form->predictors.count]; at++) {
        int32_t factor = form->predictors.entries[at].factor;
        if (after[factor] != before[factor])
            return after[factor] / before[factor];
    }
    for (const latent_product *p = form->products; p < form->products + form->product_count; p++) {
        double ratio = sqrt(before[p->factor] / after[p->factor]) *
                       leading_factor(&form->rows, p->left, before) /
                       leading_factor(&form->rows, p->left, after);
        if (p->left == p->right && ratio != 1)
            return ratio;
    }
    return 1;
}

/* Only a standard deviation, a variance or the inverse of one moves; a correlation stays. */
static void find_rates(job *job, dilation *d, const double *home) {
    const latent_form *form = d->form;
    double *position = job_copy(job, home, d->chain->stride, sizeof *home);
    double *nudged = vectors_new(job, 1, form->factor_count);
    form->compute_factors(form, position, d->factors, d->scratch);
    for (size_t j = 0; j < d->partition->hyper_count; j++) {
        size_t element = d->partition->hypers[j];
        position[element] += NUDGE;
        form->compute_factors(form, position, nudged, d->scratch);
        position[element] = home[element];
        double power = log(spread_change(form, d->factors, nudged)) / NUDGE;
        if (d->partition->kinds[element] == ELEMENT_SCALE &&
            fmin(fabs(fabs(power) - 1), fabs(fabs(power) - 0.5)) < POWER_TOLERANCE)
            d->rates[j] = round(1 / power);
    }
}

dilation *dilation_new(job *job, const exploration *exploration, chain *chain) {
    const latent_form *form = exploration->partition->assembly->form;
    dilation d = {exploration->partition,
                  form,
                  chain,
                  .leads = JOB_ARRAY(job, int32_t, form->unknown_count + 1),
                  .factors = vectors_new(job, 1, form->factor_count),
                  .scratch = vectors_new(job, 1, form->scratch_size),
                  .unknowns = vectors_new(job, 1, form->unknown_count + 1),
                  .terms = vectors_new(job, 1, form->unknown_count)};
    d.unknowns[form->unknown_count] = 1;
    for (size_t at = form->predictors.starts[form->predictors.count]; at-- > 0;)
        d.leads[form->predictors.entries[at].unknown] = form->predictors.entries[at].factor;
    find_rates(job, &d, exploration->peaks.items[0].mode.position);
    return JOB_KEEP(job, d);
}

/* Of the map from the terms to the latent elements. */
static double log_volume(const dilation *d) {
    double total = 0;
    for (size_t k = 0; k < d->form->unknown_count; k++)
        total += log(fabs(unknowns_stretch(d->form, d->factors, k) / d->factors[d->leads[k]]));
    return total;
}

static double level_after(void *context, double shift) {
    dilation *d = context;
    const latent_form *form = d->form;
    double *position = d->trial->position, factor = exp(shift);
    memcpy(position, d->chain->here->position, d->chain->stride * sizeof *position);
    for (size_t j = 0; j < d->partition->hyper_count; j++)
        position[d->partition->hypers[j]] += d->rates[j] * shift;
    form->compute_factors(form, position, d->factors, d->scratch);
    for (size_t k = 0; k < form->unknown_count; k++)
        d->unknowns[k] = factor * d->terms[k] / d->factors[d->leads[k]];
    unknowns_to_position(form, d->factors, d->unknowns, position);
    double log_jacobian = (double)form->unknown_count * shift + log_volume(d) - d->log_volume;
    return isfinite(log_jacobian) && chain_try_density(d->chain, d->trial)
               ? d->trial->lp + log_jacobian
               : -INFINITY;
}

bool dilation_move(dilation *d) {
    chain *chain = d->chain;
    const latent_form *form = d->form;
    form->compute_factors(form, chain->here->position, d->factors, d->scratch);
    unknowns_from_position(form, d->factors, chain->here->position, d->unknowns);
    for (size_t k = 0; k < form->unknown_count; k++)
        d->terms[k] = d->unknowns[k] * d->factors[d->leads[k]];
    d->log_volume = log_volume(d);
    d->trial = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    if (!isfinite(d->log_volume) ||
        slice_move(level_after, d, 0, chain->here->lp, SLICE_WIDTH, &chain->random) == 0 ||
        !chain_try(chain, d->trial))
        return false;
    chain->here = d->trial;
    return true;
}
