/* Terms that are general functions of one predictor. Those that differ only in their numbers and
 * factors are instances of one template. */
#pragma once

#include "compiler/forms/latent/symbolic.h"

enum { TEMPLATE_MOST_STEPS = 1000 };
/* An input of a step. Step k is TEMPLATE_FIRST_STEP + k. */
enum { TEMPLATE_ONE, TEMPLATE_PREDICTOR, TEMPLATE_FIRST_STEP };

/* The number and the factor that scale one input of a step. A column is made only when an instance
 * differs from the first. */
typedef struct {
    double number, *numbers;
    int32_t factor, *factors;
} template_slot;

typedef struct {
    /* For each step: its operation, its special function, its count of inputs, and those inputs.
     * The last step is the term. */
    const int32_t *words;
    size_t word_count;
    template_slot *slots;
    size_t slot_count;
    LIST(int32_t) predictors; /* Of each instance. */
} term_template;

typedef struct {
    latent_graph *g;
    LIST(term_template) templates;
    hash_table numbers;
    uint32_t next_mark;
    /* The instance in hand. */
    LIST(int32_t) words;
    LIST(symbolic) inputs;
    symbolic predictor;
    uint32_t first_mark;
} template_set;

/* Records the sum of the parts, every path from which to an unknown passes through the predictor's
 * node, scaled by the predictor's factor unless that is 1. */
void templates_add(template_set *set, const symbolic *parts, size_t count, symbolic predictor,
                   int32_t predictor_number);
