/* Declarations against clean tables: headers, factors, joins, lengths and blanks. */
#include "tests/support/data_testing.h"

static void headers_match_exactly_or_else_loosely(void **state) {
    data_value *got = BIND({"Home goals,x,X,Radon (pCi/L),unused\n1,2,3,4.5,text\n"},
                           {{INT_COLUMN("home_goals")},
                            {REAL_COLUMN("X")},
                            {REAL_COLUMN("radon"), FROM("Radon (pCi/L)")}});
    assert_elements(got[0], "1");
    assert_elements(got[1], "3");
    assert_elements(got[2], "4.5");
    assert_contains(REFUSAL({"A b,a-b\n1,2\n"}, {{REAL_COLUMN("ab")}}), "two columns");
    assert_contains(REFUSAL({"a,a\n1,2\n"}, {{REAL_COLUMN("a")}}), "Rename one");
}

static void a_missing_column_shows_the_from_to_write(void **state) {
    const char *error = REFUSAL({"id,Radon (pCi/L)\n1,2\n"}, {{REAL_COLUMN("radon")}});
    assert_contains(error, "'Radon (pCi/L)', 'id'");
    assert_contains(error, "radon from \"Radon (pCi/L)\"");
    assert_contains(REFUSAL({"1.5,2\n3,4\n"}, {{REAL_COLUMN("y")}}), "needs a row of names");
    assert_contains(REFUSAL({NULL}, {{REAL_COLUMN("y")}}), "Name a table");
}

static void integers_are_whole_and_keep_64_bits(void **state) {
    data_value *got = BIND({"y\n3.0\nTRUE\nno\n1e3\n-9007199254740993\n"}, {{INT_COLUMN("y")}});
    assert_elements(got[0], "3 1 0 1000 -9007199254740993");
    assert_contains(REFUSAL({"x,y\n1,3\n1,2.7\n"}, {{INT_COLUMN("y")}}),
                    "1.txt: row 3, column 'y': error: '2.7' is not an integer");
    assert_contains(REFUSAL({"y\n9223372036854775808\n"}, {{INT_COLUMN("y")}}), "not an integer");
    assert_contains(REFUSAL({"y\n1.5\nabc\n"}, {{REAL_COLUMN("y")}}),
                    "row 3, column 'y': error: 'abc' is not a number");
}

static void a_matrix_takes_patterns_in_file_order(void **state) {
    data_value *got = BIND({"q2,age,z,q1\n1,2,3,4\n5,6,7,8\n"},
                           {{.name = "X", .kind = DATA_MATRIX, FROM("age", "q*", "q1")}});
    assert_elements(got[0], "2 6 1 5 4 8");
    assert_labels(got[0].shape.labels[1], "age q2 q1");
    assert_contains(data_locate(*state, got, 3), "row 3, column 'q2'");
}

static void levels_are_sorted_by_value_or_by_bytes(void **state) {
    data_value *got = BIND({"g,h\n b ,10\nÄ,9\nB,-1.5\nb,9\n"}, {{FACTOR("g")}, {FACTOR("h")}},
                           .options.exact_labels = true);
    assert_labels(got[0].levels, "B b Ä");
    assert_elements(got[0], "2 3 1 2");
    assert_false(got[0].levels_are_ordered);
    assert_labels(got[1].levels, "-1.5 9 10");
    assert_true(got[1].levels_are_ordered);
}

static void labels_that_look_alike_need_the_option(void **state) {
    BIND({"g\nA\nA-\nB\n"}, {{FACTOR("g")}});
    assert_int_equal(job_warning_count(*state), 0);
    const char *file = "g\nNew York\nOslo\nnew  york.\n";
    assert_contains(REFUSAL({file}, {{FACTOR("g")}}), "'New York' and 'new  york.' would be");
    assert_elements(BIND({file}, {{FACTOR("g")}}, .options.exact_labels = true)[0], "1 2 3");
}

static void listed_levels_keep_their_order(void **state) {
    data_value *got = BIND({"g\nHigh\nNA\n"}, {{FACTOR("g"), LEVELS("NA", "Mid", "High")}});
    assert_labels(got[0].levels, "NA Mid High");
    assert_elements(got[0], "3 1");
    assert_contains(REFUSAL({"g\nLow\nhigh\n"}, {{FACTOR("g"), LEVELS("Low", "High")}}),
                    "row 3, column 'g': error: 'high' is not a level of 'g'; is it the same as");
    assert_contains(REFUSAL({"g\nA\nNA\n"}, {{FACTOR("g")}}), "NA is a label only if");
}

static void factors_share_a_set(void **state) {
    data_value *got = BIND({"home,away\nC,A\nB,C\n", "team,budget\nA,1\nB,2\nC,3\n"},
                           {{FACTOR("home"), .shared_set = "team"},
                            {FACTOR("away"), .shared_set = "team"},
                            {REAL_COLUMN("budget"), .by = "team"}});
    assert_ptr_equal(got[0].levels, got[1].levels);
    assert_elements(got[0], "3 2");
    assert_elements(got[1], "1 3");
    assert_elements(got[2], "1 2 3");
}

static void joins_go_by_label_and_nest(void **state) {
    data_value *got = BIND({"County,state,u\nZ,MN,9\nB,WI,2\nA,MN,1\n", "county,y\nB,5\nA,6\nB,7\n",
                            "state,tax\nWI,0.2\nMN,0.1\nIA,0.3\n"},
                           {{FACTOR("county")},
                            {REAL_COLUMN("y")},
                            {REAL_COLUMN("u"), .by = "county"},
                            {FACTOR("state"), .by = "county"},
                            {REAL_COLUMN("tax"), .by = "state"}});
    assert_labels(got[0].levels, "A B");
    assert_elements(got[2], "1 2");
    assert_ptr_equal(got[2].shape.labels[0], got[0].levels);
    assert_elements(got[3], "1 2");
    assert_elements(got[4], "0.1 0.2");
    assert_int_equal(got[1].table, 1);
    assert_int_equal(got[2].table, -1);
    assert_contains(data_locate(*state, &got[2], 0), "1.txt: row 4, column 'u'");
}

static void a_join_needs_one_value_for_each_level(void **state) {
#define JOINED                                                                                     \
    {                                                                                              \
        {FACTOR("g")}, {                                                                           \
            REAL_COLUMN("u"), .by = "g"                                                            \
        }                                                                                          \
    }
    assert_elements(BIND({"g,u\nb,2\na,\na,1\nb,2.0\n"}, JOINED)[1], "1 2");
    assert_contains(REFUSAL({"g,u\na,1\na,2\n"}, JOINED), "'a' has 2 here, but 1 in row 2");
    assert_contains(REFUSAL({"g\na\nb\n", "g,u\na,1\n"}, JOINED), "no row gives 'u' for the g 'b'");
    assert_contains(REFUSAL({"g,u\na,1\nb,\n"}, JOINED), "row 3, column 'u': error: the cell is");
    assert_contains(REFUSAL({"g\na\n", "h,u\na,1\n"}, JOINED), "no table has both");
}

static void a_size_is_its_columns_length(void **state) {
#define SIZE_N {.name = "N", .is_integer = true}
#define VECTOR_Y                                                                                   \
    { .name = "y", .rank = 1, .length_name = "N" }
    assert_elements(BIND({"y,n\n1,5\n2,5\n3,5\n"}, {SIZE_N, VECTOR_Y})[0], "3");
    assert_elements(BIND({"y\n1\n2\n"}, {SIZE_N, VECTOR_Y}, "N=7")[0], "7");
    assert_contains(REFUSAL({"z\n1\n"}, {SIZE_N, VECTOR_Y}), "the data has no 'y'");
    assert_elements(BIND({"y,s\n1,0.5\n2,\n"}, {{.name = "s"}})[0], "0.5");
    assert_contains(REFUSAL({"s\n1\n2\n"}, {{.name = "s"}}), "declared as one number");
}

static void a_name_may_be_in_only_one_file(void **state) {
    assert_contains(REFUSAL({"y\n1\n", "y\n2\n"}, {{REAL_COLUMN("y")}}), "'y' is in both");
    assert_contains(REFUSAL({"y\n1\n", "{\"y\": [2]}"}, {{REAL_COLUMN("y")}}), "'y' is in both");
    data_value *got = BIND({"x\n1\n", "y\n2\n3\n"}, {{REAL_COLUMN("x")}, {REAL_COLUMN("y")}});
    assert_elements(got[1], "2 3");
    assert_int_not_equal(got[0].table, got[1].table);
}

static void blanks_follow_their_policy(void **state) {
    data_value *got =
        BIND({"x,y\n1,\nNA,2\n3,NA\n"}, {{REAL_COLUMN("x"), .blanks = BLANKS_IMPUTED},
                                         {INT_COLUMN("y"), .blanks = BLANKS_SKIPPED}});
    assert_elements(got[0], "1 nan 3");
    assert_elements(got[1], "0 2 0");
    assert_int_equal(got[1].blank_count, 2);
    assert_true(got[1].blank[0] && !got[1].blank[1] && got[1].blank[2]);
    assert_contains(job_warning(*state, 1), "'y' is blank in 2 of 3 cells");
    const char *error = REFUSAL({"x,y\n1,1\n,2\n"}, {{REAL_COLUMN("x")}});
    assert_contains(error, "1.txt: row 3, column 'x'");
    assert_contains(error, "--drop-missing");
}

static void dropped_rows_take_their_levels_with_them(void **state) {
    data_value *got =
        BIND({"g,x,y\na,1,\nb,,2\nc,3,3\n"},
             {{FACTOR("g")}, {REAL_COLUMN("x")}, {REAL_COLUMN("y"), .blanks = BLANKS_SKIPPED}},
             .options.drop_missing = true);
    assert_labels(got[0].levels, "a c");
    assert_elements(got[2], "nan 3");
    assert_contains(data_locate(*state, &got[1], 1), "row 4");
    assert_contains(job_warning(*state, 0), "dropped 1 of 3 rows");
    span lag = {&(source){.path = "m.model", .text = "y[t - 1]", .length = 8}, 0, 8};
    assert_contains(REFUSAL({"x,y\n1,1\n,2\n"},
                            {{REAL_COLUMN("x")}, {REAL_COLUMN("y"), .rows_coupled_at = lag}},
                            .options.drop_missing = true),
                    "cannot leave the row out");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DATA_TEST(headers_match_exactly_or_else_loosely),
        DATA_TEST(a_missing_column_shows_the_from_to_write),
        DATA_TEST(integers_are_whole_and_keep_64_bits),
        DATA_TEST(a_matrix_takes_patterns_in_file_order),
        DATA_TEST(levels_are_sorted_by_value_or_by_bytes),
        DATA_TEST(labels_that_look_alike_need_the_option),
        DATA_TEST(listed_levels_keep_their_order),
        DATA_TEST(factors_share_a_set),
        DATA_TEST(joins_go_by_label_and_nest),
        DATA_TEST(a_join_needs_one_value_for_each_level),
        DATA_TEST(a_size_is_its_columns_length),
        DATA_TEST(a_name_may_be_in_only_one_file),
        DATA_TEST(blanks_follow_their_policy),
        DATA_TEST(dropped_rows_take_their_levels_with_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
