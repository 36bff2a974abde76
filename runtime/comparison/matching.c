#include "runtime/comparison/matching.h"

#include "base/number.h"
#include "runtime/data/labels.h"

#include <math.h>
#include <string.h>

typedef struct {
    size_t size, stride;
    const label_set *labels;
    const char *name;
} array_axis;

/* pandas turns the label "01" or "1.0" into the number 1, and "true" into True. */
static const char *plain_label(job *job, const char *label) {
    const char *end = label + strlen(label);
    double value = NAN;
    if (strcasecmp(label, "true") == 0 || strcasecmp(label, "false") == 0)
        return strlen(label) == strlen("true") ? "true" : "false";
    if (!*label || number_read(label, end, &value) != end)
        return label;
    return job_format(job, "%.17g", value);
}

/* An axis without labels has the numbers from origin. Returns how many places have a match, which
 * is none if a label is repeated. */
static size_t match_labels(job *job, const array_axis axes[2], size_t origin, bool is_loose,
                           size_t *places) {
    label_dictionary known[2] = {0};
    for (size_t side = 0; side < 2; side++) {
        const label_set *set = axes[side].labels;
        for (size_t i = 0; i < axes[side].size; i++) {
            const char *label = set ? set->labels[i] : job_format(job, "%zu", origin + i);
            if (labels_add(job, &known[side], is_loose ? plain_label(job, label) : label) !=
                (int64_t)i)
                return 0;
        }
    }
    size_t matched = 0;
    for (size_t i = 0; i < axes[0].size; i++) {
        int64_t place = labels_find(&known[1], known[0].labels.items[i]);
        places[i] = place < 0 ? MATCHING_NONE : (size_t)place;
        matched += place >= 0;
    }
    return matched;
}

static bool have_equal_labels(const array_axis axes[2]) {
    for (size_t i = 0; i < axes[0].size; i++)
        if (strcmp(axes[0].labels->labels[i], axes[1].labels->labels[i]) != 0)
            return false;
    return true;
}

static const size_t *match_axis(job *job, const array_axis axes[2]) {
    size_t size = axes[0].size, *places = JOB_ARRAY(job, size_t, size);
    bool is_positional = size == axes[1].size;
    if (axes[0].labels && axes[1].labels) {
        is_positional = is_positional && have_equal_labels(axes);
        if (!is_positional &&
            (match_labels(job, axes, 0, true, places) || match_labels(job, axes, 0, false, places)))
            return places;
    } else if (axes[0].labels || axes[1].labels) {
        /* Labels that are the other side's own numbers may still be in another order. */
        for (size_t origin = 0; origin <= 1; origin++)
            if (match_labels(job, axes, origin, true, places) == axes[!axes[0].labels].size)
                return places;
    }
    for (size_t i = 0; i < size; i++)
        places[i] = is_positional ? i : MATCHING_NONE;
    return places;
}

/* Leaves out dimensions of one element unless told to keep them, as one tool may and another not.
 */
static size_t list_axes(const shape *shape, bool keeps_all, array_axis *axes) {
    size_t count = 0, stride = 1;
    for (int d = 0; d < shape->rank; stride *= shape->extents[d++])
        if (keeps_all || shape->extents[d] != 1)
            axes[count++] =
                (array_axis){shape->extents[d], stride, shape->labels[d], shape->names[d]};
    return count;
}

/* Brings the second's axes into the first's order, as far as their names show it. */
static void align_axes(const array_axis *first, array_axis *second, size_t count) {
    for (size_t d = 0; d < count; d++)
        for (size_t other = 0; first[d].name && other < count; other++) {
            bool is_settled = second[d].name && strcmp(second[d].name, first[d].name) == 0;
            const char *name = second[other].name;
            if (is_settled || !name || strcmp(name, first[d].name) != 0 ||
                (first[other].name && strcmp(name, first[other].name) == 0))
                continue;
            array_axis moved = second[d];
            second[d] = second[other];
            second[other] = moved;
        }
}

/* For each element of the first shape, its place in the second, or MATCHING_NONE. */
static const size_t *matching_elements(job *job, const shape *first, const shape *second) {
    array_axis own[SHAPE_MAX_RANK] = {0}, other[SHAPE_MAX_RANK] = {0};
    size_t rank = list_axes(first, first->rank == second->rank, own), size = shape_size(first);
    bool is_alike = rank == list_axes(second, first->rank == second->rank, other);
    size_t *elements = JOB_ARRAY(job, size_t, size);
    for (size_t i = 0; !is_alike && i < size; i++)
        elements[i] = MATCHING_NONE;
    align_axes(own, other, rank);
    for (size_t d = 0; is_alike && d < rank; d++) {
        const size_t *places = match_axis(job, (array_axis[]){own[d], other[d]});
        for (size_t i = 0; i < size; i++) {
            size_t place = places[i / own[d].stride % own[d].size];
            bool is_lost = place == MATCHING_NONE || elements[i] == MATCHING_NONE;
            elements[i] = is_lost ? MATCHING_NONE : elements[i] + place * other[d].stride;
        }
    }
    return elements;
}

static name_list list_unmatched(job *job, const draws *draws, const bool *is_matched) {
    name_list names = {0};
    for (size_t v = 0; v < draws->variable_count; v++) {
        const draws_variable *variable = &draws->variables[v];
        size_t first = variable->first_column, before = names.count;
        for (size_t k = first; variable->is_saved && k < first + variable->column_count; k++)
            if (!is_matched[k])
                LIST_PUSH(job, names, draws->columns[k].label);
        if (names.count > before && names.count - before == variable->column_count) {
            names.count = before;
            LIST_PUSH(job, names, variable->name);
        }
    }
    return names;
}

matching matching_find(job *job, const draws *first, const draws *second) {
    label_dictionary names = {0};
    const draws_variable **named = JOB_ARRAY(job, const draws_variable *, second->variable_count);
    for (size_t v = 0; v < second->variable_count; v++)
        if (second->variables[v].is_saved)
            named[labels_add(job, &names, second->variables[v].name)] = &second->variables[v];
    matching found = {0};
    bool *is_matched[2] = {JOB_ARRAY(job, bool, first->column_count),
                           JOB_ARRAY(job, bool, second->column_count)};
    for (size_t v = 0; v < first->variable_count; v++) {
        const draws_variable *own = &first->variables[v];
        int64_t place = own->is_saved ? labels_find(&names, own->name) : -1;
        if (place < 0)
            continue;
        const size_t *elements = matching_elements(job, &own->shape, &named[place]->shape);
        for (size_t i = 0; i < own->column_count; i++) {
            if (elements[i] == MATCHING_NONE)
                continue;
            column_pair pair = {{own->first_column + i, named[place]->first_column + elements[i]}};
            is_matched[0][pair.columns[0]] = is_matched[1][pair.columns[1]] = true;
            LIST_PUSH(job, found.pairs, pair);
        }
    }
    found.unmatched[0] = list_unmatched(job, first, is_matched[0]);
    found.unmatched[1] = list_unmatched(job, second, is_matched[1]);
    return found;
}
