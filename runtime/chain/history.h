/* A ring buffer of a chain's latest warm-up draws and gradients, and measures of their mixing. */
#pragma once

#include "runtime/chain/chain.h"

typedef struct {
    size_t dimension, stride;
    size_t capacity, count; /* The count is of all the draws ever added. */
    double *rows, *lps;
} history;

history history_new(job *job, size_t dimension, size_t chain_count);

void history_free(job *job, history *history);

void history_add(history *history, const point *point);

void history_transfer(archive *archive, history *history);

/* The two have the same capacity and count. */
void history_copy(history *to, const history *from);

/* The latest draw has age zero. */
static inline const double *history_position(const history *history, size_t age) {
    return history->rows + (history->count - 1 - age) % history->capacity * 2 * history->stride;
}

static inline const double *history_gradient(const history *history, size_t age) {
    return history_position(history, age) + history->stride;
}

/* The mean log density of the draws from one age up to another. */
double history_mean_lp(const history *history, size_t from_age, size_t to_age);

/* Refits scales to the latest draws. A scale is left as it is if they do not determine it. */
void history_fit_scales(const history *history, size_t length, double *scales);

/* The same latest draws of several chains. */
typedef struct {
    const history **chains;
    size_t chain_count, length;
} window;

static inline size_t window_draw_count(const window *window) {
    return window->chain_count * window->length;
}

/* One of that many, counted chain by chain. */
static inline const double *window_position(const window *window, size_t index) {
    return history_position(window->chains[index / window->length], index % window->length);
}

/* The variance between half chains over that within them, for the worst element. */
double window_disagreement(const window *window);

/* The worst correlation between successive draws, of an element or of its squared deviation. */
double window_autocorrelation(const window *window);
