/* A polyharmonic smoothing spline (Wahba, Spline Models for Observational Data, 1990): a quadratic,
 * plus a weighted sum of the fifth powers of the distances from the knots. It is exact for a
 * normal, and has no length scale to choose. A value far below the top says little of the shape
 * where the mass is, so it is taken to be noisy. */
#include "runtime/surrogate/spline.h"

#include "base/scratch.h"

#include <float.h>
#include <lapacke.h>
#include <string.h>

enum { LEAST_KNOTS = 100, KNOTS_A_DIMENSION = 45 };
/* In log density below the top, beside one for each dimension: the places that set the frame, and
 * those that are of any use. */
#define TYPICAL_DROP 4.0
#define USEFUL_DROP 100.0
/* A value's standard deviation, and what the square of its drop beyond the mean one adds. */
#define LEAST_NOISE 0.01
#define NOISE_A_SQUARE_DROP 0.01
/* The variance of what no quadratic explains, at a whitened distance of one. */
#define ROUGHNESS 0.005

static size_t most_knots(size_t dimension) {
    return vector_stride(LEAST_KNOTS + KNOTS_A_DIMENSION * dimension);
}

size_t spline_term_count(size_t dimension) {
    return (dimension + 1) * (dimension + 2) / 2;
}

spline spline_new(job *job, size_t dimension) {
    return (spline){student_t_new(job, dimension, 1),
                    .knots = vectors_new(job, dimension + 1, most_knots(dimension)),
                    .quadratic = JOB_ARRAY(job, double, spline_term_count(dimension))};
}

static inline double radial(double square) {
    return -square * square * sqrt(square);
}

/* One, and then each coordinate followed by its products with those up to it. */
static void list_terms(size_t dimension, const double *whitened, double *terms) {
    *terms++ = 1;
    for (size_t i = 0; i < dimension; i++) {
        *terms++ = whitened[i];
        for (size_t j = 0; j <= i; j++)
            *terms++ = whitened[i] * whitened[j];
    }
}

VECTORISED spline_estimate spline_at(const spline *s, const double *place) {
    size_t dimension = s->frame.count, stride = most_knots(dimension);
    small_vector whitened;
    small_matrix terms;
    double gap = student_t_whiten(&s->frame, place, whitened);
    lanes sums = {0};
    for (size_t k = 0; k < s->count; k += VECTOR_LANES) {
        lanes squares = {0};
        for (size_t i = 0; i < dimension; i++) {
            lanes gaps = LANES(s->knots + i * stride, k) - whitened[i];
            squares += gaps * gaps;
        }
        gap = MIN(gap, MIN(MIN(squares[0], squares[1]), MIN(squares[2], squares[3])));
        lanes powers = {radial(squares[0]), radial(squares[1]), radial(squares[2]),
                        radial(squares[3])};
        sums += LANES(s->knots + dimension * stride, k) * powers;
    }
    double value = s->top + LANES_SUM(sums);
    list_terms(dimension, whitened, terms);
    for (size_t t = 0; t < spline_term_count(dimension); t++)
        value += s->quadratic[t] * terms[t];
    return (spline_estimate){value, gap};
}

typedef struct {
    spline *spline;
    const window *evaluated;
    size_t dimension, count;
    double top;
    small_vector *places;
    double *drops;
} spline_problem;

static void choose_knots(spline_problem *p) {
    const window *w = p->evaluated;
    for (size_t c = 0; c < w->chain_count; c++)
        for (size_t age = 0; age < w->length; age++)
            p->top = fmax(p->top, history_mean_lp(w->chains[c], age, age + 1));
    for (size_t k = 0; k < window_draw_count(w) && p->count < most_knots(p->dimension); k++) {
        const history *history = w->chains[k % w->chain_count];
        size_t age = k / w->chain_count;
        double drop = p->top - history_mean_lp(history, age, age + 1);
        if (!(drop < USEFUL_DROP + (double)p->dimension))
            continue;
        memcpy(p->places[p->count], history_position(history, age), p->dimension * sizeof(double));
        p->drops[p->count++] = drop;
    }
}

static bool fit_frame(const spline_problem *p, student_t *frame) {
    double most = TYPICAL_DROP + (double)p->dimension, count = 0;
    for (size_t k = 0; k < p->count; k++) {
        count += p->drops[k] < most;
        for (size_t i = 0; i < p->dimension && p->drops[k] < most; i++)
            frame->centre[i] += (p->places[k][i] - frame->centre[i]) / count;
    }
    small_matrix rows = {0};
    for (size_t k = 0; k < p->count; k++)
        if (p->drops[k] < most)
            small_matrix_add_outer(rows, p->dimension, 1 / count, frame->centre, p->places[k]);
    return count > 2 * (double)p->dimension && student_t_set_scale(frame, rows);
}

/* Returns the knots' weights and then the quadratic, or NULL. The last equations keep the weights
 * from making any quadratic of their own. */
static const double *solve(job *scratch, const spline_problem *p) {
    size_t size = p->count + spline_term_count(p->dimension);
    double *system = JOB_ZEROED_BLOCK(scratch, double, size *size);
    double *values = JOB_ARRAY(scratch, double, size);
    for (size_t k = 0; k < p->count; k++) {
        double *column = system + k * size, far = fmax(p->drops[k] - (double)p->dimension / 2, 0);
        double noise = LEAST_NOISE + NOISE_A_SQUARE_DROP * far * far;
        values[k] = -p->drops[k];
        column[k] = noise * noise / ROUGHNESS;
        for (size_t other = k + 1; other < p->count; other++) {
            double square = 0;
            for (size_t i = 0; i < p->dimension; i++)
                square += pow(p->places[k][i] - p->places[other][i], 2);
            column[other] = radial(square);
        }
        list_terms(p->dimension, p->places[k], column + p->count);
        for (size_t other = k + 1; other < size; other++)
            system[other * size + k] = column[other];
    }
    bool is_solved = LAPACKE_dgesv_work(LAPACK_COL_MAJOR, (int)size, 1, system, (int)size,
                                        JOB_ARRAY(scratch, int, size), values, (int)size) == 0;
    return is_solved && vector_is_finite(values, size) ? values : NULL;
}

static void fit(job *scratch, void *context) {
    spline_problem *p = context;
    spline *s = p->spline;
    size_t dimension = p->dimension, stride = most_knots(dimension);
    size_t term_count = spline_term_count(dimension);
    p->places = JOB_ARRAY(scratch, small_vector, stride);
    p->drops = JOB_ARRAY(scratch, double, stride);
    choose_knots(p);
    student_t frame = student_t_new(scratch, dimension, 1);
    if (2 * p->count < 3 * term_count || !fit_frame(p, &frame))
        return;
    for (size_t k = 0; k < p->count; k++)
        student_t_whiten(&frame, p->places[k], p->places[k]);
    const double *solution = solve(scratch, p);
    if (!solution)
        return;
    s->count = p->count;
    s->top = p->top;
    memcpy(s->frame.centre, frame.centre, dimension * sizeof(double));
    memcpy(s->frame.factor, frame.factor, dimension * dimension * sizeof(double));
    memcpy(s->quadratic, solution + p->count, term_count * sizeof(double));
    vector_fill(s->knots, (dimension + 1) * stride, 0);
    for (size_t k = 0; k < p->count; k++)
        for (size_t i = 0; i <= dimension; i++)
            s->knots[i * stride + k] = i < dimension ? p->places[k][i] : solution[k];
}

void spline_fit(job *job, spline *s, const window *evaluated) {
    scratch_run(job, fit, &(spline_problem){s, evaluated, s->frame.count, .top = -INFINITY});
}

void spline_transfer(archive *archive, spline *s) {
    size_t dimension = s->frame.count, stride = most_knots(dimension);
    ARCHIVE_COUNT(archive, s->count, stride);
    student_t_transfer(archive, &s->frame);
    archive_real_within(archive, &s->top, -DBL_MAX, DBL_MAX);
    archive_reals(archive, s->quadratic, spline_term_count(dimension));
    for (size_t i = 0; i <= dimension; i++)
        archive_reals(archive, s->knots + i * stride, s->count);
}
