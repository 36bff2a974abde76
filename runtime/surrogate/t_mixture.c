/* A learning part takes the covariance of its draws as its scale matrix, so it is wider than they
 * are. The other parts never change, so no fit can take the mixture's tails away. */
#include "runtime/surrogate/t_mixture.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* The draws that a part, as it was, counts for beside one for each dimension. */
#define EARLIER_DRAWS 5.0
#define MOST_FREEDOM 100.0

void small_matrix_add_outer(double *rows, size_t dimension, double weight, const double *from,
                            const double *to) {
    for (size_t i = 0; i < dimension; i++)
        for (size_t j = 0; j <= i; j++)
            rows[i * dimension + j] += weight * (to[i] - from[i]) * (to[j] - from[j]);
}

void t_mixture_add(job *job, t_mixture *m, double share, double freedom, const double *centre,
                   const double *scale) {
    student_t t = student_t_new(job, m->dimension, freedom);
    small_matrix rows;
    memcpy(rows, scale, m->dimension * m->dimension * sizeof *rows);
    memcpy(t.centre, centre, m->dimension * sizeof *centre);
    if (m->count < T_MIXTURE_MOST_PARTS && student_t_set_scale(&t, rows))
        m->parts[m->count++] = (t_part){t, .share = share};
}

static void set_heights(t_mixture *m) {
    for (t_part *p = m->parts; p < m->parts + m->count; p++)
        p->log_height =
            log(p->share) + student_t_log_density(&p->t, p->t.centre, (small_vector){0});
}

void t_mixture_finish(t_mixture *m) {
    double total = 0;
    for (size_t k = 0; k < m->count; k++)
        total += m->parts[k].share;
    for (size_t k = 0; k < m->count; k++)
        m->parts[k].share /= total;
    set_heights(m);
}

void t_mixture_draw(const t_mixture *m, random_stream *random, double *place) {
    const t_part *p = m->parts;
    for (double left = random_uniform(random); p + 1 < m->parts + m->count; p++)
        if ((left -= p->share) < 0)
            break;
    student_t_draw(&p->t, random, place);
}

/* Of the first so many parts together. Each one's share of that is set too. */
static double log_density_of(const t_mixture *m, size_t count, const double *place,
                             double *shares) {
    double most = -INFINITY, total = 0;
    small_vector whitened;
    for (size_t k = 0; k < count; k++) {
        const student_t *t = &m->parts[k].t;
        shares[k] =
            m->parts[k].log_height + student_t_log_kernel(t, student_t_whiten(t, place, whitened));
        most = MAX(most, shares[k]);
    }
    for (size_t k = 0; k < count; k++)
        total += shares[k] = exp(shares[k] - most);
    for (size_t k = 0; k < count; k++)
        shares[k] /= total;
    return most + log(total);
}

double t_mixture_log_density(const t_mixture *m, const double *place) {
    return log_density_of(m, m->count, place, (double[T_MIXTURE_MOST_PARTS]){0});
}

/* Sums about a part's present centre. */
typedef struct {
    double weight;
    small_vector moves;
    small_matrix squares;
} part_moments;

static void refit_part(student_t *t, part_moments *sums) {
    size_t size = t->count;
    double earlier = EARLIER_DRAWS + (double)size;
    sums->weight += earlier;
    for (size_t i = 0; i < size; i++) {
        sums->moves[i] /= sums->weight;
        for (size_t j = 0; j <= i; j++) {
            double *entry = &sums->squares[i * size + j];
            for (size_t k = 0; k <= j; k++)
                *entry += earlier * t->factor[i * size + k] * t->factor[j * size + k];
            *entry = *entry / sums->weight - sums->moves[i] * sums->moves[j];
        }
    }
    if (student_t_set_scale(t, sums->squares))
        for (size_t i = 0; i < size; i++)
            t->centre[i] += sums->moves[i];
}

void t_mixture_learn(t_mixture *m, const small_vector *places, const double *weights,
                     size_t count) {
    part_moments sums[T_MIXTURE_MOST_PARTS] = {0};
    double shares[T_MIXTURE_MOST_PARTS], total_weight = 0, total_share = 0;
    for (size_t n = 0; n < count; n++) {
        if (!isfinite(log_density_of(m, m->learning_count, places[n], shares)))
            continue;
        for (size_t k = 0; k < m->learning_count; k++) {
            const double *centre = m->parts[k].t.centre;
            double weight = weights[n] * shares[k];
            sums[k].weight += weight;
            for (size_t i = 0; i < m->dimension; i++)
                sums[k].moves[i] += weight * (places[n][i] - centre[i]);
            small_matrix_add_outer(sums[k].squares, m->dimension, weight, centre, places[n]);
        }
    }
    for (size_t k = 0; k < m->learning_count; k++) {
        refit_part(&m->parts[k].t, &sums[k]);
        total_weight += sums[k].weight;
        total_share += m->parts[k].share;
    }
    for (size_t k = 0; k < m->learning_count; k++)
        m->parts[k].share = total_share * sums[k].weight / total_weight;
    set_heights(m);
}

void t_mixture_transfer(archive *archive, t_mixture *m) {
    ARCHIVE_COUNT(archive, m->count, T_MIXTURE_MOST_PARTS);
    ARCHIVE_COUNT(archive, m->learning_count, m->count);
    archive_require(archive, m->learning_count > 0);
    for (t_part *p = m->parts; p < m->parts + m->count; p++) {
        if (archive->is_loading)
            p->t = student_t_new(archive->job, m->dimension, 1);
        archive_real_within(archive, &p->share, 0, 1);
        archive_real_within(archive, &p->t.freedom, 1, MOST_FREEDOM);
        student_t_transfer(archive, &p->t);
    }
    if (archive->is_loading)
        set_heights(m);
}
