#include "runtime/data/spellings.h"

#include "runtime/data/binding.h"

#include <string.h>

static const char *const DECIMAL_WORDS[] = {[DECIMAL_POINT] = "point", [DECIMAL_COMMA] = "comma"};
static const char *const DATE_WORDS[] = {
    [DATES_DMY] = "dmy", [DATES_MDY] = "mdy", [DATES_YMD] = "ymd"};

/* A matrix's columns come in the same order each time, so the search starts after the last. */
static const data_spelling *find_spelling(const data_spellings *all, const data_request *request,
                                          const char *header, size_t *next) {
    for (size_t i = 0; i < all->count; i++) {
        const data_spelling *each = &all->items[(*next)++ % all->count];
        if (strcmp(each->variable, request->name) == 0 &&
            (request->rank < 2 || header_compare(header, each->header)))
            return each;
    }
    return NULL;
}

void binder_recall_spellings(const binder *binder, const data_binding *binding) {
    const data_spellings *fitted = binder->files->options.fitted;
    size_t next = 0;
    for (size_t c = 0; fitted && c < binding->columns.count; c++) {
        data_column *column = binding->columns.items[c];
        column->fitted = find_spelling(fitted, &binding->request, column->header, &next);
    }
}

void binder_note_spellings(const binder *binder, const data_table *table) {
    data_spellings *spellings = binder->files->options.spellings;
    column_vetoes vetoes = data_column_count_vetoes(table->columns.items, table->columns.count);
    unsigned decimals = data_column_consensus(&vetoes, false);
    unsigned orders = data_column_consensus(&vetoes, true);
    for (const data_binding *each = binder->bindings; each < binder->bindings + binder->count;
         each++) {
        for (size_t c = 0; spellings && each->table == table && c < each->columns.count; c++) {
            const data_column *column = each->columns.items[c];
            data_spelling found = {each->request.name, column->header, .unit = column->units.sign};
            if (column->type == COLUMN_DATE)
                found.dates = (date_order)data_column_convention(column, orders);
            else if (column->type != COLUMN_LABEL)
                found.decimal = (decimal_mark)data_column_convention(column, decimals);
            LIST_PUSH(binder->job, *spellings, found);
        }
    }
}

void spellings_record(job *job, json_object *parent, const data_spellings *spellings) {
    json_object *list = document_put_array(job, parent, "columns");
    for (size_t i = 0; i < spellings->count; i++) {
        const data_spelling *each = &spellings->items[i];
        json_object *entry = document_put_object(job, list, NULL);
        document_put_string(job, entry, "variable", each->variable);
        document_put_string(job, entry, "header", each->header);
        if (each->decimal)
            document_put_string(job, entry, "decimal", DECIMAL_WORDS[each->decimal]);
        if (each->dates)
            document_put_string(job, entry, "dates", DATE_WORDS[each->dates]);
        if (each->unit)
            document_put_string(job, entry, "unit", each->unit);
    }
}

static const char *text_at(json_object *entry, const char *key) {
    return document_string(document_member(entry, key));
}

/* Returns zero for any other word. */
static int number_of(const char *word, const char *const *words, size_t count) {
    while (--count > 0 && strcmp(word, words[count]) != 0)
        continue;
    return (int)count;
}

const data_spellings *spellings_recall(job *job, json_object *parent) {
    data_spellings *spellings = JOB_NEW(job, data_spellings);
    json_object *list = document_member(parent, "columns");
    if (!list)
        return NULL;
    for (size_t i = 0; i < document_length(list); i++) {
        json_object *entry = json_object_array_get_idx(list, i);
        data_spelling found = {
            text_at(entry, "variable"), text_at(entry, "header"), document_word(entry, "unit"),
            number_of(text_at(entry, "decimal"), DECIMAL_WORDS, COUNT_OF(DECIMAL_WORDS)),
            number_of(text_at(entry, "dates"), DATE_WORDS, COUNT_OF(DATE_WORDS))};
        LIST_PUSH(job, *spellings, found);
    }
    return spellings;
}
