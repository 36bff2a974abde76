/* Prints the most bytes a second that so many threads read from memory: bandwidth THREADS. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { BYTES = 1 << 30, LARGE_PAGE = 2 << 20, MOST_THREADS = 1024, MOST_STREAMS = 8, PASSES = 3 };

typedef long line __attribute__((vector_size(32)));

typedef struct {
    const line *lines;
    size_t count, streams;
    volatile long total;
} part;

/* Some processors read several streams faster than one. */
static void *read_part(void *argument) {
    part *p = argument;
    size_t length = p->count / p->streams;
    line total = {0};
    for (size_t i = 0; i + 4 <= length; i += 4)
        for (const line *at = p->lines + i; at < p->lines + length * p->streams; at += length)
            total += (at[0] + at[1]) + (at[2] + at[3]);
    p->total = total[0] + total[1] + total[2] + total[3];
    return NULL;
}

static double now(void) {
    struct timespec time;
    (void)clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double time_pass(const line *lines, size_t thread_count, size_t streams) {
    pthread_t threads[MOST_THREADS];
    part parts[MOST_THREADS];
    size_t count = BYTES / sizeof(line) / thread_count;
    double start = now();
    for (size_t t = 0; t < thread_count; t++) {
        parts[t] = (part){lines + t * count, count, streams, 0};
        if (pthread_create(&threads[t], NULL, read_part, &parts[t]) != 0)
            abort();
    }
    for (size_t t = 0; t < thread_count; t++)
        pthread_join(threads[t], NULL);
    return now() - start;
}

int main(int count, char **words) {
    size_t threads = count == 2 ? strtoul(words[1], NULL, 10) : 0;
    line *lines = threads >= 1 && threads <= MOST_THREADS ? aligned_alloc(LARGE_PAGE, BYTES) : NULL;
    if (!lines)
        return 1;
    (void)madvise(lines, BYTES, MADV_HUGEPAGE);
    memset(lines, 1, BYTES);
    double best = 0;
    for (size_t streams = 1; streams <= MOST_STREAMS; streams *= 2) {
        for (int pass = 0; pass < PASSES; pass++) {
            double rate = BYTES / time_pass(lines, threads, streams);
            best = rate > best ? rate : best;
        }
    }
    free(lines);
    return printf("%.0f\n", best) < 0;
}
