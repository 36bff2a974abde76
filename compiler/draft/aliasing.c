/* Finds the fixed effects that others imply, and how wide each one's prior must be.
 *
 * Both come from G = X'X, where X has a column for each coefficient. G = LL' is factored column by
 * column, and a column whose pivot vanishes is a combination of earlier ones. Switches, which are 0
 * or 1, come first, so a number that only repeats a factor is the one to go.
 *
 * The data pin coefficient j down to within sqrt(V_jj) units of noise, where V is the inverse of G.
 * So a slope's reach, sqrt(n V_jj) for its n rows, is what one row would say of it. That is 1 /
 * sd(x) for an isolated x, and grows where x and x^2, say, nearly cancel, as their coefficients
 * then do. A switch's reach is 1, which keeps a rare level from running off under a logit link. It
 * is multiplied by the factor by which the numbers inflate sqrt(V_jj), since the switch then gives
 * a difference at a place that the data may be far from. */
#include "compiler/draft/drafting.h"

#include <math.h>
#include <stdlib.h>

/* Factoring costs the cube of the columns. Past the first limit the longest vectors are left out of
 * it. The second is the most levels that are written out one by one. */
enum { MOST_COLUMNS = 2000, MOST_SPELT_OUT = 20 };
static const double VANISHING = 1e-11;

typedef struct {
    draft_effect *effect;
    size_t first, count; /* Its columns. */
    bool is_switch;
} placed_effect;

typedef struct {
    drafting *d;
    placed_effect *placed;
    size_t width, switch_width;
    double *lower; /* G and then L, row after row. */
    double *row_counts, *norms;
    double *variances,
        *switch_variances; /* The diagonals of V, and of that for the switches alone. */
} gram;

static size_t width_of(const draft_effect *effect) {
    return effect->index ? effect->index->levels.count - effect->has_reference : 1;
}

static void place_effects(gram *g) {
    draft_effects effects = g->d->fixed.effects;
    size_t total = 0;
    for (size_t e = 0; e < effects.count; e++) {
        draft_effect *effect = &effects.items[e];
        g->placed[e] = (placed_effect){effect, 0, width_of(effect), effects_is_switch(effect)};
        total += g->placed[e].count;
    }
    while (total > MOST_COLUMNS) {
        placed_effect *longest = g->placed;
        for (size_t e = 0; e < effects.count; e++)
            longest = g->placed[e].count > longest->count ? &g->placed[e] : longest;
        total -= longest->count;
        longest->count = 0;
    }
    for (int pass = 0; pass < 2; pass++) {
        g->switch_width = g->width;
        for (placed_effect *each = g->placed; each < g->placed + effects.count; each++) {
            if (each->is_switch == pass)
                continue;
            each->first = g->width;
            g->width += each->count;
        }
    }
}

/* An effect has at most one entry in a row. */
static void accumulate(gram *g) {
    size_t effect_count = g->d->fixed.effects.count;
    size_t *columns = JOB_ARRAY(g->d->job, size_t, effect_count);
    double *values = JOB_ARRAY(g->d->job, double, effect_count);
    for (size_t i = 0; i < g->d->row_count; i++, job_poll(g->d->job)) {
        size_t count = 0;
        for (const placed_effect *each = g->placed; each < g->placed + effect_count; each++) {
            const draft_effect *effect = each->effect;
            size_t level = effect->index ? (size_t)effect->index->numbers[i] : 0;
            if (!each->count || level < effect->has_reference ||
                effects_value(&(draft_effect){.conditions = effect->conditions}, i) == 0)
                continue;
            columns[count] = each->first + level - effect->has_reference;
            g->row_counts[columns[count]]++;
            values[count] = effects_value(effect, i);
            count += values[count] != 0;
        }
        for (size_t a = 0; a < count; a++)
            for (size_t b = 0; b <= a; b++)
                g->lower[MAX(columns[a], columns[b]) * g->width + MIN(columns[a], columns[b])] +=
                    values[a] * values[b];
    }
}

static double dot(const double *a, const double *b, size_t count) {
    double sum = 0;
    for (size_t k = 0; k < count; k++)
        sum += a[k] * b[k];
    return sum;
}

/* A column that is implied gets a zero pivot, and takes no further part. */
static void factor(gram *g) {
    for (size_t j = 0; j < g->width; j++, job_poll(g->d->job)) {
        double *row = g->lower + j * g->width;
        g->norms[j] = row[j];
        for (size_t k = 0; k < j; k++) {
            const double *earlier = g->lower + k * g->width;
            row[k] = earlier[k] > 0 ? (row[k] - dot(row, earlier, k)) / earlier[k] : 0;
        }
        double pivot = row[j] - dot(row, row, j);
        row[j] = pivot > VANISHING * g->norms[j] ? sqrt(pivot) : 0;
    }
}

/* V_jj is the squared length of column j of the inverse of L. */
static void invert(gram *g) {
    double *column = JOB_ARRAY(g->d->job, double, g->width);
    for (size_t j = 0; j < g->width; j++, job_poll(g->d->job)) {
        for (size_t k = j; k < g->width; k++) {
            const double *row = g->lower + k * g->width;
            column[k] = row[k] > 0 ? ((k == j) - dot(row + j, column + j, k - j)) / row[k] : 0;
            g->variances[j] += column[k] * column[k];
            g->switch_variances[j] += k < g->switch_width ? column[k] * column[k] : 0;
        }
    }
}

static bool is_determined(const gram *g, size_t column) {
    return g->lower[column * g->width + column] > 0;
}

static double column_reach(const gram *g, size_t j) {
    return sqrt(j < g->switch_width ? g->variances[j] / g->switch_variances[j]
                                    : g->variances[j] * g->row_counts[j]);
}

static int compare_reals(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* For a vector that was too long to be factored. */
static double plain_reach(const gram *g, const placed_effect *placed) {
    double reach = 1;
    for (size_t k = 0; !placed->is_switch && k < placed->effect->slopes.count; k++) {
        draft_moments m =
            numbers_moments(placed->effect->slopes.items[k].number->values, g->d->row_count);
        reach /= m.sd > 0 ? m.sd : fmax(fabs(m.mean), 1);
    }
    return reach;
}

static bool is_constant(const drafting *d, const draft_effect *effect) {
    bool is_same = !effect->index || effect->index->levels.count == 1;
    for (size_t i = 1; is_same && i < d->row_count; i++)
        is_same = effects_value(effect, i) == effects_value(effect, 0);
    return is_same;
}

/* Gives each level that the data determine a coefficient of its own, as R does. */
static void spell_out(const gram *g, const placed_effect *placed, draft_effects *kept) {
    for (size_t k = 0; k < placed->count; k++) {
        draft_effect one = *placed->effect;
        one.conditions.capacity = one.conditions.count;
        LIST_PUSH(g->d->job, one.conditions, (draft_condition){one.index, k + one.has_reference});
        one.index = NULL;
        one.has_reference = false;
        if (is_determined(g, placed->first + k))
            LIST_PUSH(g->d->job, *kept, one);
        else if (g->norms[placed->first + k] > 0)
            effects_leave_out(g->d, one.where, effects_title(g->d, &one),
                              "it is a combination of other terms");
    }
}

/* A level with no rows stays in its vector, where it keeps its prior. */
static void resolve(const gram *g, const placed_effect *placed, draft_effects *kept) {
    drafting *d = g->d;
    draft_effect *effect = placed->effect;
    double *reaches = JOB_ARRAY(d->job, double, placed->count);
    size_t count = 0, implied = 0;
    for (size_t j = placed->first; j < placed->first + placed->count; j++) {
        if (is_determined(g, j))
            reaches[count++] = column_reach(g, j);
        else
            implied += g->norms[j] > 0;
    }
    if (count == 0 && placed->count == width_of(effect)) {
        effects_leave_out(d, effect->where, effects_title(d, effect),
                          is_constant(d, effect) ? "it is constant"
                          : implied              ? "it is a combination of other terms"
                                                 : "no row has it");
        return;
    }
    qsort(reaches, count, sizeof *reaches, compare_reals);
    effect->reach = count ? reaches[count / 2] : plain_reach(g, placed);
    effect->is_confounded = implied > 0 && count > MOST_SPELT_OUT;
    if (effect->is_confounded)
        span_warn(d->job, effect->where,
                  "some levels of '%s' are combinations of other terms, so only the priors tell "
                  "their effects apart",
                  effects_title(d, effect));
    if (implied > 0 && !effect->is_confounded)
        spell_out(g, placed, kept);
    else
        LIST_PUSH(d->job, *kept, *effect);
}

void aliasing_resolve(drafting *d) {
    job *job = d->job;
    gram g = {d, .placed = JOB_ARRAY(job, placed_effect, d->fixed.effects.count)};
    place_effects(&g);
    g.lower = JOB_ZEROED_BLOCK(job, double, g.width *g.width + 1);
    g.row_counts = JOB_ARRAY(job, double, g.width);
    g.norms = JOB_ARRAY(job, double, g.width);
    g.variances = JOB_ARRAY(job, double, g.width);
    g.switch_variances = JOB_ARRAY(job, double, g.width);
    accumulate(&g);
    factor(&g);
    for (size_t j = 0; j < g.width; j++)
        if (!isfinite(g.norms[j]))
            span_fail(job, d->fixed.where,
                      "these numbers are too large; divide them by a power of 10");
    invert(&g);
    draft_effects kept = {0};
    for (size_t e = 0; e < d->fixed.effects.count; e++)
        resolve(&g, &g.placed[e], &kept);
    d->fixed.effects = kept;
}
