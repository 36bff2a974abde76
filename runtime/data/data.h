/* The user's data files, and the values that a model's declarations take from them. */
#pragma once

#include "base/list.h"
#include "base/shape.h"
#include "base/source.h"

#include <stdio.h>

typedef struct data_files data_files;
typedef struct data_groups data_groups;
typedef struct data_use data_use;

/* The zero of each enum means that the convention must be inferred from the file. */
typedef enum { DECIMAL_UNSTATED, DECIMAL_POINT, DECIMAL_COMMA } decimal_mark;
typedef enum { DATES_UNSTATED, DATES_DMY, DATES_MDY, DATES_YMD } date_order;
typedef enum { EMPTY_ROWS_UNSTATED, EMPTY_ROWS_SKIP, EMPTY_ROWS_BLANK } empty_row_meaning;
typedef enum { TOTALS_UNSTATED, TOTALS_SKIP, TOTALS_KEEP } totals_meaning;

/* How one column was written, as far as its table showed. */
typedef struct {
    const char *variable, *header;
    const char *unit; /* A currency's sign or "%", or NULL. */
    decimal_mark decimal;
    date_order dates;
} data_spelling;
typedef LIST(data_spelling) data_spellings;

typedef struct {
    const char *const *paths; /* Tables or Stan's JSON; "-" is standard input. */
    size_t path_count;
    FILE **opened;   /* NULL, or receives for each path a file that lasts as long as the job. */
    data_use **uses; /* NULL, or receives what is read of each path, and then of each frame. */
    const bool *are_extracts;    /* NULL, or a flag for each path: see extract.h. */
    const source *const *frames; /* From data_frame_pack, or JSON that is not to be saved. */
    size_t frame_count;
    const char *const *assignments; /* Each is "name=value", with the value in JSON. */
    size_t assignment_count;
    bool drop_missing, exact_labels;
    /* With a count, the largest table's rows are divided round-robin, and one shard is kept. */
    size_t shard, shard_count;
    decimal_mark decimal;         /* --decimal point|comma */
    date_order dates;             /* --dates dmy|mdy|ymd */
    empty_row_meaning empty_rows; /* --empty-rows skip|blank */
    totals_meaning totals;        /* --totals skip|keep */
    const char *encoding; /* --encoding, or NULL. A fit's copies are UTF-8, whatever it says. */
    label_set missing;    /* --missing: other marks for a blank cell. */
    data_spellings *spellings; /* NULL, or receives one for each column that is read. */
    /* NULL, or those of the data's fit, which settle what the cells leave open. */
    const data_spellings *fitted;
    bool may_be_unread; /* A table may be there only to say how many rows there are. */
    bool is_saved; /* The files are a fit's copies, so any doubt about them has been settled. */
    int threads;   /* As in data_input. */
    /* NULL, or as in mc_listener. */
    void (*show_reading)(void *context, const char *file, double share);
    void *reading_context;
} data_options;

/* A fit's labels were accepted, and those of new rows are checked against them. */
static inline bool data_doubts_labels(const data_options *options) {
    return !options->exact_labels && !options->is_saved && !options->fitted;
}

/* Version 0.1.0 recorded no spellings. Its draws go with the rows as it read them: it skipped bare
 * separators, paired tables by position, and sorted levels without regard to --decimal. */
static inline bool data_are_from_old_fit(const data_options *options) {
    return options->is_saved && !options->fitted;
}

typedef enum {
    DATA_DECLARED, /* A Stan declaration: from JSON, an assignment, or a column of its name. */
    DATA_COLUMN,
    DATA_DATE,
    DATA_MATRIX,
    DATA_FACTOR
} data_kind;

typedef enum {
    BLANKS_REFUSED,
    BLANKS_SKIPPED, /* An outcome: a blank adds nothing to the density. */
    BLANKS_KEPT,    /* The same, with no warning: the value is to be predicted. */
    BLANKS_IMPUTED  /* A blank becomes a parameter. */
} blank_policy;

/* What an integer holds for a blank that is an open end. A real holds NaN. */
#define DATA_OPEN_END (INT64_MIN / 2)

/* The table's columns that a matrix was made from. */
typedef struct {
    label_set headers;
    const label_set *levels; /* For each; a column of numbers has none. */
} data_matrix_source;

/* What one declaration asks for. A tuple's parts are asked for one by one, as "pair.1", with the
 * dimensions of the arrays around the tuple first. */
typedef struct {
    const char *name;
    span where;
    data_kind kind;
    bool is_integer;
    int rank;
    bool is_matrix;             /* The last two dimensions are a matrix's. */
    const char *const *headers; /* From `from`; a matrix's may be patterns. */
    size_t header_count;
    label_set fitted_columns; /* For new rows of a declared matrix, if the fit's had labels. */
    const data_matrix_source *fitted_source; /* For new rows of a column matrix, or NULL. */
    const char *table;       /* The name of the `table` that it is declared in, or NULL. */
    const char *by;          /* The factor after `by`, or NULL. */
    const char *shared_set;  /* The name after `in`, or NULL. */
    label_set listed_levels; /* From `in {...}`; empty if there is none. */
    const char *length_name; /* For rank 1, the variable that is its whole size, or NULL. */
    blank_policy blanks;
    span rows_coupled_at; /* If it has a place, dropping a row would change what others mean. */
    size_t row_class;     /* Unless zero, the requests that share it pair their rows by position. */
    span rows_paired_at;
    bool has_open_ends; /* Whatever the policy, a blank is an open end, and is not marked. */
    bool is_for_matrix; /* A factor that is one in a matrix too, even if its labels are numbers. */
    bool is_optional;   /* If nothing supplies it, the value has an absence and no elements. */
    bool is_summarised; /* Its mean or the like is taken, so every shard needs all its values. */
} data_request;

typedef struct data_origin data_origin;

/* Elements are dense: array indices vary slowest, in order, and a matrix is column-major. */
typedef struct {
    bool is_integer;
    shape shape; /* An empty JSON array gives zero for the extents that it cannot show. */
    union {
        double *reals;
        int64_t *integers;
    };
    const label_set *levels; /* For a factor, whose integers are codes from 1. */
    bool levels_are_ordered; /* Listed, or all numbers. */
    const bool *blank;       /* NULL if no element is; a blank holds NaN or, as an integer, 0. */
    size_t blank_count;
    bool has_open_ends;
    const data_matrix_source *source; /* For a column matrix that was read from a table. */
    int table;                        /* The table whose rows the first dimension follows, or -1. */
    bool is_sharded; /* It follows the rows of one shard, or is the number of all the rows. */
    size_t own_rows, whole_rows; /* Of a sharded value's table. */
    const void *summarised;      /* If sharded and summarised, every row's value but the blanks. */
    size_t summarised_count;
    const data_origin *origin;
    const char *absence; /* The error to show if an optional value turns out to be needed. */
} data_value;

data_files *data_open(job *job, const data_options *options);

/* Gives one value for each request. They are bound together because joins, shared sets, inferred
 * lengths and dropped rows reach across declarations. Warns of each column's blanks, and of
 * dropped rows. */
data_value *data_bind(job *job, data_files *files, const data_request *requests, size_t count);

/* Whether JSON or an assignment supplies the name. Points and starting values may be partial. */
bool data_has(const data_files *files, const char *name);

/* Where an element came from, to start a message: "orders.csv: row 7, column 'value'". */
const char *data_locate(job *job, const data_value *value, size_t element);

/* Whether it was read from a table's column. */
bool data_is_from_table(const data_value *value);
/* A column with no values that has the rows of the only table; NULL unless there is just one. */
const data_value *data_bare_rows(job *job, data_files *files);
/* For a column: NULL if no row of its table was dropped, or else the place of each that was kept.
 */
const size_t *data_kept_rows(job *job, const data_value *column);

/* The header of a value's column with this number, or NULL if it is from no table. */
const char *data_header(const data_value *value, size_t column);
/* Whether it is a factor or a date. */
bool data_is_written_as_text(const data_value *value);
/* For a value that was worked out. Messages give this name as its place. */
const data_origin *data_computed_origin(job *job, const char *name);

/* Visits the text of a column's whole table: the header, and then each row that was kept. The cells
 * last until the visitor returns. */
typedef void data_row_visitor(void *context, label_set cells);
void data_visit_rows(job *job, const data_value *column, data_row_visitor *visit, void *context);
