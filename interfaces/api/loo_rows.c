#include "interfaces/api/loo_rows.h"

#include "base/path.h"
#include "base/printable.h"
#include "compiler/forms/loo/new_likelihoods.h"
#include "interfaces/api/outcomes.h"
#include "runtime/data/header.h"
#include "runtime/data/other_columns.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

static bool is_scored(const outcome_tables *all, size_t outcome) {
    return !all->is_scored || all->is_scored[outcome];
}

outcome_list loo_rows_scored(job *job, const outcome_tables *all, outcome_scales scales) {
    outcome_list scored = {0};
    for (size_t i = 0; i < all->outcomes.count; i++) {
        outcome own = all->outcomes.items[i];
        own.observed = scales.shifts && scales.columns[i] ? scales.columns[i] : own.observed;
        if (is_scored(all, i))
            LIST_PUSH(job, scored, own);
    }
    return scored;
}

const row_table *loo_rows_table(const outcome_tables *all, const char *name, const char *option) {
    size_t first = SIZE_MAX;
    for (size_t i = 0; i < all->outcomes.count; i++) {
        if (!is_scored(all, i))
            continue;
        first = MIN(first, i);
        if (all->table_of[i] != all->table_of[first])
            job_fail(
                all->info->job,
                "%s: error: '%s' and '%s' have different rows, so %s needs --outcome to choose",
                name, all->outcomes.items[first].name, all->outcomes.items[i].name, option);
    }
    if (first == SIZE_MAX)
        job_fail(all->info->job, "%s: error: the model observes no rows for %s", name, option);
    return &all->tables.items[all->table_of[first]];
}

static size_t rows_of(const outcome *own) {
    return own->shape.rank ? own->shape.extents[0] : 1;
}

/* It leaves out the names and the order of the outcomes, and is zero for a row of blanks. */
static uint64_t *hash_rows(job *job, outcome_list outcomes, size_t unit_count) {
    uint64_t *hashes = JOB_ARRAY(job, uint64_t, unit_count + 1);
    for (const outcome *o = outcomes.items; o < outcomes.items + outcomes.count; o++)
        for (size_t i = 0; o->observed && i < shape_size(&o->shape); i++)
            if (!isnan(o->observed[i]))
                hashes[o->first_unit + i % rows_of(o)] += XXH3_64bits_withSeed(
                    &(double){o->observed[i] + 0.0}, sizeof(double), i / rows_of(o));
    return hashes;
}

/* Returns the place after the last. The column may be NULL. */
static size_t place_rows(job *job, const data_value *column, size_t count, size_t first,
                         size_t *places) {
    const size_t *kept = column && column->table >= 0 ? data_kept_rows(job, column) : NULL;
    for (size_t row = 0; row < count; row++)
        places[row] = first + (kept ? kept[row] : row);
    return count ? places[count - 1] + 1 : first;
}

static const data_value *column_of(const outcome_tables *all, const row_table *table) {
    return table->column ? model_info_global(all->info, table->column)->data : NULL;
}

const row_identity *loo_rows_identify(job *job, const outcome_tables *all, outcome_list scored) {
    size_t *places = JOB_ARRAY(job, size_t, all->unit_count + 1), next = 0;
    for (const row_table *t = all->tables.items; t < all->tables.items + all->tables.count; t++)
        next = place_rows(job, column_of(all, t), t->row_count, next, places + t->first_unit);
    row_identity made = {places, .outcomes = hash_rows(job, scored, all->unit_count)};
    constant_data data = predict_constant_data(all);
    for (const constant_datum *d = data.items; d < data.items + data.count; d++)
        if (d->outcome != SIZE_MAX && d->shape.rank > 0 && !d->is_factor)
            LIST_PUSH(job, made.predictors,
                      ((row_predictor){d->name, all->outcomes.items[d->outcome].first_unit,
                                       d->shape.extents[0], d->values}));
    return JOB_KEEP(job, made);
}

/* NULL unless the model reads a list of that name with these rows. */
static const char **labels_of_variable(job *job, const outcome_tables *all, const row_table *table,
                                       const char *column) {
    const ast_variables *declared = &all->info->unit->declared[BLOCK_DATA];
    for (size_t i = 0; table->column && i < declared->count; i++) {
        const ast_variable *variable = declared->items[i];
        const data_value *data = model_info_global(all->info, variable)->data;
        if (strcmp(variable->name, column) != 0 || ast_rank(variable->type) != 1 || data->absence ||
            data->blank || variable->column == COLUMN_DATE ||
            clones_axis(&table->clones, variable, 0) != AXIS_ROWS)
            continue;
        const char **labels = JOB_ARRAY(job, const char *, table->row_count);
        for (size_t row = 0; row < table->row_count; row++)
            labels[row] = data->levels ? data->levels->labels[data->integers[row] - 1]
                          : data->is_integer
                              ? job_format(job, "%lld", (long long)data->integers[row])
                              : printable_number(job, data->reals[row]);
        return labels;
    }
    return NULL;
}

const char **loo_rows_labels(job *job, const outcome_tables *all, const row_table *table,
                             const char *name, const char *column) {
    const char **own = labels_of_variable(job, all, table, column);
    const data_value *beside = column_of(all, table);
    if (!own && (!beside || beside->table < 0))
        job_fail(job, "%s: error: --by names '%s', but the model has no such data for each row",
                 name, column);
    if (!own) {
        other_column found = other_column_find(
            job, beside, column, "--by",
            job_format(job,
                       "\nA fit keeps only the columns that it reads, unless it is made with "
                       "--carry '%s'.",
                       column));
        for (size_t row = 0; row < found.row_count; row++)
            if (!*found.cells[row] || strcmp(found.cells[row], "NA") == 0)
                job_fail(job, "%s: error: the cell is blank or NA, so the row is in no group",
                         other_column_locate(job, &found, row));
        own = found.cells;
    }
    const char **labels = JOB_ARRAY(job, const char *, all->unit_count);
    memcpy((void *)(labels + table->first_unit), (void *)own, table->row_count * sizeof *own);
    return labels;
}

static const char *locate_new_row(job *job, const void *context, size_t unit) {
    const new_likelihoods *rows = context;
    return rows->column && rows->column->table >= 0
               ? data_locate(job, rows->column, unit)
               : job_format(job, "%s[%zu]", rows->outcomes.items->name, unit + 1);
}

new_scores loo_rows_read(job *job, mc_fit *fit, outcome_tables *all, const char *name,
                         data_files *files) {
    loo_rows_table(all, name, "--data");
    bool *flags = JOB_ARRAY(job, bool, all->outcomes.count);
    for (size_t i = 0; i < all->outcomes.count; i++)
        flags[i] = is_scored(all, i);
    all->is_scored = flags;
    new_likelihoods found = new_likelihoods_find(all, files, outcomes_draw_count(fit));
    size_t count = found.row_count, *places = JOB_ARRAY(job, size_t, count + 1);
    place_rows(job, found.column, count, 0, places);
    row_identity rows = {places, .outcomes = hash_rows(job, found.outcomes, count)};
    bool *is_empty = JOB_ARRAY(job, bool, count + 1);
    for (size_t row = 0; row < count; row++)
        is_empty[row] = rows.outcomes[row] == 0;
    quantity *table = outcomes_table(job, fit, found.function, 0);
    quantity *bare = JOB_KEEP(job, (quantity){.width = count, .draw_count = table->draw_count});
    pointwise described = {bare, is_empty, .is_of_left_sides = true, .locate = locate_new_row,
                           .context = JOB_KEEP(job, found)};
    new_scores made = {likelihoods_of_model(job, described, found.outcomes), table,
                       found.is_random};
    made.source.rows = JOB_KEEP(job, rows);
    return made;
}
