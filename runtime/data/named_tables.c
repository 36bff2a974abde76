/* Which file each `table NAME { ... }` of the data block reads.
 *
 * A fit's copies keep their files' names and every column that was read, so they are told apart
 * as the files were. */
#include "runtime/data/binding.h"

#include "base/path.h"
#include "base/text.h"

#include <string.h>

typedef LIST(data_table *) table_list;

static bool is_in(const data_binding *binding, const char *name) {
    return binding->request.table && strcmp(binding->request.table, name) == 0;
}

/* "data/census.csv.gz" gives "census". */
static const char *title_of(job *job, const data_table *table) {
    const char *name = path_name(table->input->name);
    return job_string(job, name, strcspn(name, "."));
}

/* A column that is optional, as an outcome is for new rows, need not be there. */
static bool has_columns(const binder *binder, const char *name, const data_table *table) {
    bool has_any = false;
    for (const data_binding *each = binder->bindings; each < binder->bindings + binder->count;
         each++) {
        label_set headers = is_in(each, name) ? binding_headers(each) : (label_set){0};
        for (size_t i = 0; i < headers.count; i++) {
            bool has = header_best_match(&table->header, headers.labels[i]) != MATCH_NONE;
            if (!has && !each->request.is_optional)
                return false;
            has_any |= has;
        }
    }
    return has_any;
}

/* The columns outside any `table` need a file too. */
static bool can_spare_table(const binder *binder) {
    size_t free_count = 0;
    for (size_t t = 0; t < binder->table_count; t++)
        free_count += !binder->tables[t].name;
    for (size_t i = 0; free_count < 2 && i < binder->count; i++)
        if (!binder->bindings[i].request.table && binder->bindings[i].request.kind != DATA_DECLARED)
            return false;
    return true;
}

static bool is_claimed(const binder *binder, const char *name) {
    for (size_t t = 0; t < binder->table_count; t++)
        if (binder->tables[t].name && strcmp(binder->tables[t].name, name) == 0)
            return true;
    return false;
}

static table_list find_by_title(const binder *binder, const char *name) {
    table_list found = {0};
    for (data_table *each = binder->tables; each < binder->tables + binder->table_count; each++)
        if (!each->name && header_compare(title_of(binder->job, each), name))
            LIST_PUSH(binder->job, found, each);
    return found;
}

/* Of several with the columns, "census_2020.csv" is the census. */
static table_list find_by_columns(const binder *binder, const char *name) {
    table_list found = {0}, mentioned = {0};
    for (data_table *each = binder->tables; each < binder->tables + binder->table_count; each++) {
        if (each->name || !has_columns(binder, name, each))
            continue;
        LIST_PUSH(binder->job, found, each);
        if (strcasestr(title_of(binder->job, each), name))
            LIST_PUSH(binder->job, mentioned, each);
    }
    return mentioned.count ? mentioned : can_spare_table(binder) ? found : (table_list){0};
}

/* Claims a file for each name that has exactly one, until none is left that can. */
static void claim_tables(const binder *binder,
                         table_list (*find)(const struct binder *, const char *)) {
    for (bool has_claimed = true; has_claimed;) {
        has_claimed = false;
        for (size_t i = 0; i < binder->count; i++) {
            const char *name = binder->bindings[i].request.table;
            table_list found =
                name && !is_claimed(binder, name) ? find(binder, name) : (table_list){0};
            if (found.count == 1) {
                found.items[0]->name = name;
                has_claimed = true;
            }
        }
    }
}

void binder_name_tables(binder *binder) {
    claim_tables(binder, find_by_title);
    claim_tables(binder, find_by_columns);
    for (size_t i = 0; i < binder->count; i++) {
        const data_request *request = &binder->bindings[i].request;
        if (!request->table || is_claimed(binder, request->table))
            continue;
        table_list rivals = find_by_columns(binder, request->table);
        if (rivals.count > 1)
            span_fail(binder->job, request->where,
                      "the table '%s' could be %s or %s\nName its file %s.csv. In Python, give its "
                      "frame as {\"%s\": frame}.",
                      request->table, rivals.items[0]->input->name, rivals.items[1]->input->name,
                      request->table, request->table);
    }
}

bool binding_may_read(const data_binding *binding, const data_table *table) {
    return table->name ? is_in(binding, table->name) : !binding->request.table;
}

const char *binder_describe_missing_table(const binder *binder, const data_binding *binding) {
    const char *name = binding->request.table;
    if (!name || is_claimed(binder, name))
        return NULL;
    label_dictionary wanted = {0};
    for (const data_binding *each = binder->bindings; each < binder->bindings + binder->count;
         each++) {
        label_set headers = is_in(each, name) ? binding_headers(each) : (label_set){0};
        for (size_t i = 0; i < headers.count; i++)
            labels_add(binder->job, &wanted, headers.labels[i]);
    }
    return job_format(
        binder->job,
        "no file was found for the table '%s'\nGive it a file of its own, which is "
        "named %s.csv or has the columns %s.",
        name, name,
        labels_list(binder->job, (label_set){wanted.labels.count, wanted.labels.items}));
}
