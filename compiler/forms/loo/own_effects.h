/* What the searches for effects to integrate out have in common. */
#pragma once

#include "compiler/forms/conditionals/graph.h"
#include "compiler/forms/predict/model_info.h"

/* A graph whose state is the output row. What was not saved is opaque, as is then all that needs
 * it. */
graph *own_effects_graph(job *job, const lowered *model, const bool *is_saved);

typedef struct {
    size_t element, variable;
} own_candidate;

typedef LIST(own_candidate) own_candidates;

/* The elements whose supports are fixed intervals, and move no other parameter's. */
own_candidates own_effects_candidates(const model_info *info);

enum { DEGREE_OTHER = 3 };

/* Of a focused node as a polynomial in the focus, given those of the earlier focused nodes. */
int own_effects_degree(const graph *g, const uint8_t *degrees, const graph_node *node);
