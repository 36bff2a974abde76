/* Which file, and which of its columns, each declaration reads. */
#include "runtime/data/binding.h"

#include "runtime/data/data_frame.h"

#include <string.h>

static bool may_be_in_table(const data_binding *binding) {
    const data_request *request = &binding->request;
    return request->kind != DATA_DECLARED || request->header_count > 0 ||
           (request->rank <= 1 && !strchr(request->name, '.'));
}

static bool may_be_in_json(const data_binding *binding) {
    data_kind kind = binding->request.kind;
    return !binding->request.by && !binding->request.table && kind != DATA_FACTOR &&
           kind != DATA_DATE;
}

static data_binding *find_key(const binder *binder, const data_binding *joined) {
    for (data_binding *other = binder->bindings; other < binder->bindings + binder->count; other++)
        if (other != joined && other->request.kind == DATA_FACTOR &&
            (strcmp(other->request.name, joined->request.by) == 0 ||
             strcmp(binding_set_name(other), joined->request.by) == 0))
            return other;
    span_fail(binder->job, joined->request.where, "'%s' after 'by' is not a factor",
              joined->request.by);
}

/* A table may head a join's key as the factor's own column does, or with its name or its set's.
 * Returns NULL if it does none of these. */
static const char *key_header(const data_binding *joined, const data_table *table) {
    const data_binding *key = joined->key;
    bool names_factor =
        strcmp(key->request.name, joined->request.by) == 0 && key->request.header_count <= 1;
    const char *choices[] = {names_factor ? binding_headers(key).labels[0] : joined->request.by,
                             joined->request.by, binding_set_name(key)};
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (header_best_match(&table->header, choices[i]))
            return choices[i];
    return NULL;
}

static void find_headers(binder *binder) {
    label_dictionary wanted = {0};
    for (const data_binding *each = binder->bindings; each < binder->bindings + binder->count;
         each++) {
        label_set headers = binding_headers(each);
        for (size_t i = 0; may_be_in_table(each) && i < headers.count; i++)
            labels_add(binder->job, &wanted, headers.labels[i]);
        if (each->request.by)
            labels_add(binder->job, &wanted, each->request.by);
    }
    if (binder->other_header)
        labels_add(binder->job, &wanted, binder->other_header);
    const data_groups *groups = binder->files->groups;
    for (size_t t = 0; t < binder->table_count; t++)
        binder->tables[t].header =
            groups ? groups_header(groups, t)
                   : header_find(binder->job, binder->tables[t].input,
                                 (label_set){wanted.labels.count, wanted.labels.items});
}

/* How well the table has all that the binding needs of it. */
static header_match table_match(const data_binding *binding, const data_table *table) {
    if (!may_be_in_table(binding) || !binding_may_read(binding, table) ||
        (binding->key && !key_header(binding, table)))
        return MATCH_NONE;
    label_set headers = binding_headers(binding);
    header_match worst = MATCH_EXACT;
    for (size_t i = 0; i < headers.count; i++) {
        header_match match = header_best_match(&table->header, headers.labels[i]);
        worst = MIN(worst, match);
    }
    return worst;
}

static bool is_key(const binder *binder, const data_binding *factor) {
    for (size_t i = 0; i < binder->count; i++)
        if (binder->bindings[i].key == factor)
            return true;
    return false;
}

/* A key is in several tables. Its levels come from the table of rows, which is the one with the
 * plain columns or, failing that, the one that is not looked up in. */
static int rank_as_table_of_rows(const binder *binder, const data_binding *key,
                                 const data_table *table) {
    bool has_plain_column = false, is_looked_up = false;
    for (const data_binding *each = binder->bindings; each < binder->bindings + binder->count;
         each++) {
        if (each == key || !table_match(each, table))
            continue;
        is_looked_up |= each->key == key;
        has_plain_column |= !each->key && !is_key(binder, each);
    }
    return 1 + 2 * has_plain_column + !is_looked_up;
}

static _Noreturn void fail_as_repeated(const binder *binder, const data_binding *binding,
                                       const char *first, const char *second) {
    span_fail(binder->job, binding->request.where,
              "'%s' is in both %s and %s\nRename it in one of them, or leave one file out.%s",
              binding->request.name, first, second,
              binding->request.kind == DATA_DECLARED
                  ? ""
                  : " To read both, declare the second one's columns as in: table census { column "
                    "real x; }");
}

/* Returns the best match, having set the table. */
static header_match choose_table(const binder *binder, data_binding *binding) {
    bool as_key = is_key(binder, binding);
    int best = 0;
    const data_table *rival = NULL;
    for (data_table *each = binder->tables; each < binder->tables + binder->table_count; each++) {
        int rank = (int)table_match(binding, each);
        if (rank && as_key)
            rank = rank_as_table_of_rows(binder, binding, each);
        if (rank && rank >= best) {
            rival = rank == best ? binding->table : NULL;
            binding->table = each;
            best = rank;
        }
    }
    if (rival)
        fail_as_repeated(binder, binding, rival->input->name, binding->table->input->name);
    return best ? table_match(binding, binding->table) : MATCH_NONE;
}

/* An array in memory may be both a member of a document and a column. It is read as a column where
 * a JSON file would not do. */
static void choose_between_duplicates(const binder *binder, data_binding *binding) {
    const data_request *request = &binding->request;
    const data_frame *columns = binding->table ? binding->table->input->frame : NULL;
    if (!binding->document || !columns || !columns->whole ||
        columns->whole != binding->document->frame)
        return;
    bool lacks_length = request->length_name && !data_has(binder->files, request->length_name);
    bool is_whole_matrix = false;
    for (size_t i = 0; request->kind == DATA_MATRIX && i < columns->whole->arrays.count; i++) {
        const data_frame_array *array = &columns->whole->arrays.items[i];
        is_whole_matrix |= array->shape.rank == 2 && strcmp(array->name, request->name) == 0;
    }
    if (!is_whole_matrix && (request->kind == DATA_COLUMN || request->header_count || lacks_length))
        binding->document = NULL;
    else
        binding->table = NULL;
}

static void choose_source(const binder *binder, data_binding *binding) {
    const data_files *files = binder->files;
    const char *name = binding->request.name;
    for (size_t i = 0; may_be_in_json(binding) && i < files->assignments.count; i++)
        if (json_data_has(&files->assignments.items[i], name))
            binding->document = &files->assignments.items[i];
    if (binding->document)
        return;
    for (size_t i = 0; may_be_in_json(binding) && i < files->documents.count; i++) {
        const json_data *document = &files->documents.items[i];
        if (!json_data_has(document, name))
            continue;
        if (binding->document)
            fail_as_repeated(binder, binding, binding->document->name, document->name);
        binding->document = document;
    }
    header_match match = choose_table(binder, binding);
    if (match == MATCH_EXACT)
        choose_between_duplicates(binder, binding);
    if (binding->document && binding->table && match == MATCH_EXACT)
        fail_as_repeated(binder, binding, binding->document->name, binding->table->input->name);
    if (binding->document)
        binding->table = NULL;
}

/* An inferred length takes precedence over a loose match with a column, such as n for N. */
static void infer_length(const binder *binder, data_binding *length) {
    const data_request *request = &length->request;
    if (request->rank > 0 || !request->is_integer || length->document ||
        (length->table && table_match(length, length->table) == MATCH_EXACT))
        return;
    for (const data_binding *each = binder->bindings; each < binder->bindings + binder->count;
         each++) {
        const char *name = each->request.length_name;
        if (each->table && name && strcmp(name, request->name) == 0) {
            length->measured = each;
            length->table = NULL;
            return;
        }
    }
}

static size_t only_field(const binder *binder, const data_binding *binding, const char *wanted) {
    const data_table *table = binding->table;
    header_match best = header_best_match(&table->header, wanted);
    size_t first = 0;
    header_next_match(&table->header, wanted, best, &first);
    size_t second = first + 1;
    if (header_next_match(&table->header, wanted, best, &second))
        span_fail(binder->job, binding->request.where,
                  "two columns of %s match '%s': number %zu, %s, and number %zu, %s\n%s",
                  table->input->name, wanted, first + 1,
                  cell_quoted(binder->job, table->header.names[first]), second + 1,
                  cell_quoted(binder->job, table->header.names[second]),
                  strcmp(table->header.names[first], table->header.names[second]) == 0
                      ? "Rename one of them."
                      : "Choose one with: from \"its header\"");
    return first;
}

static column_type type_of(const data_request *request) {
    if (request->kind == DATA_FACTOR)
        return COLUMN_LABEL;
    if (request->kind == DATA_DATE)
        return COLUMN_DATE;
    return request->is_integer ? COLUMN_INTEGER : COLUMN_REAL;
}

static bool lists_na(const binder *binder, const data_binding *factor) {
    for (const data_binding *each = binder->bindings; each < binder->bindings + binder->count;
         each++) {
        label_set listed = each->request.listed_levels;
        for (size_t i = 0; i < listed.count; i++)
            if (strcmp(listed.labels[i], "NA") == 0 &&
                strcmp(binding_set_name(each), binding_set_name(factor)) == 0)
                return true;
    }
    return false;
}

static void refuse_row_numbers(const binder *binder, const data_binding *binding) {
    const data_table *table = binding->table;
    label_set headers = binding_headers(binding);
    if (binder->files->options.is_saved || binder->files->groups)
        return;
    label_dictionary spelt = {0};
    for (size_t i = 0; i < headers.count; i++)
        labels_add(binder->job, &spelt, headers.labels[i]);
    for (size_t c = 0; c < binding->columns.count; c++) {
        const data_column *column = binding->columns.items[c];
        bool is_meant = (column->fitted && strcmp(column->fitted->header, column->header) == 0) ||
                        labels_find(&spelt, column->header) >= 0;
        if (!is_meant &&
            header_is_row_numbers(binder->job, table->input, &table->header, column->field))
            span_fail(binder->job, binding->request.where,
                      "'%s' would read the column '%s' of %s, which looks like the row numbers "
                      "that R adds\nIf it is data, spell its header exactly%s; if not, %s.",
                      binding->request.name, column->header, table->input->name,
                      binding->request.kind == DATA_DECLARED
                          ? ""
                          : job_format(binder->job, ", with from \"%s\"", column->header),
                      binding->request.rank == 2 ? "list the columns" : "name another column");
    }
}

static void add_columns(const binder *binder, data_binding *binding) {
    job *job = binder->job;
    data_table *table = binding->table;
    label_set headers = binding_headers(binding);
    bool *is_taken = JOB_ARRAY(job, bool, table->header.count);
    for (size_t i = 0; i < headers.count; i++) {
        const char *wanted = headers.labels[i];
        header_match best = header_best_match(&table->header, wanted);
        bool takes_all = binding->request.rank == 2 && header_is_pattern(wanted);
        size_t field = takes_all ? 0 : only_field(binder, binding, wanted);
        for (; header_next_match(&table->header, wanted, best, &field); field++) {
            if (!is_taken[field])
                LIST_PUSH(job, binding->columns,
                          data_table_add_column(job, table, field, type_of(&binding->request)));
            is_taken[field] = true;
        }
    }
    binder_recall_spellings(binder, binding);
    refuse_row_numbers(binder, binding);
    if (binding->request.kind == DATA_FACTOR)
        binding->columns.items[0]->na_is_label = lists_na(binder, binding);
    if (binding->key) {
        size_t field = only_field(binder, binding, key_header(binding, table));
        binding->key_column = data_table_add_column(job, table, field, COLUMN_LABEL);
        binding->key_column->na_is_label = lists_na(binder, binding->key);
    }
}

void binder_find_sources(binder *binder) {
    data_binding *first = binder->bindings, *end = first + binder->count;
    for (data_binding *each = first; each < end; each++)
        if (each->request.by)
            each->key = find_key(binder, each);
    find_headers(binder);
    binder_name_tables(binder);
    for (data_binding *each = first; each < end; each++)
        choose_source(binder, each);
    for (data_binding *each = first; each < end; each++) {
        infer_length(binder, each);
        if (each->table)
            add_columns(binder, each);
    }
    for (data_binding *each = first; each < end; each++)
        if (each->table && each->request.kind == DATA_MATRIX)
            binder_expect_labels(binder, each);
}

bool binder_has_rows(const binder *binder, const data_table *table) {
    for (const data_binding *each = binder->bindings; each < binder->bindings + binder->count;
         each++)
        if (binding_follows_rows(each, table))
            return true;
    return false;
}
