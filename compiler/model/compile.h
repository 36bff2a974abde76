/* From a model file and its data to a model that samplers can use. */
#pragma once

#include "compiler/forms/original.h"
#include "compiler/pipeline/passes.h"
#include "runtime/data/data.h"
#include "runtime/model/communicator.h"
#include "runtime/model/model.h"

#include <stdatomic.h>

/* What many fits of one model share. */
typedef struct {
    const data_groups *groups; /* Or NULL. */
    struct build_ledger *ledger;
    const ast_program *program;
} compile_batch;

typedef struct {
    const source *source; /* Read as Stan if its path ends in .stan. */
    data_options data;
    const compile_batch *batch; /* If set, the data are a group's, simulated or a refit's. */
    size_t group;
    const simulated_data *simulated;
    struct refit *refit;        /* NULL, or the rows to leave out of a fitted model's data. */
    uint64_t seed;              /* For random draws in transformed data. */
    const char *skipped_passes; /* As in pass_session. */
    const char *dumped_pass;
    bool takes_few_as_many;
    const atomic_bool *stop; /* NULL, or a flag that interrupts loops that may never end. */
    bool needs_output;       /* Whether write_output will be called. */
    /* As in lower_options. */
    bool has_row_major_tuples;
    bool is_objective, keeps_jacobian, omits_priors, is_for_simulation;
    bool drops_constants, takes_values;
} compile_options;

typedef struct compiled_model compiled_model;

/* Checks syntax and types alone. Returns whether the model declares data. */
bool compile_check_only(job *job, const source *source);

/* Checks the model, reads its data, and groups the rows by a column. */
const compile_batch *compile_split(job *job, const compile_options *options, const char *column);

/* For fits of the same program to simulated data, or with rows left out. */
compile_batch compiled_as_batch(job *job, const compiled_model *compiled);

/* The result lives as long as the job, whose warnings include the count of blank cells. */
compiled_model *compile_model(job *job, const compile_options *options);

/* For the model of the first shard: its density is from now on that of all the rows. */
void compiled_lead_shards(compiled_model *compiled, const mc_team *team);

const model *compiled_as_model(const compiled_model *compiled);
original_model compiled_original(const compiled_model *compiled);

/* A model starts on the evaluator. ENGINE_NATIVE waits for native code; ENGINE_AUTO builds it in
 * the background once enough work has been done to repay that, unless it is cached. */
void compiled_choose_engine(compiled_model *compiled, engine_choice choice);
/* NULL, or why native code was wanted and the evaluator did the work instead. */
const char *compiled_engine_problem(compiled_model *compiled);

/* Sets the values of the discrete parameters, which start at their lower bounds. */
void compiled_set_discrete(workspace *work, const int64_t *values);

/* Like the model's log_density, with the part that is not the Jacobian as well. */
run_status compiled_log_density(workspace *work, const double *position, double *lp,
                                double *lp_jacobian, double *gradient);

/* Turns constrained values, given by name, into a position and discrete values. Entries for a
 * parameter that is not given are left as they are, or are an error if all are required. */
void compiled_unconstrain(job *job, compiled_model *compiled, data_files *values, bool requires_all,
                          double *position, int64_t *discrete);

/* For each variable, how the Gibbs sampler updates it: "gamma", say, or NULL. Finding out takes
 * time in proportion to the rows; if that is noticeable and only_if_quick is set, all are NULL. */
const char *const *compiled_updates(job *job, const compiled_model *compiled, bool only_if_quick);

const char *compiled_c(job *job, const compiled_model *compiled);
/* The dump and the findings of the optimiser. */
const pass_session *compiled_passes(const compiled_model *compiled);
/* The model's file and every file that it includes. */
const source *const *compiled_sources(const compiled_model *compiled, size_t *count);
