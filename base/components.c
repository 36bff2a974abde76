/* Tarjan's algorithm, with an explicit stack since a path may be a million vertices long. It closes
 * a component when the search leaves its first vertex, and so after all that it reaches. */
#include "base/components.h"

/* Numbers start at 1, so that zero means none. */
typedef struct {
    const directed_graph *graph;
    uint32_t *order, *lowest, *component, *path, *waiting;
    size_t *next_arc;
    uint32_t seen, component_count;
    size_t depth, waiting_count;
} component_search;

static void enter(component_search *s, uint32_t vertex) {
    s->order[vertex] = s->lowest[vertex] = ++s->seen;
    s->next_arc[vertex] = s->graph->starts[vertex];
    s->path[s->depth++] = s->waiting[s->waiting_count++] = vertex;
}

static void explore(component_search *s, uint32_t root) {
    for (enter(s, root); s->depth;) {
        uint32_t vertex = s->path[s->depth - 1];
        if (s->next_arc[vertex] == s->graph->starts[vertex + 1]) {
            s->depth--;
            if (s->lowest[vertex] != s->order[vertex])
                continue;
            for (s->component_count++; !s->component[vertex];)
                s->component[s->waiting[--s->waiting_count]] = s->component_count;
            continue;
        }
        /* An arc that leads somewhere new is looked at again on the way back. */
        uint32_t end = s->graph->end_of(s->graph->arcs, s->next_arc[vertex]);
        if (!s->order[end]) {
            enter(s, end);
            continue;
        }
        if (!s->component[end])
            s->lowest[vertex] = MIN(s->lowest[vertex], s->lowest[end]);
        s->next_arc[vertex]++;
    }
}

graph_components components_find(job *job, const directed_graph *graph) {
    size_t count = graph->vertex_count;
    component_search s = {.graph = graph, .next_arc = JOB_ARRAY(job, size_t, count)};
    uint32_t **arrays[] = {&s.order, &s.lowest, &s.component, &s.path, &s.waiting};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        *arrays[i] = JOB_ARRAY(job, uint32_t, count);
    for (uint32_t vertex = 0; vertex < count; vertex++)
        if (!s.order[vertex])
            explore(&s, vertex);
    return (graph_components){s.component_count, s.component};
}
