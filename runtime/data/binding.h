/* The state of data_bind, shared by its steps. */
#pragma once

#include "runtime/data/data_table.h"
#include "runtime/data/json.h"

struct data_files {
    data_options options;
    LIST(data_input) tables;
    LIST(json_data) documents;
    LIST(json_data) assignments;
    const data_groups *groups; /* If set, the tables have been read, and only one group is seen. */
    size_t group;
};

/* The state of one request while it is being bound. The value keeps it as its origin. */
typedef struct data_origin {
    data_request request;
    data_value *value;

    /* Where it comes from: a document, a table, the length of another, or nowhere. */
    const json_data *document;
    data_table *table;
    const struct data_origin *measured;

    LIST(data_column *) columns;
    const uint32_t *rows; /* The file's row for each entry of the columns. */
    size_t row_count;

    struct data_origin *key; /* The factor after `by`. */
    data_column *key_column; /* Its labels in this table. */
    bool is_joining;

    const label_dictionary *levels; /* Set once a factor's columns hold codes. */
} data_binding;

typedef struct binder {
    job *job;
    const data_files *files;
    data_table *tables;
    size_t table_count;
    data_binding *bindings;
    size_t count;
    data_value *values;
    const char *other_header; /* NULL, or a column that is wanted although no request names it. */
} binder;

/* The name of a factor's set of levels. */
static inline const char *binding_set_name(const data_binding *factor) {
    return factor->request.shared_set ? factor->request.shared_set : factor->request.name;
}

static inline bool binding_follows_rows(const data_binding *binding, const data_table *table) {
    return binding->table == table && !binding->key && binding->request.rank > 0;
}

/* False for a table that is only looked up in, or holds only scalars. */
bool binder_has_rows(const binder *binder, const data_table *table);
/* Marks the table whose rows are divided among the shards, or fails. */
void binder_choose_shard(binder *binder);

/* Finds a source for every request, or fails; it reads no rows. */
binder binder_begin(job *job, const data_files *files, const data_request *requests, size_t count,
                    const char *other_header);

/* For the files of one group, these stand in for header_find and data_table_read. */
header groups_header(const data_groups *groups, size_t table);
void groups_fill(binder *binder, data_table *part);

/* Once the headers are found, gives each `table` of the model its file, if one is there. */
void binder_name_tables(binder *binder);
/* A named table serves its own declarations, and only those. */
bool binding_may_read(const data_binding *binding, const data_table *table);
/* NULL unless the binding's named table has no file. */
const char *binder_describe_missing_table(const binder *binder, const data_binding *binding);

/* Decides where each value comes from, and adds the columns to their tables. */
void binder_find_sources(binder *binder);

/* Marks the tables whose rows must keep their places. Fails if columns of two tables pair. */
void binder_find_order(binder *binder);
/* Once the tables are read, lines up by their keys those that pair by position, or fails. */
void binder_pair_tables(const binder *binder);

/* Tells a binding's columns how the fit's were written. */
void binder_recall_spellings(const binder *binder, const data_binding *binding);
/* Records how the columns of a table that has been read were written. */
void binder_note_spellings(const binder *binder, const data_table *table);

/* Refuses or drops the rows of the table that have a blank where none may be. */
void binder_remove_blanks(binder *binder, data_table *table);
/* Moves the marks of blanks from a finished value's elements to its mask. */
void binder_mark_blanks(binder *binder, const data_binding *binding);

/* Leaves a factor that is read from several columns with one, of labels such as "A:x". */
void binder_combine_columns(binder *binder, data_binding *factor);
/* Gives a binding with `by` one entry for each level of its key. Does nothing the second time. */
void binder_join(binder *binder, data_binding *joined);
/* Turns the labels of a factor, and of those that share its set, into codes. Does nothing the
 * second time. */
void binder_code_factor(binder *binder, data_binding *factor);

/* Says which of a column matrix's columns hold labels, or may. Every factor has its column. */
void binder_expect_labels(const binder *binder, const data_binding *matrix);
/* Fills a matrix from its columns, with indicators in place of each that holds labels. */
void binder_assemble_matrix(const binder *binder, data_binding *matrix);
/* Adds the labels of a column that has been read, in the order met. */
void binder_add_labels_in_use(job *job, const data_binding *member, const data_column *column,
                              label_dictionary *levels);
void binder_refuse_doubtful_labels(job *job, const data_request *factor, label_set levels);

/* Orders a value that was read from a document by the labels that it has in memory, if any. */
void binder_follow_labels(const binder *binder, const data_binding *binding);

/* The error for a request that nothing supplies. */
const char *binder_describe_absence(const binder *binder, const data_binding *binding);

/* The headers that a request asks for. */
static inline label_set binding_headers(const data_binding *binding) {
    const data_request *request = &binding->request;
    return request->header_count ? (label_set){request->header_count, request->headers}
                                 : (label_set){1, &request->name};
}
