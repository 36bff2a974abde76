#include "runtime/fit/dimensions.h"

#include <stdlib.h>
#include <string.h>

void dimensions_record(job *job, const draws *draws, json_object *record) {
    json_object *all = document_put_object(job, record, "dimensions");
    for (size_t v = 0; v < draws->variable_count; v++) {
        const draws_variable *variable = &draws->variables[v];
        const shape *shape = &variable->shape;
        bool has_labels = false;
        for (int d = 0; d < shape->rank; d++)
            has_labels |= shape->labels[d] != NULL;
        if (!variable->is_saved || !has_labels)
            continue;
        json_object *list = document_put_array(job, all, variable->name);
        for (int d = 0; d < shape->rank; d++) {
            json_object *entry = document_put_object(job, list, NULL);
            const label_set *set = shape->labels[d];
            document_put_string(job, entry, "name", shape->names[d]);
            if (set)
                document_put_strings(job, entry, "labels", set->labels, set->count);
        }
    }
}

/* Takes the indices that follow the variable's name in a column's name for the extents. */
static shape indices_of(const draws *draws, const draws_variable *variable, size_t element) {
    shape indices = {0};
    char *rest =
        (char *)draws->columns[variable->first_column + element].name + strlen(variable->name);
    const char *last = strrchr(rest, '.');
    size_t part = text_place(last ? last + 1 : "", complex_parts.labels, complex_parts.count);
    if (part < complex_parts.count) {
        indices = (shape){.rank = 1, .extents = {part + 1}, .labels = {&complex_parts}};
    }
    while (*rest == '.' && !(rest == last && indices.labels[0]) && indices.rank < SHAPE_MAX_RANK)
        indices.extents[indices.rank++] = strtoul(rest + 1, &rest, 10);
    return indices;
}

static bool is_in_stan_order(const draws *draws, const draws_variable *variable,
                             const shape *whole) {
    double size = 1;
    for (int d = 0; d < whole->rank; d++)
        size *= (double)whole->extents[d];
    bool is_right = size == (double)variable->column_count &&
                    (!whole->labels[0] || whole->extents[0] == complex_parts.count);
    for (size_t element = 0; is_right && element < variable->column_count; element++) {
        shape indices = indices_of(draws, variable, element);
        size_t rest = element;
        for (int d = 0; d < whole->rank; rest /= whole->extents[d++])
            is_right &= indices.extents[d] == rest % whole->extents[d] + 1;
    }
    return is_right;
}

/* Columns that someone has reordered or thinned out make a vector, labelled with their indices. */
static shape as_listed(job *job, const draws *draws, const draws_variable *variable) {
    const char **labels = JOB_ARRAY(job, const char *, variable->column_count);
    for (size_t i = 0; i < variable->column_count; i++) {
        const char *rest = draws->columns[variable->first_column + i].name + strlen(variable->name);
        labels[i] = rest + (*rest == '.');
    }
    label_set set = {variable->column_count, labels};
    return (shape){
        .rank = 1, .extents = {set.count}, .labels = {job_copy(job, &set, 1, sizeof set)}};
}

static void restore_labels(job *job, shape *shape, json_object *list) {
    for (int d = 0; document_length(list) == (size_t)shape->rank && d < shape->rank; d++) {
        json_object *entry = json_object_array_get_idx(list, (size_t)d);
        json_object *listed = document_member(entry, "labels");
        const char *name = document_string(document_member(entry, "name"));
        if (document_length(listed) != shape->extents[d])
            continue;
        const char **labels = JOB_ARRAY(job, const char *, shape->extents[d]);
        for (size_t i = 0; i < shape->extents[d]; i++)
            labels[i] = document_string(json_object_array_get_idx(listed, i));
        shape->labels[d] =
            job_copy(job, &(label_set){shape->extents[d], labels}, 1, sizeof(label_set));
        shape->names[d] = *name ? name : NULL;
    }
}

void dimensions_restore(job *job, draws *draws, json_object *record) {
    json_object *all = document_member(record, "dimensions");
    for (size_t v = 0; v < draws->variable_count; v++) {
        draws_variable *variable = &draws->variables[v];
        variable->shape = indices_of(draws, variable, variable->column_count - 1);
        if (is_in_stan_order(draws, variable, &variable->shape))
            restore_labels(job, &variable->shape, document_member(all, variable->name));
        else
            variable->shape = as_listed(job, draws, variable);
    }
}
