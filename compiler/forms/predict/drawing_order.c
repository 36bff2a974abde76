/* The groups are the strongly connected components of the graph in which each variable points to
 * those that drawing it reads. Each comes after all that it reaches, which is the order in which
 * they must be drawn. */
#include "base/components.h"
#include "compiler/forms/predict/drawing.h"

static uint32_t variable_read(const void *reads, size_t number) {
    return ((const uint32_t *)reads)[number];
}

static directed_graph find_reads(const model_info *info, drawn_list variables, slice_index *index,
                                 ast_statements body) {
    job *job = info->job;
    /* By slot, one more than its place among the variables, or zero. */
    uint32_t *places = JOB_ARRAY(job, uint32_t, info->unit->slot_count + 1);
    for (uint32_t i = 0; i < variables.count; i++)
        places[variables.items[i].variable->slot] = i + 1;
    size_t *starts = JOB_ARRAY(job, size_t, variables.count + 1);
    LIST(uint32_t) reads = {0};
    for (size_t i = 0; i < variables.count; i++) {
        drawing_slice_by(index, &variables.items[i], 1, body);
        ast_variables read = slice_index_needed(index);
        for (size_t k = 0; k < read.count; k++)
            if (places[read.items[k]->slot])
                LIST_PUSH(job, reads, places[read.items[k]->slot] - 1);
        starts[i + 1] = reads.count;
    }
    return (directed_graph){variables.count, starts, reads.items, variable_read};
}

drawing_groups drawing_order(const model_info *info, drawn_list variables, slice_index *index,
                             ast_statements body) {
    job *job = info->job;
    directed_graph reads = find_reads(info, variables, index, body);
    graph_components found = components_find(job, &reads);
    drawing_groups groups = {JOB_ARRAY(job, drawing_group, found.count), found.count, found.count};
    for (size_t i = 0; i < variables.count; i++) {
        drawing_group *group = &groups.items[found.of_vertex[i] - 1];
        LIST_PUSH(job, group->variables, variables.items[i]);
        LIST_PUSH(job, group->places, i);
        for (size_t k = reads.starts[i]; k < reads.starts[i + 1]; k++)
            group->reads_itself |=
                found.of_vertex[variable_read(reads.arcs, k)] == found.of_vertex[i];
    }
    return groups;
}
