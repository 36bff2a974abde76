/* What a model's `~` statements say about a fit, as numbers for each of its draws. The compiler
 * supplies the functions, and interfaces/api/fit.h joins them to a fit. */
#pragma once

#include "runtime/data/data.h"
#include "runtime/draws/draws.h"

/* How often a rejected draw is made again, and what to say then. */
enum { DRAW_MOST_TRIES = 10000 };
#define DRAW_EXHAUSTED                                                                             \
    "None of %d draws met the model's constraints. To keep each value within bounds, truncate "    \
    "its distribution, as in T[0, ]."

/* Each of these fills in more of a row that has the model's output and then the outcomes. */
typedef enum {
    SIMULATION_PRIOR,
    SIMULATION_OUTCOMES,
    SIMULATION_GUARDS, /* NULL if none reads an outcome. */
    SIMULATION_GENERATED,
    SIMULATION_STEP_COUNT
} simulation_step;

/* One thread's state for a draw_function. */
typedef struct draw_workspace draw_workspace;

/* From the parameters of a draw, at their places in the model's output row, to some numbers. */
typedef struct draw_function draw_function;
struct draw_function {
    size_t width;      /* Of the result. */
    const bool *reads; /* For each of the model's variables, whether it is read from the row. */
    /* Returns NULL when memory is short. */
    draw_workspace *(*workspace_new)(const draw_function *function);
    void (*workspace_free)(draw_workspace *work);
    /* The key seeds what belongs to the draw, and is the same in every prediction from it. */
    run_status (*run)(draw_workspace *work, double *row, uint64_t draw_key, random_stream *random,
                      double *values);
    /* Why the last run failed, as a full message. The row must be unchanged. */
    const char *(*explain)(job *job, draw_workspace *work);
};

/* Some fields of a draw, and their place in the row. */
typedef struct {
    size_t field, place, count;
} quantity_copy;

/* A table with `width` numbers for each draw, which are computed when they are asked for. Draws are
 * counted from zero, chain after chain. A draw's numbers depend only on the seeds and on its
 * number, never on the threads or on the order of the calls. */
typedef struct {
    size_t width, draw_count;
    size_t threads;
    uint64_t seed, fit_seed; /* The second gives each draw its key. */

    const draw_function *function; /* If NULL, the numbers are the copied ones themselves. */
    const draws *draws;            /* NULL if nothing is copied. */
    LIST(quantity_copy) copies;
    size_t row_size;
    LIST(struct quantity_worker *) workers; /* Kept between calls. */
} quantity;

/* Fills values[i * width + column] for the draws first + i * step, on several threads. To bound the
 * memory, take a block of draws at a time; quantity_block_size gives a good count. */
void quantity_fill(job *job, quantity *table, size_t first, size_t step, size_t count,
                   double *values);
size_t quantity_block_size(const quantity *table);

/* Fills values[c * draw_count + draw] for the columns first + c. Each call computes every draw
 * whole, so ask for as many columns as memory allows. */
void quantity_fill_columns(job *job, quantity *table, size_t first, size_t count, double *values);

/* What is known of a value that may be censored. Any of these may be infinite. */
typedef struct {
    double least, most;
    double entry; /* A smaller value would not have been recorded at all. */
} censored_value;

/* A variable that the model observes. Its elements are in Stan's CSV order: the first index, which
 * is the row, varies fastest. */
typedef struct {
    const char *name;
    span where; /* Of the first statement that observes it. */
    shape shape;
    bool is_integer;
    bool is_ordered;         /* The model may read the order of its rows, as a series does. */
    const label_set *levels; /* For a factor, whose values are codes from 1. Otherwise NULL. */
    const double *observed;  /* NaN at a blank. NULL if the data lack the variable. */
    /* For each element; NULL if none is censored. Predictions are of the true value. */
    const censored_value *censoring;
    const double *weights; /* For each element; NULL if the likelihood has none. */
    const bool *reads;     /* NULL, or whether its distribution reads each outcome. */
    size_t first_unit;     /* That of its first row. Outcomes of one table share their units. */
    /* Its first column among the predictions, which are NaN where no statement gives an element a
     * distribution. */
    size_t offset;
    const char *refusal; /* NULL, or why it cannot be predicted; it then has no columns. */
} outcome;

typedef LIST(outcome) outcome_list;

/* Data that the model reads and does not observe, or one part of such a tuple. */
typedef struct {
    const char *name;
    shape shape;
    bool is_integer, is_factor, is_date;
    bool is_predictor;       /* Some draw depends on it, as none does on a censoring flag. */
    const label_set *levels; /* Of a factor. */
    const double *values;    /* In the order of an outcome's, and NaN at a blank. */
    size_t outcome;          /* The first that has the same rows, or SIZE_MAX. */
} constant_datum;

typedef LIST(constant_datum) constant_data;

typedef struct {
    const char *name; /* NULL for a column that only stands for its table. */
    const data_value *data;
} input_column;

typedef LIST(input_column) input_columns;

/* The pointwise log likelihood. A unit is a row, and each table with outcomes has its own. */
typedef struct {
    quantity *table; /* A column for each unit. */
    /* NULL, or a flag for each unit that no statement reaches, such as a row with a blank outcome.
     * Its column is zero, and it is not an observation. */
    const bool *is_empty;
    /* Equal for two fits only if they have the same observed values in the same units. */
    uint64_t fingerprint;
    uint64_t transforms;   /* A hash of any expressions, such as log(y), that stand for outcomes. */
    bool is_of_left_sides; /* It is known to be a density of the left sides of the ~ statements. */
    const char *name;      /* Of the first outcome, or "log_lik". */
    /* NULL, or "orders.csv: row 7" for a unit. */
    const char *(*locate)(job *job, const void *context, size_t unit);
    const void *context;
} pointwise;

/* An element of a continuous parameter that enters the likelihood of one unit and no other. */
typedef struct {
    size_t unit;
    size_t variable; /* Among the model's. */
} own_effect;

typedef LIST(own_effect) own_effect_list;

typedef struct {
    own_effect_list effects; /* Those of one unit are together. */
    /* A column for each: the unit's log likelihood with that effect integrated out. If that cannot
     * be computed, the column has a NaN in some draw, and the rest of it means nothing. */
    quantity *table;
} integrated_likelihoods;

/* Whether the outcome has a row for each unit, and some of those are not observations. */
static inline bool outcome_has_empty_rows(const outcome *outcome, const pointwise *table) {
    return table->is_empty && outcome->shape.rank > 0 && outcome->first_unit == 0 &&
           outcome->shape.extents[0] == table->table->width;
}

/* A statement that adds to the log density. */
typedef struct {
    span where;
    const char *variable; /* What it distributes, or NULL. */
    bool is_likelihood;   /* It weighs data. The rest are the prior. */
    bool is_top_level;    /* A prior that reads no parameter but the one that it distributes. */
} density_part;

/* All the parts sum to the log density, with no Jacobian and nothing summed out. */
typedef struct {
    quantity *table; /* A column for each part. */
    LIST(density_part) parts;
} density_parts;

/* Independent draws from the prior. */
typedef struct {
    quantity *table; /* Its columns are the model's output row; see model_variable.offset. */
    /* For each of the model's variables: NULL, or a sentence that says why it has no draws, as when
     * its prior is improper. Its columns are then NaN. */
    const char *const *refusals;
} prior_draws;
