#include "runtime/comparison/likelihoods.h"

#include "base/capacity.h"
#include "base/parallel.h"
#include "base/path.h"
#include "base/text.h"
#include "runtime/netcdf/posterior.h"

#include <math.h>
#include <string.h>

#include <xxhash.h>

/* A block read from a file stays in the cache. */
enum { FILE_BLOCK_VALUES = 1 << 20, TILE_DRAWS = 64 };

/* Tools name and order their outcomes differently, so the hashes of outcomes are added up. */
static uint64_t hash_observed(const double *values, const size_t *offsets, size_t count) {
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        /* Parsers differ in the last digit, and adding zero drops the sign of a zero. */
        float value = (float)values[offsets ? offsets[i] : i] + 0.0F;
        if (!isnan(value))
            hash = XXH3_64bits_withSeed(&value, sizeof value, hash);
    }
    return hash;
}

pointwise likelihoods_among_draws(job *job, const draws *draws, const char *name, size_t threads) {
    for (size_t v = 0; v < draws->variable_count; v++) {
        const draws_variable *variable = &draws->variables[v];
        if (strcmp(variable->name, "log_lik") != 0)
            continue;
        quantity table = {.width = variable->column_count,
                          .draw_count = draws->chain_count * draws->length,
                          .threads = threads,
                          .draws = draws,
                          .row_size = variable->column_count};
        LIST_PUSH(job, table.copies,
                  (quantity_copy){STAT_COUNT + variable->first_column, 0, table.width});
        return (pointwise){.table = JOB_KEEP(job, table), .name = variable->name};
    }
    job_fail(job,
             "%s: error: the draws have no variable log_lik\nCompute each row's log likelihood "
             "under that name in generated quantities.",
             name);
}

static void fill_from_model(job *job, const likelihoods *source, size_t first, size_t count,
                            double *values) {
    const pointwise *table = source->context;
    quantity_fill_columns(job, table->table, first, count, values);
}

static const char *locate_in_model(job *job, const likelihoods *source, size_t unit) {
    const pointwise *table = source->context;
    if (!table->locate)
        return job_format(job, "%s[%zu]", table->name, unit + 1);
    /* The place is that of a cell in the fit's copy, and only the file's name and the row matter.
     */
    const char *place = table->locate(job, table->context, unit),
               *column = strstr(place, ", column ");
    return column ? path_name(job_string(job, place, (size_t)(column - place))) : place;
}

/* It covers the rows that an export puts in observed_data. */
static uint64_t hash_outcome(job *job, const outcome *outcome, const pointwise *table) {
    size_t size = shape_size(&outcome->shape), count = 0;
    if (!outcome_has_empty_rows(outcome, table))
        return hash_observed(outcome->observed, NULL, size);
    size_t *offsets = JOB_ARRAY(job, size_t, size);
    for (size_t i = 0; i < size; i++)
        if (!table->is_empty[i % table->table->width])
            offsets[count++] = i;
    return hash_observed(outcome->observed, offsets, count);
}

likelihoods likelihoods_of_model(job *job, pointwise table, outcome_list outcomes) {
    likelihoods made = {
        .unit_count = table.table->width,
        .is_empty = table.is_empty,
        .transforms = table.transforms,
        .is_of_left_sides = table.is_of_left_sides,
        .block = MAX((size_t)capacity_of_container() / table.table->draw_count, 1),
        .fill = fill_from_model,
        .locate = locate_in_model,
        .context = JOB_KEEP(job, table),
    };
    for (const outcome *o = outcomes.items; o && o < outcomes.items + outcomes.count; o++)
        if (o->observed)
            made.observed_hash += hash_outcome(job, o, &table);
    made.fingerprint = made.observed_hash ? table.fingerprint : 0;
    return made;
}

/* Variables over the same dimensions belong to the same rows, and are added. */
typedef struct {
    const char *name;
    drawn_array array;
    size_t first_unit, unit_count;
} part;

typedef struct {
    LIST(part) parts;
    size_t chain_count, length;
    size_t threads;
} stored_likelihoods;

typedef struct {
    const stored_likelihoods *stored;
    size_t first, count;
    double *values;
} likelihood_task;

static void fill_tile(void *context, size_t index, size_t worker) {
    (void)worker;
    const likelihood_task *task = context;
    const stored_likelihoods *stored = task->stored;
    size_t length = stored->length, total = stored->chain_count * length;
    size_t start = index * TILE_DRAWS, size = MIN(TILE_DRAWS, total - start), filled = 0;
    for (const part *p = stored->parts.items; p < stored->parts.items + stored->parts.count; p++) {
        const double *rows[TILE_DRAWS];
        for (size_t i = 0; i < size; i++)
            rows[i] = posterior_draw(&p->array, (start + i) / length, (start + i) % length);
        size_t end = MIN(task->first + task->count, p->first_unit + p->unit_count);
        for (size_t unit = MAX(task->first, p->first_unit); unit < end; unit++) {
            double *to = task->values + (unit - task->first) * total + start;
            size_t offset = p->array.offsets[unit - p->first_unit];
            for (size_t i = 0; i < size; i++)
                to[i] = unit < filled ? to[i] + rows[i][offset] : rows[i][offset];
        }
        filled = MAX(filled, end);
    }
}

static void fill_from_arrays(job *job, const likelihoods *source, size_t first, size_t count,
                             double *values) {
    (void)job;
    const stored_likelihoods *stored = source->context;
    size_t total = stored->chain_count * stored->length;
    parallel_run((total + TILE_DRAWS - 1) / TILE_DRAWS, stored->threads, fill_tile,
                 &(likelihood_task){stored, first, count, values});
}

static const char *locate_in_arrays(job *job, const likelihoods *source, size_t unit) {
    const part *p = ((const stored_likelihoods *)source->context)->parts.items;
    while (unit >= p->first_unit + p->unit_count)
        p++;
    const shape *shape = &p->array.shape;
    text place = {0};
    text_append(job, &place, "%s", p->name);
    size_t rest = unit - p->first_unit;
    for (int d = 0; d < shape->rank; rest /= shape->extents[d++]) {
        size_t index = rest % shape->extents[d];
        text_append(job, &place, "%s%s%s", d ? ", " : "[",
                    shape->labels[d] ? shape->labels[d]->labels[index]
                                     : job_format(job, "%zu", index + 1),
                    d + 1 == shape->rank ? "]" : "");
    }
    return place.characters;
}

static bool share_rows(const shape *a, const shape *b) {
    bool is_same = a->rank == b->rank && a->rank > 0;
    for (int d = 0; is_same && d < a->rank; d++)
        is_same = a->extents[d] == b->extents[d] && strcmp(a->names[d], b->names[d]) == 0;
    return is_same;
}

static void add_part(job *job, likelihoods *made, const char *source, const mapped_array *array) {
    stored_likelihoods *stored = made->context;
    part added = {array->array.name, posterior_describe(job, array), made->unit_count, 0};
    added.unit_count = shape_size(&added.array.shape);
    if (stored->parts.count == 0 && added.array.length < stored->length) {
        stored->length = added.array.length;
        made->thinned_count = stored->chain_count * stored->length;
    }
    if (added.array.chain_count != stored->chain_count || added.array.length != stored->length)
        job_fail(
            job,
            "%s: error: the log likelihood '%s' does not have the posterior's chains and draws",
            source, added.name);
    for (size_t i = 0; i < stored->parts.count; i++)
        if (share_rows(&stored->parts.items[i].array.shape, &added.array.shape))
            added.first_unit = stored->parts.items[i].first_unit;
    made->unit_count = MAX(made->unit_count, added.first_unit + added.unit_count);
    LIST_PUSH(job, stored->parts, added);
}

likelihoods likelihoods_of_inference_data(job *job, const inference_data *data, const draws *draws,
                                          name_list outcomes, size_t threads) {
    likelihoods made = {
        .block = MAX(FILE_BLOCK_VALUES / (draws->chain_count * draws->length), threads),
        .fill = fill_from_arrays,
        .locate = locate_in_arrays,
        .context = JOB_KEEP(job, (stored_likelihoods){.chain_count = draws->chain_count,
                                                      .length = draws->length,
                                                      .threads = threads}),
    };
    mapped_arrays contents =
        inference_data_select(job, data, "log_likelihood,observed_data").arrays;
    name_list found = {0};
    for (size_t i = 0; i < contents.count; i++) {
        const mapped_array *array = &contents.items[i];
        if (outcomes.count && !text_is_among(array->array.name, outcomes))
            continue;
        if (strcmp(array->array.group, "log_likelihood") == 0) {
            LIST_PUSH(job, found, array->array.name);
            add_part(job, &made, data->name, array);
            continue;
        }
        drawn_array observed = posterior_describe(job, array);
        made.observed_hash +=
            hash_observed(observed.values, observed.offsets, shape_size(&observed.shape));
    }
    for (size_t i = 0; i < outcomes.count; i++)
        if (!text_is_among(outcomes.items[i], found))
            job_fail(job,
                     "%s: error: --outcome names '%s', which is not in the log_likelihood group",
                     data->name, outcomes.items[i]);
    if (made.unit_count == 0)
        job_fail(job,
                 "%s: error: there is no log_likelihood group\nIn PyMC, call "
                 "pm.compute_log_likelihood(idata) after sampling.",
                 data->name);
    if (made.thinned_count)
        job_warn(job, "%s: note: the log likelihood has only %zu of the %zu draws", data->name,
                 made.thinned_count, draws->chain_count * draws->length);
    return made;
}
