/* A flag that one thread opens once, and another waits for, a little at a time. POSIX's unnamed
 * semaphores would do, but macOS lacks them. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <time.h>

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    bool is_open;
} latch;

#define LATCH_CLOSED                                                                               \
    { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false }

static inline void latch_open(latch *latch) {
    pthread_mutex_lock(&latch->lock);
    latch->is_open = true;
    pthread_cond_signal(&latch->has_changed);
    pthread_mutex_unlock(&latch->lock);
}

/* Returns whether it is open, after about so many milliseconds at most. */
static inline bool latch_wait(latch *latch, long milliseconds) {
    enum { MILLION = 1000000, BILLION = 1000000000 };
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += milliseconds * MILLION;
    until.tv_sec += until.tv_nsec / BILLION;
    until.tv_nsec %= BILLION;
    pthread_mutex_lock(&latch->lock);
    while (!latch->is_open &&
           pthread_cond_timedwait(&latch->has_changed, &latch->lock, &until) == 0)
        continue;
    bool is_open = latch->is_open;
    pthread_mutex_unlock(&latch->lock);
    return is_open;
}

static inline void latch_destroy(latch *latch) {
    pthread_cond_destroy(&latch->has_changed);
    pthread_mutex_destroy(&latch->lock);
}
