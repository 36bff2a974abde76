/* The strongly connected components of a directed graph. */
#pragma once

#include "base/job.h"

#include <stdint.h>

/* The arcs of vertex v are numbered from starts[v] up to starts[v + 1]. */
typedef struct {
    size_t vertex_count;
    const size_t *starts;
    const void *arcs;
    uint32_t (*end_of)(const void *arcs, size_t number);
} directed_graph;

/* They are numbered from 1, and each comes after all those that it reaches. */
typedef struct {
    uint32_t count;
    uint32_t *of_vertex;
} graph_components;

graph_components components_find(job *job, const directed_graph *graph);
