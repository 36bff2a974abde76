/* Learns from warm-up draws where each label's values lie, and so which rule suits them. */
#pragma once

#include "runtime/relabelling/rule.h"

/* States or rows: chain after chain, each in the order of time. */
typedef struct {
    double *values;
    size_t chain_count, length, width;
} recent_draws;

typedef struct {
    rule rule; /* Its pivot is the mean of the draws, once they are all in one image. */
    const label_group *group;
    recent_draws draws;
    image *images;    /* That do so, for each draw. */
    double *mirrored; /* For each key, its mean after a flip. */
} pivot;

/* The rule must have some keys. */
pivot pivot_fit(job *job, rule rule, const label_group *group, recent_draws draws);

/* The share of draws that are in another image than they were so many iterations before, for the
 * swap or the flip that happens least. It is one half for independent draws. */
double pivot_crossing_rate(const pivot *p, size_t lag);

/* The distance between the nearest two images in the key that parts them best, in standard
 * deviations. */
double pivot_widest_gap(const pivot *p);

/* An order, unless only several keys together tell the labels apart. The flags mark the places that
 * make the plainest keys. */
rule pivot_choose_rule(job *job, const pivot *p, const bool *is_preferred);
