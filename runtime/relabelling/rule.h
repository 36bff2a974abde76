/* A relabelling rule picks a canonical image of a draw under a symmetry group: the one whose keys
 * are nearest to a pivot. The result does not depend on which image it starts from. With one key
 * per label and an increasing pivot, it sorts the labels by that key. It applies to states and
 * rows. */
#pragma once

#include "runtime/model/symmetries.h"

/* A value that goes wherever its label goes. */
typedef struct {
    exchange mirror; /* The first place is the key's own. The rest is what its label's flip does. */
    double pivot, weight;
} rule_key;

typedef struct {
    size_t group;        /* Its place among the groups. */
    LIST(rule_key) keys; /* For each quantity, one for each label. */
    bool is_order;       /* As opposed to a pivot from warm-up. */
} rule;

typedef LIST(rule) rule_list;

/* An element of a group. Each place takes the label that is now at its source. */
typedef struct {
    size_t sources[SYMMETRY_MOST_LABELS];
    bool flips[SYMMETRY_MOST_LABELS]; /* By source. */
} image;

/* Has every key among the allowed places that no later group moves, with no pivot yet. Groups are
 * folded in order, so a later one then cannot undo its work. */
rule rule_with_all_keys(job *job, label_groups groups, size_t group, const bool *is_allowed,
                        size_t width);
rule_key rule_key_at(const label_group *group, size_t label, size_t place);

static inline double rule_key_value(const rule_key *key, const double *values, bool is_flipped) {
    const exchange *mirror = &key->mirror;
    return is_flipped ? mirror->shift + mirror->sign * values[mirror->second]
                      : values[mirror->first];
}

/* It is the identity if a key is not finite. */
image rule_nearest(const rule *rule, const label_group *group, const double *values);

image image_identity(void);
/* Returns false for the identity. The values may be NULL. */
bool image_apply(const image *image, const label_group *group, double *values);

void rule_transfer_list(archive *archive, rule_list *rules, label_groups groups, size_t width);
