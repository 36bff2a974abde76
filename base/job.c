#include "base/job.h"

#include "base/capacity.h"
#include "base/list.h"
#include "base/platform/platform.h"
#include "base/text.h"

#include <assert.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 60 * 1024, ALIGNMENT = _Alignof(max_align_t) };

/* The capacity is looked up only once a job has grown this large. */
enum { SMALL_JOB_BYTES = 64 << 20 };

enum { LARGE_BLOCK_BYTES = 16 << 20 };

typedef struct block_header {
    _Alignas(max_align_t) struct block_header *previous;
    struct block_header *next;
} block_header;

typedef struct deferred {
    void (*release)(void *);
    void *resource;
    struct deferred *next;
} deferred;

struct job {
    block_header blocks; /* The sentinel of a ring. */
    job_pool lasting, *pool;
    size_t held_bytes, most_bytes;
    const atomic_bool *stop;
    deferred *deferred;
    jmp_buf *escape;
    char *error; /* NULL after a failure means that memory ran out. */
    name_list warnings;
};

job *job_new(void) {
    job *job = calloc(1, sizeof *job);
    if (job)
        job->blocks.previous = job->blocks.next = &job->blocks;
    return job;
}

void job_free(job *job) {
    if (!job)
        return;
    for (deferred *call = job->deferred; call; call = call->next) {
        call->release(call->resource);
    }
    for (block_header *block = job->blocks.next, *next; block != &job->blocks; block = next) {
        next = block->next;
        free(block);
    }
    for (deferred *call = job->deferred, *next; call; call = next) {
        next = call->next;
        free(call);
    }
    free(job->error);
    free(job);
}

bool job_run(job *job, void (*work)(void *), void *argument) {
    jmp_buf escape, *outer = job->escape;
    job->escape = &escape;
    if (setjmp(escape)) {
        job->escape = outer;
        return false;
    }
    work(argument);
    job->escape = outer;
    return true;
}

static _Noreturn void escape_with(job *job, char *error) {
    assert(job->escape);
    free(job->error);
    job->error = error;
    longjmp(*job->escape, 1);
}

void job_fail(job *job, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *error = NULL;
    int length = vasprintf(&error, format, arguments);
    va_end(arguments);
    escape_with(job, length < 0 ? NULL : error);
}

const char *job_error(const job *job) {
    return job->error ? job->error : "error: out of memory";
}

void job_require_memory(job *job, bool had_enough) {
    if (!had_enough)
        escape_with(job, NULL);
}

void job_watch(job *job, const atomic_bool *stop) {
    job->stop = stop;
}

const atomic_bool *job_watched(const job *job) {
    return job->stop;
}

void job_poll(job *job) {
    if (job->stop && atomic_load_explicit(job->stop, memory_order_relaxed))
        job_fail(job, "interrupted");
}

void job_warn(job *job, const char *format, ...) {
    const char *warning;
    TEXT_FORMAT_ARGUMENTS(job, warning, format);
    if (!text_is_among(warning, job->warnings))
        LIST_PUSH(job, job->warnings, warning);
}

size_t job_warning_count(const job *job) {
    return job->warnings.count;
}

const char *job_warning(const job *job, size_t index) {
    return job->warnings.items[index];
}

void job_defer(job *job, void (*release)(void *), void *resource) {
    deferred *call = malloc(sizeof *call);
    if (!call) {
        release(resource);
        escape_with(job, NULL);
    }
    *call = (deferred){release, resource, job->deferred};
    job->deferred = call;
}

void *job_own(job *job, void (*release)(void *), void *resource) {
    job_require_memory(job, resource);
    job_defer(job, release, resource);
    return resource;
}

void job_release(job *job, void *resource) {
    deferred **link = &job->deferred;
    while ((*link)->resource != resource)
        link = &(*link)->next;
    deferred *call = *link;
    *link = call->next;
    call->release(resource);
    free(call);
}

static size_t byte_count(job *job, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
        escape_with(job, NULL);
    return bytes;
}

static void require_room(job *job, size_t total) {
    if (total <= SMALL_JOB_BYTES)
        return;
    if (!job->most_bytes)
        job->most_bytes = (size_t)capacity_of_memory() * sizeof(double);
    if (total > job->most_bytes)
        job_fail(job, "error: out of memory: this needs over %.1f GB, and the limit is %.1f GB",
                 (double)total / 1e9, (double)job->most_bytes / 1e9);
}

/* Large pages make a pass over the data about a quarter quicker. The advice covers the whole of the
 * block's mapping, since one that has been split cannot grow in place. */
static void ask_for_large_pages(block_header *header) {
    platform_prefer_large_pages(header, platform_block_bytes(header));
}

static void *resize_block(job *job, void *block, size_t count, size_t size, bool is_zeroed) {
    job_poll(job);
    size_t bytes = byte_count(job, count, size);
    block_header *old = block ? (block_header *)block - 1 : NULL;
    size_t other_bytes = job->held_bytes - platform_block_bytes(old);
    require_room(job, other_bytes + bytes);
    size_t whole = sizeof(block_header) + bytes + JOB_BLOCK_SLACK;
    block_header *header = is_zeroed ? calloc(1, whole) : realloc(old, whole);
    job_require_memory(job, header);
    if (bytes >= LARGE_BLOCK_BYTES)
        ask_for_large_pages(header);
    job->held_bytes = other_bytes + platform_block_bytes(header);
    if (!block)
        *header = (block_header){&job->blocks, job->blocks.next};
    header->previous->next = header->next->previous = header;
    memset((char *)(header + 1) + bytes, 0, JOB_BLOCK_SLACK);
    return header + 1;
}

void *job_block_resize(job *job, void *block, size_t count, size_t size) {
    return resize_block(job, block, count, size, false);
}

void *job_block_zeroed(job *job, size_t count, size_t size) {
    return resize_block(job, NULL, count, size, true);
}

void job_block_free(job *job, void *block) {
    if (!block)
        return;
    block_header *header = (block_header *)block - 1;
    header->previous->next = header->next;
    header->next->previous = header->previous;
    job->held_bytes -= platform_block_bytes(header);
    free(header);
}

/* Each chunk starts with the address of the one before. */
static char *add_chunk(job *job, job_pool *pool, size_t bytes, bool is_zeroed) {
    void **chunk = resize_block(job, NULL, ALIGNMENT + bytes, 1, is_zeroed);
    *chunk = pool->newest_chunk;
    pool->newest_chunk = chunk;
    return (char *)chunk + ALIGNMENT;
}

static void *take(job *job, job_pool *pool, size_t count, size_t size) {
    size_t bytes = (MAX(byte_count(job, count, size), 1) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    /* Unlike memset, calloc leaves fresh pages alone, so they take no memory until they are used.
     */
    if (bytes > CHUNK_BYTES / 4)
        return add_chunk(job, pool, bytes, true);
    if (bytes > pool->spare_bytes) {
        pool->spare = add_chunk(job, pool, CHUNK_BYTES, false);
        pool->spare_bytes = CHUNK_BYTES;
    }
    void *memory = pool->spare;
    pool->spare += bytes;
    pool->spare_bytes -= bytes;
    return memset(memory, 0, bytes);
}

void *job_alloc(job *job, size_t count, size_t size) {
    return take(job, &job->lasting, count, size);
}

job_pool *job_use_pool(job *job, job_pool *pool) {
    job_pool *before = job->pool;
    job->pool = pool;
    return before;
}

void *job_alloc_pooled(job *job, size_t count, size_t size) {
    return take(job, job->pool ? job->pool : &job->lasting, count, size);
}

void job_empty_pool(job *job, job_pool *pool) {
    for (void **chunk = pool->newest_chunk, **older; chunk; chunk = older) {
        older = *chunk;
        job_block_free(job, chunk);
    }
    *pool = (job_pool){0};
}

void *job_copy(job *job, const void *items, size_t count, size_t size) {
    void *copy = job_alloc(job, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

char *job_string(job *job, const char *characters, size_t length) {
    return memcpy(job_alloc(job, length + 1, 1), characters, length);
}

char *job_format(job *job, const char *format, ...) {
    char *string;
    TEXT_FORMAT_ARGUMENTS(job, string, format);
    return string;
}
