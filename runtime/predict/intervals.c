/* Streaming quantiles. The draws pass once, in a scattered order, and each tail keeps only the
 * values likely to be among its outermost. If too few were kept for some column, the pass is
 * repeated without that guess, so the result is always exact. */
#include "runtime/predict/intervals.h"

#include "base/capacity.h"
#include "base/parallel.h"

#include <math.h>
#include <stdatomic.h>

/* A word has a bit for each draw of a block. */
enum { MOST_DRAWS_IN_A_BLOCK = 64, MOST_NUMBERS_IN_A_BLOCK = 1 << 24 };
enum { COLUMNS_IN_A_TASK = 256, PREFETCHED = 16 };
/* Every tail is cut back after so many draws, and again each time that there are four times more.
 */
enum { FIRST_CUT = 100 };

typedef double pair __attribute__((vector_size(16), aligned(8), may_alias));
typedef uint64_t bit_pair __attribute__((vector_size(16)));

/* All the values so far that are below a limit, and how many equal it. The upper tail is negated.
 */
typedef struct {
    double *values;
    size_t count, ties;
    double limit;
    double bar; /* No greater value matters. It is below the limit once there are ties enough. */
} tail_values;

typedef struct {
    quantity *table;
    intervals result;
    double share;    /* Of the draws in each tail. */
    size_t needed;   /* So many of the least values decide a quantile. */
    size_t room;     /* A tail with more is cut back. */
    size_t capacity; /* Of a tail: that, and one more block. */
    double *scratch; /* Twice as much for each thread. */
    bool guesses, is_cutting;
    atomic_bool has_missed;

    size_t first, count; /* Of the columns in hand. */
    tail_values *tails;
    const double *block;
    size_t block_size, seen; /* The draws seen include the block's. */
} interval_sweep;

/* Quickselect: the value with this rank, from zero, or one up to `slack` higher. The scratch has
 * room for the values twice. Partitioning is branch-free, since comparisons are unpredictable. */
static double select_rank(const double *values, size_t count, size_t rank, size_t slack,
                          double *scratch) {
    double *halves[] = {scratch, scratch + count};
    for (size_t round = 0;; round++) {
        double a = values[0], b = values[count / 2], c = values[count - 1];
        double pivot = MAX(MIN(a, b), MIN(MAX(a, b), c)), *sorted = halves[round % 2];
        size_t below = 0, above = count;
        for (size_t i = 0; i < count; i++) {
            double x = sorted[below] = sorted[above - 1] = values[i];
            below += x < pivot;
            above -= x > pivot;
        }
        if (rank + slack >= below && rank < above)
            return pivot;
        values = rank < below ? sorted : sorted + above;
        count = rank < below ? below : count - above;
        rank -= rank < below ? 0 : above;
    }
}

/* The guess leaves room for six standard deviations of the tail's count among the draws seen. */
static void cut_back(const interval_sweep *s, tail_values *t, double *scratch) {
    double expected = s->share * (double)s->seen;
    size_t kept = s->needed;
    if (s->guesses)
        kept = MIN(kept, (size_t)(expected + 6 * sqrt(expected) + 8));
    if (t->count <= kept + kept / 4)
        return;
    tail_values cut = {t->values,
                       .limit = select_rank(t->values, t->count, kept, kept / 4, scratch)};
    for (size_t i = 0; i < t->count; i++) {
        double x = cut.values[cut.count] = t->values[i];
        cut.count += x < cut.limit;
        cut.ties += x <= cut.limit;
    }
    cut.ties -= cut.count;
    cut.bar = cut.limit;
    *t = cut;
}

/* The last draw of the block has the lowest bit. */
static void take_marked(const interval_sweep *s, tail_values *t, const double *values,
                        uint64_t marks, double sign) {
    tail_values own = *t;
    size_t width = s->table->width, last = s->block_size - 1;
    for (; marks; marks &= marks - 1) {
        double x = sign * values[(last - (size_t)__builtin_ctzll(marks)) * width];
        own.values[own.count] = x;
        own.count += x < own.limit;
        own.ties += x >= own.limit;
    }
    if (own.bar == own.limit && own.ties >= s->needed)
        own.bar = nextafter(own.limit, -INFINITY);
    *t = own;
}

/* Sums the block's draws of two columns, and marks those that lie in each tail. A last column that
 * has no partner goes with whatever follows it. */
static void take_pair(const interval_sweep *s, size_t column) {
    size_t count = MIN(2, s->count - column), width = s->table->width;
    tail_values *first = &s->tails[2 * column], *second = first + 2 * (count - 1);
    const double *values = s->block + s->first + column;
    double *means = s->result.mean + s->first + column;
    pair sums = {means[0], means[count - 1]};
    pair lows = {first[0].bar, second[0].bar}, highs = {-first[1].bar, -second[1].bar};
    bit_pair below = {0, 0}, above = {0, 0};
    for (size_t i = 0; i < s->block_size; i++) {
        __builtin_prefetch(values + i * width + PREFETCHED);
        pair x = *(const pair *)(values + i * width);
        sums += x;
        below = below + below - (bit_pair)(x <= lows);
        above = above + above - (bit_pair)(x >= highs);
    }
    for (size_t c = 0; c < count; c++) {
        means[c] = sums[c];
        take_marked(s, &first[2 * c], values + c, below[c], 1);
        take_marked(s, &first[2 * c + 1], values + c, above[c], -1);
    }
}

static double quantile_of(interval_sweep *s, const tail_values *t, double *scratch) {
    double place = s->share * (double)(s->seen - 1), part = place - floor(place);
    size_t rank = (size_t)place, not_above = 0;
    if (t->count + t->ties < s->needed)
        s->has_missed = true;
    double at = rank < t->count ? select_rank(t->values, t->count, rank, 0, scratch) : t->limit;
    for (size_t i = 0; i < t->count; i++) {
        scratch[i - not_above] = t->values[i];
        not_above += t->values[i] <= at;
    }
    double next = not_above > rank + 1 ? at : t->limit;
    for (size_t i = 0; i < t->count - not_above; i++)
        next = MIN(next, scratch[i]);
    return part == 0 || next == at || isinf(at) ? at : at + part * (next - at);
}

static void finish_column(interval_sweep *s, size_t column, double *scratch) {
    size_t place = s->first + column;
    bool is_undefined = isnan(s->result.mean[place] /= (double)s->seen);
    s->result.lower[place] = is_undefined ? NAN : quantile_of(s, &s->tails[2 * column], scratch);
    s->result.upper[place] =
        is_undefined ? NAN : 0 - quantile_of(s, &s->tails[2 * column + 1], scratch);
}

static void take_columns(void *context, size_t index, size_t worker) {
    interval_sweep *s = context;
    double *scratch = s->scratch + worker * 2 * s->capacity;
    size_t first = index * COLUMNS_IN_A_TASK, count = MIN(COLUMNS_IN_A_TASK, s->count - first);
    for (size_t c = 0; c < count; c += 2)
        take_pair(s, first + c);
    bool is_last = s->seen == s->table->draw_count;
    for (size_t c = 0; is_last && c < count; c++)
        finish_column(s, first + c, scratch);
    for (tail_values *t = s->tails + 2 * first; !is_last && t < s->tails + 2 * (first + count); t++)
        if (s->is_cutting || t->count > s->room)
            cut_back(s, t, scratch);
}

/* Each block takes evenly spaced draws, so that it samples every chain and every stretch of one. */
static void sweep_columns(job *job, interval_sweep *s, double *block, size_t most_draws,
                          double *store) {
    size_t draws = s->table->draw_count, blocks = (draws + most_draws - 1) / most_draws;
    for (size_t i = 0; i < 2 * s->count; i++)
        s->tails[i] = (tail_values){store + i * s->capacity, .limit = INFINITY, .bar = INFINITY};
    for (size_t i = 0; i < s->count; i++)
        s->result.mean[s->first + i] = 0;
    s->block = block;
    s->seen = 0;
    for (size_t b = 0, next_cut = FIRST_CUT; b < blocks; b++) {
        s->block_size = (draws - b + blocks - 1) / blocks;
        s->seen += s->block_size;
        s->is_cutting = s->seen >= next_cut && 2 * s->seen < draws;
        next_cut *= s->is_cutting ? 4 : 1;
        quantity_fill(job, s->table, b, blocks, s->block_size, block);
        parallel_run((s->count + COLUMNS_IN_A_TASK - 1) / COLUMNS_IN_A_TASK, s->table->threads,
                     take_columns, s);
    }
}

intervals intervals_find(job *job, quantity *table, double interval) {
    size_t width = table->width, draws = table->draw_count;
    interval_sweep s = {.table = table,
                        .result = {JOB_BLOCK(job, double, width + 1),
                                   JOB_BLOCK(job, double, width + 1),
                                   JOB_BLOCK(job, double, width + 1)},
                        .share = (1 - interval) / 2};
    s.needed = MIN((size_t)(s.share * (double)(draws - 1)) + 2, draws);
    s.room = 2 * s.needed;
    size_t most_draws = MIN(MAX(MOST_NUMBERS_IN_A_BLOCK / (width + 1), 8), MOST_DRAWS_IN_A_BLOCK);
    s.capacity = s.room + most_draws + 1;
    size_t per_column = 2 * s.capacity;
    s.scratch = JOB_BLOCK(job, double, table->threads *per_column);
    size_t most_columns = MIN(MAX((size_t)capacity_of_container() / 4 / per_column, 1), width);
    double *block = JOB_BLOCK(job, double, most_draws *width + PREFETCHED);
    double *store = JOB_BLOCK(job, double, most_columns *per_column + 1);
    s.tails = JOB_BLOCK(job, tail_values, 2 * most_columns + 1);
    for (; s.first < width; s.first += s.count) {
        s.count = MIN(most_columns, width - s.first);
        s.guesses = true;
        s.has_missed = false;
        sweep_columns(job, &s, block, most_draws, store);
        s.guesses = false;
        if (s.has_missed)
            sweep_columns(job, &s, block, most_draws, store);
    }
    job_block_free(job, s.scratch);
    job_block_free(job, s.tails);
    job_block_free(job, store);
    job_block_free(job, block);
    return s.result;
}
