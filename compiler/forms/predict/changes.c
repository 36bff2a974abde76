/* Reading the changes. Each value is an expression of the model's language in the model's data. */
#include "compiler/forms/predict/change_list.h"

#include "runtime/data/cell.h"

#include <ctype.h>
#include <string.h>

static span trimmed(span where) {
    const char *start = where.source->text;
    cell inner = cell_trimmed(start + where.begin, where.end - where.begin);
    where.begin = (uint32_t)(inner.text - start);
    where.end = where.begin + (uint32_t)inner.length;
    return where;
}

/* A label or a date needs no quotes, and is no arithmetic. */
static bool read_constant(const column_changes *c, column_change *change) {
    data_place named = change->places.items[0];
    const ast_variable *variable = named.variable;
    const char *text = changes_unquoted(c->job, change->value);
    if (variable->column == COLUMN_DATE)
        return cell_read_date((cell){text, strlen(text)}, DATES_YMD, true, &change->code);
    if (!variable->type.factor && !named.indicated)
        return false;
    const label_set *levels =
        named.indicated ? named.indicated : binding_labels(c->info->unit, variable);
    change->code = (int64_t)text_place(text, levels->labels, levels->count) + 1;
    if (change->code <= (int64_t)levels->count)
        return true;
    bool is_name = false;
    for (size_t i = 0; i < c->names.count; i++)
        is_name |= strcmp(c->names.items[i]->name, text) == 0;
    if (!is_name && !strpbrk(text, "?["))
        span_fail(c->job, change->value, "the fit has no level '%s' of '%s'%s\nIts levels are %s.",
                  text, changes_unquoted(c->job, change->name),
                  text_suggestion(c->job, text, levels->labels, levels->count),
                  labels_list(c->job, *levels));
    if (named.indicated)
        span_fail(c->job, change->value,
                  "'%s' is only a column of '%s', so it can only be set to one level\nTo use it in "
                  "an expression, declare it as a factor too.",
                  named.header, variable->name);
    return false;
}

static void note_read(void *reads, const ast_expression *e) {
    if (e->kind == EXPRESSION_VARIABLE)
        ((bool *)reads)[e->variable->slot] = true;
}

static bool is_some_level(const column_changes *c, const char *label) {
    for (size_t i = 0; i < c->meanings.count; i++) {
        const label_set *levels = changes_fitted(c, c->meanings.items[i].variable)->levels;
        if (levels && text_place(label, levels->labels, levels->count) < levels->count)
            return true;
    }
    return false;
}

static bool starts_with_date(const char *text) {
    for (const char *form = "0000-00-00"; *form; form++, text++)
        if (*form == '-' ? *text != '-' : !isdigit((unsigned char)*text))
            return false;
    return !isalnum((unsigned char)*text) && *text != '.';
}

/* A copy with each date as its count of days. Otherwise 2024-01-05 would be a subtraction. */
static span with_day_numbers(const column_changes *c, span value) {
    enum { DATE_LENGTH = 10 };
    source *copy = job_copy(c->job, value.source, 1, sizeof *copy);
    char *text = job_copy(c->job, copy->text, copy->length + 1, 1);
    bool is_quoted = false;
    for (char *at = text + value.begin; at < text + value.end; at++) {
        is_quoted ^= *at == '"';
        if (isalnum((unsigned char)at[-1]) || !starts_with_date(at))
            continue;
        const char *date = job_string(c->job, at, DATE_LENGTH);
        if (is_quoted && (at[-1] != '"' || at[DATE_LENGTH] != '"' || is_some_level(c, date)))
            continue;
        int64_t days;
        if (!cell_read_date((cell){date, DATE_LENGTH}, DATES_YMD, true, &days))
            span_fail(c->job, value, "%s is not a date", date);
        size_t width = DATE_LENGTH + 2 * (size_t)is_quoted;
        memcpy(at - is_quoted, job_format(c->job, "(%*lld)", (int)width - 2, (long long)days),
               width);
        is_quoted = false;
    }
    copy->text = text;
    return (span){copy, value.begin, value.end};
}

static void check_value(const column_changes *c, column_change *change) {
    data_place named = change->places.items[0];
    const ast_variable *variable = named.variable;
    span text = with_day_numbers(c, change->value);
    /* Numbers are no label, so any quotes are only around the expression. */
    if (!variable->type.factor && strlen(changes_unquoted(c->job, text)) < text.end - text.begin)
        text = (span){text.source, text.begin + 1, text.end - 1};
    const ast_expression *e = change->expression = check_expression_in(
        c->job, c->info->unit->options.checker, text, c->names, variable->type.factor);
    int rank = named.column == WHOLE ? ast_rank(variable->type) : 1;
    if (e->type.factor != variable->type.factor)
        span_fail(c->job, change->value, "'%s' holds numbers, but this is a factor",
                  changes_unquoted(c->job, change->name));
    bool is_alike =
        ast_rank(e->type) == rank && (rank == 1 || e->type.depth == variable->type.depth);
    if (ast_has_parts(e->type) || !(ast_is_scalar(e->type) || is_alike))
        span_fail(c->job, change->value,
                  "this must be one number, or have an entry for each of '%s', but its type is %s",
                  changes_unquoted(c->job, change->name), check_type_name(c->job, e->type));
    walk_expression(e, note_read, change->reads);
}

static void add_change(column_changes *c, column_change change) {
    change.reads = JOB_ARRAY(c->job, bool, c->names.count + 1);
    if (change.kind != CHANGE_IS_IDLE) {
        change.places = changes_find_places(c, change.name);
        if (change.value.begin == change.value.end)
            span_fail(c->job, change.value, "a value is missing here");
        if (!read_constant(c, &change))
            check_value(c, &change);
    }
    for (size_t i = 0; i < c->names.count; i++) {
        size_t slot = c->meanings.items[i].variable->slot;
        c->is_read[slot] |= change.reads[i] && !c->is_set[slot];
    }
    for (const data_place *own = change.places.items;
         own < change.places.items + change.places.count; own++) {
        size_t slot = own->variable->slot;
        c->is_read[slot] |= (own->column != WHOLE || own->part) && !c->is_set[slot];
        c->is_set[slot] = true;
    }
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
                  "a contrast takes two values, as in treat=0,1\nPut a label that has a comma or "
                  "a quote in double quotes, and write that quote twice.");
    *(side ? &change.value.begin : &change.value.end) = comma + (uint32_t)side;
    change.value = trimmed(change.value);
    add_change(changes, change);
}

void changes_add_any_level(column_changes *changes, const ast_variable *factor) {
    column_change change = {CHANGE_IS_IDLE, .code = 1};
    LIST_PUSH(changes->job, change.places, ((data_place){factor, .column = WHOLE}));
    add_change(changes, change);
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

static const ast_variable *find_needed(const column_change *change, const bool *needs) {
    for (size_t i = 0; i < change->places.count; i++)
        if (needs[change->places.items[i].variable->slot])
            return change->places.items[i].variable;
    return NULL;
}

const ast_variable *changes_find_contrasted(const column_changes *changes, const bool *needs) {
    for (size_t i = 0; changes && i < changes->list.count; i++)
        if (changes->list.items[i].kind == CHANGE_CONTRASTS)
            return find_needed(&changes->list.items[i], needs);
    return NULL;
}

void changes_require_effect(const column_changes *changes, const bool *needs) {
    if (!changes)
        return;
    size_t count = changes->info->first_clone;
    bool *matters = job_copy(changes->job, needs + count, count, sizeof *needs);
    for (size_t i = changes->list.count; i-- > 0;) {
        const column_change *change = &changes->list.items[i];
        if (change->kind != CHANGE_IS_IDLE && !find_needed(change, matters))
            span_fail(changes->job, change->name,
                      "the predictions do not read '%s' row by row, so this would change nothing",
                      changes_unquoted(changes->job, change->name));
        for (size_t k = 0; k < changes->names.count; k++)
            matters[changes->meanings.items[k].variable->slot] |= change->reads[k];
    }
}
