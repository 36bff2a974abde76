#include "runtime/netcdf/dimension_names.h"

#include <string.h>

static bool is_reserved(const char *name) {
    return strcmp(name, "chain") == 0 || strcmp(name, "draw") == 0;
}

const char *dimension_names_variable(job *job, const char *variable) {
    return is_reserved(variable) ? job_format(job, "%s_", variable) : variable;
}

static mc_dimension dimension_of(const shape *shape, int d) {
    return (mc_dimension){shape->names[d], shape->extents[d],
                          .labels = shape->labels[d] ? shape->labels[d]->labels : NULL};
}

static bool are_alike(const mc_dimension *a, const mc_dimension *b) {
    bool is_alike = a->size == b->size && !a->labels == !b->labels;
    for (size_t i = 0; is_alike && a->labels != b->labels && i < a->size; i++)
        is_alike = strcmp(a->labels[i], b->labels[i]) == 0;
    return is_alike;
}

/* Returns what the name means, which is the meaning offered if the name was free. */
static const mc_dimension *take(job *job, dimension_names *names, const char *name,
                                mc_dimension meaning) {
    size_t number = (size_t)labels_add(job, &names->taken, name);
    if (number == names->meanings.count)
        LIST_PUSH(job, names->meanings, meaning);
    return &names->meanings.items[number];
}

void dimension_names_note(job *job, dimension_names *names, const char *variable,
                          const shape *shape) {
    take(job, names, dimension_names_variable(job, variable), (mc_dimension){0});
    for (int d = 0; d < shape->rank; d++)
        if (shape->names[d] && shape->labels[d])
            LIST_PUSH(job, names->labelled, dimension_of(shape, d));
}

const char *dimension_names_late_variable(job *job, dimension_names *names, const char *variable) {
    const char *name = dimension_names_variable(job, variable);
    for (size_t count = names->meanings.count;; name = job_format(job, "%s_values", name)) {
        take(job, names, name, (mc_dimension){0});
        if (names->meanings.count > count)
            return name;
    }
}

static bool try_name(job *job, dimension_names *names, const mc_dimension *dimensions, int d) {
    const mc_dimension *wanted = &dimensions[d];
    for (int earlier = 0; earlier < d; earlier++)
        if (strcmp(dimensions[earlier].name, wanted->name) == 0)
            return false;
    if (is_reserved(wanted->name))
        return false;
    const mc_dimension *meaning = take(job, names, wanted->name, *wanted);
    return meaning->name && are_alike(meaning, wanted);
}

void dimension_names_choose(job *job, dimension_names *names, const char *variable,
                            const shape *shape, mc_dimension *dimensions) {
    for (int d = 0; d < shape->rank; d++) {
        mc_dimension *chosen = &dimensions[d];
        *chosen = dimension_of(shape, d);
        for (size_t i = 0; !chosen->name && i < names->labelled.count; i++)
            if (are_alike(&names->labelled.items[i], chosen))
                chosen->name = names->labelled.items[i].name;
        if (!chosen->name)
            chosen->name = job_format(job, "%s_dim_%d", variable, d);
        const char *stem = chosen->name;
        for (size_t number = 2; !try_name(job, names, dimensions, d); number++)
            chosen->name = job_format(job, "%s_%zu", stem, number);
    }
}
