/* Stan's JSON, and --set. */
#include "tests/support/data_testing.h"

static void arrays_are_in_order_and_matrices_column_major(void **state) {
    data_value *got =
        BIND({"{\"a\": [[1, 2, 3], [4, 5, 6]], \"m\": [[[1, 2], [3, 4]], [[5, 6], [7, 8.5]]]}"},
             {{.name = "a", .rank = 2, .is_integer = true},
              {.name = "m", .rank = 3, .is_matrix = true}});
    assert_elements(got[0], "1 2 3 4 5 6");
    assert_int_equal(got[0].shape.extents[1], 3);
    assert_elements(got[1], "1 3 2 4 5 7 6 8.5");
    assert_contains(data_locate(*state, &got[1], 5), "1.txt: m[2, 2, 1]");
}

static void every_spelling_of_a_number_is_read(void **state) {
    data_value *got =
        BIND({"{\"Inf \\\" inf\": 1, \"x\": [Inf, -Inf, Infinity, \"-inf\", NaN, \"+Inf\","
              " \"-Infinity\", \"NaN\", 100000000000000000000000, true],"
              " \"n\": [9223372036854775807, 3.0]}"},
             {{.name = "x", .rank = 1}, {.name = "n", .rank = 1, .is_integer = true}});
    assert_elements(got[0], "inf -inf inf -inf nan inf -inf nan 1e+23 1");
    assert_elements(got[1], "9223372036854775807 3");
    assert_contains(REFUSAL({"{\"n\": 9223372036854775808}"}, {{.name = "n", .is_integer = true}}),
                    "needs an integer");
}

static void comments_and_final_commas_are_allowed(void **state) {
    assert_elements(BIND({"{ // Metres.\n \"x\": [-1.5e-3, /* \"Odd. */ 2E+2, -7,],}"},
                         {{.name = "x", .rank = 1}})[0],
                    "-0.0015 200 -7");
}

static void tuples_are_read_part_by_part(void **state) {
    data_value *got = BIND(
        {"{\"t\": [{\"1\": 0.5, \"2\": {\"1\": [1, 2]}}, {\"1\": 1.5, \"2\": {\"1\": [3, 4]}}]}"},
        {{.name = "t.1", .rank = 1}, {.name = "t.2.1", .rank = 2}});
    assert_elements(got[0], "0.5 1.5");
    assert_elements(got[1], "1 2 3 4");
    assert_contains(REFUSAL({"{\"t\": 3}"}, {{.name = "t.1"}}), "needs a tuple");
}

static void empty_arrays_may_be_short_or_absent(void **state) {
    data_value *got =
        BIND({"{\"a\": [], \"b\": [[], []]}"}, {{.name = "a", .rank = 3},
                                                {.name = "b", .rank = 2, .is_matrix = true},
                                                {.name = "c", .rank = 1, .is_optional = true}});
    assert_int_equal(shape_size(&got[0].shape), 0);
    assert_int_equal(got[1].shape.extents[0], 2);
    assert_int_equal(got[1].shape.extents[1], 0);
    assert_null(got[1].absence);
    assert_contains(got[2].absence, "the data has no 'c'");
}

static void faults_name_their_place(void **state) {
    static const char *const CASES[][2] = {
        {"{\"x\": [[1, 2], [3]]}", "x[2]: error: this array has length 1"},
        {"{\"x\": [[], [3]]}", "x[2]: error: this array has length 1"},
        {"{\"x\": [1, 2]}", "x[1]: error: the declaration needs an array"},
        {"{\"x\": [[1, null]]}", "x[1, 2]: error: the declaration needs a number"},
        {"{\"x\": [[1, \"a\"]]}", "but there is the text 'a'"},
        {"{\n\"x\": [[1 2]]}", "1.txt:2:10: error: this is not valid JSON"},
        {"{\"x\": [[1]]", "before every bracket is closed"},
        {"{\"x\": [[1]]} {}", "more text after"},
        {"{\"x\": [[1]], \"x\": [[2]]}", "'x' is given twice"},
        {"{'x': [[1]]}", "1.txt:1:2: error: this is not valid JSON: expected a name in plain"},
        {"{\"x\": [[1e999]]}", "outside the range of a real"},
        {"{\"x\": [[1e-2147483647]]}", "outside the range of a real"},
        {"{\"x\": [[NInf]]}", "not valid JSON"},
        {"{\"x\\u0000y\": [[1]]}", "holds a NUL"},
        {"{\"X\": [[1]]}", "are 'X'"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_contains(REFUSAL({CASES[i][0]}, {{.name = "x", .rank = 2}}), CASES[i][1]);
}

static void an_assignment_overrides_the_files(void **state) {
    assert_elements(BIND({"{\"s\": 1}"}, {{.name = "s"}}, "s=.25")[0], "0.25");
    assert_elements(BIND({NULL}, {{.name = "v", .rank = 1}}, "v = [1, Inf]")[0], "1 inf");
    assert_contains(REFUSAL({"{\"s\": 1}"}, {{.name = "s"}}, "S=2"), "no data named 'S'");
    assert_contains(REFUSAL({NULL}, {{.name = "s"}}, "s"), "name=value");
    assert_contains(REFUSAL({NULL}, {{.name = "s"}}, "s=abc"), "not valid JSON");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DATA_TEST(arrays_are_in_order_and_matrices_column_major),
        DATA_TEST(every_spelling_of_a_number_is_read),
        DATA_TEST(comments_and_final_commas_are_allowed),
        DATA_TEST(tuples_are_read_part_by_part),
        DATA_TEST(empty_arrays_may_be_short_or_absent),
        DATA_TEST(faults_name_their_place),
        DATA_TEST(an_assignment_overrides_the_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
