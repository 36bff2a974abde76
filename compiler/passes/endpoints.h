/* Finds the values that are a bounded parameter, or a simple function of one. Such a value has an
 * *endpoint* for each bound: what the value would be if the parameter were at that bound. */
#pragma once

#include "compiler/ir/usage.h"

/* A value, or an element of a buffer that no longer changes. */
typedef struct {
    const ir_node *node;  /* NULL if there is none. */
    const ir_node *index; /* The element is at this, which may be NULL, plus the shift. */
    int64_t shift;
} reference;

typedef struct {
    reference bound, less; /* The first minus the second. */
    /* For a buffer: each element has its own endpoint, so its index is to be added to the
     * bound's. */
    bool is_by_element;
    /* For a pure value: the operand, and its endpoint, from which this one comes. */
    int operand, source;
} endpoint;

enum { MOST_ENDPOINTS = 2, ENDPOINT_FROM_BOTH = -1 };

typedef struct {
    endpoint items[MOST_ENDPOINTS];
    int count;
} endpoint_set;

typedef struct {
    const ir_function *function;
    const ir_usage *usage;
    endpoint_set *sets; /* By id. */
} endpoint_table;

endpoint_table endpoints_find(job *job, const ir_function *function);

bool endpoint_is(const endpoint *a, double constant);
/* The place of an equal endpoint in the set, or -1. */
int endpoints_position(const endpoint_set *set, const endpoint *a);
/* The place of the value's endpoint that is equal to another value, or -1. */
int endpoints_match(const endpoint_table *table, const ir_node *value, const ir_node *other);
/* A buffer's endpoint as that of the element that a load or a store touches. */
endpoint endpoint_of_element(endpoint a, const ir_node *access);
