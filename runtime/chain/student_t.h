/* A multivariate Student's t, for proposals whose tails must be heavier than the posterior's. */
#pragma once

#include "base/archive.h"

#include <math.h>

typedef struct {
    size_t count;
    double freedom;
    double *centre;
    double *factor; /* The scale matrix's lower Cholesky factor, in rows of `count`. */
} student_t;

/* A standard one. */
student_t student_t_new(job *job, size_t count, double freedom);

/* Takes the lower triangle of a matrix in rows of `count`, and overwrites it. Changes nothing and
 * returns false unless that is positive definite. */
bool student_t_set_scale(student_t *t, double *rows);

/* Sets `to` to `from` plus the factor times size times the whitened move. Any two may be the same.
 */
void student_t_step(const student_t *t, const double *from, double size, const double *whitened,
                    double *to);

/* Sets whitened to the move from the centre to the place, and returns its squared length. */
double student_t_whiten(const student_t *t, const double *place, double *whitened);

void student_t_draw(const student_t *t, random_stream *random, double *place);

/* The log density at that squared length, less its value at the centre. */
static inline double student_t_log_kernel(const student_t *t, double square) {
    return -(t->freedom + (double)t->count) / 2 * log1p(square / t->freedom);
}

/* It is normalised, and sets whitened as above. */
double student_t_log_density(const student_t *t, const double *place, double *whitened);

/* The count and the degrees of freedom are not stored. */
void student_t_transfer(archive *archive, student_t *t);

/* For those that keep their own scale: the random size that turns a normal into a t, and the log
 * density of a standard t at a squared distance from the origin. */
double student_t_stretch(random_stream *random, double freedom);
double student_t_log_standard(size_t count, double freedom, double square);
