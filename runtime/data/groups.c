#include "runtime/data/groups.h"

#include "base/text.h"
#include "runtime/data/binding.h"

#include <string.h>

typedef struct {
    const data_column *key; /* NULL if every group sees all of the table. */
    size_t *starts;         /* Of each group in the order, and of the end. */
    uint32_t *order;        /* The table's entries, group after group. */
} rows_by_key;

struct data_groups {
    binder whole;
    rows_by_key *groupings; /* One for each table. */
    label_dictionary labels;
};

static const data_column *add_key(job *job, data_table *table, const char *name) {
    header_match best = header_best_match(&table->header, name);
    const data_column *key = NULL;
    for (size_t field = 0; best && table->columns.count && field < table->header.count; field++) {
        if (header_compare(table->header.names[field], name) != best)
            continue;
        if (key)
            job_fail(job, "%s: error: --by names %s, which matches two columns, %s and %s",
                     table->input->name, name, cell_quoted(job, key->header),
                     cell_quoted(job, table->header.names[field]));
        key = data_table_add_column(job, table, field, COLUMN_LABEL);
    }
    return key;
}

static _Noreturn void fail_without_column(const binder *binder, const char *name) {
    job *job = binder->job;
    for (const data_table *each = binder->tables; each < binder->tables + binder->table_count;
         each++) {
        if (!binder_has_rows(binder, each))
            continue;
        label_set names = {each->header.count, each->header.names};
        const char *nearest = text_nearest(name, names.labels, names.count);
        job_fail(job, "%s: error: --by names %s, which is not a column\n%s", each->input->name,
                 cell_quoted(job, name),
                 nearest ? job_format(job, "Did you mean %s?", cell_quoted(job, nearest))
                         : job_format(job, "The columns are %s.", labels_list(job, names)));
    }
    job_fail(job, "error: --by groups the rows of a table, and the model reads no table's rows");
}

static void check_blank_keys(job *job, const data_table *table, const data_column *key,
                             bool may_drop) {
    size_t blanks = 0;
    for (size_t i = 0; i < table->row_count; i++) {
        if (key->values[i].integer == CELL_BLANK && (!may_drop || table->order_matters_at.source))
            job_fail(
                job,
                "%s: error: the cell is blank or NA, so the row is in no group%s\nFill it in%s",
                data_column_locate(job, key, table->rows[i]),
                data_table_blank_hint(table, table->rows[i]),
                table->order_matters_at.source ? data_table_order_note(job, table)
                                               : ", or add --drop-missing to leave out such rows.");
        blanks += key->values[i].integer == CELL_BLANK;
    }
    if (blanks == table->row_count)
        job_fail(job, "%s: error: the column %s is blank in every row", table->input->name,
                 cell_quoted(job, key->header));
    if (blanks)
        job_warn(job, "%s: warning: dropped %zu of %zu rows that are in no group",
                 table->input->name, blanks, table->row_count);
}

/* A counting sort, so that each group keeps the file's order. */
static void order_rows(job *job, const data_table *table, const label_dictionary *labels,
                       rows_by_key *grouping) {
    const data_column *key = grouping->key;
    const int64_t *groups = labels_translate(job, &key->dictionary, labels);
    size_t *next = JOB_ARRAY(job, size_t, labels->labels.count + 2);
    for (size_t i = 0; i < table->row_count; i++)
        if (key->values[i].integer != CELL_BLANK && groups[key->values[i].integer] >= 0)
            next[groups[key->values[i].integer] + 2]++;
    for (size_t g = 0; g < labels->labels.count; g++)
        next[g + 2] += next[g + 1];
    grouping->order = JOB_BLOCK(job, uint32_t, table->row_count);
    for (size_t i = 0; i < table->row_count; i++)
        if (key->values[i].integer != CELL_BLANK && groups[key->values[i].integer] >= 0)
            grouping->order[next[groups[key->values[i].integer] + 1]++] = (uint32_t)i;
    grouping->starts = next;
}

static void refuse_lookalikes(job *job, label_set labels) {
    const char *pair[2], *unseen = labels_find_lookalikes(job, labels, pair);
    if (unseen)
        job_fail(job, "error: %s and %s would be separate groups%s\n" LABELS_REMEDY,
                 cell_quoted(job, pair[0]), cell_quoted(job, pair[1]), unseen);
}

const data_groups *groups_split(job *job, data_files *files, const data_request *requests,
                                size_t count, const char *column) {
    data_groups *groups = JOB_NEW(job, data_groups);
    binder *whole = &groups->whole;
    *whole = binder_begin(job, files, requests, count, column);
    groups->groupings = JOB_ARRAY(job, rows_by_key, whole->table_count);
    bool is_found = false;
    for (size_t t = 0; t < whole->table_count; t++) {
        groups->groupings[t].key = add_key(job, &whole->tables[t], column);
        is_found |= groups->groupings[t].key && binder_has_rows(whole, &whole->tables[t]);
    }
    if (!is_found)
        fail_without_column(whole, column);
    for (size_t t = 0; t < whole->table_count; t++) {
        data_table *table = &whole->tables[t];
        const struct data_column *key = groups->groupings[t].key;
        if (table->columns.count)
            data_table_read(job, table, &files->options);
        binder_note_spellings(whole, table);
        if (!key || !binder_has_rows(whole, table))
            continue;
        check_blank_keys(job, table, key, files->options.drop_missing);
        for (size_t i = 0; i < key->dictionary.labels.count; i++)
            labels_add(job, &groups->labels, key->dictionary.labels.items[i]);
    }
    binder_pair_tables(whole);
    labels_sort(job, &groups->labels, files->options.decimal);
    if (data_doubts_labels(&files->options))
        refuse_lookalikes(job, groups_labels(groups));
    for (size_t t = 0; t < whole->table_count; t++)
        if (groups->groupings[t].key)
            order_rows(job, &whole->tables[t], &groups->labels, &groups->groupings[t]);
    return groups;
}

label_set groups_labels(const data_groups *groups) {
    return (label_set){groups->labels.labels.count, groups->labels.labels.items};
}

size_t groups_row_count(const data_groups *groups, size_t group) {
    size_t count = 0;
    for (size_t t = 0; t < groups->whole.table_count; t++) {
        const rows_by_key *grouping = &groups->groupings[t];
        if (grouping->key && binder_has_rows(&groups->whole, &groups->whole.tables[t]))
            count += grouping->starts[group + 1] - grouping->starts[group];
    }
    return count;
}

data_files *groups_files(job *job, const data_groups *groups, size_t group) {
    data_files *files = job_copy(job, groups->whole.files, 1, sizeof *files);
    files->groups = groups;
    files->group = group;
    return files;
}

header groups_header(const data_groups *groups, size_t table) {
    return groups->whole.tables[table].header;
}

void groups_fill(binder *binder, data_table *part) {
    job *job = binder->job;
    const data_groups *groups = binder->files->groups;
    size_t group = binder->files->group;
    const data_table *whole = &groups->whole.tables[part - binder->tables];
    const rows_by_key *grouping = &groups->groupings[part - binder->tables];
    const uint32_t *order = grouping->key ? grouping->order + grouping->starts[group] : NULL;
    size_t count = order ? grouping->starts[group + 1] - grouping->starts[group] : whole->row_count;
    if (count == 0)
        job_fail(job, "%s: error: the table has no row of this group", whole->input->name);
    part->row_count = count;
    part->first_empty_row = whole->first_empty_row;
    part->leader = whole->leader ? binder->tables + (whole->leader - groups->whole.tables) : NULL;
    part->rows = JOB_BLOCK(job, uint32_t, count);
    for (size_t i = 0; i < count; i++)
        part->rows[i] = whole->rows[order ? order[i] : i];
    for (size_t c = 0; c < part->columns.count; c++) {
        const data_column *from = whole->columns.items[c];
        data_column *to = part->columns.items[c];
        to->type = from->type;
        to->values = JOB_BLOCK(job, cell_value, count);
        for (size_t i = 0; i < count; i++) {
            cell_value value = from->values[order ? order[i] : i];
            if (to->type == COLUMN_LABEL && value.integer != CELL_BLANK)
                value.integer =
                    labels_add(job, &to->dictionary, from->dictionary.labels.items[value.integer]);
            to->values[i] = value;
        }
    }
}
