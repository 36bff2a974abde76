/* Threads whose stacks hold the deepest recursion that the limits on models allow. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Returns false if the system has no room for another thread. */
bool thread_start(pthread_t *thread, void *(*work)(void *), void *argument);

/* Whether the calling thread has such a stack left. */
bool thread_has_room(void);
