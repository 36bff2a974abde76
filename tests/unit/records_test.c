/* Past a file's first 32 kB, its lines are split on several threads. The byte scanner, which reads
 * the start, gives the answers. */
#include "base/random.h"
#include "base/text.h"
#include "runtime/data/records.h"
#include "tests/support/data_testing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { START_BYTES = 32 * 1024 };

typedef struct {
    job *job;
    data_input input;
    unsigned char delimiter;
    text seen;
    size_t number_count;
} scan_trial;

static bool describe(void *context, const record *record) {
    scan_trial *t = context;
    if (record->row == 1)
        return true;
    text_append(t->job, &t->seen, "\n%zu %zu %d %d %s:", record->row, record->filled,
                record->starts_quoted, record->encloses_cells,
                record->broken_text ? record->broken_text : "");
    for (size_t i = 0; i < record->count; i++) {
        cell each = record->cells[i];
        text_append(t->job, &t->seen, " %zu<%s>", each.length, each.text);
        if (!record->numbers || isnan(record->numbers[i]))
            continue;
        char *end;
        double wanted = strtod(each.text, &end);
        assert_ptr_equal(end, each.text + each.length);
        assert_memory_equal(&record->numbers[i], &wanted, sizeof wanted);
        t->number_count++;
    }
    return true;
}

static void scan(void *context) {
    scan_trial *t = context;
    size_t bad_row = records_scan(t->job, &t->input, t->delimiter, describe, t);
    text_append(t->job, &t->seen, "\nbad row %zu", bad_row);
}

static scan_trial scan_after(job *job, size_t padding, const char *lines, unsigned char delimiter,
                             int threads) {
    char *whole = memset(job_alloc(job, padding + strlen(lines) + 2, 1), 'x', padding);
    size_t length = (size_t)(stpcpy(stpcpy(whole + padding, "\n"), lines) - whole);
    scan_trial t = {job,
                    {"table", .file = fmemopen(whole, length, "r"), .threads = threads},
                    .delimiter = delimiter};
    if (!job_run(job, scan, &t))
        text_append(job, &t.seen, "\n%s", job_error(job));
    (void)fclose(t.input.file);
    return t;
}

static void late_lines_are_read_as_early_ones(void **state) {
    (void)state;
    static const char *const PIECES[] = {
        ",",      ",",   ",",        ",",     "\n",      "\n",   "\n",      "\r\n",
        "\r",     " ",   "\t",       "-",     ".",       "e",    "0",       "12",
        "-3.125", "0.1", "12345678", "e-7",   "e999",    "NA",   "é",       "\1",
        "inf",    "-0",  "\"",       "\"a\"", "\" 1 \"", "\"\"", "\",a,\"", ",\"\n1,2\n\",",
        "\xFF"};
    static const unsigned char DELIMITERS[] = {',', ',', ',', '\t', ' ', NO_DELIMITER};
    random_stream random = random_seeded(1, 0, RANDOM_DATA);
    size_t number_count = 0;
    for (size_t trial = 0; trial < 3000; trial++) {
        job *job = job_new();
        text lines = {0};
        for (size_t i = 0; i < 40; i++)
            text_append(job, &lines, "%s",
                        PIECES[random_below(&random, COUNT_OF(PIECES) - (i < 35))]);
        unsigned char delimiter = DELIMITERS[trial % COUNT_OF(DELIMITERS)];
        scan_trial early = scan_after(job, 1, lines.characters, delimiter, 1);
        scan_trial late = scan_after(job, START_BYTES - trial % 16, lines.characters, delimiter, 1);
        assert_string_equal(late.seen.characters, early.seen.characters);
        number_count += late.number_count;
        job_free(job);
    }
    assert_true(number_count > 300);
}

enum { ROWS = 40000 };

/* Its rows are numbered from 0. The last comes after those of several parts. */
static const char *long_table(job *job, const char *last) {
    text table = {0};
    text_append(job, &table, "n,y,note\r\n");
    for (int i = 0; i < ROWS; i++)
        text_append(job, &table, "%d,%.3f,%s\r\n", i, i / -8.0,
                    i % 1000 ? "a" : "\"b\n1,2,c\nd\n\"");
    text_append(job, &table, "%s", last);
    return table.characters;
}

static void the_threads_do_not_change_what_is_read(void **state) {
    const char *table = long_table(*state, "1,0.5,a");
    scan_trial alone = scan_after(*state, 1, table, ',', 1);
    assert_true(alone.number_count > ROWS);
    for (int threads = 2; threads <= 9; threads += 7)
        assert_string_equal(scan_after(*state, 1, table, ',', threads).seen.characters,
                            alone.seen.characters);
}

#define BOTH_COLUMNS                                                                               \
    {                                                                                              \
        {INT_COLUMN("n")}, {                                                                       \
            REAL_COLUMN("y")                                                                       \
        }                                                                                          \
    }

static void a_long_table_keeps_its_values_and_errors(void **state) {
    const data_value *values = BIND({long_table(*state, "1,0.5,a")}, BOTH_COLUMNS);
    assert_int_equal(values[0].shape.extents[0], ROWS + 1);
    for (int i = 0; i < ROWS; i++)
        assert_true(values[0].integers[i] == i && values[1].reals[i] == i / -8.0);
    assert_contains(REFUSAL({long_table(*state, "1.5,1,a\n2.5,1,a\n")}, BOTH_COLUMNS),
                    "row 40002, column 'n': error: '1.5' is not an integer");
    assert_contains(REFUSAL({long_table(*state, "1,1,a\n1,5%,a\n")}, BOTH_COLUMNS),
                    "row 3, column 'y': error: '-0.125' is not in the unit of '5%' in row 40003");
    assert_contains(REFUSAL({long_table(*state, "1,1,a,b\n1,1,a,b\n")}, BOTH_COLUMNS),
                    "row 40002: error: the row has 4 cells");
    assert_contains(REFUSAL({long_table(*state, "799980000,-99997500,Total\n")}, BOTH_COLUMNS),
                    "row 40002");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(late_lines_are_read_as_early_ones),
                                       DATA_TEST(the_threads_do_not_change_what_is_read),
                                       DATA_TEST(a_long_table_keeps_its_values_and_errors)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
