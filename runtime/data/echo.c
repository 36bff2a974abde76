/* A table's rows as the user wrote them, to be shown beside results. */
#include "runtime/data/binding.h"

#include "base/text.h"

#include <stdlib.h>

bool data_is_from_table(const data_value *value) {
    return value->origin->table != NULL;
}

const char *data_header(const data_value *value, size_t column) {
    return column < value->origin->columns.count ? value->origin->columns.items[column]->header
                                                 : NULL;
}

bool data_is_written_as_text(const data_value *value) {
    return value->levels || value->origin->request.kind == DATA_DATE;
}

const data_origin *data_computed_origin(job *job, const char *name) {
    return JOB_KEEP(job, (data_binding){.request.name = name});
}

const data_value *data_bare_rows(job *job, data_files *files) {
    if (files->tables.count != 1)
        return NULL;
    data_table *only = JOB_NEW(job, data_table);
    only->input = files->tables.items;
    only->only_counts_rows = true;
    only->header = header_find(job, only->input, (label_set){0});
    data_table_add_column(job, only, 0, COLUMN_LABEL);
    data_table_read(job, only, &files->options);
    data_binding *origin = JOB_NEW(job, data_binding);
    *origin = (data_binding){.table = only, .rows = only->rows, .row_count = only->row_count};
    data_value rows = {.shape = {.rank = 1, .extents = {only->row_count}}, .origin = origin};
    return job_copy(job, &rows, 1, sizeof rows);
}

const size_t *data_kept_rows(job *job, const data_value *column) {
    const data_binding *origin = column->origin;
    if (origin->row_count == origin->table->row_count)
        return NULL;
    size_t *places = JOB_ARRAY(job, size_t, origin->row_count);
    for (size_t i = 0, place = 0; i < origin->row_count; places[i++] = place)
        while (origin->table->rows[place] != origin->rows[i])
            place++;
    return places;
}

typedef struct {
    job *job;
    const data_binding *origin;
    data_row_visitor *visit;
    void *context;
    size_t next;
    text *texts;
    const char **cells;
} echo;

static void show_row(echo *e, const cell *cells, size_t count) {
    size_t width = e->origin->table->header.count;
    for (size_t i = 0; i < width; i++) {
        e->texts[i].length = 0;
        text_append(e->job, &e->texts[i], "%.*s", i < count ? (int)cells[i].length : 0,
                    i < count ? cells[i].text : "");
        e->cells[i] = text_string(&e->texts[i]);
    }
    e->visit(e->context, (label_set){width, e->cells});
    e->next++;
}

static bool show_record(void *context, const record *record) {
    echo *e = context;
    const data_binding *origin = e->origin;
    size_t skipped = origin->table->has_row_names && record->count > 0;
    while (e->next < origin->row_count && origin->rows[e->next] < record->row)
        show_row(e, NULL, 0);
    if (e->next < origin->row_count && origin->rows[e->next] == record->row)
        show_row(e, record->cells + skipped, record->count - skipped);
    return e->next < origin->row_count;
}

void data_visit_rows(job *job, const data_value *column, data_row_visitor *visit, void *context) {
    data_binding origin = *column->origin;
    if (origin.table->leader)
        origin = (data_binding){.table = origin.table->leader,
                                .rows = origin.table->leader->rows,
                                .row_count = origin.row_count};
    const data_table *table = origin.table;
    size_t width = table->header.count;
    echo e = {job,
              &origin,
              visit,
              context,
              0,
              JOB_ARRAY(job, text, width),
              JOB_ARRAY(job, const char *, width)};
    visit(context, (label_set){width, table->header.names});
    (void)records_scan(job, table->input, table->header.delimiter, show_record, &e);
    if (e.next < origin.row_count)
        job_fail(job, "%s: error: the file changed while it was being read", table->input->name);
}
