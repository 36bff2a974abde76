/* Each file in tests/diagnostics is a bad model. A comment "// error: ..." on the line concerned
 * gives the message, and each "// hint: ..." gives a line that follows the caret. */
#include "base/random.h"
#include "base/text.h"
#include "compiler/check/check.h"
#include "grammar/parse.h"
#include "tests/support/front.h"
#include "tests/support/testing.h"

#include <glob.h>
#include <string.h>

static const char *rest_of_line(job *job, const char *start) {
    return job_string(job, start, strcspn(start, "\n"));
}

static void expect_message(job *job, const source *file, const char *text) {
    const char *marker = strstr(file->text, "// error: ");
    assert_non_null(marker);
    if (front_try(job, file->path, text))
        fail_msg("%s was accepted", file->path);
    int line = span_line((span){file, (uint32_t)(marker - file->text), 0});
    const char *headline = job_format(job, "%s\n", rest_of_line(job, job_error(job)));
    assert_contains(headline, job_format(job, "%s:%d:", file->path, line));
    assert_contains(headline, job_format(job, "%s\n", rest_of_line(job, marker + strlen("// "))));
    const char *after_caret = strstr(strstr(job_error(job), "\n      | "), "^");
    for (const char *hint = marker; (hint = strstr(hint, "// hint: ")); hint++)
        assert_contains(after_caret, rest_of_line(job, hint + strlen("// hint: ")));
}

static void for_each_file(void (*test)(job *, const source *)) {
    glob_t found;
    assert_int_equal(glob(TESTS_FOLDER "/diagnostics/*", 0, NULL, &found), 0);
    assert_true(found.gl_pathc >= 60);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        job *job = job_new();
        test(job, source_read(job, found.gl_pathv[i]));
        job_free(job);
    }
    globfree(&found);
}

static void expect_in_both_line_endings(job *job, const source *file) {
    expect_message(job, file, file->text);
    text windows = {0};
    text_append(job, &windows, "\xEF\xBB\xBF");
    for (const char *c = file->text; *c; c++)
        text_append(job, &windows, *c == '\n' ? "\r%c" : "%c", *c);
    expect_message(job, file, text_string(&windows));
}

static void bad_models_get_their_messages(void **state) {
    (void)state;
    for_each_file(expect_in_both_line_endings);
}

/* Replaces one stretch of the text with a copy of another. */
static void expect_places_in_mangled_copies(job *job, const source *file) {
    random_stream random = random_seeded(file->length, 0, RANDOM_DATA);
    for (int trial = 0; trial < 20; trial++) {
        size_t cut = random_bits(&random) % file->length,
               from = random_bits(&random) % file->length;
        size_t resume = cut + random_bits(&random) % 6;
        const char *text =
            job_format(job, "%.*s%.*s%s", (int)cut, file->text, (int)(random_bits(&random) % 12),
                       file->text + from, file->text + MIN(resume, file->length));
        if (!front_try(job, file->path, text))
            assert_memory_equal(job_error(job), file->path, strlen(file->path));
    }
}

static void mangled_models_are_refused_with_a_place(void **state) {
    (void)state;
    for_each_file(expect_places_in_mangled_copies);
}

static const char *repeated(job *job, const char *piece, int count) {
    text out = {0};
    for (int i = 0; i < count; i++)
        text_append(job, &out, "%s", piece);
    return text_string(&out);
}

static void limits_hold_from_both_sides(void **state) {
    (void)state;
    static const struct {
        const char *start, *before, *middle, *after, *end;
        int most;
        const char *message;
    } limits[] = {{"x = ", "(", "1", ")", ";", PARSE_MOST_BRACKETS - 1, "brackets are nested"},
                  {"", "{", "", "}", "", PARSE_MOST_BRACKETS - 1, "brackets are nested"},
                  {"x = ", "1 + ", "1", "", ";", PARSE_MOST_HEIGHT, "chained or nested"},
                  {"x = ", "-", "1", "", ";", PARSE_MOST_HEIGHT, "chained or nested"},
                  {"x = ", "1 ? 2 : ", "3", "", ";", PARSE_MOST_HEIGHT, "chained or nested"},
                  {"", "if (1) ; else ", ";", "", "", PARSE_MOST_HEIGHT, "chained or nested"},
                  {"x = ", "{", "1", "}", ";", SHAPE_MAX_RANK, "at most 8 dimensions"}};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        const int counts[] = {limits[i].most, limits[i].most + 1, 10 * limits[i].most};
        for (size_t c = 0; c < COUNT_OF(counts); c++) {
            job *job = job_new();
            const char *text =
                job_format(job, "generated quantities { %s%s%s%s%s }", limits[i].start,
                           repeated(job, limits[i].before, counts[c]), limits[i].middle,
                           repeated(job, limits[i].after, counts[c]), limits[i].end);
            assert_int_equal(front_try(job, "deep.model", text) != NULL, c == 0);
            if (c > 0)
                assert_contains(job_error(job), limits[i].message);
            job_free(job);
        }
    }
}

static void files_that_hold_no_model_say_so(void **state) {
    (void)state;
    job *job = job_new();
    assert_null(front_try(job, "empty.model", "// Nothing yet.\n"));
    assert_contains(job_error(job), "empty.model: error: the model is empty");
    assert_null(front_try(job, "wide.model",
                          "\xFF\xFE"
                          "d"));
    assert_contains(job_error(job), "not UTF-8");
    assert_null(front_try(job, TESTS_FOLDER "/includes/main.stan", "#include itself.stan\n"));
    assert_contains(job_error(job), "Does a file include itself?");
    job_free(job);
}

static void stans_rules_spare_model_files_and_saved_fits(void **state) {
    (void)state;
    job *job = job_new();
    const char *text =
        "parameters { vector[2] var; } generated quantities { vector[rows(var)] v; }";
    assert_null(front_try(job, "m.stan", text));
    assert_non_null(front_try(job, "m.model", text));
    source copy = {.path = "m.stan", .text = text, .length = strlen(text), .fence = "m.fit"};
    assert_true(check_program(check_new(job), &copy)->is_stan);
    job_free(job);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_models_get_their_messages),
        cmocka_unit_test(mangled_models_are_refused_with_a_place),
        cmocka_unit_test(limits_hold_from_both_sides),
        cmocka_unit_test(stans_rules_spare_model_files_and_saved_fits),
        cmocka_unit_test(files_that_hold_no_model_say_so)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
