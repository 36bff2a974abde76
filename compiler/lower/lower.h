/* From a checked program and its data to IR. Every call is inlined, and the data are constants. */
#pragma once

#include "compiler/check/check.h"
#include "compiler/ir/ir.h"
#include "runtime/model/conditionals.h"

/* The arguments of the density and of the output function, which start alike. */
enum { LOWERED_POSITION, LOWERED_DISCRETE, LOWERED_TARGET, LOWERED_JACOBIAN };
enum { LOWERED_ROW = LOWERED_TARGET };

/* An unconstrained value that every transform accepts; a unit vector refuses zeros. */
#define LOWERED_ANY_POSITION 0.25

typedef struct lowered {
    ir_program program;
    size_t density, output; /* Numbers of functions. */
    size_t dimension, discrete_count, output_count;
    LIST(model_variable) variables;
    LIST(model_term) terms;
    LIST(span) comparisons;  /* Where the user's own code compares reals in the density. */
    int64_t *discrete_start; /* Each discrete value at its lower bound. */
    struct unit *unit;
} lowered;

/* The data of a model that was lowered for simulation, with the outcomes of one of its draws. */
typedef struct {
    const lowered *simulator;
    const void *const *elements; /* By slot: NULL, or an outcome's, as in data_value. */
} simulated_data;

struct lowering;

/* The data of a fitted model, for a refit that leaves some rows out. */
typedef struct {
    const lowered *fitted;
    const data_value *const *replaced; /* By slot: NULL, or what takes a variable's place. */
    /* NULL, or it sees each statement of the density, and returns whether it has dealt with it. */
    bool (*intercept)(struct lowering *l, const ast_statement *statement, const void *context);
    const void *context;
} refit_data;

typedef struct {
    checker *checker;
    const ast_program *program;
    data_files *files;
    const simulated_data *simulated; /* NULL, or what takes the place of the files. */
    const refit_data *refit;         /* Likewise. */
    uint64_t seed;
    bool needs_output;   /* Without it, generated quantities are neither lowered nor listed. */
    bool is_objective;   /* For an optimiser: no Jacobian and no generated quantities. */
    bool keeps_jacobian; /* Even then, since some parameters will be integrated out. */
    /* The data hold a shard of the rows. A follower adds only its rows' terms. */
    bool is_sharded, is_follower;
    bool is_for_simulation; /* The data need hold only what is read, and there is no likelihood. */
    bool omits_priors;      /* Those on continuous parameters. */
    bool drops_constants;   /* See unnormalised.c. */
    /* The position is the start of an output row, which gives the parameters. Only the output
     * function may then be called. */
    bool takes_values;
    /* The position is laid out as in the checkpoints of fits whose record lacks `stan_order`. */
    bool has_row_major_tuples;
} lower_options;

typedef LIST(data_request) request_list;

/* What lower_program will ask of the data. */
request_list lower_requests(job *job, const lower_options *options);

/* Binds and checks the data, runs transformed data, and lowers the rest. */
const lowered *lower_program(job *job, const lower_options *options);

/* The density again, for finding conditionals. Where it can, it takes constrained values, and so
 * has no Jacobian for them; it sets a form for each variable to say where. Its formulas are those
 * of the textbooks. A symbolic density is only for algebra and never runs, so its formulas take no
 * care over rounding or overflow. It works in the job that lowered the program. */
const lowered *lower_constrained(const lowered *model, state_form *forms, bool is_symbolic);

/* A density that is only the log Jacobian of the declarations of the parameters whose elements of
 * the position are flagged. It works in the job that lowered the program. */
const lowered *lower_jacobian(const lowered *model, const bool *is_counted);

/* What the user's files gave as these contents, or NULL if they were worked out. */
const data_value *lower_find_origin(const lowered *model, const ir_data *contents);

/* As compiled_unconstrain. It works in the job that lowered the program. */
void lower_unconstrain(const lowered *model, data_files *values, bool requires_all,
                       double *position, int64_t *discrete);

/* A program as it was lowered, with the derivatives that solvers need of their callbacks, which are
 * taken from its optimised form. */
ir_program *lower_with_callbacks(job *job, const ir_program *plain, const ir_program *optimised);
