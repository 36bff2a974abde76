/* The factors L D L' of symmetric matrices that share one sparse pattern. L has ones on its
 * diagonal, which are not stored. */
#pragma once

#include "base/vector.h"

#include <stdint.h>

/* BLAS does this many operations in the time of one on scattered entries. */
#define FACTOR_BLAS_SPEED 24.0

/* A symmetric pattern in compressed columns. Either triangle may hold an entry, or both. */
typedef struct {
    size_t count;
    const int *starts, *rows;
} sparse_pattern;

/* Adjacent columns of L that have the same rows below the last of them. */
typedef struct {
    int first, width;
} supernode;

/* What some columns of one supernode take from a later column: the length is that of their rows
 * below its diagonal. */
typedef struct {
    int first, width, length;
} column_update;

/* Rows and columns are numbered in their order of elimination. A matrix and its factors both lie in
 * an array of cells: the entries below the diagonal, in L's compressed columns, then the diagonal.
 */
typedef struct {
    size_t count;
    int *order, *ranks; /* The pattern's number for each column, and the reverse. */
    int *starts, *rows;
    /* A short column changes the later ones as soon as it is finished, and lists the cell for each
     * pair of its rows. The later columns fetch what the others take from them. */
    bool *is_short;
    int *targets;
    column_update *updates;
    int *update_starts;
    size_t dense_start; /* The columns from here on are full, and are left to LAPACK. */
    supernode *blocks;  /* Those that are large enough for vector code, and an empty one last. */
    double factor_cost, solve_cost; /* In operations. */
} factor_plan;

/* Returns NULL if one factorisation would take more than so many operations. */
const factor_plan *factor_plan_new(job *owner, job *scratch, sparse_pattern pattern,
                                   double most_cost);

/* The cell of an entry of the pattern, given by its ranks in either order. */
int factor_place(const factor_plan *plan, int row, int column);

static inline size_t factor_diagonal_place(const factor_plan *plan) {
    return (size_t)plan->starts[plan->count];
}

/* The lengths of an array of cells, and of the scratch that the functions below take. */
size_t factor_cell_count(const factor_plan *plan);
size_t factor_scratch_count(const factor_plan *plan);

/* Overwrites the cells below the diagonal with L, and sets D. A pivot may be negative, but is kept
 * at least this share of its diagonal entry away from zero. */
void factor_compute(const factor_plan *plan, double *cells, double least_share, double *pivots,
                    double *scratch);

/* These multiply the vector by the inverse of L, by the inverse of L', and by L'. */
void factor_solve_lower(const factor_plan *plan, const double *cells, double *vector,
                        double *scratch);
void factor_solve_upper(const factor_plan *plan, const double *cells, double *vector,
                        double *scratch);
void factor_multiply_upper(const factor_plan *plan, const double *cells, double *vector);
