/* A model's relabellings: changes that leave its density as it is, and only permute or negate what
 * it saves. Each is described twice, on the state and on the output row. The state is the position,
 * then the centred logarithms of each simplex, then the discrete values; on it, every relabelling
 * of the continuous values is a signed permutation. */
#pragma once

#include "base/archive.h"
#include "base/list.h"
#include "runtime/model/model.h"

enum { SYMMETRY_MOST_LABELS = 32 };

/* Each of the two places gets shift + sign * the other's value. They may be the same place. */
typedef struct {
    size_t first, second;
    double sign, shift;
} exchange;

/* A place that holds a label turns either of these two into the other. */
typedef struct {
    size_t place;
    double labels[2];
} label_swap;

/* A change that is its own inverse. It names no place twice. */
typedef struct {
    LIST(exchange) exchanges;
    LIST(label_swap) label_swaps;
} involution;

/* All the orders of some labels and, if it has flips, both signs of each. Its generators are the
 * swap of each label with the next, and then the flip of each. Any lone involution, such as the
 * swap of a mixture's two components, is the flip of a group with one label. */
typedef struct {
    size_t label_count;
    bool has_flips;
    involution *generators;
} label_group;

typedef LIST(label_group) label_groups;

/* The free values lie a stride apart in the position. */
typedef struct {
    size_t position, stride, state, size;
} simplex_place;

struct symmetries {
    label_groups of_state, of_row; /* The same groups, in the same order. */
    LIST(simplex_place) simplexes;
    size_t dimension, first_discrete, state_size;
    /* The row's random values that no involution describes, so that they must be drawn again. */
    LIST(size_t) redrawn;
    uint64_t evaluations; /* Of the density, in finding all this. */
};

static inline size_t label_group_size(const label_group *group) {
    return group->label_count - 1 + (group->has_flips ? group->label_count : 0);
}

static inline const involution *label_group_flip(const label_group *group, size_t label) {
    return &group->generators[group->label_count - 1 + label];
}

static inline double label_swap_apply(const label_swap *swap, double label) {
    return label == swap->labels[0]   ? swap->labels[1]
           : label == swap->labels[1] ? swap->labels[0]
                                      : label;
}

void involution_apply(const involution *change, double *values);
/* Whether some value goes to another place. */
bool involution_permutes(const involution *change);
/* Its places are below the width. */
void involution_transfer(archive *archive, involution *change, size_t width);

/* Between a position and the continuous part of a state. Both are linear and keep lengths, so they
 * serve for gradients too. */
void symmetries_expand(const symmetries *all, const double *position, double *state);
void symmetries_project(const symmetries *all, const double *state, double *position);

/* A load fills in zeroed symmetries. */
void symmetries_transfer(archive *archive, symmetries *all, const model *model);
