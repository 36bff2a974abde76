/* Levels, and the joins that look values up by them. */
#include "base/text.h"
#include "runtime/data/binding.h"
#include "runtime/data/data_frame.h"

#include <string.h>

static bool shares_levels(const data_binding *member, const data_binding *factor) {
    return member->request.kind == DATA_FACTOR && member->table &&
           strcmp(binding_set_name(member), binding_set_name(factor)) == 0;
}

/* Dropped rows leave labels in the dictionary that no entry has, and those are not levels. */
void binder_add_labels_in_use(job *job, const data_binding *member, const data_column *column,
                              label_dictionary *levels) {
    /* A shard drops no rows, and has the levels of the other shards too. */
    for (size_t i = 0; member->table->shard_count && i < column->dictionary.labels.count; i++)
        labels_add(job, levels, column->dictionary.labels.items[i]);
    bool *is_added = JOB_ARRAY(job, bool, column->dictionary.labels.count);
    for (size_t i = 0; i < member->row_count; i++) {
        int64_t label = column->values[i].integer;
        if (label != CELL_BLANK && !is_added[label]) {
            labels_add(job, levels, column->dictionary.labels.items[label]);
            is_added[label] = true;
        }
    }
}

static void add_listed_labels(job *job, const data_binding *member, label_set listed,
                              label_dictionary *levels) {
    for (size_t i = 0; i < listed.count; i++) {
        cell label = cell_trimmed(listed.labels[i], strlen(listed.labels[i]));
        if (labels_add(job, levels, job_string(job, label.text, label.length)) != (int64_t)i)
            span_fail(job, member->request.where, "the level %s is listed twice",
                      cell_quoted(job, listed.labels[i]));
    }
}

static const char *suggest_label(job *job, const char *label, const label_dictionary *known) {
    const char *nearest = text_nearest(label, known->labels.items, known->labels.count);
    return nearest ? job_format(job, "; is it the same as %s?", cell_quoted(job, nearest)) : "";
}

static void assign_codes(job *job, data_binding *member) {
    data_column *column = member->columns.items[0];
    const int64_t *numbers = labels_translate(job, &column->dictionary, member->levels);
    for (size_t i = 0; i < member->row_count; i++) {
        int64_t label = column->values[i].integer;
        if (label == CELL_BLANK)
            continue;
        const char *text = column->dictionary.labels.items[label];
        if (numbers[label] < 0)
            job_fail(job, "%s: error: %s is not a level of '%s'%s\nThe levels are %s.",
                     data_column_locate(job, column, member->rows[i]), cell_quoted(job, text),
                     member->request.name, suggest_label(job, text, member->levels),
                     labels_list(job, *member->value->levels));
        column->values[i].integer = numbers[label] + 1;
    }
}

void binder_refuse_doubtful_labels(job *job, const data_request *factor, label_set levels) {
    const char *pair[2], *mark = labels_find_missing_mark(levels);
    const char *unseen = labels_find_lookalikes(job, levels, pair);
    if (unseen)
        span_fail(job, factor->where,
                  "%s and %s would be separate levels of '%s'%s\n" LABELS_REMEDY,
                  cell_quoted(job, pair[0]), cell_quoted(job, pair[1]), factor->name, unseen);
    if (mark)
        span_fail(
            job, factor->where,
            "%s would be a level of '%s'\nIf it marks a missing value, add --missing '%s'; if "
            "not, add --exact-labels.",
            cell_quoted(job, mark), factor->name, mark);
}

/* A label may have a colon of its own, so each combination is checked against its first row. */
void binder_combine_columns(binder *binder, data_binding *factor) {
    job *job = binder->job;
    data_column *const *parts = factor->columns.items;
    if (factor->table->shard_count)
        span_fail(job, factor->request.where,
                  "the rows cannot be sharded: '%s' is read from several columns\nJoin them into "
                  "one in the file.",
                  factor->request.name);
    data_column *whole = JOB_KEEP(job, *parts[0]);
    whole->dictionary = (label_dictionary){0};
    whole->values = JOB_BLOCK(job, cell_value, factor->row_count);
    size_t *firsts = JOB_BLOCK(job, size_t, factor->row_count), seen = 0;
    text label = {0};
    for (size_t i = 0; i < factor->row_count; i++, label.length = 0) {
        size_t c = 0;
        for (; c < factor->columns.count && parts[c]->values[i].integer != CELL_BLANK; c++)
            text_append(job, &label, "%s%s", c ? ":" : "",
                        parts[c]->dictionary.labels.items[parts[c]->values[i].integer]);
        whole->values[i].integer = CELL_BLANK;
        if (c < factor->columns.count)
            continue;
        int64_t number = labels_add(job, &whole->dictionary, text_string(&label));
        whole->values[i].integer = number;
        if ((size_t)number == seen)
            firsts[seen++] = i;
        for (c = 0; c < factor->columns.count; c++)
            if (parts[c]->values[i].integer != parts[c]->values[firsts[number]].integer)
                job_fail(job,
                         "%s: error: %s also stands for other labels, in row %u\nRename a "
                         "label that has a colon.",
                         data_column_locate(job, parts[c], factor->rows[i]),
                         cell_quoted(job, text_string(&label)), factor->rows[firsts[number]]);
    }
    job_block_free(job, firsts);
    factor->columns.items[0] = whole;
    factor->columns.count = 1;
}

void binder_code_factor(binder *binder, data_binding *factor) {
    if (factor->levels)
        return;
    job *job = binder->job;
    data_binding *end = binder->bindings + binder->count;
    label_dictionary *levels = JOB_NEW(job, label_dictionary);
    for (data_binding *each = binder->bindings; each < end; each++) {
        if (shares_levels(each, factor) && each->key)
            binder_join(binder, each);
        if (shares_levels(each, factor) && levels->labels.count == 0)
            add_listed_labels(job, each, each->request.listed_levels, levels);
    }
    for (data_binding *each = binder->bindings; levels->labels.count == 0 && each < end; each++)
        if (shares_levels(each, factor) && each->request.header_count <= 1)
            add_listed_labels(
                job, each, data_frame_ordered_levels(each->table, each->columns.items[0]), levels);
    bool is_listed = levels->labels.count > 0;
    for (data_binding *each = binder->bindings; !is_listed && each < end; each++)
        if (shares_levels(each, factor))
            binder_add_labels_in_use(job, each, each->columns.items[0], levels);
    const data_options *options = &binder->files->options;
    decimal_mark stated = data_are_from_old_fit(options) ? DECIMAL_UNSTATED : options->decimal;
    bool is_ordered = is_listed || labels_sort(job, levels, stated);
    label_set *set = JOB_NEW(job, label_set);
    *set = (label_set){levels->labels.count, levels->labels.items};
    if (!is_listed && data_doubts_labels(options))
        binder_refuse_doubtful_labels(job, &factor->request, *set);
    for (data_binding *each = binder->bindings; each < end; each++) {
        if (!shares_levels(each, factor))
            continue;
        each->levels = levels;
        each->value->levels = set;
        each->value->levels_are_ordered = is_ordered;
        assign_codes(job, each);
    }
}

static bool are_equal(const data_column *column, cell_value a, cell_value b) {
    return column->type == COLUMN_REAL ? a.real == b.real : a.integer == b.integer;
}

static const char *describe_value(job *job, const data_column *column, cell_value value) {
    if (column->type == COLUMN_LABEL)
        return cell_quoted(job, column->dictionary.labels.items[value.integer]);
    if (column->type == COLUMN_DATE)
        return "one date";
    return job_format(job, "%.15g",
                      column->type == COLUMN_REAL ? value.real : (double)value.integer);
}

/* Replaces the column's values with one for each level, and notes the rows that gave them. */
static void gather_by_level(job *job, const data_binding *joined, data_column *column,
                            uint32_t *rows) {
    const label_dictionary *levels = joined->key->levels;
    const int64_t *numbers = labels_translate(job, &joined->key_column->dictionary, levels);
    cell_value *values = JOB_BLOCK(job, cell_value, levels->labels.count);
    for (size_t level = 0; level < levels->labels.count; level++)
        values[level].integer = CELL_BLANK;
    for (size_t i = 0; i < joined->row_count; i++) {
        int64_t label = joined->key_column->values[i].integer;
        int64_t level = label == CELL_BLANK ? -1 : numbers[label];
        cell_value value = column->values[i];
        if (level >= 0 && values[level].integer == CELL_BLANK) {
            values[level] = value;
            rows[level] = joined->rows[i];
        } else if (level >= 0 && value.integer != CELL_BLANK &&
                   !are_equal(column, value, values[level])) {
            job_fail(job, "%s: error: the %s %s has %s here, but %s in row %u\n%s",
                     data_column_locate(job, column, joined->rows[i]), joined->request.by,
                     cell_quoted(job, levels->labels.items[level]),
                     describe_value(job, column, value),
                     column->type == COLUMN_DATE ? "another"
                                                 : describe_value(job, column, values[level]),
                     rows[level], "A column read with 'by' has one value for each level.");
        }
    }
    job_block_free(job, column->values);
    column->values = values;
}

static void check_every_level(job *job, const data_binding *joined, const data_column *column,
                              const uint32_t *rows) {
    const label_dictionary *levels = joined->key->levels;
    for (size_t level = 0; level < levels->labels.count; level++) {
        const char *label = levels->labels.items[level];
        if (!rows[level])
            job_fail(job, "%s: error: no row gives %s for the %s %s%s", column->file,
                     cell_quoted(job, column->header), joined->request.by, cell_quoted(job, label),
                     suggest_label(job, label, &joined->key_column->dictionary));
        if (column->values[level].integer == CELL_BLANK && joined->request.blanks == BLANKS_REFUSED)
            job_fail(job, "%s: error: the cell is blank, and the %s %s needs a value",
                     data_column_locate(job, column, rows[level]), joined->request.by,
                     cell_quoted(job, label));
    }
}

void binder_join(binder *binder, data_binding *joined) {
    job *job = binder->job;
    if (joined->value->shape.labels[0])
        return;
    if (joined->is_joining)
        span_fail(job, joined->request.where, "the levels of '%s' depend on themselves",
                  joined->request.name);
    if (!joined->key->table)
        job_fail(job, "%s", joined->key->value->absence);
    joined->is_joining = true;
    binder_code_factor(binder, joined->key);
    size_t level_count = joined->key->levels->labels.count;
    uint32_t *rows = JOB_ARRAY(job, uint32_t, level_count);
    for (size_t c = 0; c < joined->columns.count; c++) {
        gather_by_level(job, joined, joined->columns.items[c], rows);
        check_every_level(job, joined, joined->columns.items[c], rows);
    }
    joined->rows = rows;
    joined->row_count = level_count;
    joined->value->shape.labels[0] = joined->key->value->levels;
}
