/* Refuses, drops or marks the rows that have blank cells. */
#include "runtime/data/binding.h"

#include <math.h>
#include <string.h>

static _Noreturn void refuse_blank(const binder *binder, const data_binding *binding,
                                   const data_column *column, size_t row) {
    job *job = binder->job;
    const data_table *table = binding->table;
    const char *remedy = table->order_matters_at.source
                             ? data_table_order_note(job, table)
                             : ", or add --drop-missing to leave out the rows with such blanks.";
    job_fail(job,
             "%s: error: the cell is blank, and the model needs a value for '%s'%s\nFill it in%s%s",
             data_column_locate(job, column, row), binding->request.name,
             data_table_blank_hint(table, row), remedy,
             column->type == COLUMN_LABEL ? "\nNA is a label only if it is listed: in {\"NA\", ...}"
                                          : "");
}

/* Returns a flag for each row, or NULL if every row stays. */
static bool *find_dropped_rows(const binder *binder, const data_table *table) {
    bool may_drop = binder->files->options.drop_missing && !table->order_matters_at.source;
    bool *is_dropped = NULL;
    for (const data_binding *each = binder->bindings; each < binder->bindings + binder->count;
         each++) {
        if (!binding_follows_rows(each, table) || each->request.blanks != BLANKS_REFUSED ||
            each->request.has_open_ends)
            continue;
        for (size_t c = 0; c < each->columns.count; c++) {
            const data_column *column = each->columns.items[c];
            for (size_t i = 0; i < table->row_count; i++) {
                if (column->values[i].integer != CELL_BLANK)
                    continue;
                if (!may_drop)
                    refuse_blank(binder, each, column, table->rows[i]);
                if (!is_dropped)
                    is_dropped = JOB_ARRAY(binder->job, bool, table->row_count);
                is_dropped[i] = true;
            }
        }
    }
    return is_dropped;
}

/* Returns how many items are left. */
static size_t compact(void *items, size_t size, const bool *is_dropped, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!is_dropped[i])
            memmove((char *)items + size * kept++, (char *)items + size * i, size);
    return kept;
}

void binder_remove_blanks(binder *binder, data_table *table) {
    job *job = binder->job;
    const bool *is_dropped = find_dropped_rows(binder, table);
    if (!is_dropped)
        return;
    size_t count = table->row_count;
    uint32_t *rows = job_copy(job, table->rows, count, sizeof *rows);
    size_t kept = compact(rows, sizeof *rows, is_dropped, count);
    if (kept == 0)
        job_fail(job, "%s: error: every row has a blank, so --drop-missing leaves none",
                 table->input->name);
    job_warn(job, "%s: warning: dropped %zu of %zu rows for their blank cells", table->input->name,
             count - kept, count);
    for (data_binding *each = binder->bindings; each < binder->bindings + binder->count; each++) {
        if (!binding_follows_rows(each, table))
            continue;
        for (size_t c = 0; c < each->columns.count; c++)
            compact(each->columns.items[c]->values, sizeof(cell_value), is_dropped, count);
        each->rows = rows;
        each->row_count = kept;
    }
}

void binder_mark_blanks(binder *binder, const data_binding *binding) {
    data_value *value = binding->value;
    cell_value *elements = (cell_value *)value->reals;
    size_t size = shape_size(&value->shape);
    if (value->has_open_ends) {
        for (size_t i = 0; i < size; i++)
            if (elements[i].integer == CELL_BLANK)
                elements[i] = value->is_integer ? (cell_value){.integer = DATA_OPEN_END}
                                                : (cell_value){.real = NAN};
        return;
    }
    bool *blank = NULL;
    bool is_finite = true;
    for (size_t i = 0; i < size; i++) {
        if (!value->is_integer && is_finite && isinf(elements[i].real)) {
            job_warn(binder->job, "%s: warning: the value is infinite",
                     data_locate(binder->job, value, i));
            is_finite = false;
        }
        if (elements[i].integer != CELL_BLANK)
            continue;
        if (!blank)
            blank = JOB_ARRAY(binder->job, bool, size);
        blank[i] = true;
        value->blank_count++;
        elements[i] = value->is_integer ? (cell_value){.integer = 0} : (cell_value){.real = NAN};
    }
    value->blank = blank;
    size_t count = value->blank_count;
    if (value->is_sharded) {
        size = binding->table->whole_row_count * binding->columns.count;
        count = 0;
        for (size_t c = 0; c < binding->columns.count; c++)
            count += binding->columns.items[c]->blank_count;
    }
    if (count && binding->request.blanks != BLANKS_KEPT)
        job_warn(binder->job, "%s: warning: '%s' is blank in %zu of %zu cells, which %s",
                 binding->table->input->name, binding->request.name, count, size,
                 binding->request.blanks == BLANKS_SKIPPED ? "add nothing to the likelihood"
                                                           : "are estimated as parameters");
}
