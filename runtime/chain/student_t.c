/* A t is a normal whose precision is scaled by a gamma variate with a mean of one. */
#include "runtime/chain/student_t.h"

#include <float.h>
#include <gsl/gsl_sf_gamma.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

student_t student_t_new(job *job, size_t count, double freedom) {
    student_t made = {count, freedom, JOB_ARRAY(job, double, count),
                      JOB_ARRAY(job, double, count *count)};
    for (size_t i = 0; i < count; i++)
        made.factor[i * count + i] = 1;
    return made;
}

bool student_t_set_scale(student_t *t, double *rows) {
    size_t count = t->count;
    if (count > 0 && LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'U', (int)count, rows, (int)count) != 0)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!isfinite(rows[i * count + i]))
            return false;
    for (size_t i = 0; i < count; i++)
        memcpy(t->factor + i * count, rows + i * count, (i + 1) * sizeof *rows);
    return true;
}

void student_t_step(const student_t *t, const double *from, double size, const double *whitened,
                    double *to) {
    for (size_t i = t->count; i-- > 0;) {
        double value = from[i];
        for (size_t j = 0; j <= i; j++)
            value += size * t->factor[i * t->count + j] * whitened[j];
        to[i] = value;
    }
}

double student_t_whiten(const student_t *t, const double *place, double *whitened) {
    double square = 0;
    for (size_t i = 0; i < t->count; i++) {
        const double *row = t->factor + i * t->count;
        double left = place[i] - t->centre[i];
        for (size_t j = 0; j < i; j++)
            left -= row[j] * whitened[j];
        whitened[i] = left / row[i];
        square += whitened[i] * whitened[i];
    }
    return square;
}

double student_t_stretch(random_stream *random, double freedom) {
    return sqrt(freedom / 2 / random_gamma(random, freedom / 2));
}

void student_t_draw(const student_t *t, random_stream *random, double *place) {
    double size = student_t_stretch(random, t->freedom);
    random_fill_normal(random, place, t->count);
    student_t_step(t, t->centre, size, place, place);
}

double student_t_log_standard(size_t count, double freedom, double square) {
    double power = (freedom + (double)count) / 2;
    return gsl_sf_lngamma(power) - gsl_sf_lngamma(freedom / 2) -
           (double)count / 2 * log(M_PI * freedom) - power * log1p(square / freedom);
}

double student_t_log_density(const student_t *t, const double *place, double *whitened) {
    double total =
        student_t_log_standard(t->count, t->freedom, student_t_whiten(t, place, whitened));
    for (size_t i = 0; i < t->count; i++)
        total -= log(t->factor[i * t->count + i]);
    return total;
}

void student_t_transfer(archive *archive, student_t *t) {
    for (size_t i = 0; i < t->count; i++) {
        archive_real_within(archive, &t->centre[i], -DBL_MAX, DBL_MAX);
        for (size_t j = 0; j <= i; j++)
            archive_real_within(archive, &t->factor[i * t->count + j], j == i ? DBL_MIN : -INFINITY,
                                INFINITY);
    }
}
