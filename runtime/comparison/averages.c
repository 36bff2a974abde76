/* The draws are cut into batches of neighbours, and the spread of the batches' means gives the
 * error, whatever the autocorrelation within them. The error of the log is the relative error of
 * the mean. It nears 1 where one draw carries all the weight, and then says only that the estimate
 * is worthless. */
#include "runtime/comparison/averages.h"

#include "base/vector.h"

#include <math.h>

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
    double *columns, *values, *highs, *sums;
    double *log_sums; /* By case, and then by batch. */
} averager;

static void gather(const averager *a, size_t draw_count) {
    size_t width = a->cases.table->width;
    for (size_t d = 0; d < draw_count; d++) {
        const double *from = a->columns + d * width;
        double *to = a->values + d * a->stride;
        vector_fill(to, a->stride, 0);
        for (size_t c = 0; c < width; c++) {
            size_t own = a->cases.case_of ? a->cases.case_of[c] : c;
            if (own != NO_CASE)
                to[own] += from[c];
        }
    }
}

/* A NaN makes its case's sum NaN. */
static void add_block(const averager *a, size_t draw_count, size_t batch) {
    size_t stride = a->stride;
    gather(a, draw_count);
    vector_fill(a->highs, stride, -0x1p1000);
    vector_fill(a->sums, stride, 0);
    for (size_t d = 0; d < draw_count; d++)
        for (size_t c = 0; c < stride; c++)
            a->highs[c] = MAX(a->values[d * stride + c], a->highs[c]);
    for (double *row = a->values; row < a->values + draw_count * stride; row += stride) {
        vector_add_scaled(row, -1, a->highs, stride);
        vector_exp(row, row, stride);
        vector_add_scaled(a->sums, 1, row, stride);
    }
    for (size_t c = 0; c < a->cases.case_count; c++) {
        double *log_sum = &a->log_sums[c * AVERAGE_BATCHES + batch];
        *log_sum =
            isnan(a->sums[c] + *log_sum) ? NAN : log_add(*log_sum, a->highs[c] + log(a->sums[c]));
    }
}

average *averages_find(job *job, case_table cases, size_t draw_count) {
    quantity *table = cases.table;
    size_t step = MAX(table->draw_count / draw_count, 1), count = table->draw_count / step;
    size_t block = MIN(quantity_block_size(table), count / AVERAGE_BATCHES + 1);
    size_t stride = vector_stride(cases.case_count), cells = cases.case_count * AVERAGE_BATCHES;
    double *memory = JOB_BLOCK(job, double, block *(table->width + stride) + 2 * stride + cells);
    averager a = {cases, stride, .values = memory, .highs = memory + block * stride};
    a.sums = a.highs + stride;
    a.log_sums = a.sums + stride;
    a.columns = a.log_sums + cells;
    vector_fill(a.log_sums, cells, -INFINITY);
    for (size_t b = 0; b < AVERAGE_BATCHES; b++) {
        size_t end = batch_start(b + 1, count);
        for (size_t first = batch_start(b, count); first < end; first += block) {
            quantity_fill(job, table, first * step, step, MIN(block, end - first), a.columns);
            add_block(&a, MIN(block, end - first), b);
        }
    }
    average *found = JOB_BLOCK(job, average, cases.case_count + 1);
    for (size_t c = 0; c < cases.case_count; c++)
        found[c] = conclude(a.log_sums + c * AVERAGE_BATCHES, count);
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
