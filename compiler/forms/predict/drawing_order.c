/* The groups are the strongly connected components of the graph in which each variable points to
 * those that drawing it reads. Tarjan's algorithm finishes a component only after all that it
 * reaches, which is the order in which they must be drawn. */
#include "base/sizes.h"
#include "compiler/forms/predict/drawing.h"

typedef struct {
    LIST(size_t) reads;
    size_t next_read;
    size_t caller;
    size_t arrival,
        earliest; /* From 1: when it was reached, and the first open one that it reaches. */
    bool reads_itself, is_done;
} graph_vertex;

typedef struct {
    job *job;
    drawn_list variables;
    graph_vertex *vertices;
    LIST(size_t) open;
    size_t arrival_count;
    drawing_groups groups;
} component_search;

static void close_group(component_search *s, size_t root) {
    size_t count = 1;
    while (s->open.items[s->open.count - count] != root)
        count++;
    s->open.count -= count;
    size_t *numbers = job_copy(s->job, s->open.items + s->open.count, count, sizeof *numbers);
    sizes_sort(numbers, count);
    drawing_group group = {.reads_itself = count > 1 || s->vertices[root].reads_itself,
                           .numbers = numbers};
    for (size_t i = 0; i < count; i++) {
        s->vertices[numbers[i]].is_done = true;
        LIST_PUSH(s->job, group.variables, s->variables.items[numbers[i]]);
    }
    LIST_PUSH(s->job, s->groups, group);
}

static void search_from(component_search *s, size_t start) {
    s->vertices[start].caller = SIZE_MAX;
    for (size_t at = start; at != SIZE_MAX;) {
        graph_vertex *v = &s->vertices[at];
        if (!v->arrival) {
            v->arrival = v->earliest = ++s->arrival_count;
            LIST_PUSH(s->job, s->open, at);
        }
        if (v->next_read == v->reads.count) {
            if (v->earliest == v->arrival)
                close_group(s, at);
            at = v->caller;
            continue;
        }
        graph_vertex *read = &s->vertices[v->reads.items[v->next_read]];
        if (!read->arrival) {
            read->caller = at;
            at = v->reads.items[v->next_read];
            continue;
        }
        v->earliest = read->is_done ? v->earliest : MIN(v->earliest, read->earliest);
        v->reads_itself |= read == v;
        v->next_read++;
    }
}

drawing_groups drawing_order(const model_info *info, drawn_list variables, slice_index *index,
                             ast_statements body) {
    component_search s = {info->job, variables,
                          .vertices = JOB_ARRAY(info->job, graph_vertex, variables.count)};
    size_t *successors = JOB_ARRAY(s.job, size_t, info->unit->slot_count + 1); /* By slot. */
    for (size_t i = 0; i < variables.count; i++)
        successors[variables.items[i].variable->slot] = i + 1;
    for (size_t i = 0; i < variables.count; i++) {
        drawing_slice_by(index, &variables.items[i], 1, body);
        ast_variables read = slice_index_needed(index);
        for (size_t k = 0; k < read.count; k++)
            if (successors[read.items[k]->slot])
                LIST_PUSH(s.job, s.vertices[i].reads, successors[read.items[k]->slot] - 1);
    }
    for (size_t i = 0; i < variables.count; i++)
        if (!s.vertices[i].arrival)
            search_from(&s, i);
    return s.groups;
}
