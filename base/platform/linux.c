/* The platform layer on Linux, with glibc 2.28 or later. */
#include "base/platform/linux.h"

#include "base/platform/platform.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { COPIED_BYTES = 1 << 26 };

const char *const PLATFORM_LIBRARY_FLAGS[] = {"-fPIC", "-shared", "-nostdlib", NULL};

const char PLATFORM_UTF8_LOCALE[] = "C.UTF-8";

int platform_core_count(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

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

int64_t linux_group_memory(const char *listing, const char *root) {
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

int64_t platform_memory_bytes(void) {
    int64_t machine = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int64_t group = linux_group_memory("/proc/self/cgroup", "/sys/fs/cgroup");
    return MIN(machine, group);
}

size_t platform_block_bytes(void *block) {
    return malloc_usable_size(block);
}

void platform_prefer_large_pages(void *start, size_t bytes) {
    size_t before = (uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);
    (void)madvise((char *)start - before, before + bytes, MADV_HUGEPAGE);
}

/* Once glibc has freed a mapped block, it takes smaller ones from the heap, and leaves up to twice
 * that much free at the heap's end (see mallopt). The result fills the heap up to a large page. */
void *platform_prepare_heap(void) {
    const size_t page = PLATFORM_LARGE_PAGE_BYTES;
    void *volatile block = malloc(2 * page + page / 2);
    free(block);
    char *start = block = malloc(2 * page);
    if (!start)
        return NULL;
    size_t gap = -(uintptr_t)start % page;
    platform_prefer_large_pages(start + gap, page);
    char *filler = realloc(start, gap + 1);
    return filler ? filler : start;
}

void platform_discard_pages(void *start, size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)start % page;
    if (bytes > skipped)
        (void)madvise((char *)start + skipped, (bytes - skipped) / page * page, MADV_DONTNEED);
}

size_t platform_stack_bytes(void) {
    /* Asking for the first thread's attributes would read the whole map of the process. */
    struct rlimit limit;
    if (syscall(SYS_gettid) == getpid())
        return getrlimit(RLIMIT_STACK, &limit) == 0 ? limit.rlim_cur : 0;
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return 0;
    void *lowest = NULL;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    return (size_t)((char *)__builtin_frame_address(0) - (char *)lowest);
}

int platform_copy_file(int from, int to) {
    off_t offset = 0;
    for (ssize_t moved; (moved = sendfile(to, from, &offset, COPIED_BYTES));)
        if (moved < 0 && errno != EINTR)
            return errno;
    return 0;
}

void platform_reserve_file(int file, int64_t offset, int64_t bytes) {
    (void)fallocate(file, FALLOC_FL_KEEP_SIZE, offset, bytes);
}

int platform_sync_data(int file) {
    return fdatasync(file) == 0 ? 0 : errno;
}

bool platform_has_access_list(const char *path) {
    return getxattr(path, "system.posix_acl_access", NULL, 0) > 0;
}

struct timespec platform_modified_time(const struct stat *status) {
    return status->st_mtim;
}

void platform_each_name(int folder, void (*take)(void *context, const char *name), void *context) {
    _Alignas(struct dirent64) char entries[2 * sizeof(struct dirent64)];
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (const char *next = entries; next < entries + size;) {
            const struct dirent64 *entry = (const void *)next;
            take(context, entry->d_name);
            next += entry->d_reclen;
        }
    }
}

int platform_anonymous_file(const char *label) {
    return memfd_create(label, MFD_CLOEXEC);
}

int platform_pipe(int ends[2]) {
    return pipe2(ends, O_CLOEXEC);
}

char **platform_environment(void) {
    return environ;
}

bool platform_own_path(char path[PATH_MAX]) {
    Dl_info information;
    struct link_map *object = NULL;
    dladdr1(PLATFORM_LIBRARY_FLAGS, &information, (void **)&object, RTLD_DL_LINKMAP);
    return realpath(object && *object->l_name ? object->l_name : "/proc/self/exe", path) != NULL;
}

void platform_sort(void *items, size_t count, size_t size,
                   int (*compare)(const void *, const void *, void *), void *context) {
    qsort_r(items, count, size, compare, context);
}
