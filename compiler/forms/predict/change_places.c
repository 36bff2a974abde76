/* The data that a change can name. A column goes by its variable's name or by its header, so one
 * column of a matrix can be read and set. A model may hold a column in several places: by itself,
 * in matrices, and within a combined factor. A change goes to them all. */
#include "compiler/forms/predict/change_list.h"

#include "runtime/data/header.h"

#include <stdlib.h>
#include <string.h>

static void add_name(column_changes *c, label_dictionary *taken, const char *name,
                     data_place meaning) {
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

static bool is_matrix(const ast_variable *variable) {
    return variable->type.base == TYPE_MATRIX && !variable->type.depth;
}

static bool is_combined(const ast_variable *variable) {
    return variable->type.factor && variable->headers.count > 1;
}

static data_place whole_of(const column_changes *c, const ast_variable *variable) {
    const data_value *data = changes_fitted(c, variable);
    bool is_column = data->shape.rank == 1 && !is_combined(variable);
    return (data_place){variable, WHOLE, .header = is_column ? data_header(data, 0) : NULL};
}

static void list_places(column_changes *c, const ast_variable *variable) {
    const data_value *data = changes_fitted(c, variable);
    if (whole_of(c, variable).header)
        LIST_PUSH(c->job, c->places, whole_of(c, variable));
    for (size_t k = 0; is_combined(variable) && k < variable->headers.count; k++)
        LIST_PUSH(c->job, c->places,
                  ((data_place){variable, WHOLE, variable->headers.items[k], .part = k + 1}));
    const label_set *headers = data->source ? &data->source->headers : data->shape.labels[1];
    for (size_t k = 0, column = 0; headers && is_matrix(variable) && k < headers->count; k++) {
        const label_set *levels =
            data->source && data->source->levels[k].count ? &data->source->levels[k] : NULL;
        LIST_PUSH(c->job, c->places,
                  ((data_place){variable, column, headers->labels[k], .indicated = levels}));
        column += levels ? levels->count - 1 : 1;
    }
}

column_changes *changes_new(const model_info *info) {
    column_changes *c = JOB_NEW(info->job, column_changes);
    *c = (column_changes){info->job, info,
                          .is_set = JOB_ARRAY(info->job, bool, info->first_clone + 1),
                          .is_read = JOB_ARRAY(info->job, bool, info->first_clone + 1)};
    const ast_variables *data = &info->unit->declared[BLOCK_DATA];
    label_dictionary taken = {0};
    for (size_t i = 0; i < data->count; i++) {
        if (ast_has_parts(data->items[i]->type))
            continue;
        add_name(c, &taken, data->items[i]->name, whole_of(c, data->items[i]));
        list_places(c, data->items[i]);
    }
    for (const data_place *own = c->places.items; own < c->places.items + c->places.count; own++)
        if (!own->indicated && !own->part)
            add_name(c, &taken, own->header, *own);
    return c;
}

const char *changes_unquoted(job *job, span where) {
    const char *text = where.source->text + where.begin;
    size_t length = where.end - where.begin;
    char quote = *text, *inner = JOB_ARRAY(job, char, length + 1), *next = inner;
    bool is_quoted = length > 1 && (quote == '"' || quote == '\'') && text[length - 1] == quote;
    /* As in CSV, a quote within quotes is doubled. A single one shows an expression. */
    for (size_t i = 1; is_quoted && i + 1 < length; i++) {
        *next++ = text[i];
        if (text[i] == quote)
            is_quoted = text[++i] == quote && i + 1 < length;
    }
    return is_quoted ? inner : job_string(job, text, length);
}

/* As in X[, 2]. Its variable is NULL if the name has another form. */
static data_place find_numbered_column(const column_changes *c, span where, const char *name,
                                       const ast_variable *matrix) {
    size_t length = strlen(matrix->name);
    if (!is_matrix(matrix) || strncmp(name, matrix->name, length) != 0 || name[length] != '[')
        return (data_place){0};
    const char *comma = name + length + 1 + strspn(name + length + 1, " :");
    char *end;
    size_t number = *comma == ',' ? strtoul(comma + 1, &end, 10) : 0;
    size_t count = changes_fitted(c, matrix)->shape.extents[1];
    if (!number || number > count || strcmp(end, "]") != 0)
        span_fail(c->job, where, "the columns of '%s' are %s[, 1] to %s[, %zu]", matrix->name,
                  matrix->name, matrix->name, count);
    for (const data_place *own = c->places.items; own < c->places.items + c->places.count; own++)
        if (own->variable == matrix && own->column == number - 1 && !own->indicated)
            return *own;
    return (data_place){matrix, .column = number - 1};
}

static data_place find_named(const column_changes *c, span where) {
    const char *name = changes_unquoted(c->job, where);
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
    for (const data_place *own = c->places.items; own < c->places.items + c->places.count; own++) {
        if (own->indicated && strcmp(own->header, name) == 0)
            return *own;
        if (own->indicated && text_place(own->header, names.items, names.count) == names.count)
            LIST_PUSH(c->job, names, own->header);
    }
    for (size_t i = 0; i < c->meanings.count; i++) {
        data_place column = find_numbered_column(c, where, name, c->meanings.items[i].variable);
        if (column.variable)
            return column;
    }
    span_fail(c->job, where, "the model reads no column '%s'%s\nIt reads %s.", name,
              text_suggestion(c->job, name, names.items, names.count),
              names.count ? labels_list(c->job, (label_set){names.count, names.items}) : "none");
}

/* A combined factor has its headers only as the model spells them. */
static bool share_column(const column_changes *c, data_place named, data_place other) {
    int table = changes_fitted(c, named.variable)->table;
    bool is_joined = named.variable->by.text || other.variable->by.text;
    return named.header && (other.variable != named.variable || other.column != named.column) &&
           other.variable->is_used &&
           (is_joined || (table >= 0 && table == changes_fitted(c, other.variable)->table)) &&
           (other.part ? header_compare(named.header, other.header) != MATCH_NONE
                       : strcmp(named.header, other.header) == 0);
}

static bool can_follow(const ast_variable *named, const ast_variable *other) {
    return (named->column == COLUMN_DATE) == (other->column == COLUMN_DATE) &&
           (named->by.text ? named->labels.of[0] : NULL) ==
               (other->by.text ? other->labels.of[0] : NULL);
}

/* A factor that makes no difference has been given a level already. */
static bool is_idle(const column_changes *c, const ast_variable *variable) {
    for (const column_change *own = c->list.items; own < c->list.items + c->list.count; own++)
        if (own->kind == CHANGE_IS_IDLE && own->places.items[0].variable == variable)
            return true;
    return false;
}

data_places changes_find_places(const column_changes *c, span name) {
    data_place named = find_named(c, name);
    data_places found = {0};
    LIST_PUSH(c->job, found, named);
    for (const data_place *own = c->places.items; own < c->places.items + c->places.count; own++) {
        if (!share_column(c, named, *own) || is_idle(c, own->variable))
            continue;
        if (!can_follow(named.variable, own->variable))
            span_fail(c->job, name,
                      "the column '%s' is also read as '%s', which cannot follow this change\n"
                      "Change the table, and give it as new rows.",
                      named.header, own->variable->name);
        LIST_PUSH(c->job, found, *own);
    }
    return found;
}
