/* Reads a graph's edge list as a random walk, inferring the header and the columns' roles. */
#include "runtime/markov/raw_table.h"
#include "runtime/markov/reading.h"

enum { ROWS_SAMPLED = 40, FROM = 0, TO, WEIGHT, ROLE_COUNT };

static const char *const HEADERS[ROLE_COUNT][9] = {
    {"from", "source", "src", "origin", "node1", "from node", "from node id", "from id"},
    {"to", "target", "dst", "destination", "node2", "to node", "to node id", "to id"},
    {"weight", "weights", "count", "value", "probability"},
};

/* The column with one of a role's names, or the width if there is none. */
static size_t find_header(const raw_table *raw_table, int role) {
    for (const char *const *name = HEADERS[role]; *name; name++)
        for (size_t i = 0; i < raw_table->width; i++)
            if (header_compare(raw_table->first.cells[i], *name))
                return i;
    return raw_table->width;
}

/* Another column of numbers may be the weights, or a year or an identifier. */
static void refuse_unnamed_weights(job *job, const raw_table *raw_table, const size_t *fields) {
    for (size_t i = 0; i < raw_table->width; i++)
        if (i != fields[FROM] && i != fields[TO] && *raw_table->first.cells[i] &&
            raw_table_is_number(raw_table->last.cells[i]))
            job_fail(
                job,
                "%s: error: no column is named 'weight', but %s holds numbers\nIf they are the "
                "weights, rename it. If every edge weighs the same, remove it.",
                raw_table->input.name, cell_quoted(job, raw_table->first.cells[i]));
}

/* Sets each role's column, and returns whether the first row is a header. */
static bool find_roles(job *job, const raw_table *raw_table, size_t *fields) {
    const raw_table_row *first = &raw_table->first, *last = &raw_table->last;
    for (int role = 0; role < ROLE_COUNT; role++)
        fields[role] = find_header(raw_table, role);
    bool is_named = fields[FROM] < raw_table->width && fields[TO] < raw_table->width;
    if (is_named && fields[WEIGHT] == raw_table->width)
        refuse_unnamed_weights(job, raw_table, fields);
    if (is_named)
        return true;
    if (raw_table->width < 2 || fields[WEIGHT] < MIN(WEIGHT, raw_table->width) ||
        raw_table->width > ROLE_COUNT)
        job_fail(job,
                 "%s: error: an edge list has two nodes and perhaps a weight in each row\nIn any "
                 "other layout, head these 'from', 'to' and 'weight'.",
                 raw_table->input.name);
    for (int role = 0; role < ROLE_COUNT; role++)
        fields[role] = (size_t)role;
    if (*first->cells[WEIGHT])
        return !raw_table_is_number(first->cells[WEIGHT]) &&
               !raw_table_is_number(first->cells[FROM]);
    return !raw_table_is_number(first->cells[FROM]) && !raw_table_is_number(first->cells[TO]) &&
           raw_table_is_number(last->cells[FROM]) && raw_table_is_number(last->cells[TO]);
}

static void add_labels(job *job, label_dictionary *nodes, const data_column *column) {
    for (size_t i = 0; i < column->dictionary.labels.count; i++)
        labels_add(job, nodes, column->dictionary.labels.items[i]);
}

/* The node for each of the column's own labels. */
static uint32_t *map_labels(job *job, const label_dictionary *nodes, const data_column *column) {
    uint32_t *map = JOB_ARRAY(job, uint32_t, column->dictionary.labels.count);
    for (size_t i = 0; i < column->dictionary.labels.count; i++)
        map[i] = (uint32_t)labels_find(nodes, column->dictionary.labels.items[i]);
    return map;
}

static void refuse_doubtful_header(job *job, const raw_table *raw_table, const arc *arcs,
                                   size_t count) {
    for (size_t i = 1; i < count; i++)
        if (arcs[i].from == arcs[0].from || arcs[i].from == arcs[0].to ||
            arcs[i].to == arcs[0].from || arcs[i].to == arcs[0].to)
            return;
    if (count > 1 && !raw_table_is_number(raw_table->first.cells[FROM]))
        job_fail(
            job,
            "%s: row %zu: error: this row may be a header, since no other has its nodes\nIf it "
            "is, change it to from,to. If it is an edge, put that header above it.",
            raw_table->input.name, raw_table->first.row);
}

transitions reading_edges(job *job, const char *path, const data_options *reading,
                          bool is_directed) {
    const raw_table *raw_table = raw_table_open(job, path, reading->encoding, ROWS_SAMPLED);
    size_t fields[ROLE_COUNT];
    bool has_header = find_roles(job, raw_table, fields);
    data_table table = raw_table_to_data(job, raw_table, has_header);
    data_column *from = raw_table_add_column(job, raw_table, &table, fields[FROM], COLUMN_LABEL);
    data_column *to = raw_table_add_column(job, raw_table, &table, fields[TO], COLUMN_LABEL);
    data_column *weights =
        fields[WEIGHT] < raw_table->width
            ? raw_table_add_column(job, raw_table, &table, fields[WEIGHT], COLUMN_REAL)
            : NULL;
    raw_table_read(job, &table, reading);

    label_dictionary nodes = {0};
    add_labels(job, &nodes, from);
    add_labels(job, &nodes, to);
    labels_sort(job, &nodes, reading->decimal);
    label_set states = {nodes.labels.count, nodes.labels.items};
    const char *pair[2];
    const char *unseen = labels_find_lookalikes(job, states, pair);
    if (unseen && data_doubts_labels(reading))
        job_fail(job, "%s: error: %s and %s would be separate nodes%s\n" LABELS_REMEDY,
                 raw_table->input.name, cell_quoted(job, pair[0]), cell_quoted(job, pair[1]),
                 unseen);

    const uint32_t *starts = map_labels(job, &nodes, from), *ends = map_labels(job, &nodes, to);
    size_t count = table.row_count;
    arc *arcs = JOB_BLOCK(job, arc, is_directed ? count : 2 * count);
    for (size_t i = 0; i < count; i++) {
        arcs[i].from = starts[raw_table_label(job, &table, from, i)];
        arcs[i].to = ends[raw_table_label(job, &table, to, i)];
        arcs[i].weight = weights ? raw_table_weight(job, &table, weights, i) : 1;
    }
    if (!has_header && !weights)
        refuse_doubtful_header(job, raw_table, arcs, count);
    for (size_t i = 0; !is_directed && i < table.row_count; i++)
        if (arcs[i].from != arcs[i].to)
            arcs[count++] = (arc){arcs[i].to, arcs[i].from, arcs[i].weight};
    return transitions_from_arcs(job, states, arcs, count);
}
