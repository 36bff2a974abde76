/* A job is one piece of work, such as a compilation, on one thread. It owns all the memory of that
 * work and is its one way to fail, so the code that runs inside a job neither frees nor returns
 * errors. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

typedef struct job job;

/* Returns NULL when memory is short. */
job *job_new(void);
/* Runs the deferred calls, newest first, and frees every allocation. */
void job_free(job *job);

/* Calls work, and returns false if it called job_fail. Runs may nest. */
bool job_run(job *job, void (*work)(void *), void *argument);
/* Leaves the innermost job_run. The message is shown to the user as it stands. */
_Noreturn void job_fail(job *job, const char *format, ...) PRINTF_LIKE(2, 3);
const char *job_error(const job *job);
/* Fails as a lack of memory, unless there was enough. */
void job_require_memory(job *job, bool had_enough);

/* While a job watches a flag that is set, it fails at its next large allocation or job_poll, and so
 * does the code of any engine that it makes. NULL ends the watch. */
void job_watch(job *job, const atomic_bool *stop);
const atomic_bool *job_watched(const job *job);
/* For long work that allocates nothing. */
void job_poll(job *job);

/* Warnings are kept in order, each once, for the caller to show. */
void job_warn(job *job, const char *format, ...) PRINTF_LIKE(2, 3);
size_t job_warning_count(const job *job);
const char *job_warning(const job *job, size_t index);

/* Calls release(resource) when the job is freed, or at once if that cannot be arranged. */
void job_defer(job *job, void (*release)(void *), void *resource);
/* The same for a resource that was just made, which it returns. NULL fails as a lack of memory. */
void *job_own(job *job, void (*release)(void *), void *resource);
/* Makes the resource's deferred call now, and forgets it. */
void job_release(job *job, void *resource);

/* Zeroed memory that lasts as long as the job. A job fails before it outgrows base/capacity.h. */
void *job_alloc(job *job, size_t count, size_t size);
#define JOB_NEW(job, type) ((type *)job_alloc(job, 1, sizeof(type)))
#define JOB_ARRAY(job, type, count) ((type *)job_alloc(job, count, sizeof(type)))
void *job_copy(job *job, const void *items, size_t count, size_t size);
/* A copy of one variable or compound literal. */
#define JOB_KEEP(job, ...)                                                                         \
    ((__typeof__(__VA_ARGS__) *)job_copy(job, &(__VA_ARGS__), 1, sizeof(__VA_ARGS__)))
char *job_string(job *job, const char *characters, size_t length);
char *job_format(job *job, const char *format, ...) PRINTF_LIKE(2, 3);

/* A pool holds small allocations that can be given back together. job_alloc_pooled takes from the
 * pool in use or, with none, is job_alloc. A zeroed pool is empty. */
typedef struct {
    char *spare;
    size_t spare_bytes;
    void *newest_chunk;
} job_pool;

/* Returns the pool that was in use. Either may be NULL. One must last as long as it is in use. */
job_pool *job_use_pool(job *job, job_pool *pool);
void *job_alloc_pooled(job *job, size_t count, size_t size);
void job_empty_pool(job *job, job_pool *pool);

/* Blocks are for memory in proportion to the data: they can grow, and be given back early. A block
 * is not zeroed, and has JOB_BLOCK_SLACK readable bytes past its end, so that a vector load may
 * overrun it. Resizing NULL makes a new one. */
enum { JOB_BLOCK_SLACK = 64 };
void *job_block_resize(job *job, void *block, size_t count, size_t size);
void *job_block_zeroed(job *job, size_t count, size_t size);
void job_block_free(job *job, void *block);
#define JOB_BLOCK(job, type, count) ((type *)job_block_resize(job, NULL, count, sizeof(type)))
#define JOB_ZEROED_BLOCK(job, type, count) ((type *)job_block_zeroed(job, count, sizeof(type)))
