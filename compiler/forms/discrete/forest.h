/* Discrete elements that meet only in pairs, with no cycle: chains of states, and trees. */
#pragma once

#include "base/random.h"
#include "compiler/ir/rows/ir_column.h"

/* The elements that a term reads. They are equal if it reads one. */
typedef struct {
    uint32_t first, second;
} element_pair;

/* The term of a pair belongs to the child. Choice u + v * width gives value u to every element at
 * an even depth and value v to the others, so the choices cover every pair's values at once. */
typedef struct {
    size_t count;
    size_t width;    /* The most values that an element has; the caller sets it. */
    size_t *order;   /* Each element comes after its parent. */
    size_t *parents; /* For each element; the count for a root. */
    bool *is_odd;    /* For each element, whether its depth is. */
} forest;

/* NULL if the pairs make a cycle. */
forest *forest_find(job *job, size_t count, const element_pair *pairs, size_t pair_count);

static inline size_t forest_child(const forest *f, element_pair pair) {
    return f->parents[pair.first] == pair.second ? pair.first : pair.second;
}

/* Takes a table of the sums of terms, for each choice and then each element, and gives the log of
 * the total over all values. With prepares_draw, it also leaves the table as forest_draw needs it.
 */
ir_node *forest_sum(const forest *f, ir_builder *b, ir_column_store *store, ir_node *table,
                    bool prepares_draw);

/* Sets the choice of each element, and of one more as a scratch. Returns their log probability. */
double forest_draw(const forest *f, double *table, random_stream *random, double *choices);
