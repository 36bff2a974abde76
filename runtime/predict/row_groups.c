/* The rows are sorted by each column in turn, last to first. Each sort is by counting, and stable,
 * so a group's rows end up together and in their own order. */
#include "runtime/predict/row_groups.h"

#include "runtime/data/header.h"
#include "runtime/data/labels.h"
#include "runtime/data/other_columns.h"

#include <math.h>
#include <string.h>

typedef struct {
    job *job;
    const shown_rows *rows;
    grouping_request request;
} grouper;

/* Either the cells of a table's column, or values that were changed or came as an array. */
typedef struct {
    other_column column;
    changed_column array;
} named_column;

static named_column find_column(const grouper *g, const char *name, const char *option) {
    const input_columns *inputs = &g->rows->inputs;
    const data_value *beside = shown_rows_table_column(*inputs);
    name_list names = {0};
    for (size_t i = 0; i < g->rows->changes.count; i++) {
        const changed_column *own = &g->rows->changes.items[i];
        bool is_named = own->data->shape.rank == 1 && strcmp(own->name, name) == 0;
        if ((is_named || (own->header && header_compare(own->header, name))) &&
            own->data->shape.extents[0] == g->rows->count)
            return (named_column){{.header = own->header ? own->header : own->name}, *own};
    }
    for (const input_column *own = inputs->items; own < inputs->items + inputs->count; own++) {
        if (!own->name || own->data->shape.rank != 1)
            continue;
        LIST_PUSH(g->job, names, own->name);
        if (strcmp(own->name, name) != 0)
            continue;
        /* A factor with a name of its own may combine several columns. */
        if (own->data->table < 0 ||
            (own->data->levels && !header_compare(data_header(own->data, 0), name)))
            return (named_column){{.header = own->name}, {.data = own->data}};
        beside = own->data;
        name = data_header(own->data, 0);
        break;
    }
    if (!beside)
        job_fail(g->job,
                 "error: %s names '%s', which is not among the data that the model reads for each "
                 "row%s\nTo use another column, give the rows as a table.",
                 option, name, text_suggestion(g->job, name, names.items, names.count));
    const char *hint = g->request.is_of_fitted_rows
                           ? "\nA fit keeps only the columns that the model reads. Give the table "
                             "as new rows, or fit again with --carry."
                           : "";
    return (named_column){other_column_find(g->job, beside, name, option, hint), {0}};
}

static const char *locate(const grouper *g, const named_column *from, size_t row) {
    return from->array.data ? data_locate(g->job, from->array.data, row)
                            : other_column_locate(g->job, &from->column, row);
}

static const char *label_at(const named_column *from, size_t row, char buffer[NUMBER_TEXT_SIZE]) {
    return from->array.data ? shown_rows_cell(&from->array, row, buffer) : from->column.cells[row];
}

/* Fills a dictionary with the sorted labels, and gives each row's number in it. */
static const size_t *code_labels(const grouper *g, const named_column *from,
                                 label_dictionary *labels) {
    size_t *codes = JOB_BLOCK(g->job, size_t, g->rows->count + 1);
    char buffer[NUMBER_TEXT_SIZE];
    for (size_t row = 0; row < g->rows->count; row++) {
        const char *label = label_at(from, row, buffer);
        if (!*label)
            job_fail(g->job, "%s: error: the cell is blank, and --average-by needs the row's group",
                     locate(g, from, row));
        labels_add(g->job, labels, label);
    }
    labels_sort(g->job, labels, DECIMAL_UNSTATED);
    const char *pair[2];
    const char *unseen = labels_find_lookalikes(
        g->job, (label_set){labels->labels.count, labels->labels.items}, pair);
    if (unseen)
        job_warn(g->job, "warning: in '%s', %s look alike, but are different groups%s",
                 from->column.header, labels_list(g->job, (label_set){2, pair}), unseen);
    for (size_t row = 0; row < g->rows->count; row++)
        codes[row] = (size_t)labels_find(labels, label_at(from, row, buffer));
    return codes;
}

static size_t *sort_rows(job *job, size_t *order, size_t count, const size_t *codes,
                         size_t label_count) {
    size_t *places = JOB_ARRAY(job, size_t, label_count + 1);
    size_t *sorted = JOB_BLOCK(job, size_t, count + 1);
    for (size_t row = 0; row < count; row++)
        places[codes[row] + 1]++;
    for (size_t i = 0; i < label_count; i++)
        places[i + 1] += places[i];
    for (size_t i = 0; i < count; i++)
        sorted[places[codes[order[i]]]++] = order[i];
    job_block_free(job, order);
    return sorted;
}

/* NULL if the rows count equally. */
static const double *read_weights(const grouper *g) {
    if (!g->request.weights)
        return NULL;
    named_column from = find_column(g, g->request.weights, "--weights");
    if (from.array.data && from.array.data->levels)
        job_fail(g->job, "error: --weights names '%s', which is a factor", g->request.weights);
    double *weights = JOB_BLOCK(g->job, double, g->rows->count + 1);
    const double *read =
        from.array.data ? NULL : other_column_numbers(g->job, &from.column, g->request.files);
    for (size_t row = 0; row < g->rows->count; row++) {
        weights[row] =
            read ? read[row]
                 : shown_rows_number(from.array.data, from.array.column * g->rows->count + row);
        if (!(weights[row] >= 0 && weights[row] < INFINITY))
            job_fail(g->job, "%s: error: a weight must be a finite number, and at least 0%s",
                     locate(g, &from, row), isnan(weights[row]) ? ", but the cell is blank" : "");
    }
    return weights;
}

/* Takes the first row of each group in `starts`, and leaves out the rows with no weight. */
static void weigh_rows(const grouper *g, row_groups *groups, size_t *starts, size_t *order) {
    const double *given = read_weights(g);
    double *weights = JOB_BLOCK(g->job, double, g->rows->count + 1);
    size_t kept = 0, weightless = 0;
    for (size_t k = 0; k < groups->count; k++) {
        size_t first = kept;
        double total = 0;
        for (size_t i = starts[k]; i < starts[k + 1]; i++) {
            total += weights[kept] = given ? given[order[i]] : 1;
            order[kept] = order[i];
            kept += weights[kept] > 0;
        }
        for (size_t i = first; i < kept; i++)
            weights[i] /= total;
        starts[k] = first;
        weightless += first == kept;
    }
    starts[groups->count] = kept;
    if (!kept)
        job_fail(g->job, "error: %s, so there is no average",
                 given ? "all the weights are 0" : "there are no rows");
    if (weightless)
        job_warn(g->job,
                 "warning: in %zu of %zu groups all the weights are 0, so there is no average",
                 weightless, groups->count);
    groups->starts = starts;
    groups->rows = order;
    groups->weights = weights;
}

const row_groups *row_groups_find(job *job, const shown_rows *rows, grouping_request request) {
    grouper g = {job, rows, request};
    size_t width = request.columns.count, count = rows->count;
    const char **headers = JOB_ARRAY(job, const char *, width + 1);
    label_dictionary *labels = JOB_ARRAY(job, label_dictionary, width + 1);
    const size_t **codes = JOB_ARRAY(job, const size_t *, width + 1);
    size_t *order = JOB_BLOCK(job, size_t, count + 1), *starts = JOB_BLOCK(job, size_t, count + 1);
    for (size_t row = 0; row < count; row++)
        order[row] = row;
    for (size_t c = width; c-- > 0;) {
        named_column from = find_column(&g, request.columns.items[c], "--average-by");
        headers[c] = from.column.header;
        if (text_place(headers[c], headers + c + 1, width - c - 1) < width - c - 1)
            job_fail(job, "error: --average-by names '%s' twice", headers[c]);
        codes[c] = code_labels(&g, &from, &labels[c]);
        order = sort_rows(job, order, count, codes[c], labels[c].labels.count);
    }
    row_groups *groups = JOB_KEEP(job, (row_groups){.headers = {width, headers}});
    groups->labels = JOB_BLOCK(job, const char *, (count * width) + 1);
    for (size_t i = 0; i < count; i++) {
        bool is_first = i == 0;
        for (size_t c = 0; !is_first && c < width; c++)
            is_first = codes[c][order[i]] != codes[c][order[i - 1]];
        for (size_t c = 0; is_first && c < width; c++)
            groups->labels[groups->count * width + c] = labels[c].labels.items[codes[c][order[i]]];
        if (is_first)
            starts[groups->count++] = i;
    }
    starts[groups->count] = count;
    weigh_rows(&g, groups, starts, order);
    return groups;
}
