/* A group grows from seeds: unknowns that the density does not tell apart, such as the means of a
 * mixture, one for each label. Once it is found its seeds are pinned, so that the next group is a
 * new one. Equal rows of data give many symmetries that are of no interest, so the unknowns that
 * the density reads most are tried first, and the search has a budget. */
#include "compiler/forms/symmetry/label_groups.h"

#include "compiler/forms/symmetry/colour_refinement.h"
#include "runtime/diagnostics/ranking.h"

#include <math.h>

/* For each of the two searches, for swaps and for flips. */
enum { MOST_GROUPS = 16, MOST_MISSES = 8 };
/* A search stops once it has spent both so many fingerprints and so many operations. */
enum { LEAST_FINGERPRINTS = 48, LEAST_OPERATIONS = 1 << 22 };
/* A signed seed shows whether each label has a sign too. */
#define SIGNED_PREFERENCE 64.0

typedef struct {
    size_t seeds[SYMMETRY_MOST_LABELS];
    label_group group;
    bool is_late; /* A flip may move its seeds, so it must come after the flips. */
} seeded_group;

typedef struct {
    job *job;
    const unknowns *all;
    refiner *refiner;
    place_list candidates;
    LIST(seeded_group) found;
} group_search;

/* An unknown's influence is the number of paths from it to the terms. */
static void list_candidates(group_search *s) {
    const graph *g = s->all->g;
    double *paths = JOB_ARRAY(s->job, double, g->count);
    for (size_t id = g->count; id-- > 0;) {
        paths[id] += g->nodes[id].weight;
        for (size_t i = 0; i < g->nodes[id].count; i++)
            paths[g->nodes[id].operands[i]] += paths[id];
    }
    for (size_t i = 0; i < s->all->first_discrete; i++) {
        unknown_kind kind = s->all->items[i].kind;
        double influence = paths[i] * (kind == UNKNOWN_SIGNED ? SIGNED_PREFERENCE : 1);
        paths[i] = kind != UNKNOWN_FIXED && influence > 0 ? -influence : NAN;
    }
    s->candidates = order_by_keys(s->job, paths, s->all->first_discrete);
}

static bool is_spent(const group_search *s, size_t count_before, size_t groups_before) {
    size_t count = refiner_count(s->refiner) - count_before;
    return s->found.count - groups_before >= MOST_GROUPS ||
           (count > LEAST_FINGERPRINTS && count * refiner_cost(s->refiner) > LEAST_OPERATIONS);
}

static bool is_moved(const label_group *group, size_t place) {
    for (size_t k = 0; k + 1 < group->label_count; k++)
        for (size_t i = 0; i < group->generators[k].exchanges.count; i++) {
            const exchange *e = &group->generators[k].exchanges.items[i];
            if (e->first == place || e->second == place)
                return true;
        }
    return false;
}

/* The labels follow the order of their seeds in the state. */
static seeded_group grow(const group_search *s, const residue *colouring, size_t member) {
    seeded_group made = {0};
    involution swaps[SYMMETRY_MOST_LABELS];
    label_group *group = &made.group;
    group->generators = swaps;
    for (size_t i = 0, misses = 0; i < s->all->first_discrete && misses < MOST_MISSES &&
                                   group->label_count < SYMMETRY_MOST_LABELS;
         i++) {
        size_t count = group->label_count;
        if (!refiner_are_alike(s->refiner, colouring, member, i) || is_moved(group, i))
            continue;
        made.seeds[count] = i;
        if (count == 0 || refiner_prove(s->refiner, colouring, made.seeds, count + 1, count - 1,
                                        count, &swaps[count - 1]))
            group->label_count++;
        else
            misses++;
    }
    group->generators = NULL;
    if (group->label_count > 1)
        group->generators = JOB_ARRAY(s->job, involution, 2 * group->label_count);
    for (size_t k = 0; k + 1 < group->label_count; k++)
        group->generators[k] = swaps[k];
    return made;
}

static void find_swaps(group_search *s) {
    residue *colouring = refiner_first_colouring(s->refiner, true);
    bool *is_alike = JOB_ARRAY(s->job, bool, s->all->count);
    refiner_find_alike(s->refiner, colouring, is_alike);
    for (size_t c = 0; c < s->candidates.count && !is_spent(s, 0, 0); c++) {
        size_t index = s->candidates.items[c];
        if (!is_alike[index] || colouring[index] == 0)
            continue;
        seeded_group made = grow(s, colouring, index);
        if (made.group.label_count > 1)
            LIST_PUSH(s->job, s->found, made);
        refiner_pin(s->refiner, colouring, made.seeds, made.group.label_count);
        refiner_find_alike(s->refiner, colouring, is_alike);
    }
}

static bool may_flip(const group_search *s, const residue *colouring, size_t index) {
    return s->all->items[index].kind == UNKNOWN_SIGNED && colouring[index] == 0;
}

static void add_flips(const group_search *s, residue *colouring, seeded_group *own) {
    label_group *group = &own->group;
    size_t count = group->label_count;
    bool has_no_sign = group->has_flips = may_flip(s, colouring, own->seeds[0]);
    for (size_t k = 0; k < count && group->has_flips; k++)
        group->has_flips = refiner_prove(s->refiner, colouring, own->seeds, count, k, k,
                                         &group->generators[count - 1 + k]);
    /* Pinning seeds that have no sign would hide a flip of all of them together. */
    own->is_late = has_no_sign && !group->has_flips;
    if (!own->is_late)
        refiner_pin(s->refiner, colouring, own->seeds, count);
}

static void find_flips(group_search *s) {
    residue *colouring = refiner_first_colouring(s->refiner, false);
    size_t swapped = s->found.count;
    for (size_t g = 0; g < swapped; g++)
        add_flips(s, colouring, &s->found.items[g]);
    size_t before = refiner_count(s->refiner);
    for (size_t c = 0; c < s->candidates.count && !is_spent(s, before, swapped); c++) {
        size_t index = s->candidates.items[c];
        if (!may_flip(s, colouring, index))
            continue;
        involution *flip = JOB_NEW(s->job, involution);
        if (refiner_prove(s->refiner, colouring, &index, 1, 0, 0, flip))
            LIST_PUSH(s->job, s->found, (seeded_group){.group = {1, true, flip}});
        refiner_pin(s->refiner, colouring, &index, 1);
    }
}

label_groups groups_find(job *job, const unknowns *all) {
    group_search s = {job, all, .refiner = refiner_new(job, all)};
    list_candidates(&s);
    find_swaps(&s);
    find_flips(&s);
    label_groups groups = {0};
    for (int is_late = 0; is_late < 2; is_late++)
        for (size_t g = 0; g < s.found.count; g++) {
            label_group group = s.found.items[g].group;
            if (group.label_count == 2 && !group.has_flips)
                group = (label_group){1, true, group.generators};
            if (s.found.items[g].is_late == is_late)
                LIST_PUSH(job, groups, group);
        }
    return groups;
}
