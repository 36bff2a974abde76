/* Data from memory follow the rules for files. */
#include "runtime/data/data_frame_pack.h"
#include "tests/support/data_testing.h"

#include <math.h>

#define VALUES(type, ...)                                                                          \
    .rank = 1, .shape = (const size_t[]){COUNT_OF(((type[]){__VA_ARGS__}))},                       \
    .values = (const type[]) {                                                                     \
        __VA_ARGS__                                                                                \
    }
#define REALS(label, ...) .name = (label), .type = MC_DATA_REAL, VALUES(double, __VA_ARGS__)
#define WHOLE(label, kind, ...) .name = (label), .type = (kind), VALUES(int64_t, __VA_ARGS__)
#define LABELS(...) .labels = STRINGS(__VA_ARGS__), .label_count = COUNT_OF(STRINGS(__VA_ARGS__))
#define ARRAYS(table, ...)                                                                         \
    data_frame_pack(*state, &(mc_data){.arrays = (mc_data_array[]){__VA_ARGS__},                   \
                                       .array_count = COUNT_OF(((mc_data_array[]){__VA_ARGS__})),  \
                                       .is_table = (table)})
#define HELD(packed) .options.frames = &(packed), .options.frame_count = 1

static void columns_take_their_declared_types(void **state) {
    const source *data =
        ARRAYS(true, {REALS("Home goals", 3, 0)}, {WHOLE("x", MC_DATA_INTEGER, -2, 7)},
               {WHOLE("won", MC_DATA_BOOLEAN, 1, 0)}, {WHOLE("day", MC_DATA_DATE, 19782, -1)},
               {WHOLE("price", MC_DATA_LABEL, 1, 0), LABELS("2,5", " $1,25")});
    data_value *got = BIND({NULL},
                           {{INT_COLUMN("home_goals")},
                            {REAL_COLUMN("x")},
                            {INT_COLUMN("won")},
                            {DATE_COLUMN("day")},
                            {REAL_COLUMN("price")},
                            {FACTOR("when"), FROM("day")}},
                           HELD(data));
    assert_elements(got[0], "3 0");
    assert_elements(got[1], "-2 7");
    assert_elements(got[2], "1 0");
    assert_elements(got[3], "19782 -1");
    assert_elements(got[4], "1.25 2.5");
    assert_labels(got[5].levels, "1969-12-31 2024-02-29");
    assert_contains(REFUSAL({NULL}, {{REAL_COLUMN("day")}}, HELD(data)),
                    "data: row 1, column 'day': error: '2024-02-29' is not a number");
}

static void levels_are_sorted_unless_ordered(void **state) {
    const source *data =
        ARRAYS(true, {WHOLE("g", MC_DATA_LABEL, 0, 2, 0), LABELS("low", "mid", "high")},
               {WHOLE("o", MC_DATA_LABEL, 0, 2, 0), LABELS("low", "mid", "high"),
                .labels_are_ordered = true},
               {REALS("n", 100000, 9, 9)});
    data_value *got = BIND({NULL},
                           {{FACTOR("g")},
                            {FACTOR("o")},
                            {FACTOR("n")},
                            {FACTOR("p"), FROM("o"), LEVELS("high", "low")}},
                           HELD(data));
    assert_labels(got[0].levels, "high low");
    assert_labels(got[1].levels, "low mid high");
    assert_elements(got[1], "1 3 1");
    assert_labels(got[2].levels, "9 100000");
    assert_elements(got[3], "2 1 2");
}

static void blanks_fractions_and_totals_are_noticed(void **state) {
    const source *data = ARRAYS(
        true, {WHOLE("g", MC_DATA_LABEL, 0, 0, 0, 1), LABELS("a", "Total")},
        {REALS("x", 1.5, NAN, 2, 9)},
        {WHOLE("k", MC_DATA_INTEGER, 1, 2, 3, 4), .missing = (bool[]){false, false, true, false}});
    assert_contains(REFUSAL({NULL}, {{REAL_COLUMN("x")}}, HELD(data)), "a row of totals");
    assert_contains(
        REFUSAL({NULL}, {{REAL_COLUMN("x")}}, HELD(data), .options.totals = TOTALS_SKIP),
        "row 2, column 'x': error: the cell is blank");
    assert_contains(REFUSAL({NULL}, {{INT_COLUMN("x")}}, HELD(data)), "'1.5' is not an integer");
    data_value *got = BIND({NULL}, {{REAL_COLUMN("x")}, {INT_COLUMN("k")}}, HELD(data),
                           .options.totals = TOTALS_SKIP, .options.drop_missing = true);
    assert_elements(got[0], "1.5");
}

static void loose_arrays_are_members_and_columns(void **state) {
    const source *data = ARRAYS(
        false, {REALS("y", 1, 2, 3)}, {WHOLE("g", MC_DATA_LABEL, 0, 1), LABELS("b", "a")},
        {.name = "X", .rank = 2, .shape = (size_t[]){2, 3}, .values = (double[]){1, 2, 3, 4, 5, 6}},
        {.name = "pair.1", .values = &(double){4}});
    data_value *got = BIND({NULL},
                           {{.name = "N", .is_integer = true},
                            {.name = "y", .rank = 1, .length_name = "N"},
                            {FACTOR("g")},
                            {.name = "X", .rank = 2, .is_matrix = true},
                            {.name = "X", .rank = 2},
                            {.name = "pair.1", .is_integer = true}},
                           HELD(data));
    assert_elements(got[0], "3");
    assert_elements(got[2], "2 1");
    assert_elements(got[3], "1 4 2 5 3 6");
    assert_elements(got[4], "1 2 3 4 5 6");
    assert_elements(got[5], "4");
    assert_int_equal(job_warning_count(*state), 0);
    assert_contains(REFUSAL({NULL}, {{.name = "X", .rank = 1}}, HELD(data)),
                    "1 dimension, but has 2");
    assert_contains(REFUSAL({NULL}, {{.name = "g", .rank = 1}}, HELD(data)), "holds text");
}

static void damaged_bytes_are_refused(void **state) {
    const source *data =
        ARRAYS(true, {WHOLE("g", MC_DATA_LABEL, 0, 1), LABELS("a", "b")}, {REALS("x", 1, 2)});
    source damaged = *data;
    const source *held = &damaged;
    for (damaged.length = 8; damaged.length < data->length; damaged.length++)
        assert_contains(REFUSAL({NULL}, {{FACTOR("g")}}, HELD(held)), "damaged");
    size_t refusals = 0;
    for (size_t i = 8; i < data->length; i++) {
        char *bytes = job_copy(*state, data->text, data->length, 1);
        bytes[i] ^= 0x42;
        damaged.text = bytes;
        refusals += !data_case_try(*state, &(data_case){.requests = {{FACTOR("g")}}, HELD(held)});
    }
    assert_true(refusals > data->length / 2);
    data = ARRAYS(true, {REALS("x", 1, 2)}, {REALS("y", 1)});
    assert_contains(REFUSAL({NULL}, {{REAL_COLUMN("x")}}, HELD(data)), "'y' has length 1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DATA_TEST(columns_take_their_declared_types), DATA_TEST(levels_are_sorted_unless_ordered),
        DATA_TEST(blanks_fractions_and_totals_are_noticed),
        DATA_TEST(loose_arrays_are_members_and_columns), DATA_TEST(damaged_bytes_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
