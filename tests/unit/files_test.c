#include "base/csv_writer.h"
#include "base/files.h"
#include "base/random.h"
#include "base/source.h"
#include "tests/support/scratch.h"
#include "tests/support/testing.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void assert_holds(const char *path, const char *text) {
    job *job = job_new();
    assert_string_equal(source_read(job, path)->text, text);
    job_free(job);
}

static void a_failed_write_leaves_the_old_file(void **state) {
    (void)state;
    scratch_write("place", "old");
    FILE *read_only = fopen(scratch_write("staged", ""), "re");
    (void)fputs("new", read_only);
    assert_int_not_equal(files_commit(read_only, "staged", "place", false), 0);
    assert_holds("place", "old");
    assert_int_not_equal(access("staged", F_OK), 0);
}

static void a_failed_rename_leaves_nothing(void **state) {
    (void)state;
    assert_int_equal(mkdir("folder", S_IRWXU), 0);
    assert_int_equal(files_commit(files_create("staged"), "staged", "folder", true), EISDIR);
    assert_int_not_equal(access("staged", F_OK), 0);
}

static void a_new_file_follows_no_link(void **state) {
    (void)state;
    assert_int_equal(symlink(scratch_write("target", "old"), "link"), 0);
    assert_int_equal(files_write("link", "new", 3, false), 0);
    assert_holds("link", "new");
    assert_holds("target", "old");
}

static void write_bytes(void *file, const char *bytes, size_t length) {
    assert_int_equal(fwrite(bytes, 1, length, file), length);
}

/* Enough rows to fill the buffer many times. */
static void csv_cells_are_whole_across_the_buffer(void **state) {
    (void)state;
    static const char row[] = "\"'=a,\"\"b\"\"\",-1000000,,-2.2250738585072014e-308\n";
    enum { LENGTH = sizeof row - 1 };

    FILE *file = files_create("rows.csv");
    csv_writer w = {.out = {.write = write_bytes, .context = file}};
    for (size_t i = 0; i < SINK_BYTES; i++) {
        csv_put_text(&w, "=a,\"b\"");
        csv_put_number(&w, number_write_in_full, -1e6);
        csv_put_number(&w, number_write_in_full, NAN);
        csv_put_number(&w, number_write_in_full, -0x1p-1022);
        csv_end_row(&w);
    }
    sink_flush(&w.out);
    assert_int_equal(ftell(file), SINK_BYTES * LENGTH);
    rewind(file);
    for (char read[LENGTH]; fread(read, LENGTH, 1, file) == 1;)
        assert_memory_equal(read, row, LENGTH);
    files_abandon(file, "rows.csv");
}

/* Any bits, few bits, or next to a short decimal, where ties and carries are likely. */
static double awkward_number(random_stream *random) {
    uint64_t kind = random_below(random, 8), bits = random_bits(random);
    double value =
        (double)(bits >> random_below(random, 64)) / pow(10, (double)random_below(random, 20));
    if (kind == 0)
        memcpy(&value, &bits, sizeof value);
    else if (kind < 3)
        value = ldexp((double)(bits >> 11 | 1ULL << 52), (int)random_below(random, 38) - 64);
    else if (kind < 5)
        value = ldexp((double)(bits >> random_below(random, 64)), -(int)random_below(random, 64));
    else if (kind == 5)
        value = nextafter(value, bits & 2 ? 0 : INFINITY);
    return bits & 1 ? value : -value;
}

static void lists_of_numbers_match_the_standard_library(void **state) {
    (void)state;
    enum { MOST = 100 };
    random_stream random = random_seeded(1, 0, RANDOM_DATA);
    for (size_t trial = 0; trial < 10000; trial++) {
        double values[MOST];
        char separators[MOST], found[MOST * NUMBER_TEXT_SIZE], wanted[sizeof found], *end = wanted;
        size_t count = trial % MOST;
        for (size_t i = 0; i < count; i++) {
            end = number_write(end, values[i] = awkward_number(&random));
            *end++ = separators[i] = i % 3 ? ',' : '\n';
        }
        *end = *number_write_list(found, values, separators, count, number_write) = '\0';
        assert_string_equal(found, wanted);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_write_leaves_the_old_file),
        cmocka_unit_test(a_failed_rename_leaves_nothing),
        cmocka_unit_test(a_new_file_follows_no_link),
        cmocka_unit_test(csv_cells_are_whole_across_the_buffer),
        cmocka_unit_test(lists_of_numbers_match_the_standard_library)};
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
