#include "base/clock.h"

#include <time.h>

long long clock_nanoseconds(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

double clock_seconds(void) {
    return 1e-9 * (double)clock_nanoseconds();
}
