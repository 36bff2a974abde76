/* A compiled model with its terms and outcomes. The files of this folder make new programs from
 * its statements. */
#pragma once

#include "compiler/analysis/slice.h"
#include "compiler/forms/original.h"
#include "compiler/lower/lowering.h"
#include "runtime/predict/outcomes.h"

typedef struct {
    job *job;
    original_model original;
    unit *unit;          /* A copy of the model's, with room for twins among its slots. */
    size_t first_twin;   /* The slot of a variable's twin is this much after its own. */
    ast_statements body; /* From transformed parameters to the model block. */
    term_list terms;
    ast_variables outcomes;
    span jacobian; /* Has a place if the program adjusts the Jacobian itself. */
} study;

study *study_new(job *job, original_model original);

/* With nothing wanted yet. */
slice study_slice(const study *study);
/* By slot, what one of the study's terms depends on. */
const bool *study_reads_of(const study *study, const term *term);
bool study_has_outcome(const study *study, const bool *needs);

static inline global *study_global(const study *study, const ast_variable *variable) {
    return &study->unit->globals[variable->slot];
}

/* The constant extents of data, transformed data or a parameter. */
static inline const value *study_shape(const study *study, const ast_variable *variable) {
    const global *g = study_global(study, variable);
    return g->shape ? g->shape : g->known;
}

static inline size_t study_row_count(const study *study, const ast_variable *variable) {
    const value *shape = study_shape(study, variable);
    return shape->rank ? value_count_of(shape->extents[0]) : 1;
}
