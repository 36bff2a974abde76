/* One run of a model's executable. */
#pragma once

#include "interfaces/cmdstan/arguments.h"
#include "interfaces/cmdstan/program.h"

typedef struct {
    tool *tool;
    job *job;
    stan_program program;
    arguments all;
    const char *began; /* The date and time. */
    size_t chain_count;
    long first_id;
    int threads, digits;
    uint64_t seed;
    name_list outputs; /* A CSV file for each chain. */
} invocation;

/* Each use compiles the model again. */
mc_model *invocation_open(invocation *run, mc_use use, bool keeps_jacobian);
/* One whose density has the Jacobian or not. Its generated quantities cannot be written. */
mc_model *invocation_open_density(invocation *run, bool has_jacobian);

/* It differs for every id, while transformed data see the one seed in all chains. */
uint64_t invocation_chain_seed(const invocation *run, size_t chain);
/* For each chain, the input that an argument names, or NULL. */
const char *const *invocation_inputs(const invocation *run, const char *argument);
/* For each chain, its `init`. */
mc_start *invocation_starts(const invocation *run);
/* The path of a file that goes with a chain's CSV file, such as its "_metric". */
const char *invocation_json_path(const invocation *run, size_t chain, const char *tag);

/* The comments that a chain's file begins with. */
const char *invocation_preamble(const invocation *run, size_t chain);
/* For the files of this chain and of those after it, which are about to be written. */
mc_csv invocation_csv(const invocation *run, size_t chain);

void method_sample(invocation *run);
void method_optimize(invocation *run);
void method_laplace(invocation *run);
void method_generate_quantities(invocation *run);
void method_log_prob(invocation *run);
void method_diagnose(invocation *run);
