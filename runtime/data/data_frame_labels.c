/* An array of numbers in memory may have labels for its places, as a frame has for its columns and
 * a series for its rows. They put its values in the order that the model expects. */
#include "runtime/data/binding.h"
#include "runtime/data/data_frame.h"

#include <string.h>

/* Those of the last dimension come last, and those of a matrix's rows may precede them. */
static label_set labels_along(const data_frame_array *array, int dimension) {
    const size_t *extents = array->shape.extents;
    int rank = array->shape.rank;
    label_set all = array->labels;
    size_t last = extents[rank - 1], first = rank == 2 && all.count > last ? extents[0] : 0;
    if (rank > 2 || all.count != first + last)
        return (label_set){0};
    return dimension == rank - 1 ? (label_set){last, all.labels + first}
                                 : (label_set){first, all.labels};
}

/* Keeps the places listed, in that order, along one of at most two dimensions. */
static void select_places(job *job, const data_request *request, data_value *value, int dimension,
                          const int64_t *places, size_t count) {
    shape old = value->shape;
    bool is_slowest = old.rank == 1 || (dimension == 1) == request->is_matrix;
    size_t others = old.rank == 1 ? 1 : old.extents[1 - dimension];
    int64_t *chosen = JOB_BLOCK(job, int64_t, count * others + 1);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0, from = (size_t)places[i]; j < others; j++)
            chosen[is_slowest ? i * others + j : j * count + i] =
                value->integers[is_slowest ? from * others + j : j * old.extents[dimension] + from];
    job_block_free(job, value->integers);
    value->integers = chosen;
    value->shape.extents[dimension] = count;
}

static void choose_columns(job *job, const data_binding *matrix, label_set given,
                           label_set wanted) {
    const header names =
        header_indexed(job, (header){.names = (const char **)given.labels, .count = given.count});
    LIST(int64_t) places = {0};
    label_dictionary taken = {0};
    for (size_t i = 0; i < wanted.count; i++) {
        header_match best = header_best_match(&names, wanted.labels[i]);
        size_t matches = 0;
        for (size_t c = 0; best && header_next_match(&names, wanted.labels[i], best, &c); c++) {
            matches++;
            if ((size_t)labels_add(job, &taken, given.labels[c]) == places.count)
                LIST_PUSH(job, places, (int64_t)c);
        }
        if (matches == 0 || (matches > 1 && !header_is_pattern(wanted.labels[i])))
            job_fail(job, "%s: error: '%s' has %s column %s\nIts columns are %s.",
                     matrix->document->name, matrix->request.name, matches ? "more than one" : "no",
                     cell_quoted(job, wanted.labels[i]), labels_list(job, given));
    }
    select_places(job, &matrix->request, matrix->value, 1, places.items, places.count);
    label_set chosen = {taken.labels.count, taken.labels.items};
    matrix->value->shape.labels[1] = job_copy(job, &chosen, 1, sizeof chosen);
}

/* Returns whether the labels are the levels of a factor, whose order the values then take. */
static bool follow_levels(const binder *binder, const data_binding *array, int dimension,
                          label_set given) {
    label_dictionary places = {0};
    for (size_t i = 0; i < given.count; i++)
        labels_add(binder->job, &places, given.labels[i]);
    const int64_t *order = NULL;
    for (const data_binding *each = binder->bindings; each < binder->bindings + binder->count;
         each++) {
        if (!each->levels || given.count == 0 || each->levels->labels.count != given.count)
            continue;
        const int64_t *found = labels_translate(binder->job, each->levels, &places);
        size_t matched = 0;
        while (matched < given.count && found[matched] >= 0)
            matched++;
        if (matched < given.count)
            continue;
        if (order && memcmp(order, found, given.count * sizeof *found) != 0)
            span_fail(binder->job, array->request.where,
                      "'%s' is labelled by the levels of two factors that order them differently\n"
                      "Give it with no labels, in the order that you mean.",
                      array->request.name);
        order = found;
    }
    if (order)
        select_places(binder->job, &array->request, array->value, dimension, order, given.count);
    return order != NULL;
}

void binder_follow_labels(const binder *binder, const data_binding *binding) {
    const data_request *request = &binding->request;
    if (!binding->document->frame || request->rank == 0 || !shape_size(&binding->value->shape))
        return;
    const data_frame_array *array =
        data_frame_find_array(binder->job, binding->document->frame, request);
    bool is_declared = request->kind == DATA_DECLARED;
    if (is_declared)
        follow_levels(binder, binding, 0, labels_along(array, 0));
    label_set columns = request->rank == 2 ? labels_along(array, 1) : (label_set){0};
    label_set wanted = is_declared ? request->fitted_columns : binding_headers(binding);
    if (columns.count == 0 || (is_declared && follow_levels(binder, binding, 1, columns)))
        return;
    if (wanted.count)
        choose_columns(binder->job, binding, columns, wanted);
    else
        binding->value->shape.labels[1] = job_copy(binder->job, &columns, 1, sizeof columns);
}
