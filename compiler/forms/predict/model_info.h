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
    size_t first_clone;  /* The slot of a variable's twin is this much after its own. */
    ast_statements body; /* From transformed parameters to the model block. */
    slice_index *index;  /* Of the body. */
    term_list terms;
    term_list *distributions;     /* By slot, those of the terms that give it a distribution. */
    struct term_weights *weights; /* Found when first asked for. */
    ast_statements guards;
    ast_variables outcomes;
    const bool *is_centred;     /* NULL, or by slot: the parameters of centres.h. */
    span jacobian;              /* Has a place if the program adjusts the Jacobian itself. */
    ast_statements written_out; /* As in restated_program. */
    span switched_off;          /* Has a place if a test of the data skipped the likelihood. */
} model_info;

/* With the statements as they were written. */
model_info *model_info_new(job *job, original_model original);
/* With Stan's idioms restated; see compiler/forms/idioms/idioms.h. */
model_info *model_info_restated(job *job, original_model original);
/* Must follow any change to the body or the terms. */
void model_info_reindex(model_info *info);

/* With nothing wanted yet. */
slice model_info_slice(const model_info *info);
/* By slot, what one of the study's terms depends on. The index then has the same as a list. Both
 * last only until it begins another slice. */
const bool *model_info_reads_of(const model_info *info, const term *term);
/* The first term that reads it but is neither a distribution nor about an outcome, or NULL. */
const term *model_info_weight_on(const model_info *info, const ast_variable *variable);
bool model_info_has_outcome(const model_info *info, const bool *needs);
bool model_info_needs_any(const bool *needs, ast_variables variables);
/* Whether any data that are needed were not given. */
bool model_info_lacks_any(const model_info *info, const bool *needs);
/* The variables that are saved with the draws, up to the end of this block. */
ast_variables model_info_saved(const model_info *info, ast_block last);
/* The variable of the fit that a twin stands for, or any other variable itself. */
const ast_variable *model_info_original(const model_info *info, const ast_variable *variable);

/* Whether the program may depend on the order of an outcome's rows. */
static inline bool model_info_is_coupled(const ast_variable *outcome) {
    return outcome->role != VARIABLE_DATA || outcome->rows_coupled_at.source;
}

static inline global *model_info_global(const model_info *info, const ast_variable *variable) {
    return &info->unit->globals[variable->slot];
}

/* The constant extents of data, transformed data or a parameter. */
static inline const value *model_info_shape(const model_info *info, const ast_variable *variable) {
    const global *g = model_info_global(info, variable);
    return g->shape ? g->shape : g->known;
}

static inline size_t model_info_row_count(const model_info *info, const ast_variable *variable) {
    const value *shape = model_info_shape(info, variable);
    return shape->rank ? value_count_of(shape->extents[0]) : 1;
}
