#include "base/capacity.h"

#include "base/platform/platform.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

enum { SURELY_HELD = 1 << 22 };

static int64_t within_ulimit(int64_t bytes, int resource) {
    struct rlimit limit;
    bool is_lower = getrlimit(resource, &limit) == 0 && limit.rlim_cur < (rlim_t)bytes;
    return is_lower ? (int64_t)limit.rlim_cur : bytes;
}

int64_t capacity_of_memory(void) {
    int64_t bytes = within_ulimit(within_ulimit(platform_memory_bytes(), RLIMIT_AS), RLIMIT_DATA);
    return bytes / (int64_t)sizeof(double);
}

int64_t capacity_of_container(void) {
    return capacity_of_memory() / 4;
}

bool capacity_was_short(const job *job) {
    /* The messages that a job, a running program and the system give for a lack of memory. */
    const char *const causes[] = {"error: out of memory", "error: there is not enough memory",
                                  strerror(ENOMEM)};
    const char *error = job_error(job);
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (memmem(error, strcspn(error, "\n"), causes[i], strlen(causes[i])))
            return true;
    return false;
}

bool capacity_holds(int64_t count) {
    return count <= SURELY_HELD || count <= capacity_of_container();
}
