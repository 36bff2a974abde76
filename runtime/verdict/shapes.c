/* Diagnoses geometry that no one step size suits. A ridge shows as a strong correlation within
 * chains, and a funnel as an effect whose spread changes with another parameter. */
#include "runtime/verdict/advice.h"

#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <string.h>

enum { RIDGE_COLUMNS = 40, SCALES_EXAMINED = 20, ELEMENTS_EXAMINED = 30, EFFECTS_EXAMINED = 50 };
#define RIDGE_CORRELATION 0.98
#define EXACT_CORRELATION 0.9999
/* How much an effect's spread must change between the lowest and highest fifth of its scale. */
#define FUNNEL_RATIO 3.0

static bool reads(const draws_variable *effect, size_t variable) {
    for (size_t p = 0; p < effect->parents.count; p++)
        if (effect->parents.items[p] == variable)
            return true;
    return false;
}

/* Effects follow the location that their prior gives them, which is no fault in the data. */
static bool are_tied_by_prior(const draws *draws, size_t a, size_t b) {
    size_t first = draws->columns[a].variable, second = draws->columns[b].variable;
    if (first == second)
        return draws->variables[first].parents.count > 0;
    return reads(&draws->variables[first], second) || reads(&draws->variables[second], first);
}

/* Magnitudes are taken on the log scale, which makes the ridge of a product straight. */
static double *ridge_values(const diagnosis *diagnosis, size_t column, bool as_size) {
    double *values = diagnosis_values(diagnosis, column);
    for (size_t i = 0; as_size && i < diagnosis->count; i++)
        values[i] = log(fabs(values[i]));
    return values;
}

typedef struct {
    size_t first, second;
    double correlation, strength;
    bool is_curved;
    double slope; /* Of the first on the second. */
} ridge;

/* Centres each stretch of the given length on its own mean, and scales the whole to unit
 * length. Returns the length that it had. */
static double standardise(const diagnosis *diagnosis, double *values, size_t length) {
    for (double *chain = values; chain < values + diagnosis->count; chain += length) {
        double mean = gsl_stats_mean(chain, 1, length);
        for (size_t i = 0; i < length; i++)
            chain[i] -= mean;
    }
    double size = sqrt(gsl_stats_tss_m(values, 1, diagnosis->count, 0));
    for (size_t i = 0; i < diagnosis->count; i++)
        values[i] /= size;
    return size;
}

static ridge sharpest_ridge(const diagnosis *diagnosis, bool is_curved, size_t stretch) {
    size_t count = MIN(diagnosis->suspects.count, RIDGE_COLUMNS);
    const size_t *columns = diagnosis->suspects.items;
    double *values[RIDGE_COLUMNS], sizes[RIDGE_COLUMNS];
    ridge best = {0};
    for (size_t a = 0; a < count; a++) {
        values[a] = ridge_values(diagnosis, columns[a], is_curved);
        sizes[a] = standardise(diagnosis, values[a], stretch);
        for (size_t b = 0; b < a; b++) {
            /* A simplex's elements, or effects that follow a third variable, move together too. */
            bool are_siblings = diagnosis_variable(diagnosis, columns[a]) ==
                                diagnosis_variable(diagnosis, columns[b]);
            if ((are_siblings && !diagnosis_is_slow(diagnosis, columns[a])) ||
                are_tied_by_prior(diagnosis->draws, columns[a], columns[b]))
                continue;
            double correlation = 0;
            for (size_t i = 0; i < diagnosis->count; i++)
                correlation += values[a][i] * values[b][i];
            double strength = fabs(correlation) * (are_siblings ? 0.995 : 1);
            double ratio = columns[a] < columns[b] ? sizes[a] / sizes[b] : sizes[b] / sizes[a];
            if (strength > best.strength)
                best = (ridge){MIN(columns[a], columns[b]),
                               MAX(columns[a], columns[b]),
                               correlation,
                               strength,
                               is_curved,
                               correlation * ratio};
        }
    }
    for (size_t a = 0; a < count; a++)
        job_block_free(diagnosis->job, values[a]);
    return best;
}

/* "a + 2003 * b", with the digits that the ridge's sharpness supports. */
static const char *combination_of(job *job, ridge found, name_list names) {
    if (found.is_curved)
        return "that combination";
    double error = sqrt(fmax(1 - found.correlation * found.correlation, 1e-8)) / 2;
    double unit = pow(10, floor(log10(error * fabs(found.slope))));
    double factor = round(fabs(found.slope) / unit) * unit;
    return job_format(job, "%s %c %s%s", names.items[0], found.slope < 0 ? '+' : '-',
                      fabs(factor - 1) < error ? "" : job_format(job, "%g * ", factor),
                      names.items[names.count - 1]);
}

static void report_ridge(diagnosis *diagnosis, ridge found) {
    job *job = diagnosis->job;
    name_list names = text_list_of(diagnosis->job, diagnosis->draws->columns[found.first].label);
    diagnosis_name(diagnosis, &names, diagnosis->draws->columns[found.second].label);
    const char *known[2][2] = {{"a sum", "a difference"}, {"a product", "a ratio"}};
    advice_add(diagnosis, "make %s a parameter in place of %s", combination_of(job, found, names),
               names.items[0]);
    advice_add(diagnosis, "remove one of the two");
    advice_add(diagnosis, "give one a tight prior");
    diagnosis_report(diagnosis, "ridge", names,
                     "There is a ridge between %s: only %s of the two is well determined, and "
                     "neither is by itself.",
                     diagnosis_listed(diagnosis, names),
                     known[found.is_curved][found.correlation > 0]);
}

/* Chains that sit apart correlate any two columns, so only movement within a chain counts. */
bool find_ridge(diagnosis *diagnosis) {
    ridge straight = sharpest_ridge(diagnosis, false, diagnosis->draws->length);
    ridge curved = sharpest_ridge(diagnosis, true, diagnosis->draws->length);
    ridge found = straight.strength >= MIN(curved.strength, 0.999) ? straight : curved;
    bool is_found = fabs(found.correlation) >= RIDGE_CORRELATION;
    if (is_found)
        report_ridge(diagnosis, found);
    return is_found;
}

/* At such magnitudes rounding hides movement within a chain, but the pooled draws are collinear. */
void find_endless_ridge(diagnosis *diagnosis) {
    ridge found = sharpest_ridge(diagnosis, false, diagnosis->count);
    if (!(fabs(found.correlation) >= EXACT_CORRELATION))
        found = sharpest_ridge(diagnosis, true, diagnosis->count);
    if (fabs(found.correlation) >= EXACT_CORRELATION)
        report_ridge(diagnosis, found);
}

/* The log of how far apart neighbouring elements are in each draw; a lone element is measured from
 * its median. This suits exchangeable effects and random walks alike. */
static double *log_spreads(const diagnosis *diagnosis, const draws_variable *effect) {
    const draws *draws = diagnosis->draws;
    double *spreads = diagnosis_sorted(diagnosis, effect->first_column);
    double median = spreads[diagnosis->count / 2];
    draws_range fields = {STAT_COUNT + effect->first_column,
                          MIN(effect->column_count, ELEMENTS_EXAMINED)};
    for (size_t n = 0; n < diagnosis->count; n++) {
        double values[ELEMENTS_EXAMINED];
        draws_read(draws, n / draws->length, (draws_range){n % draws->length, 1}, fields, values);
        double sum = effect->column_count == 1 ? fabs(values[0] - median) : 0;
        for (size_t i = 1; i < fields.count; i++)
            sum += fabs(values[i] - values[i - 1]);
        spreads[n] = log(sum);
    }
    return spreads;
}

/* The difference in median log spread between the highest and lowest fifth of the scale's draws. */
static double widening(const diagnosis *diagnosis, const size_t *order, const double *spreads,
                       double *scratch) {
    size_t fifth = diagnosis->count / 5;
    for (size_t i = 0; i < fifth; i++) {
        scratch[i] = spreads[order[i]];
        scratch[fifth + i] = spreads[order[diagnosis->count - 1 - i]];
    }
    return gsl_stats_median(scratch + fifth, 1, fifth) - gsl_stats_median(scratch, 1, fifth);
}

typedef struct {
    size_t scale; /* A column. */
    const draws_variable *effect;
    double widening, strength;
    bool is_centred; /* The effect's prior reads the scale. */
} funnel;

static void weigh_effect(const diagnosis *diagnosis, const draws_variable *effect,
                         const size_t *scales, size_t *const *orders, size_t scale_count,
                         funnel *best) {
    double *spreads = log_spreads(diagnosis, effect);
    double *scratch = JOB_BLOCK(diagnosis->job, double, diagnosis->count);
    for (size_t s = 0; s < scale_count; s++) {
        size_t scale = scales[s];
        if (diagnosis_variable(diagnosis, scale) == effect ||
            diagnosis_variable(diagnosis, scale)->is_discrete)
            continue;
        funnel here = {scale, effect, widening(diagnosis, orders[s], spreads, scratch), 0,
                       reads(effect, diagnosis->draws->columns[scale].variable)};
        /* The spread of a lone positive parameter grows with anything that it correlates with. */
        bool is_plausible = here.is_centred || effect->column_count > 1 || isinf(effect->lower);
        /* Among the many elements of a vector of locations, some seem to matter by chance. */
        const draws_variable *owner = diagnosis_variable(diagnosis, scale);
        is_plausible &= here.is_centred || !diagnosis->draws->has_model ||
                        owner->column_count == 1 || isfinite(owner->lower);
        /* Chains stuck in a funnel's neck also implicate the location, so a positive parent is
         * preferred. */
        bool is_positive = owner->lower == 0;
        here.strength = fabs(here.widening) * (!here.is_centred ? 1 : is_positive ? 4 : 2);
        if (is_plausible && fabs(here.widening) > log(FUNNEL_RATIO) &&
            here.strength > best->strength)
            *best = here;
    }
    job_block_free(diagnosis->job, scratch);
    job_block_free(diagnosis->job, spreads);
}

/* Whether the effect is written in the centred form of a location-scale family. The default sampler
 * has already tried the other form. */
static const char *centred_family(const diagnosis *diagnosis, funnel found) {
    const model *model = diagnosis->origin.model;
    const sampling_options *options = diagnosis->origin.options;
    const model_variable *effect = advice_declaration(diagnosis, found.effect->name);
    if (!effect || effect->has_multiplier || strcmp(effect->support, "real") != 0 ||
        (options && sampler_of(options)->adapts_to_model))
        return NULL;
    for (const model_term *t = model->terms; t < model->terms + model->term_count; t++)
        if (t->is_location_scale && advice_is_prior_of(t, effect->name) &&
            advice_term_reads(diagnosis, t, diagnosis_variable(diagnosis, found.scale)->name))
            return t->distribution;
    return NULL;
}

static void report_funnel(diagnosis *diagnosis, funnel found) {
    const char *scale = diagnosis->draws->columns[found.scale].label, *effect = found.effect->name;
    const char *family = centred_family(diagnosis, found);
    name_list names = text_list_of(diagnosis->job, scale);
    diagnosis_name(diagnosis, &names, effect);
    advice_leave_out(diagnosis, CHOICE_OF_TUNING | CHOICE_OF_START | CHOICE_OF_SAMPLER);
    if (family) {
        advice_add(diagnosis,
                   "write %s in non-centred form, as a location plus a scale times a standard %s",
                   effect, family);
    } else {
        advice_add(diagnosis, "reparameterise so that the spread of %s does not depend on %s",
                   effect, scale);
        advice_shorten_step(diagnosis);
    }
    advice_add(diagnosis, "give %s a prior that keeps it from extreme values", scale);
    diagnosis_report(diagnosis, "funnel", names,
                     "The posterior is a funnel whose scale is %s: as it %s, %s is squeezed into a "
                     "neck too narrow for the sampler.",
                     scale, found.widening > 0 ? "falls" : "rises", effect);
}

static funnel widest_funnel(const diagnosis *diagnosis, const size_t *scales, size_t scale_count) {
    size_t *orders[SCALES_EXAMINED];
    for (size_t s = 0; s < scale_count; s++) {
        double *values = diagnosis_values(diagnosis, scales[s]);
        orders[s] = JOB_BLOCK(diagnosis->job, size_t, diagnosis->count);
        gsl_sort_index(orders[s], values, 1, diagnosis->count);
        job_block_free(diagnosis->job, values);
    }
    funnel best = {0};
    for (size_t v = 0; v < MIN(diagnosis->draws->variable_count, EFFECTS_EXAMINED); v++) {
        const draws_variable *effect = &diagnosis->draws->variables[v];
        if (effect->role == ROLE_PARAMETER && !effect->is_discrete && effect->column_count)
            weigh_effect(diagnosis, effect, scales, orders, scale_count, &best);
    }
    for (size_t s = 0; s < scale_count; s++)
        job_block_free(diagnosis->job, orders[s]);
    return best;
}

bool find_funnel(diagnosis *diagnosis, bool must_be_centred) {
    funnel best = widest_funnel(diagnosis, diagnosis->suspects.items,
                                MIN(diagnosis->suspects.count, SCALES_EXAMINED));
    bool is_found = best.effect && (best.is_centred || !must_be_centred);
    if (is_found)
        report_funnel(diagnosis, best);
    return is_found;
}

bool find_funnel_of(diagnosis *diagnosis, size_t scale, double sign) {
    funnel best = widest_funnel(diagnosis, &scale, 1);
    bool is_found = best.effect && best.widening * sign > 0 &&
                    (best.is_centred || best.effect->column_count > 1);
    if (is_found)
        report_funnel(diagnosis, best);
    return is_found;
}
