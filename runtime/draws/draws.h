/* The kept draws of all chains, with what is known of each column. Past 64 MB the rows live in a
 * file, so they are always read by copying. Any number of threads may read at once. */
#pragma once

#include "base/archive.h"
#include "base/list.h"
#include "runtime/model/model.h"

/* Every row starts with these, in the order of Stan's CSV format. */
typedef enum {
    STAT_LP,
    STAT_ACCEPT,
    STAT_STEP_SIZE,
    STAT_TREE_DEPTH,
    STAT_LEAPFROGS,
    STAT_DIVERGENT,
    STAT_ENERGY,
    STAT_COUNT
} sampler_stat;

extern const char *const draws_stat_names[STAT_COUNT];

/* Draws read from files have only names and columns; the rest is then zero or infinite. */
typedef struct {
    const char *name;
    variable_role role;
    size_t first_column, column_count;
    shape shape;          /* The first index varies fastest. */
    size_t output_offset; /* In the model's output row. */
    bool is_saved;        /* A dropped parameter is still held, so that the verdict covers it. */
    bool is_discrete;     /* A discrete parameter. */
    double lower, upper; /* Of a continuous parameter; a discrete one may well sit at its bounds. */
    bool has_flat_prior;
    LIST(size_t) parents; /* The variables that its prior reads. */
} draws_variable;

typedef struct {
    const char *name;  /* "alpha.1" */
    const char *label; /* "alpha[Aitkin]" */
    size_t variable;
} draws_column;

typedef struct {
    /* The sampler fills these in, for the CSV file. */
    double step_size;
    double *inverse_metric; /* The diagonal: one value for each dimension. */
    double *inverse_matrix; /* NULL, or all of it. */
    size_t warmup_iterations;
    double warmup_seconds, sampling_seconds;
} draws_chain;

/* A sampler's reason to think that it missed mass, as a chain's file records it. */
typedef struct {
    const char *cause, *message, *advice;
} draws_doubt;

typedef LIST(draws_doubt) doubt_list;

typedef struct {
    job *job;
    draws_variable *variables;
    size_t variable_count;
    draws_column *columns; /* The sampler's columns are not among them. */
    size_t column_count;
    draws_chain *chains;
    size_t chain_count;
    size_t length;    /* Rows in each chain. */
    size_t dimension; /* Of the position. */
    int max_depth;    /* Set by the sampler; zero if it builds no trees. */
    /* NULL, or another sampler's own flag for each draw, chain after chain: see draws_hit_limit. */
    const bool *depth_hits;
    doubt_list doubts;
    bool has_model;            /* False for draws that were read from files. */
    struct draws_store *store; /* The rows; NULL until the first resize. */
    size_t revision;           /* Changes whenever the length is set. */
} draws;

/* Has no rows yet. is_saved has a flag for each of the model's variables; NULL saves them all. */
draws *draws_new(job *job, const model *model, size_t chain_count, const bool *is_saved);

/* What a summary needs of the variables and the columns. A load fills in zeroed draws. */
void draws_transfer_columns(archive *archive, draws *draws);

/* Sets the rows of every chain, keeping the earlier ones; zero discards them. New rows must be
 * stored before they are read. Call it on the job's thread, while no chain is running. */
void draws_resize(draws *draws, size_t length);

/* Where to write a row: the sampler's values, then one value for each column. The place lasts until
 * the chain's next row. A chain's rows come in order; threads may fill different chains at once. */
double *draws_place_row(draws *draws, size_t chain, size_t index);
/* Fills such a row from the model's output row. */
void draws_store(draws *draws, size_t chain, size_t index, const double stats[STAT_COUNT],
                 const double *output);

/* The fields of a row. A column's field is STAT_COUNT + column. */
static inline size_t draws_width(const draws *draws) {
    return STAT_COUNT + draws->column_count;
}

/* The fields of a row that are not dropped, in the order of Stan CSV. */
const size_t *draws_saved_fields(job *job, const draws *draws, size_t *count);

typedef struct {
    size_t first, count;
} draws_range;

/* Copies some fields of some rows of one chain, row after row. */
void draws_read(const draws *draws, size_t chain, draws_range rows, draws_range fields,
                double *values);
void draws_read_row(const draws *draws, size_t chain, size_t index, double *row);
double draws_value(const draws *draws, size_t chain, size_t index, size_t field);

static inline const draws_variable *draws_variable_of(const draws *draws, size_t column) {
    return &draws->variables[draws->columns[column].variable];
}

/* Whether a draw with this tree depth counts as cut short. Stan counts every tree of the greatest
 * depth. PyMC and nutpie flag only those that had neither turned nor diverged by then. */
static inline bool draws_hit_limit(const draws *draws, size_t number, double depth) {
    return draws->depth_hits ? draws->depth_hits[number]
                             : draws->max_depth && depth >= draws->max_depth;
}

/* Where a column is in a row of the model's output. */
static inline size_t draws_output_place(const draws *draws, size_t column) {
    const draws_variable *variable = draws_variable_of(draws, column);
    return variable->output_offset + column - variable->first_column;
}

/* Copies one field of every row, chain after chain. Taking the fields in order is quickest. */
void draws_gather(const draws *draws, size_t field, double *values);
/* The same for neighbouring fields, one after another. */
void draws_gather_block(const draws *draws, draws_range fields, double *values);
/* How many fields are best gathered at once. They take at most 16 MB, unless one alone is more, and
 * best begin at a multiple of their number. */
size_t draws_block_width(const draws *draws);
/* Likewise, how many whole rows are best read at once. */
size_t draws_block_length(const draws *draws);

/* Fails the job if the file could not be written or read, which leaves values NaN. Call it on the
 * job's thread before a result goes out. */
void draws_check(const draws *draws);
/* The same from another job, which it fails instead. */
void draws_check_in(job *job, const draws *draws);
