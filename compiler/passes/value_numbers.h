/* Runs a density once on symbols, to learn which rounds of its loops only repeat earlier work. */
#pragma once

#include "compiler/ir/ir.h"

/* One round of a loop, without the loops inside it. Round 0 is the function's own body. */
typedef struct {
    uint32_t parent;
    uint32_t entry;        /* Which of the loop's executions it belongs to. */
    uint32_t last_source;  /* One more than its place in the list of sources, or zero. */
    uint32_t work;         /* In operations. */
    bool is_indispensable; /* It has a new term or check, or an effect that was not followed. */
} traced_round;

/* A round whose stores another one loads. */
typedef struct {
    uint32_t round, previous;
} traced_source;

/* One execution of a node. Its number is the value of an index, the class of a term, or the element
 * of a top-level variable that an access can use. */
typedef struct {
    uint32_t round, number;
} execution;

typedef LIST(execution) executions;

typedef struct {
    bool is_redirected; /* A load that can use an earlier element with the same value. */
    bool is_pinned;     /* A buffer that is also reached other than at known indices. */
    executions executions;
} traced_node;

typedef struct {
    LIST(traced_round) rounds;
    LIST(traced_source) sources;
    traced_node *nodes; /* By id. */
    size_t class_count; /* Terms of one class are equal, whatever the parameters are. */
} numbered_run;

/* NULL if the density is too long to run, or has sizes or indices that cannot be followed. */
const numbered_run *value_numbers_find(job *job, const ir_function *density);
