/* Making the changes. Each is worked out once, and then written to every place that holds its
 * column, as numbers, as a factor's codes or as indicators. */
#include "compiler/forms/predict/change_list.h"

#include "base/printable.h"
#include "runtime/data/cell.h"

#include <math.h>
#include <string.h>

typedef struct {
    column_changes *all;
    column_change *change;
    const row_clones *clones;
    size_t row_count;

    double *values; /* NaN at a blank. */
    size_t count, height;
    const label_set *levels; /* NULL unless the values are codes. */
} changer;

static const value *as_value(lowering *l, data_place own, const data_value *data) {
    if (data->absence)
        job_fail(l->job, "%s", data->absence);
    value *shape = value_shape_of_type(l, own.variable->type);
    for (int d = 0; d < shape->rank; d++)
        shape->extents[d] = ir_int(&l->b, (int64_t)data->shape.extents[d]);
    const value *whole = evaluate_contents(l, shape, data->reals, NULL);
    return own.column == WHOLE ? whole
                               : value_at(l, value_transpose(l, whole),
                                          VALUES(ir_int(&l->b, (int64_t)own.column)), 1);
}

/* Gives a known value. It marks the rows in which a column that it reads is blank. */
static const value *evaluate(const column_changes *c, const column_change *change, size_t row_count,
                             bool *is_blank) {
    lowering *l = evaluate_begin(c->info->unit, change->value);
    const value **arguments = JOB_ARRAY(c->job, const value *, c->names.count + 1);
    for (size_t i = 0; i < c->names.count; i++) {
        data_place own = c->meanings.items[i];
        const data_value *data = c->results[own.variable->slot];
        if (!change->reads[i])
            continue;
        arguments[i] = as_value(l, own, data);
        for (size_t row = 0;
             data->blank && shape_size(&data->shape) == row_count && row < row_count; row++)
            is_blank[row] |= data->blank[row];
    }
    const value *result = change->expression ? call_resolved(l, change->expression, NULL, arguments)
                                             : value_of(l, ir_int(&l->b, change->code));
    evaluate_values(l, &result, 1);
    return result;
}

static shape shape_of(const changer *w, const ast_variable *variable) {
    if (w->clones && !clones_have_rows(w->clones, variable))
        span_fail(w->all->job, w->change->name,
                  "'%s' does not have an entry for each new row, so it can change only with no new "
                  "data",
                  variable->name);
    shape own = changes_fitted(w->all, variable)->shape;
    for (int d = 0; w->clones && d < own.rank; d++)
        if (clones_axis(w->clones, variable, d) == AXIS_ROWS)
            own.extents[d] = w->row_count;
    return own;
}

/* With any that the new rows have added. NULL for a place that holds numbers. */
static const label_set *levels_of(const column_changes *c, data_place place) {
    const ast_variable *factor = place.variable->type.factor;
    const label_dictionary *all = c->levels && factor ? &c->levels[factor->slot] : NULL;
    if (all && all->labels.count)
        return JOB_KEEP(c->job, (label_set){all->labels.count, all->labels.items});
    return factor ? changes_fitted(c, place.variable)->levels : place.indicated;
}

static void find_values(changer *w) {
    job *job = w->all->job;
    const column_change *change = w->change;
    data_place named = change->places.items[0];
    shape shape = shape_of(w, named.variable);
    w->height = shape.extents[0];
    w->count = named.column == WHOLE ? shape_size(&shape) : w->height;
    w->values = JOB_BLOCK(job, double, w->count + 1);
    w->levels = levels_of(w->all, named);
    bool *is_blank = JOB_ARRAY(job, bool, w->count + 1);
    const value *result = evaluate(w->all, change, w->count, is_blank);
    for (int d = 0; d < result->rank; d++)
        if (value_count_of(result->extents[d]) != shape.extents[d])
            span_fail(job, change->value, "this has a size of %zu, but '%s' has one of %zu",
                      value_count_of(result->extents[d]), changes_unquoted(job, change->name),
                      shape.extents[d]);
    for (size_t i = 0; i < w->count; i++) {
        ir_scalar own = evaluate_element(result, result->rank ? i : 0);
        double x = result->type == IR_REAL ? own.real : (double)own.integer;
        bool is_known = !is_blank[i] || !result->rank;
        if (is_known && !isfinite(x))
            span_fail(job, change->value, "this is %s for row %zu",
                      isnan(x) ? "nan" : printable_number(job, x), i % w->height + 1);
        w->values[i] = is_known ? x : NAN;
    }
}

static const char *label_at(const changer *w, size_t row, char buffer[NUMBER_TEXT_SIZE]) {
    if (w->levels)
        return w->levels->labels[(size_t)w->values[row] - 1];
    *number_write_in_full(buffer, w->values[row]) = '\0';
    return buffer;
}

/* A combined factor's label for the row, with another in one of its parts. */
static const char *recombined(const changer *w, data_place place, const char *whole,
                              const char *part, text *made) {
    job *job = w->all->job;
    size_t count = 0;
    made->length = 0;
    for (const char *own = whole, *end = whole; *end; own = end + 1) {
        end = own + strcspn(own, ":");
        bool is_changed = ++count == place.part;
        text_append(job, made, "%s%.*s", count > 1 ? ":" : "",
                    (int)(is_changed ? strlen(part) : (size_t)(end - own)),
                    is_changed ? part : own);
    }
    if (count != place.variable->headers.count)
        span_fail(
            job, w->change->name,
            "'%s' cannot follow this change, because its level '%s' has a colon within a part",
            place.variable->name, whole);
    return text_string(made);
}

static double *as_codes(const changer *w, data_place place, const label_set *levels) {
    job *job = w->all->job;
    const data_value *before = w->all->results[place.variable->slot];
    if (place.part && before->absence)
        job_fail(job, "%s", before->absence);
    label_dictionary known = {0};
    for (size_t k = 0; k < levels->count; k++)
        labels_add(job, &known, levels->labels[k]);
    double *codes = job_copy(job, w->values, w->count, sizeof *codes);
    char buffer[NUMBER_TEXT_SIZE];
    text combined = {0};
    for (size_t row = 0; row < w->count; row++) {
        if (isnan(codes[row]) || (place.part && before->blank && before->blank[row])) {
            codes[row] = NAN;
            continue;
        }
        const char *label = label_at(w, row, buffer);
        if (place.part)
            label =
                recombined(w, place, levels->labels[before->integers[row] - 1], label, &combined);
        codes[row] = (double)labels_find(&known, label) + 1;
        if (codes[row] == 0)
            span_fail(job, w->change->value,
                      "this column is also read in '%s', which has no level '%s' for row %zu\n"
                      "Change the table, and give it as new rows%s.",
                      place.variable->name, label, row + 1,
                      place.indicated ? "" : " with --new-levels");
    }
    return codes;
}

static double *as_numbers(const changer *w, data_place place) {
    double *numbers = job_copy(w->all->job, w->values, w->count, sizeof *numbers);
    for (size_t row = 0; w->levels && row < w->count; row++) {
        const char *label = isnan(numbers[row]) ? "" : label_at(w, row, NULL);
        const char *end = label + strlen(label);
        if (*label && number_read(label, end, &numbers[row]) != end)
            span_fail(w->all->job, w->change->value,
                      "this column is also read in '%s', and '%s' is not a plain number",
                      place.variable->name, label);
    }
    return numbers;
}

static void put(const changer *w, data_value *data, bool *is_blank, size_t element, double x) {
    is_blank[element] = isnan(x);
    if (!data->is_integer)
        data->reals[element] = x;
    else if (!cell_real_to_integer(isnan(x) ? 0 : x, &data->integers[element]))
        span_fail(w->all->job, w->change->value,
                  "this is %s for row %zu, but '%s' holds whole numbers\nPut it in round().",
                  printable_number(w->all->job, x), element % w->height + 1,
                  changes_unquoted(w->all->job, w->change->name));
}

static void store(const changer *w, data_place place, const double *values) {
    column_changes *c = w->all;
    const data_value *before = c->results[place.variable->slot];
    data_value *data = job_copy(c->job, changes_fitted(c, place.variable), 1, sizeof *data);
    data->shape = shape_of(w, place.variable);
    size_t size = shape_size(&data->shape);
    data->reals = JOB_ZEROED_BLOCK(c->job, double, size + 1);
    bool *is_blank = JOB_ARRAY(c->job, bool, size + 1);
    if (place.column != WHOLE)
        memcpy(data->reals, before->reals, size * sizeof *data->reals);
    if (place.column != WHOLE && before->blank)
        memcpy(is_blank, before->blank, size * sizeof *is_blank);
    size_t first = place.column == WHOLE ? 0 : place.column * w->count;
    for (size_t k = 0; k < (place.indicated ? place.indicated->count - 1 : 1); k++)
        for (size_t i = 0; i < w->count; i++)
            put(w, data, is_blank, first + k * w->count + i,
                place.indicated && !isnan(values[i]) ? values[i] == (double)k + 2 : values[i]);
    data->blank_count = 0;
    for (size_t i = 0; i < size; i++)
        data->blank_count += is_blank[i];
    data->blank = data->blank_count ? is_blank : NULL;
    const source *option = w->change->name.source;
    data->origin = data_computed_origin(
        c->job,
        option ? job_format(c->job, "%s '%s'", option->path, option->text) : place.variable->name);
    data->absence = NULL;
    data->table = -1;
    data->levels = place.indicated ? NULL : levels_of(c, place);
    c->results[place.variable->slot] = data;
}

static void make_change(changer *w) {
    column_change *change = w->change;
    find_values(w);
    data_place named = change->places.items[0];
    store(w, named, w->values);
    for (size_t i = 1; i < change->places.count; i++) {
        data_place place = change->places.items[i];
        const label_set *levels = levels_of(w->all, place);
        store(w, place, levels ? as_codes(w, place, levels) : as_numbers(w, place));
    }
    if (named.indicated)
        change->codes = JOB_KEEP(
            w->all->job, (data_value){.shape = {.rank = 1, .extents = {w->count}},
                                      .reals = w->values,
                                      .levels = w->levels,
                                      .table = -1,
                                      .origin = w->all->results[named.variable->slot]->origin});
}

void changes_apply(column_changes *changes, const data_value **values, const row_clones *clones,
                   const label_dictionary *levels, size_t row_count) {
    changes->levels = levels;
    const ast_variables *data = &changes->info->unit->declared[BLOCK_DATA];
    changes->results =
        job_copy(changes->job, values, changes->info->first_clone + 1, sizeof *values);
    for (size_t i = 0; clones && i < data->count; i++)
        if (!clones_have_rows(clones, data->items[i]))
            changes->results[data->items[i]->slot] = changes_fitted(changes, data->items[i]);
    for (size_t i = 0; i < changes->list.count; i++)
        make_change(&(changer){changes, &changes->list.items[i], clones, .row_count = row_count});
    for (size_t i = 0; i < data->count; i++)
        if (changes_set(changes, data->items[i]))
            values[data->items[i]->slot] = changes->results[data->items[i]->slot];
}

/* A column with a value for each level, spread over its factor's rows. NULL if that has none. */
static const data_value *by_rows(const column_changes *c, const ast_variable *variable) {
    const ast_variables *all = &c->info->unit->declared[BLOCK_DATA];
    const data_value *own = c->results[variable->slot];
    for (size_t i = 0; own->shape.rank == 1 && i < all->count; i++) {
        const ast_variable *factor = all->items[i];
        const data_value *key = factor->by.text ? NULL : c->results[factor->slot];
        if (strcmp(factor->name, variable->by.text) != 0 || !key || key->absence || key->blank)
            continue;
        data_value *spread = job_copy(c->job, own, 1, sizeof *own);
        spread->shape = key->shape;
        spread->blank = NULL;
        spread->integers = JOB_BLOCK(c->job, int64_t, key->shape.extents[0] + 1);
        for (size_t row = 0; row < key->shape.extents[0]; row++)
            spread->integers[row] = own->integers[key->integers[row] - 1];
        return spread;
    }
    return NULL;
}

static bool is_contrasted(const column_changes *c, data_place own) {
    const column_change *last = &c->list.items[c->list.count - 1];
    for (size_t i = 0; last->kind == CHANGE_CONTRASTS && i < last->places.count; i++)
        if (last->places.items[i].variable == own.variable &&
            last->places.items[i].column == own.column)
            return true;
    return false;
}

/* The last change to a column comes first. */
changed_columns changes_shown(const column_changes *changes) {
    changed_columns shown = {0};
    for (size_t i = changes ? changes->list.count : 0; i-- > 0;) {
        const column_change *change = &changes->list.items[i];
        data_place own = change->places.items[0];
        if (change->kind != CHANGE_REPLACES || is_contrasted(changes, own))
            continue;
        const data_value *data = own.indicated           ? change->codes
                                 : own.variable->by.text ? by_rows(changes, own.variable)
                                                         : changes->results[own.variable->slot];
        if (data)
            LIST_PUSH(changes->job, shown,
                      ((changed_column){own.indicated ? own.header : own.variable->name, own.header,
                                        data, own.column == WHOLE || own.indicated ? 0 : own.column,
                                        own.variable->column == COLUMN_DATE}));
    }
    return shown;
}
