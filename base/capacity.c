#include "base/capacity.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SURELY_HELD = 1 << 22 };

/* A group with no limit has no file, or says "max". */
static int64_t number_in(const char *path) {
    char digits[32] = "";
    FILE *file = fopen(path, "re");
    if (file) {
        (void)!fgets(digits, sizeof digits, file);
        (void)fclose(file);
    }
    int64_t number = strtoll(digits, NULL, 10);
    return number > 0 ? number : INT64_MAX;
}

static int64_t least_above(const char *root, const char *mount, char *group, const char *name) {
    int64_t least = INT64_MAX;
    for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
        *end = '\0';
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%s%s%s/%s", root, mount, group, name);
        int64_t limit = number_in(path);
        least = MIN(least, limit);
    }
    return least;
}

int64_t capacity_of_groups(const char *listing, const char *root) {
    static const char unified[] = "0::", controller[] = ":memory:";
    FILE *file = fopen(listing, "re");
    if (!file)
        return INT64_MAX;
    int64_t least = INT64_MAX;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        char *older = strstr(line, controller);
        int64_t limit = INT64_MAX;
        if (strncmp(line, unified, strlen(unified)) == 0)
            limit = least_above(root, "", line + strlen(unified), "memory.max");
        else if (older)
            limit =
                least_above(root, "/memory", older + strlen(controller), "memory.limit_in_bytes");
        least = MIN(least, limit);
    }
    (void)fclose(file);
    return least;
}

static int64_t within_ulimit(int64_t bytes, int resource) {
    struct rlimit limit;
    bool is_lower = getrlimit(resource, &limit) == 0 && limit.rlim_cur < (rlim_t)bytes;
    return is_lower ? (int64_t)limit.rlim_cur : bytes;
}

int64_t capacity_of_memory(void) {
    int64_t machine = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int64_t group = capacity_of_groups("/proc/self/cgroup", "/sys/fs/cgroup");
    int64_t bytes = within_ulimit(within_ulimit(MIN(machine, group), RLIMIT_AS), RLIMIT_DATA);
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
