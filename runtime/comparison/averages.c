/* The draws are cut into batches of neighbours, and the spread of the batches' means gives the
 * error, whatever the autocorrelation within them. The error of the log is the relative error of
 * the mean. It nears 1 where one draw carries all the weight, and then says only that the estimate
 * is worthless. */
#include "runtime/comparison/averages.h"

#include "base/vector.h"

#include <math.h>
#include <string.h>

/* A block stays in the cache. Its size decides the rounding, so it ignores the threads. */
enum { BLOCK_VALUES = 1 << 15, FEWEST_BLOCK_DRAWS = 16 };

static double log_add(double a, double b) {
    double high = a > b ? a : b, low = a > b ? b : a;
    return low == -INFINITY ? high : high + log1p(exp(low - high));
}

double averages_error(const double deviations[AVERAGE_BATCHES]) {
    double squares = 0;
    for (size_t b = 0; b < AVERAGE_BATCHES; b++)
        squares += deviations[b] * deviations[b];
    return sqrt(squares / (AVERAGE_BATCHES * (AVERAGE_BATCHES - 1)));
}

static size_t batch_start(size_t batch, size_t count) {
    return batch * count / AVERAGE_BATCHES;
}

/* From the log of each batch's sum. */
static average conclude(const double *log_sums, size_t count) {
    double high = -INFINITY, total = 0, deviations[AVERAGE_BATCHES];
    for (size_t b = 0; b < AVERAGE_BATCHES; b++)
        high = fmax(high, log_sums[b]);
    for (size_t b = 0; b < AVERAGE_BATCHES; b++)
        total += deviations[b] = exp(log_sums[b] - high);
    average made = {.log_mean = high + log(total / (double)count)};
    for (size_t b = 0; b < AVERAGE_BATCHES; b++) {
        double size = (double)(batch_start(b + 1, count) - batch_start(b, count));
        deviations[b] = AVERAGE_BATCHES * (deviations[b] / total - size / (double)count);
        made.deviations[b] = (float)deviations[b];
    }
    made.error = averages_error(deviations);
    return made;
}

average averages_of_logs(const double *values, size_t count) {
    double log_sums[AVERAGE_BATCHES];
    for (size_t b = 0; b < AVERAGE_BATCHES; b++) {
        double high = -INFINITY, sum = 0;
        for (size_t i = batch_start(b, count); i < batch_start(b + 1, count); i++)
            high = fmax(high, values[i]);
        for (size_t i = batch_start(b, count); high > -INFINITY && i < batch_start(b + 1, count);
             i++)
            sum += exp(values[i] - high);
        log_sums[b] = high + log(sum);
    }
    return conclude(log_sums, count);
}

void averages_pool(average *pooled, size_t earlier, const average *next) {
    double log_sums[AVERAGE_BATCHES], weight = log((double)earlier);
    for (size_t b = 0; b < AVERAGE_BATCHES; b++)
        log_sums[b] = log_add(weight + pooled->log_mean + log1p(fmax(pooled->deviations[b], -1)),
                              next->log_mean + log1p(fmax(next->deviations[b], -1)));
    *pooled = conclude(log_sums, AVERAGE_BATCHES * (earlier + 1));
}

typedef struct {
    case_table cases;
    size_t stride;
    bool is_plain; /* Each column is the case with its number. */
    double *columns, *values;
    /* Each case's sum so far in this batch is sums * exp(highs). */
    double *highs, *sums, *earlier_highs;
} averager;

static void gather(const averager *a, size_t draw_count) {
    size_t width = a->cases.table->width;
    for (size_t d = 0; d < draw_count; d++) {
        const double *from = a->columns + d * width;
        double *to = a->values + d * a->stride;
        size_t copied = a->is_plain ? width : 0;
        memcpy(to, from, copied * sizeof *to);
        vector_fill(to + copied, a->stride - copied, 0);
        for (size_t c = copied; c < width; c++)
            if (a->cases.case_of[c] != NO_CASE)
                to[a->cases.case_of[c]] += from[c];
    }
}

/* A NaN makes its case's sum NaN. */
WIDELY_VECTORISED static void add_block(const averager *a, size_t draw_count) {
    size_t stride = a->stride;
    double *restrict highs = a->highs, *restrict sums = a->sums;
    double *restrict factors = memcpy(a->earlier_highs, highs, stride * sizeof *highs);
    const double *end = a->values + draw_count * stride;
    for (const double *row = a->values; row < end; row += stride)
        for (size_t c = 0; c < stride; c += VECTOR_LANES)
            for (size_t lane = 0; lane < VECTOR_LANES; lane++)
                highs[c + lane] = MAX(row[c + lane], highs[c + lane]);
    vector_add_scaled(factors, -1, highs, stride);
    vector_exp(factors, factors, stride);
    for (size_t c = 0; c < stride; c += VECTOR_LANES)
        LANES(sums, c) *= LANES(factors, c);
    for (double *row = a->values; row < end; row += stride) {
        vector_add_scaled(row, -1, highs, stride);
        vector_exp(row, row, stride);
        vector_add_scaled(sums, 1, row, stride);
    }
}

static bool is_plain(case_table cases) {
    for (size_t c = 0; cases.case_of && c < cases.table->width; c++)
        if (cases.case_of[c] != c)
            return false;
    return true;
}

average *averages_find(job *job, case_table cases, size_t draw_count) {
    quantity *table = cases.table;
    size_t step = MAX(table->draw_count / draw_count, 1), count = table->draw_count / step;
    size_t block = MIN(MAX(BLOCK_VALUES / MAX(table->width, 1), FEWEST_BLOCK_DRAWS),
                       count / AVERAGE_BATCHES + 1);
    size_t stride = vector_stride(cases.case_count), cells = cases.case_count * AVERAGE_BATCHES;
    double *memory = JOB_BLOCK(job, double, block *(table->width + stride) + 3 * stride + cells);
    averager a = {cases, stride, is_plain(cases), .values = memory,
                  .highs = memory + block * stride};
    a.sums = a.highs + stride;
    a.earlier_highs = a.sums + stride;
    double *log_sums = a.earlier_highs + stride; /* By case, and then by batch. */
    a.columns = log_sums + cells;
    for (size_t b = 0; b < AVERAGE_BATCHES; b++) {
        vector_fill(a.highs, stride, -0x1p1000);
        vector_fill(a.sums, stride, 0);
        size_t end = batch_start(b + 1, count);
        for (size_t first = batch_start(b, count); first < end; first += block) {
            quantity_fill(job, table, first * step, step, MIN(block, end - first), a.columns);
            gather(&a, MIN(block, end - first));
            add_block(&a, MIN(block, end - first));
        }
        for (size_t c = 0; c < cases.case_count; c++)
            log_sums[c * AVERAGE_BATCHES + b] = a.highs[c] + log(a.sums[c]);
    }
    average *found = JOB_BLOCK(job, average, cases.case_count + 1);
    for (size_t c = 0; c < cases.case_count; c++)
        found[c] = conclude(log_sums + c * AVERAGE_BATCHES, count);
    job_block_free(job, memory);
    return found;
}

void averages_read_case(job *job, quantity *table, double *values) {
    size_t block = quantity_block_size(table);
    double *columns = JOB_BLOCK(job, double, block * table->width + 1);
    vector_fill(values, table->draw_count, 0);
    for (size_t first = 0; first < table->draw_count; first += block) {
        size_t count = MIN(block, table->draw_count - first);
        quantity_fill(job, table, first, 1, count, columns);
        for (size_t i = 0; i < count * table->width; i++)
            values[first + i / table->width] += columns[i];
    }
    job_block_free(job, columns);
}
