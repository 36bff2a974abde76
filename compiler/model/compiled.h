/* The inside of a compiled model, which is the compiler's side of runtime/model/model.h. */
#pragma once

#include "compiler/backend/engine/engine.h"
#include "compiler/backend/native/native.h"
#include "compiler/forms/discrete/summing.h"
#include "compiler/forms/shards/shards.h"
#include "compiler/model/compile.h"

struct compiled_model {
    model model;
    job *job;
    const ast_program *program;
    const lowered *plain;
    const ir_program *optimised;
    engine *engine;
    pass_session passes;
    const atomic_bool *stop;
    /* How often any workspace, a variant's included, has run out of memory. A sampler may mistake
     * one failed call for a rejection, so every later call fails too. */
    atomic_uint *shortages;
    engine_choice engine_choice;
    const summing *summing;             /* NULL unless the discrete values are summed out. */
    const compiled_model *unsummed;     /* Then, the model that has them. */
    atomic_bool may_look_up, may_build; /* What ENGINE_AUTO has yet to do. */
    atomic_bool wants_native;
    atomic_llong nanoseconds;         /* Spent in the evaluator. */
    atomic_llong excused_nanoseconds; /* Of those, how many were forecast not to repay a build. */
    shards *shards;                   /* If set, other ranks hold the rest of the rows. */
    build_ledger *ledger;             /* If set, it decides on a build, for many models at once. */
};

double compiled_gradient_cost(const compiled_model *compiled);
void compiled_start_native(compiled_model *compiled);
