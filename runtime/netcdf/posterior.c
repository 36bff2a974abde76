#include "runtime/netcdf/posterior.h"

#include <math.h>
#include <string.h>

const char *const posterior_stat_names[STAT_COUNT] = {
    "lp", "acceptance_rate", "step_size", "tree_depth", "n_steps", "diverging", "energy"};

static const char *const nutpie_stat_names[STAT_COUNT] = {
    [STAT_LP] = "logp", [STAT_ACCEPT] = "mean_tree_accept", [STAT_TREE_DEPTH] = "depth"};

typedef struct {
    job *job;
    const char *name;
    mapped_arrays contents;
    LIST(model_variable) variables;
    LIST(drawn_array) arrays;
    size_t column_count;
} posterior_reader;

static void add_dimension(job *job, shape *shape, const mc_dimension *dimension) {
    label_set labels = {dimension->size, dimension->labels};
    shape->extents[shape->rank] = dimension->size;
    shape->names[shape->rank] = dimension->name;
    shape->labels[shape->rank++] = labels.labels ? JOB_KEEP(job, labels) : NULL;
}

drawn_array posterior_describe(job *job, const mapped_array *array) {
    drawn_array made = {.values = array->values};
    size_t stride = mapped_array_size(&array->array), strides[SHAPE_MAX_RANK] = {0};
    if (stride == 0)
        return (drawn_array){.shape = {.rank = 1}};
    for (size_t d = 0; d < array->array.rank; d++) {
        const mc_dimension *dimension = &array->array.dimensions[d];
        stride /= dimension->size;
        if (!made.chain_count && strcmp(dimension->name, "chain") == 0) {
            made.chain_count = dimension->size;
            made.chain_stride = stride;
        } else if (!made.length && strcmp(dimension->name, "draw") == 0) {
            made.length = dimension->size;
            made.draw_stride = stride;
        } else if (made.shape.rank < SHAPE_MAX_RANK) {
            strides[made.shape.rank] = stride;
            add_dimension(job, &made.shape, dimension);
        }
    }
    if (!made.length)
        made.chain_count = 0;
    size_t *offsets = JOB_ARRAY(job, size_t, shape_size(&made.shape)), filled = 1;
    for (int d = 0; d < made.shape.rank; filled *= made.shape.extents[d++])
        for (size_t i = filled; i < filled * made.shape.extents[d]; i++)
            offsets[i] = offsets[i - filled] + strides[d];
    made.offsets = offsets;
    return made;
}

static bool matches_first(const posterior_reader *reader, const drawn_array *array) {
    const drawn_array *first = reader->arrays.count ? reader->arrays.items : array;
    return array->chain_count == first->chain_count && array->length == first->length;
}

/* PyMC's names for unconstrained values end as those of Stan's sampler do. */
static bool is_internal(const char *name) {
    return strlen(name) > 2 && strcmp(name + strlen(name) - 2, "__") == 0;
}

/* Our own export gives a complex variable this first dimension. */
static bool has_complex_parts(const shape *shape) {
    const label_set *set = shape->labels[0];
    return set && strcmp(shape->names[0], "complex_part") == 0 &&
           set->count == complex_parts.count &&
           strcmp(set->labels[0], complex_parts.labels[0]) == 0 &&
           strcmp(set->labels[1], complex_parts.labels[1]) == 0;
}

static void add_variables(posterior_reader *reader, const char *group) {
    job *job = reader->job;
    for (size_t i = 0; i < reader->contents.count; i++) {
        const mc_array *array = &reader->contents.items[i].array;
        if (strcmp(array->group, group) != 0 || is_internal(array->name) ||
            mapped_array_size(array) == 0)
            continue;
        drawn_array drawn = posterior_describe(job, &reader->contents.items[i]);
        if (!drawn.chain_count)
            continue;
        if (!matches_first(reader, &drawn))
            job_fail(job, "%s: error: '%s' and '%s' have different numbers of draws", reader->name,
                     reader->variables.items[0].name, array->name);
        LIST_PUSH(job, reader->arrays, drawn);
        LIST_PUSH(job, reader->variables,
                  (model_variable){.name = array->name,
                                   .shape = drawn.shape,
                                   .is_complex = has_complex_parts(&drawn.shape),
                                   .offset = reader->column_count,
                                   .lower = -INFINITY,
                                   .upper = INFINITY});
        reader->column_count += shape_size(&drawn.shape);
    }
}

/* Has no values if the file lacks it. */
static drawn_array find_stat(const posterior_reader *reader, const char *name,
                             const char *other_name) {
    for (size_t i = 0; i < reader->contents.count; i++) {
        const mc_array *array = &reader->contents.items[i].array;
        if (strcmp(array->group, "sample_stats") != 0 ||
            (strcmp(array->name, name) != 0 && !(other_name && !strcmp(array->name, other_name))))
            continue;
        drawn_array drawn = posterior_describe(reader->job, &reader->contents.items[i]);
        if (!matches_first(reader, &drawn))
            job_fail(reader->job,
                     "%s: error: sample_stats does not have the chains and draws of the posterior; "
                     "select the same ones in both groups",
                     reader->name);
        return drawn;
    }
    return (drawn_array){0};
}

/* A compound step has a value for each of its parts. The greatest tells whether any diverged. */
static double stat_at(const drawn_array *stat, size_t chain, size_t draw) {
    double value = NAN;
    for (size_t i = 0; stat->values && i < shape_size(&stat->shape); i++)
        value = fmax(value, posterior_draw(stat, chain, draw)[stat->offsets[i]]);
    return value;
}

static void fill_rows(const posterior_reader *reader, draws *draws) {
    drawn_array stats[STAT_COUNT];
    for (size_t s = 0; s < STAT_COUNT; s++)
        stats[s] = find_stat(reader, posterior_stat_names[s], nutpie_stat_names[s]);
    drawn_array reached = find_stat(reader, "reached_max_treedepth", "maxdepth_reached");
    bool *hits = JOB_ARRAY(reader->job, bool, draws->chain_count * draws->length);
    draws->depth_hits = hits;
    double *output = JOB_ARRAY(reader->job, double, reader->column_count), row[STAT_COUNT];
    for (size_t c = 0; c < draws->chain_count; c++)
        for (size_t i = 0; i < draws->length; i++) {
            for (size_t s = 0; s < STAT_COUNT; s++)
                row[s] = stat_at(&stats[s], c, i);
            bool is_hit = hits[c * draws->length + i] = stat_at(&reached, c, i) > 0;
            if (is_hit && row[STAT_TREE_DEPTH] > draws->max_depth)
                draws->max_depth = (int)MIN(row[STAT_TREE_DEPTH], INT16_MAX);
            double *next = output;
            for (size_t v = 0; v < reader->arrays.count; v++) {
                const drawn_array *array = &reader->arrays.items[v];
                const double *values = posterior_draw(array, c, i);
                for (size_t k = 0; k < draws->variables[v].column_count; k++)
                    *next++ = values[array->offsets[k]];
            }
            draws_store(draws, c, i, row, output);
        }
}

draws *posterior_read(job *job, const inference_data *data, bool *is_prior, const char **verdict) {
    /* A file saved from one group alone has its variables at the root. */
    static const char *const sources[][2] = {
        {"posterior", "posterior,sample_stats"}, {"prior", "prior"}, {"/", "/"}};
    posterior_reader reader = {.job = job, .name = data->name};
    inference_groups found = {0};
    for (size_t s = 0; reader.variables.count == 0; s++) {
        if (s == COUNT_OF(sources))
            job_fail(job,
                     "%s: error: this is not InferenceData: it has no posterior or prior group "
                     "with variables over the dimensions 'chain' and 'draw'",
                     data->name);
        found = inference_data_select(job, data, sources[s][1]);
        reader.contents = found.arrays;
        add_variables(&reader, sources[s][0]);
        *is_prior = strcmp(sources[s][0], "prior") == 0;
    }
    model described = {.variables = reader.variables.items,
                       .variable_count = reader.variables.count};
    draws *read = draws_new(job, &described, reader.arrays.items[0].chain_count, NULL);
    read->has_model = false;
    for (size_t v = 0; v < read->variable_count; v++)
        read->variables[v].has_flat_prior = false;
    draws_resize(read, reader.arrays.items[0].length);
    fill_rows(&reader, read);
    *verdict = found.verdict ? job_format(job, "%s", found.verdict) : NULL;
    if (found.file)
        job_release(job, found.file);
    return read;
}
