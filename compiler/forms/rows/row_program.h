/* A row's term, as a function of a few predictors that are affine in the inputs. */
#pragma once

#include "compiler/forms/rows/row_term.h"
#include "runtime/model/rowwise_form.h"

typedef struct {
    const ir_node *node;                   /* Where the term reads it. */
    const ir_node *offset, **coefficients; /* These are known. */
} affine_predictor;

typedef struct {
    const ir_node *value;
    size_t node_count;
    affine_predictor predictors[ROW_MOST_PREDICTORS];
    size_t predictor_count;
} row_program;

/* Sets the loop's predictors. Fails the job if the term has too many. */
row_program row_program_new(job *job, row_term *term, row_loop *loop);
