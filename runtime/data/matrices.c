/* A column matrix, from its table's columns. One that holds labels becomes an indicator for each
 * level but the first. The levels are those of the fit, for new rows; or those of a factor that is
 * declared on the same column; or else the column's own, sorted as a factor's would be. */
#include "base/text.h"
#include "runtime/data/binding.h"
#include "runtime/data/data_frame.h"

#include <string.h>

/* Past this many levels, a column in which most rows have their own is taken for an identifier. */
enum { MOST_SURE_LEVELS = 20 };

static const data_binding *declared_factor(const binder *binder, const data_binding *matrix,
                                           const data_column *column) {
    for (const data_binding *each = binder->bindings; each < binder->bindings + binder->count;
         each++)
        if (each->request.kind == DATA_FACTOR && each->table == matrix->table &&
            each->request.header_count <= 1 && each->columns.items[0]->field == column->field)
            return each;
    return NULL;
}

static bool lists_words(label_set levels) {
    for (size_t i = 0; i < levels.count; i++)
        if (!data_column_could_hold(COLUMN_REAL, levels.labels[i]))
            return true;
    return false;
}

static bool lists_na(label_set levels) {
    return text_place("NA", levels.labels, levels.count) < levels.count;
}

void binder_expect_labels(const binder *binder, const data_binding *matrix) {
    const data_matrix_source *fitted = matrix->request.fitted_source;
    for (size_t c = 0; c < matrix->columns.count; c++) {
        data_column *column = matrix->columns.items[c];
        const data_binding *factor = fitted ? NULL : declared_factor(binder, matrix, column);
        label_set known = fitted && c < fitted->headers.count ? fitted->levels[c]
                          : factor                            ? factor->request.listed_levels
                                                              : (label_set){0};
        column->na_is_label = lists_na(known);
        if (fitted ? known.count > 0
                   : factor && (factor->request.is_for_matrix || lists_words(known)))
            column->type = COLUMN_LABEL;
        else if (!fitted)
            column->may_hold_labels = factor ? LABELS_IF_NO_NUMBER : LABELS_IF_WORD;
    }
}

/* Nothing has said that the column is a factor, so it must not look like anything else. */
static void refuse_doubtful_column(job *job, const data_binding *matrix, const data_column *column,
                                   label_set levels) {
    const char *remedy = "If it holds labels, declare it as a factor too.";
    for (size_t i = 0; i < levels.count; i++)
        if (data_column_could_hold(COLUMN_REAL, levels.labels[i]))
            span_fail(
                job, matrix->request.where,
                "the column %s of %s has both text, such as %s, and numbers, such as %s\nMend "
                "its cells, or name a mark for a blank with --missing. %s",
                cell_quoted(job, column->header), column->file,
                cell_quoted(job, column->dictionary.labels.items[0]),
                cell_quoted(job, levels.labels[i]), remedy);
    size_t rows = MAX(matrix->row_count, matrix->table->whole_row_count);
    if (levels.count > MOST_SURE_LEVELS && 2 * levels.count > rows)
        span_fail(job, matrix->request.where,
                  "the column %s of %s has %zu different labels in %zu rows, and each would get a "
                  "column of '%s'\nIf it names the rows, leave it out. %s",
                  cell_quoted(job, column->header), column->file, levels.count, rows,
                  matrix->request.name, remedy);
}

static label_set find_levels(const binder *binder, const data_binding *matrix, size_t number) {
    job *job = binder->job;
    const data_column *column = matrix->columns.items[number];
    if (column->type != COLUMN_LABEL)
        return (label_set){0};
    if (matrix->request.fitted_source)
        return matrix->request.fitted_source->levels[number];
    const data_binding *factor = declared_factor(binder, matrix, column);
    if (factor)
        return *factor->value->levels;
    label_set ordered = data_frame_ordered_levels(matrix->table, column);
    if (ordered.count)
        return ordered;
    label_dictionary own = {0};
    binder_add_labels_in_use(job, matrix, column, &own);
    labels_sort(job, &own, binder->files->options.decimal);
    label_set levels = {own.labels.count, own.labels.items};
    refuse_doubtful_column(job, matrix, column, levels);
    if (data_doubts_labels(&binder->files->options))
        binder_refuse_doubtful_labels(
            job, &(data_request){column->header, .where = matrix->request.where}, levels);
    return levels;
}

static void put_indicators(job *job, const data_binding *matrix, const data_column *column,
                           label_set levels, cell_value *place) {
    label_dictionary known = {0};
    for (size_t k = 0; k < levels.count; k++)
        labels_add(job, &known, levels.labels[k]);
    const int64_t *numbers = labels_translate(job, &column->dictionary, &known);
    size_t height = matrix->row_count;
    for (size_t i = 0; i < height; i++) {
        cell_value label = column->values[i];
        if (label.integer != CELL_BLANK && numbers[label.integer] < 0)
            job_fail(job, "%s: error: '%s' has no column for the level %s\nThe levels are %s.",
                     data_column_locate(job, column, matrix->rows[i]), matrix->request.name,
                     cell_quoted(job, column->dictionary.labels.items[label.integer]),
                     labels_list(job, levels));
        for (size_t k = 1; k < levels.count; k++)
            place[(k - 1) * height + i] =
                label.integer == CELL_BLANK
                    ? label
                    : (cell_value){.real = numbers[label.integer] == (int64_t)k};
    }
}

/* Each column is freed as soon as it is copied, so the matrix needs little extra memory. The
 * binding is left with the table's column for each of the matrix's. */
void binder_assemble_matrix(const binder *binder, data_binding *matrix) {
    job *job = binder->job;
    size_t height = matrix->row_count, count = matrix->columns.count, width = 0;
    data_column *const *columns = matrix->columns.items;
    const char **headers = JOB_ARRAY(job, const char *, count);
    label_set *levels = JOB_ARRAY(job, label_set, count);
    for (size_t c = 0; c < count; c++) {
        headers[c] = columns[c]->header;
        levels[c] = find_levels(binder, matrix, c);
        width += levels[c].count ? levels[c].count - 1 : 1;
    }
    data_value *value = matrix->value;
    value->reals = JOB_BLOCK(job, double, width *height + 1);
    name_list names = {0};
    memset(&matrix->columns, 0, sizeof matrix->columns);
    for (size_t c = 0; c < count; c++) {
        cell_value *place = (cell_value *)value->reals + names.count * height;
        if (levels[c].count) {
            put_indicators(job, matrix, columns[c], levels[c], place);
        } else {
            memcpy(place, columns[c]->values, height * sizeof *place);
            LIST_PUSH(job, names, headers[c]);
        }
        for (size_t k = 1; k < levels[c].count; k++)
            LIST_PUSH(job, names, job_format(job, "%s=%s", headers[c], levels[c].labels[k]));
        while (matrix->columns.count < names.count)
            LIST_PUSH(job, matrix->columns, columns[c]);
        job_block_free(job, columns[c]->values);
        columns[c]->values = NULL;
    }
    value->shape.extents[1] = width;
    value->shape.labels[1] = JOB_KEEP(job, (label_set){width, names.items});
    value->source = JOB_KEEP(job, (data_matrix_source){{count, headers}, levels});
}
