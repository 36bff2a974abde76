/* A mixture of Student's t distributions, of which the first few learn from weighted draws. */
#pragma once

#include "base/vector.h"
#include "runtime/chain/student_t.h"

enum { SURROGATE_MOST_DIMENSION = 16, T_MIXTURE_MOST_PARTS = 32 };

typedef double small_vector[SURROGATE_MOST_DIMENSION];
/* In rows as long as the dimension. */
typedef double small_matrix[SURROGATE_MOST_DIMENSION * SURROGATE_MOST_DIMENSION];

typedef struct {
    student_t t;
    double share;
    double log_height; /* At the centre, share included. */
} t_part;

typedef struct {
    size_t dimension, count, learning_count;
    t_part parts[T_MIXTURE_MOST_PARTS];
} t_mixture;

/* Adds weight times the outer product of `to - from` to a lower triangle. */
void small_matrix_add_outer(double *rows, size_t dimension, double weight, const double *from,
                            const double *to);

/* Does nothing if the mixture is full, or the scale matrix is not positive definite. */
void t_mixture_add(job *job, t_mixture *mixture, double share, double freedom, const double *centre,
                   const double *scale);
/* Makes the shares add up to one. Call it after adding the parts. */
void t_mixture_finish(t_mixture *mixture);

void t_mixture_draw(const t_mixture *mixture, random_stream *random, double *place);
double t_mixture_log_density(const t_mixture *mixture, const double *place);

/* One step of EM for the learning parts, which keep their total share. The weights add up to the
 * number of independent draws that they are worth. */
void t_mixture_learn(t_mixture *mixture, const small_vector *places, const double *weights,
                     size_t count);

/* A load takes a mixture that has only its dimension. */
void t_mixture_transfer(archive *archive, t_mixture *mixture);
