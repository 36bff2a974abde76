/* One round of a loop over rows, as a single expression of the row's number and of inputs. */
#pragma once

#include "compiler/ir/build.h"
#include "compiler/ir/usage.h"

/* A value from before a loop, or that element of a buffer when the loop begins. */
typedef struct {
    const ir_node *loop, *source;
    int64_t element;
} row_input;

typedef LIST(row_input) row_inputs;

typedef struct {
    ir_builder b; /* It is still within the loop over the rows. */
    /* The sum of the round's additions to the density, or minus infinity if a check fails. It has
     * only pure operations, loads of data, and loads of inputs by their constant numbers. */
    ir_node *value;
} row_term;

/* The loop must be in the density's own body, with a constant count. Adds the inputs that the term
 * reads. Fails the job if the rounds are not independent additions to the density. */
row_term row_term_trace(job *job, const ir_function *density, const ir_usage *usage,
                        const ir_node *loop, row_inputs *inputs);

/* Whether it is the product of a data matrix and a vector, which a term can read by rows. */
bool row_term_is_product(const ir_node *node);

static inline bool row_term_is_input(const ir_node *node) {
    return node->op == IR_LOAD && node->operands[0]->op == IR_ARGUMENT;
}
