/* The draws go by once, in a scattered order. Each tail keeps only the values that may yet prove to
 * be among its outermost; if that guess fails for some column, all is done again with no guess. */
#include "runtime/predict/intervals.h"

#include "base/capacity.h"
#include "runtime/parallel.h"

#include <math.h>
#include <stdatomic.h>

enum { MOST_DRAWS_IN_A_BLOCK = 128, MOST_NUMBERS_IN_A_BLOCK = 1 << 24, COLUMNS_IN_A_TASK = 64 };

/* All the values so far that are below a limit, and how many equal it. The upper tail is negated.
 */
typedef struct {
    double *values;
    size_t count, ties;
    double limit;
} tail;

typedef struct {
    quantity *table;
    intervals result;
    double share;  /* Of the draws in each tail. */
    size_t needed; /* So many of the least values decide a quantile. */
    size_t room;   /* A tail with more is cut back. */
    bool guesses;
    atomic_bool has_missed;

    size_t first, count; /* Of the columns in hand. */
    tail *tails;
    const double *block;
    size_t block_size, seen; /* The draws seen include the block's. */
} sweep;

/* Moves to the front the values below the pivot or, with `or_equal`, not above it. It has no branch
 * on the values, since none could be foreseen. */
static size_t partition(double *values, size_t count, double pivot, bool or_equal) {
    size_t front = 0;
    for (size_t i = 0; i < count; i++) {
        double x = values[i];
        values[i] = values[front];
        values[front] = x;
        front += or_equal ? x <= pivot : x < pivot;
    }
    return front;
}

/* The value with this rank, from zero. Those before it end up no greater, and the rest no less. */
static double select_rank(double *values, size_t count, size_t rank) {
    while (count > 1) {
        double a = values[0], b = values[count / 2], c = values[count - 1];
        double pivot = MAX(MIN(a, b), MIN(MAX(a, b), c));
        size_t below = partition(values, count, pivot, false);
        if (rank < below) {
            count = below;
            continue;
        }
        if (below == 0 && rank < (below = partition(values, count, pivot, true)))
            return pivot;
        values += below;
        count -= below;
        rank -= below;
    }
    return values[0];
}

/* The guess leaves room for six standard deviations of the tail's count among the draws seen. */
static void cut_back(const sweep *s, tail *t) {
    double expected = s->share * (double)s->seen;
    size_t kept = s->needed;
    if (s->guesses)
        kept = MIN(kept, (size_t)(expected + 6 * sqrt(expected) + 8));
    if (t->count <= kept)
        return;
    size_t all = t->count;
    t->limit = select_rank(t->values, all, kept);
    t->ties = 0;
    for (size_t i = 0; i < all; i++)
        t->ties += t->values[i] == t->limit;
    t->count = partition(t->values, kept, t->limit, false);
}

static void take_column(const sweep *s, size_t column) {
    tail *tails = &s->tails[2 * column], low = tails[0], high = tails[1];
    const double *values = s->block + s->first + column;
    double *total = &s->result.mean[s->first + column], sum = *total;
    for (size_t i = 0, width = s->table->width; i < s->block_size; i++) {
        double x = values[i * width];
        sum += x;
        low.values[low.count] = x;
        low.count += x < low.limit;
        low.ties += x <= low.limit;
        high.values[high.count] = -x;
        high.count += -x < high.limit;
        high.ties += -x <= high.limit;
    }
    *total = sum;
    low.ties -= low.count - tails[0].count;
    high.ties -= high.count - tails[1].count;
    tails[0] = low;
    tails[1] = high;
    for (tail *t = tails; t < tails + 2; t++)
        if (t->count > s->room || (s->guesses && isinf(t->limit) && t->count > s->room / 2))
            cut_back(s, t);
}

static double quantile_of(sweep *s, tail *t) {
    double place = s->share * (double)(s->seen - 1), part = place - floor(place);
    size_t rank = (size_t)place;
    if (t->count + t->ties < s->needed)
        s->has_missed = true;
    double at = rank < t->count ? select_rank(t->values, t->count, rank) : t->limit,
           next = t->limit;
    for (size_t i = rank + 1; i < t->count; i++)
        next = MIN(next, t->values[i]);
    return part == 0 || next == at || isinf(at) ? at : at + part * (next - at);
}

static void finish_column(sweep *s, size_t column) {
    size_t place = s->first + column;
    bool is_undefined = isnan(s->result.mean[place] /= (double)s->seen);
    s->result.lower[place] = is_undefined ? NAN : quantile_of(s, &s->tails[2 * column]);
    s->result.upper[place] = is_undefined ? NAN : 0 - quantile_of(s, &s->tails[2 * column + 1]);
}

static void take_columns(void *context, size_t index, size_t worker) {
    (void)worker;
    sweep *s = context;
    size_t end = MIN((index + 1) * COLUMNS_IN_A_TASK, s->count);
    for (size_t column = index * COLUMNS_IN_A_TASK; column < end; column++) {
        take_column(s, column);
        if (s->seen == s->table->draw_count)
            finish_column(s, column);
    }
}

/* Each block takes evenly spaced draws, so that it samples every chain and every stretch of one. */
static void sweep_columns(job *job, sweep *s, double *block, size_t most_draws, double *store) {
    size_t draws = s->table->draw_count, blocks = (draws + most_draws - 1) / most_draws;
    for (size_t i = 0; i < 2 * s->count; i++)
        s->tails[i] = (tail){store + i * (s->room + most_draws + 1), .limit = INFINITY};
    for (size_t i = 0; i < s->count; i++)
        s->result.mean[s->first + i] = 0;
    s->block = block;
    s->seen = 0;
    for (size_t b = 0; b < blocks; b++) {
        s->block_size = (draws - b + blocks - 1) / blocks;
        s->seen += s->block_size;
        quantity_fill(job, s->table, b, blocks, s->block_size, block);
        parallel_run((s->count + COLUMNS_IN_A_TASK - 1) / COLUMNS_IN_A_TASK, s->table->threads,
                     take_columns, s);
    }
}

intervals intervals_find(job *job, quantity *table, double interval) {
    size_t width = table->width, draws = table->draw_count;
    sweep s = {.table = table,
               .result = {JOB_BLOCK(job, double, width + 1), JOB_BLOCK(job, double, width + 1),
                          JOB_BLOCK(job, double, width + 1)},
               .share = (1 - interval) / 2};
    s.needed = MIN((size_t)(s.share * (double)(draws - 1)) + 2, draws);
    s.room = s.needed + s.needed / 2 + 16;
    size_t most_draws = MIN(MAX(MOST_NUMBERS_IN_A_BLOCK / (width + 1), 8), MOST_DRAWS_IN_A_BLOCK);
    size_t per_column = 2 * (s.room + most_draws + 1);
    size_t most_columns = MIN(MAX((size_t)capacity_of_container() / 4 / per_column, 1), width);
    double *block = JOB_BLOCK(job, double, most_draws *width + 1);
    double *store = JOB_BLOCK(job, double, most_columns *per_column + 1);
    s.tails = JOB_BLOCK(job, tail, 2 * most_columns + 1);
    for (; s.first < width; s.first += s.count) {
        s.count = MIN(most_columns, width - s.first);
        s.guesses = true;
        s.has_missed = false;
        sweep_columns(job, &s, block, most_draws, store);
        s.guesses = false;
        if (s.has_missed)
            sweep_columns(job, &s, block, most_draws, store);
    }
    job_block_free(job, s.tails);
    job_block_free(job, store);
    job_block_free(job, block);
    return s.result;
}
