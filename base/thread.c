#include "base/thread.h"

#include "base/platform/platform.h"

#include <stddef.h>

enum { STACK_BYTES = 8 << 20, NEEDED_BYTES = 6 << 20 };

bool thread_start(pthread_t *thread, void *(*work)(void *), void *argument) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    bool has_started = pthread_attr_setstacksize(&attributes, STACK_BYTES) == 0 &&
                       pthread_create(thread, &attributes, work, argument) == 0;
    pthread_attr_destroy(&attributes);
    return has_started;
}

bool thread_has_room(void) {
    return platform_stack_bytes() >= NEEDED_BYTES;
}
