/* Summing discrete parameters out of a density, and drawing them back. */
#pragma once

#include "compiler/forms/discrete/forest.h"
#include "compiler/lower/lower.h"

/* Choice k gives every group of elements its k-th combination of values. A table holds, for each
 * choice and then each group, the sum of the terms that read the group. */
typedef struct {
    const ir_function *density; /* It has the model's arguments, and reads no discrete value. */
    const ir_function *table;   /* From the position and unused discrete values to the table. */
    size_t element_count, group_count, choice_count;
    const size_t *group_of; /* For each element. */
    const int64_t *values;  /* For each choice and then each element. */
    const forest *forest;   /* If it is set, it says what the groups and choices are. */
} summing;

/* NULL if the sum does not factorise, or would take too much work. With by_size, that is judged by
 * the size of the table alone, as it was for the runs that version 0.1.0 began. */
const summing *summing_find(job *job, const ir_function *density, bool by_size);

/* The size of the memory that summing_draw takes, which starts with the table. */
static inline size_t summing_scratch_size(const summing *s) {
    return (s->choice_count + 1) * s->group_count + 1;
}

/* Draws every element given the position, and returns the log probability of that draw. */
double summing_draw(const summing *s, double *scratch, random_stream *random, int64_t *discrete);
