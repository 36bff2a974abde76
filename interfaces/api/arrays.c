#include "interfaces/api/arrays.h"

#include "base/capacity.h"
#include "compiler/check/names.h"
#include "interfaces/api/result.h"
#include "runtime/comparison/likelihoods.h"
#include "runtime/netcdf/dimension_names.h"
#include "runtime/netcdf/posterior.h"
#include "runtime/predict/thinning.h"

#include <math.h>
#include <string.h>

typedef enum {
    FROM_DRAWS,
    FROM_DEPTH_LIMIT,
    FROM_DATA,
    FROM_LOG_PRIOR,
    FROM_LIKELIHOOD,
    FROM_PREDICTIONS
} array_origin;

/* The dimensions come first, so that a pointer to them also points to this structure. */
typedef struct {
    mc_dimension dimensions[ARRAY_FILE_MAX_RANK];
    array_origin origin;
    shape shape;
    size_t first;         /* The field of the draws, or the column of the predictions. */
    const double *values; /* Of data, or of a log prior. */
    const size_t *rows;   /* NULL, or the only rows that it has, out of so many. */
    size_t all_rows;
    thinning draws; /* Zero until it is added, if it has them all. */
} array_source;

typedef struct {
    job *job;
    mc_fit *fit;
    fit_arrays arrays;
    outcome_list outcomes;
    dimension_names names;
    pointwise likelihood; /* Zero unless it is among the arrays. */
    const char *rows;     /* As for --rows. */
    thinning row_draws;   /* Zero until it is chosen. */
} array_listing;

static size_t draw_count(const mc_fit *fit) {
    return fit->fit.draws->chain_count * fit->fit.draws->length;
}

/* All the groups with a value for each row have the same draws, so that ArviZ can pair them. */
static thinning draws_for_rows(array_listing *list, size_t width) {
    const draws *draws = list->fit->fit.draws;
    if (!list->row_draws.step)
        list->row_draws = thinning_choose(
            list->job, list->rows, MAX(width, thinning_width(list->outcomes)), draws->chain_count,
            draws->length, "the groups with a value for each row have");
    return list->row_draws;
}

static void add_array(array_listing *list, const char *group, const char *name, mc_value_type type,
                      array_source source) {
    job *job = list->job;
    const draws *draws = list->fit->fit.draws;
    if (!source.draws.step)
        source.draws = (thinning){1, draws->length};
    array_source *kept = job_copy(job, &source, 1, sizeof source);
    size_t rank = 0;
    if (source.origin != FROM_DATA) {
        kept->dimensions[rank++] = (mc_dimension){"chain", .size = draws->chain_count};
        kept->dimensions[rank++] =
            (mc_dimension){"draw", source.draws.length, .skipped = source.draws.step - 1};
    }
    name = dimension_names_variable(job, name);
    dimension_names_choose(job, &list->names, name, &source.shape, kept->dimensions + rank);
    if (shape_size(&source.shape) > 0)
        LIST_PUSH(
            job, list->arrays,
            (mc_array){group, name, type, rank + (size_t)source.shape.rank, kept->dimensions});
}

static bool are_whole(const double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!(fabs(values[i]) < 0x1p53) || values[i] != rint(values[i]))
            return false;
    return true;
}

/* Stan CSV files do not give types, and ArviZ plots whole numbers differently. */
static mc_value_type type_of_fields(const array_listing *list, size_t first, size_t count) {
    const draws *draws = list->fit->fit.draws;
    bool is_whole = are_whole(&(double){draws_value(draws, 0, 0, first)}, 1);
    double *values = is_whole ? JOB_BLOCK(list->job, double, draw_count(list->fit)) : NULL;
    for (size_t field = first; is_whole && field < first + count; field++) {
        draws_gather(draws, field, values);
        is_whole = are_whole(values, draw_count(list->fit));
    }
    job_block_free(list->job, values);
    return is_whole ? MC_VALUE_INTEGER : MC_VALUE_REAL;
}

static bool is_outcome(const array_listing *list, const char *name) {
    for (size_t i = 0; i < list->outcomes.count; i++)
        if (strcmp(list->outcomes.items[i].name, name) == 0)
            return true;
    return false;
}

/* A simulation holds its outcomes among its draws. */
static void add_draws(array_listing *list, const char *group, bool takes_outcomes) {
    const fit *fit = &list->fit->fit;
    for (size_t v = 0; v < fit->draws->variable_count; v++) {
        const draws_variable *variable = &fit->draws->variables[v];
        size_t field = STAT_COUNT + variable->first_column;
        if (variable->is_saved && variable->column_count > 0 &&
            takes_outcomes == (fit->is_simulated && is_outcome(list, variable->name)))
            add_array(
                list, group, variable->name, type_of_fields(list, field, variable->column_count),
                (array_source){.origin = FROM_DRAWS,
                               .shape = variable->shape,
                               .first = field,
                               .draws = takes_outcomes ? draws_for_rows(list, 0) : (thinning){0}});
    }
}

static void add_stats(array_listing *list) {
    const draws *draws = list->fit->fit.draws;
    for (size_t stat = 0; stat < STAT_COUNT; stat++) {
        if (isnan(draws_value(draws, 0, 0, stat)))
            continue;
        bool is_count = stat == STAT_TREE_DEPTH || stat == STAT_LEAPFROGS;
        add_array(list, "sample_stats", posterior_stat_names[stat],
                  stat == STAT_DIVERGENT ? MC_VALUE_BOOLEAN
                  : is_count             ? type_of_fields(list, stat, 1)
                                         : MC_VALUE_REAL,
                  (array_source){.origin = FROM_DRAWS, .first = stat});
        if (stat == STAT_TREE_DEPTH)
            add_array(list, "sample_stats", "reached_max_treedepth", MC_VALUE_BOOLEAN,
                      (array_source){.origin = FROM_DEPTH_LIMIT, .first = stat});
    }
}

static void find_outcomes(void *argument) {
    array_listing *list = argument;
    list->outcomes = fit_outcomes(list->job, list->fit);
}

/* Keeps the rows that are observations, or the others. A position then no longer tells the row, so
 * labels must. */
static void select_rows(job *job, const bool *is_empty, bool wants_empty, array_source *source) {
    shape *shape = &source->shape;
    size_t all = source->all_rows = shape->extents[0], count = 0;
    const char **labels = JOB_ARRAY(job, const char *, all);
    size_t *rows = JOB_ARRAY(job, size_t, all);
    for (size_t row = 0; row < all; row++) {
        if (is_empty[row] != wants_empty)
            continue;
        labels[count] =
            shape->labels[0] ? shape->labels[0]->labels[row] : job_format(job, "%zu", row + 1);
        rows[count++] = row;
    }
    source->rows = rows;
    shape->extents[0] = count;
    shape->labels[0] = job_copy(job, &(label_set){count, labels}, 1, sizeof(label_set));
    shape->names[0] = wants_empty ? "unobserved_row" : "observed_row";
}

/* For each value in C's order, its place in Stan's among all the rows, counted from first. */
static size_t *stan_places(job *job, const array_source *source, size_t first) {
    const shape *shape = &source->shape;
    size_t size = shape_size(shape), *places = JOB_ARRAY(job, size_t, size + 1), filled = 1;
    for (int d = shape->rank - 1; size && d >= 0; filled *= shape->extents[d--]) {
        size /= shape->extents[d];
        for (size_t i = filled; i < filled * shape->extents[d]; i++)
            places[i] = places[i - filled] + size;
    }
    for (size_t i = 0, count = shape_size(shape), height = shape->extents[0]; i < count; i++)
        places[i] = first + (source->rows ? places[i] / height * source->all_rows +
                                                source->rows[places[i] % height]
                                          : places[i]);
    return places;
}

static void pick(const double *from, const size_t *places, size_t count, double *to) {
    for (size_t i = 0; i < count; i++)
        to[i] = from[places[i]];
}

/* ArviZ pairs the groups by position, so an outcome has only the log likelihood's rows, and the
 * others go apart. The sample is one value of the whole outcome: a NaN in it means that integers
 * cannot hold the array, and nothing but NaN that there is no array. */
static void add_outcome(array_listing *list, const char *group, const outcome *each,
                        const double *sample, array_source source) {
    bool is_unobserved = strcmp(group, "predictions") == 0;
    source.shape = each->shape;
    if (outcome_has_empty_rows(each, &list->likelihood))
        select_rows(list->job, list->likelihood.is_empty, is_unobserved, &source);
    else if (is_unobserved)
        return;
    size_t size = shape_size(&source.shape), undefined = 0;
    double *values = JOB_BLOCK(list->job, double, size + 1);
    pick(sample, stan_places(list->job, &source, 0), size, values);
    for (size_t i = 0; i < size; i++)
        undefined += isnan(values[i]) != 0;
    bool is_whole = each->is_integer && are_whole(values, size);
    job_block_free(list->job, values);
    if (!is_unobserved || undefined < size)
        add_array(list, group, each->name, is_whole ? MC_VALUE_INTEGER : MC_VALUE_REAL, source);
}

static void add_observed(array_listing *list) {
    for (size_t i = 0; i < list->outcomes.count; i++) {
        const outcome *each = &list->outcomes.items[i];
        if (each->observed)
            add_outcome(list, "observed_data", each, each->observed,
                        (array_source){.origin = FROM_DATA, .values = each->observed});
    }
}

/* A column gets the dimension that its outcome has, so that ArviZ can pair them. Its rows whose
 * outcomes are blank go apart, as their predictions do. */
static void add_constant(array_listing *list, const constant_datum *datum, const char *name,
                         bool is_unobserved) {
    array_source source = {.origin = FROM_DATA, .shape = datum->shape, .values = datum->values};
    const outcome *rows = datum->outcome == SIZE_MAX ? NULL : &list->outcomes.items[datum->outcome];
    if (rows && outcome_has_empty_rows(rows, &list->likelihood)) {
        source.shape.labels[0] = rows->shape.labels[0];
        select_rows(list->job, list->likelihood.is_empty, is_unobserved, &source);
    } else if (is_unobserved) {
        return;
    } else if (rows) {
        mc_dimension theirs[SHAPE_MAX_RANK];
        dimension_names_choose(list->job, &list->names,
                               dimension_names_variable(list->job, rows->name), &rows->shape,
                               theirs);
        source.shape.names[0] = theirs[0].name;
        source.shape.labels[0] = rows->shape.labels[0];
    }
    bool is_whole = datum->is_integer && are_whole(datum->values, shape_size(&datum->shape));
    add_array(list, is_unobserved ? "predictions_constant_data" : "constant_data", name,
              is_whole ? MC_VALUE_INTEGER : MC_VALUE_REAL, source);
}

/* A factor and a matrix of columns have given their names to dimensions. */
static void add_constants(void *argument) {
    array_listing *list = argument;
    job *job = list->job;
    constant_data data = fit_constant_data(job, list->fit);
    const char **names = JOB_ARRAY(job, const char *, data.count + 1);
    for (size_t i = 0; i < data.count; i++) {
        const constant_datum *datum = &data.items[i];
        const char *last = datum->shape.rank ? datum->shape.names[datum->shape.rank - 1] : NULL;
        const char *ending = datum->is_factor                         ? "_code"
                             : last && strcmp(last, datum->name) == 0 ? "_values"
                                                                      : "";
        names[i] = dimension_names_late_variable(job, &list->names,
                                                 job_format(job, "%s%s", datum->name, ending));
    }
    for (int is_unobserved = 0; is_unobserved < 2; is_unobserved++)
        for (size_t i = 0; i < data.count; i++)
            add_constant(list, &data.items[i], names[i], is_unobserved);
}

/* Sums each variable's statements. Those with no one variable go under a name that none can have.
 */
static void add_log_prior(void *argument) {
    array_listing *list = argument;
    job *job = list->job;
    density_parts prior = fit_density_parts(job, list->fit, false);
    size_t width = prior.parts.count, count = draw_count(list->fit);
    if (width == 0)
        return;
    double *columns = JOB_BLOCK(job, double, width *count);
    quantity_fill_columns(job, prior.table, 0, width, columns);
    name_table sums = {0};
    for (size_t p = 0; p < width; p++) {
        const char *name = prior.parts.items[p].variable ? prior.parts.items[p].variable : "target";
        double *sum = names_get(&sums, name), *column = columns + p * count;
        for (size_t i = 0; sum && i < count; i++)
            sum[i] += column[i];
        if (sum)
            continue;
        names_set(job, &sums, name, column);
        add_array(list, "log_prior", name, MC_VALUE_REAL,
                  (array_source){.origin = FROM_LOG_PRIOR, .values = column});
    }
}

/* Both of the large groups, and the file that is made of them, must fit in memory together. */
static void require_room(array_listing *list, size_t width) {
    double count = (double)width * (double)list->fit->fit.draws->chain_count *
                   (double)draws_for_rows(list, width).length;
    if (count > (double)capacity_of_container())
        job_fail(list->job, "error: it would take %.1f GB of memory; fit with fewer --draws for it",
                 count * sizeof(double) / 1e9);
}

static pointwise find_likelihood(job *job, mc_fit *fit) {
    return fit_has_model(fit)
               ? fit_log_likelihood(job, fit)
               : likelihoods_among_draws(job, fit->fit.draws, fit_path(fit, "the fit"), 1);
}

static void add_likelihood(void *argument) {
    array_listing *list = argument;
    pointwise table = find_likelihood(list->job, list->fit);
    require_room(list, table.table->width);
    /* A row that cannot be scored should cost only this group, so it must show now. */
    quantity_fill(list->job, table.table, 0, 1, 1,
                  JOB_BLOCK(list->job, double, table.table->width + 1));
    shape rows = {.rank = 1, .extents = {table.table->width}};
    const shape *first = list->outcomes.count ? &list->outcomes.items[0].shape : &rows;
    if (first->rank > 0 && first->extents[0] == rows.extents[0]) {
        rows.labels[0] = first->labels[0];
        rows.names[0] = first->names[0];
    } else {
        rows.names[0] = "observed_row";
    }
    array_source source = {.origin = FROM_LIKELIHOOD, .shape = rows, .draws = list->row_draws};
    if (table.is_empty)
        select_rows(list->job, table.is_empty, false, &source);
    add_array(list, "log_likelihood", table.name, MC_VALUE_REAL, source);
    list->likelihood = table;
}

static void add_predictions(void *argument) {
    static const char *const groups[] = {"posterior_predictive", "predictions"};
    array_listing *list = argument;
    quantity *table = fit_predictions(list->job, list->fit, false, 0);
    require_room(list, table->width);
    double *sample = JOB_BLOCK(list->job, double, table->width);
    quantity_fill(list->job, table, 0, 1, 1, sample);
    for (size_t g = 0; g < COUNT_OF(groups); g++)
        for (size_t i = 0; i < list->outcomes.count; i++) {
            const outcome *each = &list->outcomes.items[i];
            if (each->refusal)
                job_warn(list->job, "warning: posterior_predictive lacks '%s'\n%s", each->name,
                         each->refusal);
            else
                add_outcome(list, groups[g], each, sample + each->offset,
                            (array_source){.origin = FROM_PREDICTIONS,
                                           .first = each->offset,
                                           .draws = list->row_draws});
        }
    job_block_free(list->job, sample);
}

/* The group is NULL if its absence needs no explanation. */
static bool attempt(array_listing *list, void (*add)(void *), const char *group) {
    if (job_run(list->job, add, list))
        return true;
    job_poll(list->job);
    const char *cause = job_error(list->job), *mark = "error: ", *word = strstr(cause, mark);
    if (group)
        job_warn(list->job, "warning: there is no %s: %.*s%s", group,
                 word ? (int)(word - cause) : 0, cause, word ? word + strlen(mark) : cause);
    return false;
}

fit_arrays arrays_list(job *job, mc_fit *fit, bool with_outcomes, const char *rows) {
    array_listing list = {.job = job, .fit = fit, .rows = rows};
    bool is_simulated = fit->fit.is_simulated;
    bool has_outcomes = fit_has_model(fit) && (with_outcomes || is_simulated) &&
                        attempt(&list, find_outcomes, "group for the outcomes");
    for (size_t v = 0; v < fit->fit.draws->variable_count; v++) {
        const draws_variable *variable = &fit->fit.draws->variables[v];
        dimension_names_note(job, &list.names, variable->name, &variable->shape);
    }
    for (size_t i = 0; i < list.outcomes.count; i++)
        dimension_names_note(job, &list.names, list.outcomes.items[i].name,
                             &list.outcomes.items[i].shape);
    add_draws(&list, is_simulated ? "prior" : "posterior", false);
    if (is_simulated)
        add_draws(&list, "prior_predictive", true);
    else
        add_stats(&list);
    if (with_outcomes && !is_simulated)
        attempt(&list, add_likelihood, list.outcomes.count ? "log_likelihood group" : NULL);
    if (with_outcomes && !is_simulated && has_outcomes)
        attempt(&list, add_log_prior, "log_prior group");
    if (with_outcomes && !is_simulated && list.outcomes.count)
        attempt(&list, add_predictions, "posterior_predictive group");
    if (with_outcomes && has_outcomes) {
        add_observed(&list);
        attempt(&list, add_constants, "constant_data group");
    }
    return list.arrays;
}

static void copy_draws(job *job, const draws *draws, const array_source *source, double *values) {
    thinning thin = source->draws;
    size_t size = shape_size(&source->shape), count = draws->chain_count * thin.length;
    size_t together = thin.step == 1 ? thin.length : 1;
    for (size_t i = 0; i < count; i += together)
        draws_read(draws, i / thin.length, (draws_range){i % thin.length * thin.step, together},
                   (draws_range){source->first, size}, values + i * size);
    for (size_t i = 0; source->origin == FROM_DEPTH_LIMIT && i < count; i++)
        values[i] = draws_hit_limit(draws, i, values[i]);
    if (source->shape.rank < 2)
        return;
    const size_t *places = stan_places(job, source, 0);
    double *row = JOB_ARRAY(job, double, size);
    for (size_t i = 0; i < count; i++, values += size)
        pick(memcpy(row, values, size * sizeof *row), places, size, values);
}

static void copy_quantity(job *job, quantity *table, const draws *draws, const array_source *source,
                          double *values) {
    thinning thin = source->draws;
    const size_t *places = stan_places(job, source, source->first);
    size_t block = quantity_block_size(table), size = shape_size(&source->shape);
    double *rows = JOB_BLOCK(job, double, block * table->width);
    for (size_t c = 0; c < draws->chain_count; c++)
        for (size_t first = 0; first < thin.length; first += block) {
            size_t count = MIN(block, thin.length - first);
            quantity_fill(job, table, c * draws->length + first * thin.step, thin.step, count,
                          rows);
            for (size_t i = 0; i < count; i++, values += size)
                pick(rows + i * table->width, places, size, values);
            job_poll(job);
        }
    job_block_free(job, rows);
}

void arrays_copy(job *job, mc_fit *fit, const mc_array *array, uint64_t seed, double *values) {
    const array_source *source = (const array_source *)array->dimensions;
    size_t size = shape_size(&source->shape);
    if (source->origin == FROM_DATA) {
        pick(source->values, stan_places(job, source, 0), size, values);
    } else if (source->origin == FROM_LOG_PRIOR) {
        memcpy(values, source->values, draw_count(fit) * sizeof *values);
    } else if (source->origin == FROM_PREDICTIONS) {
        copy_quantity(job, fit_predictions(job, fit, false, seed), fit->fit.draws, source, values);
    } else if (source->origin == FROM_LIKELIHOOD) {
        copy_quantity(job, find_likelihood(job, fit).table, fit->fit.draws, source, values);
    } else {
        copy_draws(job, fit->fit.draws, source, values);
    }
    draws_check_in(job, fit->fit.draws);
}

typedef struct {
    mc_fit *fit;
    bool with_outcomes;
    fit_arrays arrays;
} list_request;

static void list_arrays(void *argument) {
    list_request *request = argument;
    job *job = request->fit->session.job;
    request->arrays = arrays_list(job, request->fit, request->with_outcomes, "all");
    if (request->arrays.count == 0)
        request->arrays.items = JOB_NEW(job, mc_array);
}

const mc_array *mc_fit_arrays(mc_fit *fit, bool with_outcomes, size_t *count, mc_failure **error) {
    list_request request = {fit, with_outcomes, {0}};
    if (!call_run_interruptibly(&fit->session, list_arrays, &request, error))
        return NULL;
    *count = request.arrays.count;
    return request.arrays.items;
}

typedef struct {
    mc_fit *fit;
    const mc_array *array;
    uint64_t seed;
    double *values;
} copy_request;

static void copy_array(void *argument) {
    const result_call *call = argument;
    const copy_request *request = call->request;
    arrays_copy(call->result->session.job, request->fit, request->array, request->seed,
                request->values);
}

/* A job of its own gives back the working memory at once. */
bool mc_fit_copy_array(mc_fit *fit, const mc_array *array, uint64_t seed, double *values,
                       mc_failure **error) {
    mc_result *result = result_make(copy_array, &(copy_request){fit, array, seed, values}, 0,
                                    fit->session.listener, error);
    mc_result_free(result);
    return result != NULL;
}
