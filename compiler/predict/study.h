/* What a model's statements say about its data: which add to the prior, which weigh data, and what
 * they observe. The files of this folder make new programs from those statements. */
#pragma once

#include "compiler/compile.h"
#include "compiler/lower/lowering.h"
#include "runtime/outcomes.h"

/* A statement that adds to the log density. */
typedef struct {
    ast_statement *statement;
    bool is_likelihood;
    bool reads_parameters;
    const ast_expression *call; /* The density or tail probability that is all of it, or NULL. */
    /* The data or the parameter that the call's first operand is a part of, or NULL. */
    const ast_variable *subject;
    bool is_law;   /* It gives each of those elements a distribution. */
    bool is_whole; /* It does so once, for all of the subject. */
} term;

typedef LIST(term) term_list;

typedef struct {
    job *job;
    const compiled_model *compiled;
    unit *unit;          /* A copy of the model's, with room for twins among its slots. */
    size_t first_twin;   /* The slot of a variable's twin is this much after its own. */
    ast_statements body; /* From transformed parameters to the model block. */
    term_list terms;
    ast_variables outcomes;
    span jacobian;          /* Has a place if the program adjusts the Jacobian itself. */
    unsigned char *weights; /* By slot; see study_weigh. */
} study;

study *study_new(job *job, const compiled_model *compiled);

/* How much a value has to do with the data. */
enum { WEIGHT_NONE, WEIGHT_OF_SCALARS, WEIGHT_OF_CONTAINERS };
int study_weigh(const study *study, const ast_expression *expression);

/* Finds the call, the subject and is_law. */
term term_describe(ast_statement *statement);
/* Whether a law's outcome is all of its subject. */
bool term_covers_subject(const term *term);
/* NULL if the statement is none of theirs. */
const term *term_find(const term_list *terms, const ast_statement *statement);
/* 1 for a right-censored outcome, -1 for a left-censored one, and otherwise 0. */
int term_censoring(const ast_statement *statement);
/* Where the term's outcome lies within another value that has its subject's shape. */
const value *term_locate(lowering *l, const ast_expression *outcome, const value *whole);

/* Calls visit for the expression and all those inside it, or for all those of a statement and of
 * the statements inside it. */
typedef void expression_visitor(void *context, const ast_expression *expression);
void study_visit(const ast_expression *expression, expression_visitor *visit, void *context);
void study_visit_all(const ast_statement *statement, expression_visitor *visit, void *context);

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

static inline bool name_ends(const char *name, const char *suffix) {
    const char *last = __builtin_strrchr(name, '_');
    return last && __builtin_strcmp(last, suffix) == 0;
}
