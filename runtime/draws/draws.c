#include "runtime/draws/draws.h"

#include "base/platform/platform.h"
#include "base/text.h"
#include "base/vector.h"
#include "runtime/data/labels.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const draws_stat_names[STAT_COUNT] = {
    "lp__", "accept_stat__", "stepsize__", "treedepth__", "n_leapfrog__", "divergent__", "energy__",
};

static bool is_held(const model *model, const bool *is_saved, size_t index) {
    return !is_saved || is_saved[index] || model->variables[index].role == ROLE_PARAMETER;
}

/* Writes an element as Stan CSV names it, "m.1.2", or as its label, "m[Aitkin, 2]". */
static const char *name_element(job *job, const model_variable *variable, size_t element,
                                bool is_label, text *scratch) {
    const shape *shape = &variable->shape;
    const char *rest = variable->index_places ? variable->index_places : variable->name;
    scratch->length = 0;
    const char *part = complex_parts.labels[element % complex_parts.count];
    element /= variable->is_complex ? complex_parts.count : 1;
    for (int d = variable->is_complex; d < shape->rank; d++) {
        size_t index = element % shape->extents[d];
        size_t length = variable->index_places ? strcspn(rest, ".") : strlen(rest);
        element /= shape->extents[d];
        text_append(job, scratch, "%.*s%s", (int)length, rest,
                    !is_label ? "."
                    : length  ? "["
                              : ", ");
        rest += length + (rest[length] == '.');
        const char *after = is_label && (d + 1 == shape->rank || *rest == ':') ? "]" : "";
        if (is_label && shape->labels[d])
            text_append(job, scratch, "%s%s", shape->labels[d]->labels[index], after);
        else
            text_append(job, scratch, "%zu%s", index + 1, after);
    }
    const char *indexed = scratch->length ? scratch->characters : "";
    if (!variable->is_complex)
        return job_format(job, "%s%s", indexed, rest);
    if (is_label && !*rest)
        return job_format(job, "%.*s, %s]", (int)scratch->length - 1, indexed, part);
    return job_format(job, is_label ? "%s%s[%s]" : "%s%s.%s", indexed, rest, part);
}

/* A parameter's prior is flat when no term distributes it and no opaque term can stand in for one.
 * held_index maps the model's variables to those of the draws. */
static void describe_priors(draws *draws, const model *model, const size_t *held_index) {
    label_dictionary names = {0};
    for (size_t v = 0; v < draws->variable_count; v++)
        labels_add(draws->job, &names, draws->variables[v].name);
    for (size_t t = 0; t < model->term_count; t++) {
        const model_term *term = &model->terms[t];
        int64_t subject = term->variable ? labels_find(&names, term->variable) : -1;
        if (subject >= 0)
            draws->variables[subject].has_flat_prior = false;
        for (size_t d = 0; d < term->dependency_count; d++) {
            size_t read = held_index[term->dependencies[d]];
            if (subject >= 0)
                LIST_PUSH(draws->job, draws->variables[subject].parents, read);
            else if (!term->is_observed)
                draws->variables[read].has_flat_prior = false;
        }
    }
}

static void add_variables(draws *draws, const model *model, const bool *is_saved) {
    job *job = draws->job;
    size_t *held_index = JOB_ARRAY(job, size_t, model->variable_count);
    for (size_t v = 0; v < model->variable_count; v++)
        if (is_held(model, is_saved, v)) {
            held_index[v] = draws->variable_count++;
            draws->column_count += shape_size(&model->variables[v].shape);
        }
    draws->variables = JOB_ARRAY(job, draws_variable, draws->variable_count);
    draws->columns = JOB_ARRAY(job, draws_column, draws->column_count);

    text scratch = {0};
    size_t column = 0;
    for (size_t v = 0; v < model->variable_count; v++) {
        if (!is_held(model, is_saved, v))
            continue;
        const model_variable *declared = &model->variables[v];
        draws_variable *variable = &draws->variables[held_index[v]];
        *variable = (draws_variable){
            .name = job_format(job, "%s", declared->name),
            .role = declared->role,
            .first_column = column,
            .column_count = shape_size(&declared->shape),
            .shape = declared->shape,
            .output_offset = declared->offset,
            .is_saved = !is_saved || is_saved[v],
            .is_discrete = declared->is_integer && declared->role == ROLE_PARAMETER,
            .lower = declared->is_integer ? -INFINITY : declared->lower,
            .upper = declared->is_integer ? INFINITY : declared->upper,
            .has_flat_prior = declared->role == ROLE_PARAMETER,
        };
        for (size_t element = 0; element < variable->column_count; element++, column++) {
            draws->columns[column] = (draws_column){
                .name = name_element(job, declared, element, false, &scratch),
                .label = name_element(job, declared, element, true, &scratch),
                .variable = held_index[v],
            };
        }
    }
    describe_priors(draws, model, held_index);
}

draws *draws_new(job *job, const model *model, size_t chain_count, const bool *is_saved) {
    draws *made = JOB_NEW(job, draws);
    *made = (draws){
        .job = job, .chain_count = chain_count, .dimension = model->dimension, .has_model = true};
    made->chains = JOB_ARRAY(job, draws_chain, chain_count);
    for (size_t c = 0; c < chain_count; c++)
        made->chains[c].inverse_metric = JOB_ARRAY(job, double, model->dimension);
    add_variables(made, model, is_saved);
    return made;
}

static void transfer_variable(archive *archive, draws *draws, size_t index, size_t first) {
    draws_variable *variable = &draws->variables[index];
    variable->name = archive_name(archive, variable->name);
    variable->first_column = first;
    ARCHIVE_COUNT(archive, variable->column_count, draws->column_count - first);
    ARCHIVE_COUNT(archive, variable->role, ROLE_GENERATED);
    archive_flag(archive, &variable->is_saved);
    archive_flag(archive, &variable->is_discrete);
    archive_real(archive, &variable->lower);
    archive_real(archive, &variable->upper);
    for (size_t k = first; k < first + variable->column_count; k++) {
        draws_column *column = &draws->columns[k];
        column->name = archive_name(archive, column->name);
        column->label = archive_name(archive, column->label);
        column->variable = index;
    }
}

void draws_transfer_columns(archive *archive, draws *draws) {
    job *job = archive->job;
    draws->chain_count = archive_length(archive, draws->chain_count, 2);
    draws->variable_count = archive_length(archive, draws->variable_count, 7);
    draws->column_count = archive_length(archive, draws->column_count, 2);
    draws->dimension = archive_length(archive, draws->dimension, 1);
    ARCHIVE_COUNT(archive, draws->max_depth, INT16_MAX);
    if (archive->is_loading) {
        draws->job = job;
        draws->chains = JOB_ARRAY(job, draws_chain, draws->chain_count);
        draws->variables = JOB_ARRAY(job, draws_variable, draws->variable_count);
        draws->columns = JOB_ARRAY(job, draws_column, draws->column_count);
    }
    size_t first = 0;
    for (size_t v = 0; v < draws->variable_count; first += draws->variables[v++].column_count)
        transfer_variable(archive, draws, v, first);
    archive_require(archive, first == draws->column_count && draws->chain_count > 0);
}

/* The sign of a NaN may depend on the engine, and the rows are hashed as bytes. */
VECTORISED static void copy_with_plain_nans(double *restrict to, const double *restrict from,
                                            size_t count) {
    size_t k = 0;
    for (; k + VECTOR_LANES <= count; k += VECTOR_LANES)
        for (size_t lane = 0; lane < VECTOR_LANES; lane++)
            to[k + lane] = isnan(from[k + lane]) ? NAN : from[k + lane];
    for (; k < count; k++)
        to[k] = isnan(from[k]) ? NAN : from[k];
}

void draws_store(draws *draws, size_t chain, size_t index, const double stats[STAT_COUNT],
                 const double *output) {
    double *row = draws_place_row(draws, chain, index);
    memcpy(row, stats, STAT_COUNT * sizeof *row);
    for (size_t v = 0; v < draws->variable_count; v++) {
        const draws_variable *variable = &draws->variables[v];
        copy_with_plain_nans(row + STAT_COUNT + variable->first_column,
                             output + variable->output_offset, variable->column_count);
    }
}

/* Orders the columns of one tuple as Stan does: by the element of the array around it, with the
 * first index varying fastest, then by the part, and so on inwards. */
static int compare_tuple_fields(const void *first, const void *second, void *columns) {
    const draws_column *all = columns;
    char *a = strpbrk(all[*(const size_t *)first - STAT_COUNT].name, ".:");
    char *b = strpbrk(all[*(const size_t *)second - STAT_COUNT].name, ".:");
    int order = 0;
    while (*a && *a == *b && (*a == '.' || (*a == ':' && order == 0))) {
        bool is_part = *a == ':';
        long in_a = strtol(a + 1, &a, 10), in_b = strtol(b + 1, &b, 10);
        if (in_a != in_b)
            order = in_a < in_b ? -1 : 1;
        if (is_part && order != 0)
            break;
    }
    /* What is left are the parts of one complex number, which keep their order. */
    return order ? order : *(const size_t *)first < *(const size_t *)second ? -1 : 1;
}

static bool share_a_tuple(const draws *draws, size_t first, size_t second) {
    const char *a = draws->columns[first - STAT_COUNT].name;
    const char *b = draws->columns[second - STAT_COUNT].name;
    return strchr(a, ':') && strncmp(a, b, strcspn(a, ".:") + 1) == 0;
}

const size_t *draws_saved_fields(job *job, const draws *draws, size_t *count) {
    size_t *fields = JOB_ARRAY(job, size_t, draws_width(draws));
    *count = 0;
    for (size_t f = 0; f < draws_width(draws); f++)
        if (f < STAT_COUNT || draws->variables[draws->columns[f - STAT_COUNT].variable].is_saved)
            fields[(*count)++] = f;
    for (size_t begin = STAT_COUNT, end = begin + 1; begin < *count; begin = end++) {
        while (end < *count && share_a_tuple(draws, fields[begin], fields[end]))
            end++;
        platform_sort(fields + begin, end - begin, sizeof *fields, compare_tuple_fields,
                      draws->columns);
    }
    return fields;
}

void draws_read_row(const draws *draws, size_t chain, size_t index, double *row) {
    draws_read(draws, chain, (draws_range){index, 1}, (draws_range){0, draws_width(draws)}, row);
}

double draws_value(const draws *draws, size_t chain, size_t index, size_t field) {
    double value;
    draws_read(draws, chain, (draws_range){index, 1}, (draws_range){field, 1}, &value);
    return value;
}
