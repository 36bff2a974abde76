/* A change is an expression of the model's language in the model's data. A column goes by its
 * variable's name or by its header, so one column of a matrix can be read and set. */
#include "compiler/forms/predict/changes.h"

#include "base/printable.h"
#include "runtime/data/cell.h"

#include <math.h>
#include <string.h>

#define WHOLE SIZE_MAX

typedef struct {
    const ast_variable *variable;
    size_t column; /* Of a matrix, or WHOLE. */
} named_data;

typedef enum { CHANGE_REPLACES, CHANGE_CONTRASTS, CHANGE_IS_IDLE } change_kind;

typedef struct {
    change_kind kind;
    named_data target;
    span name, value;
    const ast_expression *expression; /* NULL for a label or a date, */
    int64_t code;                     /* which is this. */
    bool *reads;                      /* For each name. */
} column_change;

struct column_changes {
    job *job;
    const model_info *info;
    ast_variables names; /* As the checker sees them. */
    LIST(named_data) meanings;
    LIST(column_change) list;
    bool *is_set, *is_read; /* By slot. */
    const data_value **results;
    const label_dictionary *levels; /* As given to changes_apply. */
};

static const data_value *fitted_data(const column_changes *c, const ast_variable *variable) {
    return model_info_global(c->info, variable)->data;
}

static const char *header_of(const column_changes *c, named_data own) {
    const data_value *data = fitted_data(c, own.variable);
    return own.column != WHOLE     ? data->shape.labels[1]->labels[own.column]
           : data->shape.rank == 1 ? data_header(data, 0)
                                   : NULL;
}

static void add_name(column_changes *c, label_dictionary *taken, const char *name,
                     named_data meaning) {
    bool is_reserved = name && (strcmp(name, "target") == 0 || strstr(name, "__"));
    if (!name || is_reserved || labels_add(c->job, taken, name) < (int64_t)c->names.count)
        return;
    ast_variable seen = *meaning.variable;
    if (meaning.column != WHOLE)
        seen = (ast_variable){.where = seen.where, .type.base = TYPE_VECTOR};
    seen.name = name;
    LIST_PUSH(c->job, c->names, JOB_KEEP(c->job, seen));
    LIST_PUSH(c->job, c->meanings, meaning);
}

column_changes *changes_new(const model_info *info) {
    column_changes *c = JOB_NEW(info->job, column_changes);
    *c = (column_changes){info->job, info,
                          .is_set = JOB_ARRAY(info->job, bool, info->first_clone + 1),
                          .is_read = JOB_ARRAY(info->job, bool, info->first_clone + 1)};
    const ast_variables *data = &info->unit->declared[BLOCK_DATA];
    label_dictionary taken = {0};
    for (size_t i = 0; i < data->count; i++)
        if (!ast_has_parts(data->items[i]->type))
            add_name(c, &taken, data->items[i]->name, (named_data){data->items[i], WHOLE});
    for (size_t i = 0; i < data->count; i++) {
        named_data own = {data->items[i], WHOLE};
        const label_set *headers = fitted_data(c, own.variable)->shape.labels[1];
        if (ast_has_parts(own.variable->type))
            continue;
        add_name(c, &taken, header_of(c, own), own);
        bool is_matrix = own.variable->type.base == TYPE_MATRIX && !own.variable->type.depth;
        for (own.column = 0; headers && is_matrix && own.column < headers->count; own.column++)
            add_name(c, &taken, header_of(c, own), own);
    }
    return c;
}

static span trimmed(span where) {
    const char *start = where.source->text;
    cell inner = cell_trimmed(start + where.begin, where.end - where.begin);
    where.begin = (uint32_t)(inner.text - start);
    where.end = where.begin + (uint32_t)inner.length;
    return where;
}

/* The text, less any quotes around it. */
static const char *unquoted(job *job, span where) {
    const char *text = where.source->text + where.begin;
    size_t length = where.end - where.begin;
    bool is_quoted = length > 1 && (*text == '"' || *text == '\'') &&
                     memchr(text + 1, *text, length - 1) == text + length - 1;
    return is_quoted ? job_string(job, text + 1, length - 2) : job_string(job, text, length);
}

static named_data find_target(const column_changes *c, span where) {
    const char *name = unquoted(c->job, where);
    name_list names = {0};
    for (size_t i = 0; i < c->names.count; i++) {
        bool is_container = ast_rank(c->names.items[i]->type) > 0;
        if (is_container)
            LIST_PUSH(c->job, names, c->names.items[i]->name);
        if (strcmp(c->names.items[i]->name, name) != 0)
            continue;
        if (!is_container)
            span_fail(c->job, where, "'%s' is one number, and only a column can change\nFit again.",
                      name);
        return c->meanings.items[i];
    }
    span_fail(c->job, where, "the model reads no column '%s'%s\nIt reads %s.", name,
              text_suggestion(c->job, name, names.items, names.count),
              names.count ? labels_list(c->job, (label_set){names.count, names.items}) : "none");
}

/* A label or a date needs no quotes, and is no arithmetic. */
static bool read_constant(const column_changes *c, column_change *change) {
    const ast_variable *variable = change->target.variable;
    const char *text = unquoted(c->job, change->value);
    if (variable->column == COLUMN_DATE)
        return cell_read_date((cell){text, strlen(text)}, DATES_YMD, true, &change->code);
    if (!variable->type.factor)
        return false;
    const label_set *levels = binding_labels(c->info->unit, variable);
    change->code = (int64_t)text_place(text, levels->labels, levels->count) + 1;
    if (change->code <= (int64_t)levels->count)
        return true;
    bool is_name = false;
    for (size_t i = 0; i < c->names.count; i++)
        is_name |= strcmp(c->names.items[i]->name, text) == 0;
    if (!is_name && !strpbrk(text, "?["))
        span_fail(c->job, change->value, "the fit has no level '%s' of '%s'%s\nIts levels are %s.",
                  text, variable->name,
                  text_suggestion(c->job, text, levels->labels, levels->count),
                  labels_list(c->job, *levels));
    return false;
}

static void note_read(void *reads, const ast_expression *e) {
    if (e->kind == EXPRESSION_VARIABLE)
        ((bool *)reads)[e->variable->slot] = true;
}

static void check_value(const column_changes *c, column_change *change) {
    const ast_variable *variable = change->target.variable;
    const ast_expression *e = change->expression = check_expression_in(
        c->job, c->info->unit->options.checker, change->value, c->names, variable->type.factor);
    int rank = change->target.column == WHOLE ? ast_rank(variable->type) : 1;
    if (e->type.factor != variable->type.factor)
        span_fail(c->job, change->value, "'%s' holds numbers, but this is a factor",
                  unquoted(c->job, change->name));
    bool is_alike =
        ast_rank(e->type) == rank && (rank == 1 || e->type.depth == variable->type.depth);
    if (ast_has_parts(e->type) || !(ast_is_scalar(e->type) || is_alike))
        span_fail(c->job, change->value,
                  "this must be one number, or have an entry for each of '%s', but its type is %s",
                  unquoted(c->job, change->name), check_type_name(c->job, e->type));
    walk_expression(e, note_read, change->reads);
}

static void add_change(column_changes *c, column_change change) {
    change.reads = JOB_ARRAY(c->job, bool, c->names.count + 1);
    if (change.kind != CHANGE_IS_IDLE) {
        change.target = find_target(c, change.name);
        if (change.value.begin == change.value.end)
            span_fail(c->job, change.value, "a value is missing here");
        if (!read_constant(c, &change))
            check_value(c, &change);
    }
    size_t own = change.target.variable->slot;
    c->is_read[own] |= change.target.column != WHOLE && !c->is_set[own];
    for (size_t i = 0; i < c->names.count; i++) {
        size_t slot = c->meanings.items[i].variable->slot;
        c->is_read[slot] |= change.reads[i] && !c->is_set[slot];
    }
    c->is_set[own] = true;
    LIST_PUSH(c->job, c->list, change);
}

static column_change split(job *job, change_kind kind, const char *option, const char *text,
                           const char *example) {
    size_t length = strlen(text), equals = strcspn(text, "=");
    const source *own =
        JOB_KEEP(job, (source){option, job_string(job, text, length), .length = length});
    if (equals == length || equals == 0 || text[equals + 1] == '=' ||
        strchr("*/+-", text[equals - 1]))
        span_fail(job, (span){own, 0, (uint32_t)length}, "write this as in %s %s", option, example);
    return (column_change){kind, .name = trimmed((span){own, 0, (uint32_t)equals}),
                           .value = trimmed((span){own, (uint32_t)equals + 1, (uint32_t)length})};
}

void changes_add_replacement(column_changes *changes, const char *text) {
    column_change change = split(changes->job, CHANGE_REPLACES, "--replace", text, "'x = x * 1.1'");
    if (change.value.end > change.value.begin && text[change.value.end - 1] == ';')
        change.value.end--;
    add_change(changes, change);
}

void changes_add_contrast(column_changes *changes, const char *text, size_t side) {
    column_change change = split(changes->job, CHANGE_CONTRASTS, "--contrast", text, "treat=0,1");
    uint32_t comma = 0, count = 0;
    bool is_quoted = false;
    int depth = 0;
    for (uint32_t i = change.value.begin; i < change.value.end; i++) {
        is_quoted ^= text[i] == '"';
        depth +=
            is_quoted ? 0 : (strchr("([{", text[i]) != NULL) - (strchr(")]}", text[i]) != NULL);
        if (text[i] == ',' && !is_quoted && depth == 0 && count++ == 0)
            comma = i;
    }
    if (count != 1)
        span_fail(changes->job, change.value,
                  "a contrast takes two values, as in treat=0,1\nPut a label that has a comma in "
                  "double quotes.");
    *(side ? &change.value.begin : &change.value.end) = comma + (uint32_t)side;
    change.value = trimmed(change.value);
    add_change(changes, change);
}

void changes_add_any_level(column_changes *changes, const ast_variable *factor) {
    add_change(changes, (column_change){CHANGE_IS_IDLE, {factor, WHOLE}, .code = 1});
}

bool changes_set(const column_changes *changes, const ast_variable *variable) {
    return changes && changes->is_set[variable->slot];
}

bool changes_read(const column_changes *changes, const ast_variable *variable) {
    return changes && changes->is_read[variable->slot] && ast_rank(variable->type) > 0;
}

bool changes_supply(const column_changes *changes, const ast_variable *variable) {
    return changes_set(changes, variable) && !changes_read(changes, variable);
}

const ast_variable *changes_contrasted(const column_changes *changes) {
    for (size_t i = 0; changes && i < changes->list.count; i++)
        if (changes->list.items[i].kind == CHANGE_CONTRASTS)
            return changes->list.items[i].target.variable;
    return NULL;
}

static const value *as_value(lowering *l, named_data own, const data_value *data) {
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
        named_data own = c->meanings.items[i];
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

static void store(const column_changes *c, const column_change *change, data_value *data) {
    bool is_whole = change->target.column == WHOLE;
    size_t size = shape_size(&data->shape), count = is_whole ? size : data->shape.extents[0];
    size_t first = is_whole ? 0 : change->target.column * count;
    bool *is_blank = JOB_ARRAY(c->job, bool, size + 1);
    const value *result = evaluate(c, change, count, is_blank + first);
    for (int d = 0; d < result->rank; d++)
        if (value_count_of(result->extents[d]) != data->shape.extents[d])
            span_fail(c->job, change->value, "this has a size of %zu, but '%s' has one of %zu",
                      value_count_of(result->extents[d]), unquoted(c->job, change->name),
                      data->shape.extents[d]);
    data->blank_count = 0;
    for (size_t i = 0; i < count; i++) {
        ir_scalar own = evaluate_element(result, result->rank ? i : 0);
        double x = result->type == IR_REAL ? own.real : (double)own.integer;
        data->blank_count += is_blank[first + i] &= result->rank > 0;
        if (!is_blank[first + i] && !isfinite(x))
            span_fail(c->job, change->value, "this is %s for row %zu",
                      isnan(x) ? "nan" : printable_number(c->job, x),
                      i % data->shape.extents[0] + 1);
        if (!data->is_integer)
            data->reals[first + i] = is_blank[first + i] ? NAN : x;
        else if (!cell_real_to_integer(is_blank[first + i] ? 0 : x, &data->integers[first + i]))
            span_fail(c->job, change->value,
                      "this is %s for row %zu, but '%s' holds whole numbers\nPut it in round().",
                      printable_number(c->job, x), i % data->shape.extents[0] + 1,
                      change->target.variable->name);
    }
    data->blank = data->blank_count ? is_blank : NULL;
}

static void make_change(column_changes *c, const column_change *change, const row_clones *clones,
                        size_t row_count) {
    const ast_variable *variable = change->target.variable;
    if (clones && !clones_have_rows(clones, variable))
        span_fail(c->job, change->name,
                  "'%s' does not have an entry for each new row, so it can change only with no new "
                  "data",
                  variable->name);
    const data_value *before = c->results[variable->slot];
    data_value *data = job_copy(c->job, fitted_data(c, variable), 1, sizeof *data);
    for (int d = 0; clones && d < data->shape.rank; d++)
        if (clones_axis(clones, variable, d) == AXIS_ROWS)
            data->shape.extents[d] = row_count;
    data->reals = JOB_ZEROED_BLOCK(c->job, double, shape_size(&data->shape) + 1);
    if (change->target.column != WHOLE)
        memcpy(data->reals, before->reals, shape_size(&data->shape) * sizeof *data->reals);
    const source *option = change->name.source;
    data->origin = data_computed_origin(
        c->job,
        option ? job_format(c->job, "%s '%s'", option->path, option->text) : variable->name);
    data->absence = NULL;
    data->table = -1;
    const label_dictionary *all =
        c->levels && data->levels ? &c->levels[variable->type.factor->slot] : NULL;
    if (all && all->labels.count)
        data->levels = JOB_KEEP(c->job, (label_set){all->labels.count, all->labels.items});
    store(c, change, data);
    c->results[variable->slot] = data;
}

void changes_apply(column_changes *changes, const data_value **values, const row_clones *clones,
                   const label_dictionary *levels, size_t row_count) {
    changes->levels = levels;
    const ast_variables *data = &changes->info->unit->declared[BLOCK_DATA];
    changes->results =
        job_copy(changes->job, values, changes->info->first_clone + 1, sizeof *values);
    for (size_t i = 0; clones && i < data->count; i++)
        if (!clones_have_rows(clones, data->items[i]))
            changes->results[data->items[i]->slot] = fitted_data(changes, data->items[i]);
    for (size_t i = 0; i < changes->list.count; i++)
        make_change(changes, &changes->list.items[i], clones, row_count);
    for (size_t i = 0; i < data->count; i++)
        if (changes_set(changes, data->items[i]))
            values[data->items[i]->slot] = changes->results[data->items[i]->slot];
}

void changes_require_effect(const column_changes *changes, const bool *needs) {
    if (!changes)
        return;
    size_t count = changes->info->first_clone;
    bool *matters = job_copy(changes->job, needs + count, count, sizeof *needs);
    for (size_t i = changes->list.count; i-- > 0;) {
        const column_change *change = &changes->list.items[i];
        if (change->kind != CHANGE_IS_IDLE && !matters[change->target.variable->slot])
            span_fail(changes->job, change->name,
                      "the predictions do not read '%s' row by row, so this would change nothing",
                      change->target.variable->name);
        for (size_t k = 0; k < changes->names.count; k++)
            matters[changes->meanings.items[k].variable->slot] |= change->reads[k];
    }
}

changed_columns changes_shown(const column_changes *changes) {
    changed_columns shown = {0};
    const column_change *last =
        changes_contrasted(changes) ? &changes->list.items[changes->list.count - 1] : NULL;
    for (size_t i = 0; changes && i < changes->list.count; i++) {
        named_data own = changes->list.items[i].target;
        bool is_contrasted =
            last && last->target.variable == own.variable && last->target.column == own.column;
        if (changes->list.items[i].kind == CHANGE_REPLACES && !is_contrasted)
            LIST_PUSH(changes->job, shown,
                      ((changed_column){own.variable->name, header_of(changes, own),
                                        changes->results[own.variable->slot],
                                        own.column == WHOLE ? 0 : own.column,
                                        own.variable->column == COLUMN_DATE}));
    }
    return shown;
}
