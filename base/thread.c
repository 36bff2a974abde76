#include "base/thread.h"

#include <stddef.h>
#include <sys/resource.h>
#include <unistd.h>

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
    /* Asking for the first thread's attributes would read the whole map of the process. */
    struct rlimit limit;
    if (gettid() == getpid())
        return getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur >= NEEDED_BYTES;
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return false;
    void *lowest = NULL;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    return (char *)__builtin_frame_address(0) - (char *)lowest >= NEEDED_BYTES;
}
