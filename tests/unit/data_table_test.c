/* Tables as people save them. */
#include "tests/support/data_testing.h"

#include <stdlib.h>
#include <string.h>

#define SHOP_SALES                                                                                 \
    {                                                                                              \
        {FACTOR("shop")}, {                                                                        \
            REAL_COLUMN("sales")                                                                   \
        }                                                                                          \
    }
#define ONLY_Y                                                                                     \
    {                                                                                              \
        { REAL_COLUMN("y") }                                                                       \
    }

static void every_layout_gives_the_clean_result(void **state) {
    static const char *const FILES[] = {
        "shop,sales\nBodø,1234.5\n東京,-2",
        "shop\tsales\nBodø\t1234.5\n東京\t-2\n",
        "shop|sales\nBodø|1234.5\n東京|-2\n",
        "sep=;\nshop;sales\nBodø;1.234,5\n東京;-2\n",
        "\xEF\xBB\xBF\"shop\",\"sales\"\r\n\"Bodø\",\"1,234.50\"\r\n東京,−2\r\n",
        "shop,sales\rBodø,1234.5\r東京,-2\r",
        " shop , sales \n\n Bodø\xC2\xA0, +1234.5\n,\n\"東京 \" , (2)\n,\n\n",
        "Sales,,\nBy shop; 2024, first half\n,,\nshop,sales,\nBodø,$1234.5,\n東京,-$2,\n",
        ",shop,sales\n0,Bodø,1234.5\n1,東京,-2\n",
        "\"shop\",\"sales\"\n\"1\",\"Bodø\",1234.5\n\"2\",\"東京\",-2\n",
        "shop,note,sales\nBodø,\"two\nlines, \"\"quoted\"\"\",1 234.5\n東京,5\" nails,-2\n",
    };
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        data_value *got = BIND({FILES[i]}, SHOP_SALES);
        assert_labels(got[0].levels, "Bodø 東京");
        assert_elements(got[1], "1234.5 -2");
    }
    assert_int_equal(job_warning_count(*state), 0);
}

static void rows_are_numbered_as_in_a_spreadsheet(void **state) {
    data_value *got = BIND({"Title\r\n\r\ny,note\r\n1,\"a\r\nb\"\r\n\r\n2,c\r\n"}, ONLY_Y);
    assert_contains(data_locate(*state, got, 1), "row 6,");
}

static void a_label_may_equal_its_header(void **state) {
    data_value *got = BIND({",treatment\n0,treatment\n1,control\n"}, {{FACTOR("treatment")}});
    assert_elements(got[0], "2 1");
}

static void a_column_settles_its_decimal_mark(void **state) {
    assert_elements(BIND({"y\n1,234\n0,5\n"}, ONLY_Y)[0], "1.234 0.5");
    assert_elements(BIND({"y\n\"1,234\"\n0.5\n"}, ONLY_Y)[0], "1234 0.5");
    assert_elements(BIND({"x;y\n1;1.234\n1;1.234.567\n"}, ONLY_Y)[0], "1234 1234567");
    assert_elements(BIND({"x,y\n1,1.234\n"}, ONLY_Y)[0], "1.234");
    assert_elements(BIND({"x;y\n0,5;1,234\n"}, {{REAL_COLUMN("y")}, {REAL_COLUMN("x")}})[0],
                    "1.234");
    assert_elements(BIND({"x,y\n1,\"1,234\"\n1,\"2,000\"\n"}, {{INT_COLUMN("y")}})[0], "1234 2000");
    assert_elements(BIND({"x,y\n1,\"12,34,567\"\n"}, ONLY_Y)[0], "1234567");
}

static void an_open_decimal_mark_needs_the_option(void **state) {
    const char *file = "x,y\n1,\"1,234\"\n2,5\n";
    assert_contains(REFUSAL({file}, ONLY_Y), "row 2, column 'y': error: '1,234' is ambiguous");
    assert_elements(BIND({file}, ONLY_Y, .options.decimal = DECIMAL_POINT)[0], "1234 5");
    assert_elements(BIND({file}, ONLY_Y, .options.decimal = DECIMAL_COMMA)[0], "1.234 5");
    assert_contains(REFUSAL({"x;y\n1;1.234\n"}, ONLY_Y), "--decimal");
    assert_contains(REFUSAL({"x;y\n1;1.5\n1;2,5\n"}, ONLY_Y), "another decimal mark than '1.5'");
    assert_contains(REFUSAL({"x,y\n1,1.234\n"}, {{INT_COLUMN("y")}}), "not an integer");
    assert_contains(REFUSAL({"x;y\n1;1,234\n"}, {{INT_COLUMN("y")}}), "--decimal point");
    assert_elements(
        BIND({"x;y\n1;1.234\n"}, {{INT_COLUMN("y")}}, .options.decimal = DECIMAL_COMMA)[0], "1234");
}

static void near_numbers_are_refused(void **state) {
    static const char *const CELLS[] = {"1 2", "1,2,3", "--1", "(-1)", "1.5x", "0x10", "5%%",
                                        "$5%", "1e2%",  "NaN", "n/a",  "$",    "1e999"};
    for (size_t i = 0; i < COUNT_OF(CELLS); i++)
        assert_contains(REFUSAL({job_format(*state, "x,y\n1,\"%s\"\n", CELLS[i])}, ONLY_Y),
                        job_format(*state, "row 2, column 'y': error: '%s' is", CELLS[i]));
}

static void dates_are_days_since_1970(void **state) {
    static const char *const CELLS[] = {"2024-02-29",
                                        "2024/2/29",
                                        "20240229",
                                        "29/02/2024",
                                        "2/29/24",
                                        "29.02.2024",
                                        "29-Feb-24",
                                        "Feb 29, 2024",
                                        "2024年2月29日",
                                        "2/29/2024 0:00",
                                        "2024-02-29T23:59:00Z",
                                        "Thursday, 29th February 2024"};
    for (size_t i = 0; i < COUNT_OF(CELLS); i++)
        assert_elements(BIND({job_format(*state, "d\n%s\n", CELLS[i])}, {{DATE_COLUMN("d")}})[0],
                        "19782");
    assert_elements(BIND({"d\n1969-12-31\n"}, {{DATE_COLUMN("d")}})[0], "-1");
    assert_contains(REFUSAL({"d\n2023-02-29\n"}, {{DATE_COLUMN("d")}}), "is not a date");
}

static void a_column_settles_its_date_order(void **state) {
#define ONLY_D                                                                                     \
    {                                                                                              \
        { DATE_COLUMN("d") }                                                                       \
    }
    assert_elements(BIND({"d\n02/01/1970\n13/01/1970\n"}, ONLY_D)[0], "1 12");
    assert_elements(BIND({"d\n02/01/1970\n01/13/1970\n"}, ONLY_D)[0], "31 12");
    assert_contains(REFUSAL({"d\n02/01/1970\n"}, ONLY_D), "--dates dmy");
    assert_elements(BIND({"d\n02/01/1970\n"}, ONLY_D, .options.dates = DATES_MDY)[0], "31");
    assert_contains(REFUSAL({"d\n13/01/1970\n01/13/1970\n"}, ONLY_D), "another order");
}

static void an_empty_row_in_one_column_needs_the_option(void **state) {
#define OUTCOME_Y                                                                                  \
    {                                                                                              \
        { REAL_COLUMN("y"), .blanks = BLANKS_SKIPPED }                                             \
    }
    const char *file = "y\n\n1\n\n2\n\n";
    assert_contains(REFUSAL({file}, OUTCOME_Y), "row 4, column 'y': error: the row is empty");
    assert_elements(BIND({file}, OUTCOME_Y, .options.empty_rows = EMPTY_ROWS_SKIP)[0], "1 2");
    assert_elements(BIND({file}, OUTCOME_Y, .options.empty_rows = EMPTY_ROWS_BLANK)[0], "1 nan 2");
    assert_elements(BIND({"y\n1\n\"\"\n2\n"}, OUTCOME_Y)[0], "1 nan 2");
}

static void totals_need_the_option(void **state) {
    const char *file = "shop,sales\na,1\nb,2\nTotal,3\nSource: accounts,\n";
    assert_contains(REFUSAL({file}, SHOP_SALES), "row 4: error: this looks like a row of totals");
    assert_labels(BIND({file}, SHOP_SALES, .options.totals = TOTALS_SKIP)[0].levels, "a b");
    const char *bare = "y\n3\n1\n4\n1\n5\n9\n23\n";
    assert_contains(REFUSAL({bare}, ONLY_Y), "the sum of the rows above");
    assert_elements(BIND({bare}, ONLY_Y, .options.totals = TOTALS_KEEP)[0], "3 1 4 1 5 9 23");
    assert_elements(BIND({"y\n0\n1\n0\n0\n0\n0\n0\n1\n"}, ONLY_Y)[0], "0 1 0 0 0 0 0 1");
    assert_elements(BIND({"kind,y\nTotal,1\nPartial,2\nTotal,4\n"}, ONLY_Y)[0], "1 2 4");
}

static void broken_files_say_what_is_wrong(void **state) {
    static const char *const CASES[][2] = {
        {"", "the file is empty"},
        {"x,y\n", "no rows"},
        {"PK\x03\x04", "workbook"},
        {"\xFF\xFEy", "UTF-16"},
        {"x,y\nBod\xF8,1\n", "row 2: error: the text is not UTF-8\nName its encoding"},
        {"x,y\na,1\nb,c,2\n", "row 3: error: the row has 3 cells, but the header has 2"},
        {"x,y\n1,2,5\n3,4,5\n", "row 2: error: the row has 3 cells"},
        {"x,y\n\"a,1\nb,2\n\"c\",3\n", "row 2: error: a cell opens with a quotation mark"},
        {"x,y\na,1\n\"b,2\n", "row 3: error: a cell opens"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_contains(REFUSAL({CASES[i][0]}, ONLY_Y), CASES[i][1]);
}

/* Whatever the damage, there is a value or a message that names the file or the declaration. */
static void damaged_files_never_crash(void **state) {
    static const char *const SAMPLES[] = {
        "T\n\ng,y,d\n\"a\",\"1,234.5\",1/2/2024\nb,,Feb 3 2024\nTotal,-$2,\n",
        "{\"y\": [1, -Inf, \"NaN\", 1e3], \"t\": {\"1\": [[]]}}"};
    static const char MARKS[] = "\",;\t\n\r.-( 1e[]{}\\\xC2\xA0";
    (void)state;
    unsigned short seed[3] = {1, 2, 3};
    for (int trial = 0; trial < 1000; trial++) {
        job *job = job_new();
        char *file = job_format(job, "%s", SAMPLES[trial % 2]);
        for (int change = 0; change < 3; change++) {
            size_t at = (size_t)nrand48(seed) % strlen(file);
            file[at] = MARKS[(size_t)nrand48(seed) % strlen(MARKS)];
        }
        data_case example = {.files = {file},
                             .requests = {{REAL_COLUMN("y"), .blanks = BLANKS_SKIPPED},
                                          {FACTOR("g"), .is_optional = true},
                                          {DATE_COLUMN("d"), .is_optional = true}},
                             .options = {.drop_missing = true, .totals = TOTALS_SKIP}};
        if (!data_case_try(job, &example))
            assert_contains(job_error(job), "1.txt");
        job_free(job);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DATA_TEST(every_layout_gives_the_clean_result),
        DATA_TEST(rows_are_numbered_as_in_a_spreadsheet),
        DATA_TEST(a_label_may_equal_its_header),
        DATA_TEST(a_column_settles_its_decimal_mark),
        DATA_TEST(an_open_decimal_mark_needs_the_option),
        DATA_TEST(near_numbers_are_refused),
        DATA_TEST(dates_are_days_since_1970),
        DATA_TEST(a_column_settles_its_date_order),
        DATA_TEST(an_empty_row_in_one_column_needs_the_option),
        DATA_TEST(totals_need_the_option),
        DATA_TEST(broken_files_say_what_is_wrong),
        cmocka_unit_test(damaged_files_never_crash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
