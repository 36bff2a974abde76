/* The kept draws of all chains, in memory, with what is known of each column. */
#pragma once

#include "base/list.h"
#include "runtime/model.h"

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
    shape shape; /* The first index varies fastest. The rank is zero if a file does not give it. */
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
    double *rows;
    /* The sampler fills these in, for the CSV file. */
    double step_size;
    double *inverse_metric; /* The diagonal: one value for each dimension. */
    size_t warmup_iterations;
    double warmup_seconds, sampling_seconds;
} draws_chain;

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
    bool has_model;   /* False for draws that were read from files. */
    size_t revision;  /* Changes whenever the length is set. */
} draws;

/* Has no rows yet. is_saved has a flag for each of the model's variables; NULL saves them all. */
draws *draws_new(job *job, const model *model, size_t chain_count, const bool *is_saved);

/* Sets the rows of every chain, keeping the earlier ones; zero discards them. New rows must be
 * stored before they are read. Call it on the job's thread, while no chain is running. */
void draws_resize(draws *draws, size_t length);

/* Fills one row from the model's output row. Threads may fill different rows at once. */
void draws_store(draws *draws, size_t chain, size_t index, const double stats[STAT_COUNT],
                 const double *output);

static inline size_t draws_width(const draws *draws) {
    return STAT_COUNT + draws->column_count;
}

/* The sampler's values, then one value for each column. */
static inline double *draws_row(const draws *draws, size_t chain, size_t index) {
    return draws->chains[chain].rows + index * draws_width(draws);
}

/* The fields of a row that are not dropped, in the order of Stan CSV. */
const size_t *draws_saved_fields(job *job, const draws *draws, size_t *count);

/* Copies one field of every row, chain after chain. A column's field is STAT_COUNT + column. */
void draws_gather(const draws *draws, size_t field, double *values);
