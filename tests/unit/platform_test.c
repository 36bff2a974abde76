#include "base/job.h"
#include "base/platform/linux.h"
#include "base/platform/platform.h"
#include "tests/support/scratch.h"
#include "tests/support/testing.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void the_least_limit_of_a_group_and_its_parents_counts(void **state) {
    (void)state;
    const char *const folders[] = {"jobs", "jobs/ours", "memory", "memory/old"};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
        assert_int_equal(mkdir(folders[i], S_IRWXU), 0);
    scratch_write("jobs/memory.max", "3000\n");
    scratch_write("jobs/ours/memory.max", "max\n");
    scratch_write("memory/old/memory.limit_in_bytes", "2000\n");
    assert_int_equal(linux_group_memory(scratch_write("v2", "0::/jobs/ours\n"), "."), 3000);
    assert_int_equal(linux_group_memory(scratch_write("v1", "5:cpu:/\n4:memory:/old\n"), "."),
                     2000);
    assert_int_equal(linux_group_memory(scratch_write("free", "0::/\n"), "."), INT64_MAX);
    assert_int_equal(linux_group_memory("absent", "."), INT64_MAX);
}

static void only_whole_pages_are_discarded(void **state) {
    (void)state;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    job *job = job_new();
    char *block = JOB_BLOCK(job, char, 5 * page), *start = block + -(uintptr_t)block % page;
    memset(start, 1, 3 * page);
    platform_discard_pages(start + 1, 3 * page - 2);
    assert_null(memchr(start, 0, page));
    assert_null(memchr(start + 2 * page, 0, page));
    job_free(job);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_limit_of_a_group_and_its_parents_counts),
        cmocka_unit_test(only_whole_pages_are_discarded)};
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
