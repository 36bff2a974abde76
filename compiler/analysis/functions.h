/* All that the analyses know of a function without reading its body. */
#pragma once

#include "compiler/library/library.h"

/* What an operation does to the entries along a dimension, such as the rows of a table. */
typedef enum {
    ROWS_APART,     /* It treats each by itself. */
    ROWS_COUNTED,   /* It uses their number as a value. */
    ROWS_SAMPLED,   /* It learns from all of them how to treat other values. */
    ROWS_FLATTENED, /* It runs them together with another dimension. */
    ROWS_NUMBERED,  /* It uses the position of one as a value. */
    ROWS_SUMMED,    /* It adds up a term for each. */
    ROWS_POOLED,    /* It combines them in another way, but their order does not matter. */
    ROWS_PAIRED,    /* It pairs them by position with the entries of something else. */
    ROWS_ORDERED    /* Anything else, so their order may matter. */
} row_use;

/* The text of a fact of the function that is called; NULL if it has none, or this is no call. */
static inline const char *function_fact(const ast_expression *e, fact_kind kind) {
    return e->kind == EXPRESSION_CALL ? fact_find(e->function->facts, kind) : NULL;
}

ast_density_parts function_parts(const ast_function *density);

/* The numbers of those arguments, which are 0 if the facts state none. */
typedef struct {
    size_t location, scale;
    bool is_on_log_scale, is_skewed;
} location_scale_form;

location_scale_form function_location_scale(const char *facts);

static inline bool function_is_users(const ast_function *function) {
    return function->where.source && !function->where.source->is_library;
}

/* What the end of a name says, in the library or out of it. */
typedef enum {
    SUFFIX_LPDF = 1,
    SUFFIX_LPMF = 2,
    SUFFIX_TAIL = 4, /* _lcdf or _lccdf */
    SUFFIX_RNG = 8,
    SUFFIX_LP = 16,
    SUFFIX_JACOBIAN = 32,
    SUFFIX_DENSITY = SUFFIX_LPDF | SUFFIX_LPMF,
    SUFFIX_TARGET = SUFFIX_LP | SUFFIX_JACOBIAN /* It may read the target, or add to it. */
} function_suffix;

bool function_ends_in(const ast_function *function, unsigned suffixes);

static inline bool function_is_call(const ast_expression *e, unsigned suffixes) {
    return e->kind == EXPRESSION_CALL && function_ends_in(e->function, suffixes);
}

/* "normal" for normal_lpdf. */
const char *function_stem(job *job, const ast_function *function);
