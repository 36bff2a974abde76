/* Growable arrays in a job's memory. A zeroed list is empty. */
#pragma once

#include "base/job.h"

#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* The item is evaluated first, so it may itself push onto the list. */
#define LIST_PUSH(job, list, ...)                                                                  \
    do {                                                                                           \
        __typeof__(*(list).items) pushed_ = __VA_ARGS__;                                           \
        if ((list).count == (list).capacity)                                                       \
            (list).items = list_grow(job, (list).items, &(list).capacity, sizeof pushed_);         \
        (list).items[(list).count++] = pushed_;                                                    \
    } while (0)

#define LIST_PUSH_ALL(job, list, more, more_count)                                                 \
    for (size_t next_ = 0; next_ < (more_count); next_++)                                          \
    LIST_PUSH(job, list, (more)[next_])

/* For a long list, whose items are a job block and so leave no copies behind as they grow. Makes
 * room for so many more. */
#define LIST_RESERVE_BLOCK(job, list, more)                                                        \
    do {                                                                                           \
        if ((list).count + (more) > (list).capacity) {                                             \
            (list).capacity = 2 * (list).count + (more) + 8;                                       \
            (list).items =                                                                         \
                job_block_resize(job, (list).items, (list).capacity, sizeof *(list).items);        \
        }                                                                                          \
    } while (0)

#define LIST_PUSH_BLOCK(job, list, ...)                                                            \
    do {                                                                                           \
        __typeof__(*(list).items) pushed_ = __VA_ARGS__;                                           \
        LIST_RESERVE_BLOCK(job, list, 1);                                                          \
        (list).items[(list).count++] = pushed_;                                                    \
    } while (0)

void *list_grow(job *job, const void *items, size_t *capacity, size_t item_size);
