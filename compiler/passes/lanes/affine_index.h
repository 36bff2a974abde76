/* Indices as linear forms in a loop's index, and whether two of them can name the same element. */
#pragma once

#include "compiler/ir/copy.h"

enum { AFFINE_MOST_TERMS = 6 };

typedef struct {
    const ir_node *node;
    int64_t factor;
    bool varies; /* From round to round. */
} affine_term;

/* The stride times the loop's index, plus the constant, plus the terms. */
typedef struct {
    int64_t stride, constant;
    affine_term terms[AFFINE_MOST_TERMS];
    size_t term_count;
} affine_index;

typedef enum { MEET_NEVER, MEET_WITHIN_ROUND, MEET_ACROSS_ROUNDS } affine_meeting;

/* The flags say, by node id, which values change from round to round. */
affine_index affine_of(const ir_node *index, const ir_node *loop, const bool *varies);

/* Whether any term changes from round to round. */
bool affine_is_irregular(const affine_index *form);

/* Errs towards MEET_ACROSS_ROUNDS. */
affine_meeting affine_meet(const affine_index *x, const affine_index *y, const ir_node *loop);

/* Whether two different rounds may name the same element. Here the loop may hold others, so an
 * index may take many values in one round. */
bool affine_crosses_rounds(const affine_index *x, const affine_index *y, const ir_node *loop);

/* Builds the varying terms with the round's or, given no round, the others with the constant. */
ir_node *affine_emit(ir_copier *c, const affine_index *form, ir_node *round);
