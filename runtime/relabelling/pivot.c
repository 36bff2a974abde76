/* Pivotal reordering: alternately aligns each draw with the pivot and moves the pivot to the mean
 * of the aligned draws, as k-means does. Any pivot gives a valid rule; a good one separates
 * labels. */
#include "runtime/relabelling/pivot.h"

#include <math.h>

enum { REFITS = 3, MOST_KEYS_A_PAIR = 16 };
/* Distances between images, in standard deviations. At the first, an order still mistakes one draw
 * in 400. Past the second, more is no better. */
#define FAIR_GAP 4.0
#define CLEAR_GAP 6.0
#define PREFERENCE 1.5

static const double *draw_at(const recent_draws *draws, size_t index) {
    return draws->values + index * draws->width;
}

/* The labels share one weight for each quantity, so that one key alone gives an order. */
static void set_weight(rule_key *keys, size_t count, double variance) {
    for (size_t k = 0; k < count; k++)
        keys[k].weight = variance > 0 && isfinite(1 / variance) ? 1 / variance : 0;
}

/* Successive differences estimate the spread without knowing which image each chain is in. */
static void start(pivot *p) {
    const recent_draws *draws = &p->draws;
    size_t count = p->group->label_count, total = draws->chain_count * draws->length;
    for (rule_key *keys = p->rule.keys.items; keys < p->rule.keys.items + p->rule.keys.count;
         keys += count) {
        double squares = 0;
        for (size_t k = 0; k < count; k++) {
            size_t place = keys[k].mirror.first;
            keys[k].pivot = draw_at(draws, draws->length - 1)[place];
            for (size_t i = 1; i < total; i++) {
                double step = draw_at(draws, i)[place] - draw_at(draws, i - 1)[place];
                squares += i % draws->length ? step * step : 0;
            }
        }
        set_weight(keys, count, squares / (double)(2 * count * total));
    }
}

static double aligned_value(const pivot *p, const rule_key *keys, size_t place, size_t index,
                            bool is_mirrored) {
    const image *image = &p->images[index];
    size_t source = image->sources[place];
    return rule_key_value(&keys[source], draw_at(&p->draws, index),
                          image->flips[source] != is_mirrored);
}

static void refit(pivot *p) {
    size_t count = p->group->label_count, total = p->draws.chain_count * p->draws.length;
    for (size_t i = 0; i < total; i++)
        p->images[i] = rule_nearest(&p->rule, p->group, draw_at(&p->draws, i));
    for (size_t first = 0; first < p->rule.keys.count; first += count) {
        rule_key *keys = p->rule.keys.items + first;
        double squares = 0;
        for (size_t k = 0; k < count; k++) {
            double sums[2] = {0};
            for (size_t i = 0; i < 2 * total; i++)
                sums[i % 2] += aligned_value(p, keys, k, i / 2, i % 2);
            keys[k].pivot = sums[0] / (double)total;
            p->mirrored[first + k] = sums[1] / (double)total;
            for (size_t i = 0; i < total; i++) {
                double deviation = aligned_value(p, keys, k, i, false) - keys[k].pivot;
                squares += deviation * deviation;
            }
        }
        set_weight(keys, count, squares / (double)(count * total));
    }
}

pivot pivot_fit(job *job, rule rule, const label_group *group, recent_draws draws) {
    pivot made = {rule, group, draws, JOB_ARRAY(job, image, draws.chain_count * draws.length),
                  JOB_ARRAY(job, double, rule.keys.count)};
    start(&made);
    for (int round = 0; round < REFITS; round++)
        refit(&made);
    return made;
}

/* For two labels, whether they are out of order; for one label, whether it is flipped. */
static bool is_reversed(const image *image, size_t first, size_t second) {
    if (first == second)
        return image->flips[first];
    size_t place = 0;
    while (image->sources[place] != first && image->sources[place] != second)
        place++;
    return image->sources[place] == second;
}

double pivot_crossing_rate(const pivot *p, size_t lag) {
    size_t count = p->group->label_count, length = p->draws.length, least = SIZE_MAX;
    for (size_t k = 0; k < count; k++)
        for (size_t l = k + !p->group->has_flips; l < count; l++) {
            size_t crossings = 0;
            for (size_t i = 0; i < p->draws.chain_count * length; i++)
                crossings += i % length >= lag && is_reversed(&p->images[i], k, l) !=
                                                      is_reversed(&p->images[i - lag], k, l);
            least = MIN(least, crossings);
        }
    return (double)least / (double)(p->draws.chain_count * (length - lag));
}

/* A way to mistake one image for another: to take a label, flipped or not, for the one at a place.
 */
typedef struct {
    size_t place, label;
    bool is_flipped;
} confusion;

/* Steps through them all, from a zeroed one. */
static bool next_confusion(const label_group *group, confusion *c) {
    if (group->has_flips && !c->is_flipped) {
        c->is_flipped = true;
        return true;
    }
    if (++c->label == group->label_count)
        c->label = ++c->place;
    c->is_flipped = false;
    return c->place < group->label_count && (c->label != c->place || next_confusion(group, c));
}

static double gap_in(const pivot *p, size_t first, confusion c) {
    const rule_key *keys = p->rule.keys.items + first;
    double other = c.is_flipped ? p->mirrored[first + c.label] : keys[c.label].pivot;
    return fabs(keys[c.place].pivot - other) * sqrt(keys->weight);
}

static double least_gap_in(const pivot *p, size_t first) {
    double least = INFINITY;
    for (confusion c = {0}; next_confusion(p->group, &c);)
        least = fmin(least, gap_in(p, first, c));
    return least;
}

double pivot_widest_gap(const pivot *p) {
    double widest = 0;
    for (size_t first = 0; first < p->rule.keys.count; first += p->group->label_count)
        widest = fmax(widest, least_gap_in(p, first));
    return widest;
}

/* Any rising pivot gives the same order. One on the scale of the values loses least to rounding. */
static rule order_by(job *job, const pivot *p, size_t first) {
    const rule_key *keys = p->rule.keys.items + first;
    size_t count = p->group->label_count;
    double step = keys->weight > 0 ? 1 / sqrt(keys->weight) : 1;
    double origin = p->group->has_flips ? (keys->pivot + p->mirrored[first]) / 2 : keys->pivot;
    rule made = {p->rule.group, .is_order = true};
    exchange mirror = keys->mirror;
    if (count == 1 && mirror.first != mirror.second && mirror.sign > 0) {
        LIST_PUSH(job, made.keys, (rule_key){mirror, origin - step, 1 / (step * step)});
        mirror = (exchange){mirror.second, mirror.first, 1, 0};
        LIST_PUSH(job, made.keys, (rule_key){mirror, origin + step, 1 / (step * step)});
        return made;
    }
    for (size_t k = 0; k < count; k++) {
        made.is_order &= keys[k].mirror.first == keys[k].mirror.second;
        double centre = keys[k].mirror.sign < 0 ? keys[k].mirror.shift / 2 : origin;
        LIST_PUSH(job, made.keys,
                  (rule_key){keys[k].mirror, centre + (double)(k + 1) * step, 1 / (step * step)});
    }
    return made;
}

/* Adds the keys that best resolve a confusion until the gap is clear, and returns that gap. */
static double settle(const pivot *p, confusion c, bool *is_chosen) {
    size_t count = p->group->label_count;
    double squares = 0;
    for (size_t first = 0; first < p->rule.keys.count; first += count)
        squares += is_chosen[first] ? pow(gap_in(p, first, c), 2) : 0;
    for (int added = 0; added < MOST_KEYS_A_PAIR && squares < 4 * CLEAR_GAP * CLEAR_GAP; added++) {
        size_t best = 0;
        double widest = 0;
        for (size_t first = 0; first < p->rule.keys.count; first += count)
            if (!is_chosen[first] && gap_in(p, first, c) > widest)
                widest = gap_in(p, best = first, c);
        if (widest < 1)
            break;
        is_chosen[best] = true;
        squares += widest * widest;
    }
    return sqrt(squares);
}

rule pivot_choose_rule(job *job, const pivot *p, const bool *is_preferred) {
    size_t count = p->group->label_count, best = 0;
    double best_score = -1, widest = pivot_widest_gap(p), joint = INFINITY;
    for (size_t first = 0; first < p->rule.keys.count; first += count) {
        exchange mirror = p->rule.keys.items[first].mirror;
        double score =
            fmin(least_gap_in(p, first), CLEAR_GAP) * (is_preferred[mirror.first] ? PREFERENCE : 1);
        if (score > best_score && mirror.first <= mirror.second) {
            best = first;
            best_score = score;
        }
    }
    bool *is_chosen = JOB_ARRAY(job, bool, p->rule.keys.count);
    for (confusion c = {0}; widest < FAIR_GAP && next_confusion(p->group, &c);)
        joint = fmin(joint, settle(p, c, is_chosen));
    if (widest >= FAIR_GAP || joint < fmax(FAIR_GAP, 2 * widest))
        return order_by(job, p, best);
    rule made = {.group = p->rule.group};
    for (size_t i = 0; i < p->rule.keys.count; i++)
        if (is_chosen[i - i % count])
            LIST_PUSH(job, made.keys, p->rule.keys.items[i]);
    return made;
}
