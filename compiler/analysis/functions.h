/* All that the analyses know of a function without reading its body. */
#pragma once

#include "grammar/ast.h"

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

enum {
    FUNCTION_FLATTENS = 1,      /* It lists the elements of a container. */
    FUNCTION_TOTALS = 2,        /* It adds them up. */
    FUNCTION_LEARNS = 4,        /* _NAME is the same, with a sample to learn from at the end. */
    FUNCTION_IS_REGRESSION = 8, /* A density whose body ends by returning a plain one. */
    FUNCTION_TAKES_ARRAYS = 16  /* A density of vectors that sums over arrays of them itself. */
};

/* How a library function treats the dimensions of its operands.
 *
 * A form is operands, a '>' and the result's dimensions, as in "Mi.,V.>i". Spaces separate the
 * forms, and the first whose types fit applies. An operand starts with a letter for its type:
 *
 *   M matrix   V vector   R row vector   a array   N number   S any of rank 1   T any of rank 2
 *   C anything, with `use` for every dimension     F a sample to learn from     * anything
 *
 * A small letter also fits other types, whose dimensions are then unnamed. The letters i and j name
 * the leading dimensions, or the one that a number is the length of. Those with one name pair by
 * position, and have `use`. A dimension with a dot, or with no name, is ROWS_ORDERED. */
typedef struct {
    const char *name, *forms;
    row_use use;
    unsigned traits;
} function_facts;

/* Those of the function that is called. There are no forms and no traits for the user's functions,
 * for any that the table lacks, or for an expression that is no call. */
const function_facts *function_facts_of(const ast_expression *e);

static inline bool function_has(const ast_expression *e, unsigned traits) {
    return function_facts_of(e)->traits & traits;
}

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
