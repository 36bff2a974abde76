#include "runtime/chain/history.h"

#include "runtime/chain/metric_fit.h"

#include <math.h>
#include <string.h>

enum { LEAST_CAPACITY = 24, MOST_CAPACITY = 300, MOST_VALUES = 1 << 24 };

history history_new(job *job, size_t dimension, size_t chain_count) {
    size_t stride = vector_stride(dimension);
    size_t capacity =
        MAX(LEAST_CAPACITY, MIN(MOST_CAPACITY, MOST_VALUES / MAX(stride, 1) / chain_count));
    return (history){.dimension = dimension,
                     .stride = stride,
                     .capacity = capacity,
                     .rows = JOB_BLOCK(job, double, 2 * capacity * stride),
                     .lps = JOB_BLOCK(job, double, capacity)};
}

void history_free(job *job, history *history) {
    job_block_free(job, history->rows);
    job_block_free(job, history->lps);
    history->rows = history->lps = NULL;
}

void history_add(history *history, const point *point) {
    size_t slot = history->count++ % history->capacity, stride = history->stride;
    memcpy(history->rows + 2 * slot * stride, point->position, stride * sizeof(double));
    memcpy(history->rows + (2 * slot + 1) * stride, point->gradient, stride * sizeof(double));
    history->lps[slot] = point->lp;
}

void history_transfer(archive *archive, history *history) {
    ARCHIVE_COUNT(archive, history->count, CHAIN_MOST_COUNT);
    size_t held = MIN(history->count, history->capacity);
    archive_require(archive, archive_number(archive, held, held) == held);
    archive_reals(archive, history->rows, 2 * held * history->stride);
    archive_reals(archive, history->lps, held);
}

void history_copy(history *to, const history *from) {
    size_t held = MIN(from->count, from->capacity);
    memcpy(to->rows, from->rows, 2 * held * from->stride * sizeof(double));
    memcpy(to->lps, from->lps, held * sizeof(double));
}

double history_mean_lp(const history *history, size_t from_age, size_t to_age) {
    double sum = 0;
    for (size_t age = from_age; age < to_age; age++)
        sum += history->lps[(history->count - 1 - age) % history->capacity];
    return sum / (double)(to_age - from_age);
}

/* The sum of squared deviations of some lanes of the rows, from one age up to another. */
static void scatter(const history *history, size_t offset, size_t from_age, size_t to_age,
                    lanes *mean, lanes *squares) {
    /* Measuring from one of the draws keeps the sums from cancelling. */
    lanes origin = LANES(history_position(history, from_age), offset), sum = {0}, square_sum = {0};
    for (size_t age = from_age + 1; age < to_age; age++) {
        lanes deviation = LANES(history_position(history, age), offset) - origin;
        sum += deviation;
        square_sum += deviation * deviation;
    }
    double count = (double)(to_age - from_age);
    *mean = origin + sum / count;
    *squares = square_sum - sum * sum / count;
}

void history_fit_scales(const history *history, size_t length, double *scales) {
    for (size_t i = 0; i < history->stride; i += VECTOR_LANES) {
        lanes mean, of_position, of_gradient;
        scatter(history, i, 0, length, &mean, &of_position);
        scatter(history, history->stride + i, 0, length, &mean, &of_gradient);
        for (size_t lane = 0; lane < VECTOR_LANES; lane++)
            scales[i + lane] =
                metric_fit_scale(of_position[lane], of_gradient[lane], scales[i + lane]);
    }
}

/* Pools the half chains: their mean, and the variances within and between them. */
static void pool_halves(const window *window, size_t offset, lanes *mean, lanes *within,
                        lanes *between) {
    size_t half = window->length / 2, count = 2 * window->chain_count;
    *mean = *within = *between = (lanes){0};
    for (size_t h = 0; h < count; h++) {
        lanes own_mean, squares;
        scatter(window->chains[h / 2], offset, h % 2 * half, (h % 2 + 1) * half, &own_mean,
                &squares);
        lanes deviation = own_mean - *mean;
        *mean += deviation / (double)(h + 1);
        *between += deviation * (own_mean - *mean) / (double)(count - 1);
        *within += squares / (double)(count * (half - 1));
    }
}

double window_disagreement(const window *window) {
    double worst = 0;
    for (size_t i = 0; i < window->chains[0]->stride; i += VECTOR_LANES) {
        lanes mean, within, between;
        pool_halves(window, i, &mean, &within, &between);
        for (size_t lane = 0; lane < VECTOR_LANES; lane++)
            worst = fmax(worst, between[lane] / within[lane]);
    }
    return worst;
}

double window_autocorrelation(const window *window) {
    double worst = 0;
    for (size_t i = 0; i < window->chains[0]->stride; i += VECTOR_LANES) {
        lanes mean, within, between;
        pool_halves(window, i, &mean, &within, &between);
        lanes variance = within + between, spreads[2] = {{0}}, jumps[2] = {{0}};
        for (size_t c = 0; c < window->chain_count; c++)
            for (size_t age = 1; age < window->length; age++) {
                lanes now = LANES(history_position(window->chains[c], age - 1), i) - mean;
                lanes before = LANES(history_position(window->chains[c], age), i) - mean;
                for (int power = 0; power < 2; power++) {
                    spreads[power] += now * now + before * before;
                    jumps[power] += (now - before) * (now - before);
                    now = now * now - variance;
                    before = before * before - variance;
                }
            }
        for (size_t lane = 0; lane < VECTOR_LANES; lane++)
            for (int power = 0; power < 2; power++)
                worst = fmax(worst, 1 - jumps[power][lane] / spreads[power][lane]);
    }
    return worst;
}
