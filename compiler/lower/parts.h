/* Parts of a Stan program, lowered again on the data and transformed data of the whole. They are
 * what other samplers ask for besides the density and the output row. */
#pragma once

#include "compiler/lower/lower.h"

typedef struct {
    /* The last block that runs. With BLOCK_MODEL there is a density and no output. With an earlier
     * one, the output function fills the start of the row. */
    ast_block last;
    bool drops_constants, omits_jacobian;
    /* The output function takes the parameters' part of a row, and writes their position. */
    bool is_inverse;
} program_part;

/* It works in the job that lowered the program. */
const lowered *lower_part(const lowered *model, program_part part);

/* As lower_unconstrain, but all its memory is the given job's. */
void lower_unconstrain_apart(job *job, const lowered *model, data_files *values, bool requires_all,
                             double *position);

typedef struct {
    const char *name; /* "m.1.2", "z.real" or "pairs.1:2" */
    ast_role role;
    size_t place; /* In the output row, or in the position. */
} named_element;

typedef LIST(named_element) named_elements;

/* The elements of the output row, or of the position, as Stan names and lists them. It works in the
 * job that lowered the program. */
named_elements lower_name_elements(const lowered *model, bool of_position);
