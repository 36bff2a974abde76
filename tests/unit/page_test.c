#include "tests/support/testing.h"

#include "base/random.h"
#include "mcmcc.h"
#include "runtime/page/axis.h"
#include "runtime/page/page.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void long_text_is_cut_between_characters(void **state) {
    (void)state;
    job *job = job_new();
    assert_string_equal(page_escaped(job, "a<b>&\"\x1b\xff", 60),
                        "a&lt;b&gt;&amp;&quot;\\x1b\\xff");
    assert_string_equal(page_escaped(job, "東京東京東京", 6), "東京東京東京");
    assert_string_equal(page_escaped(job, "東京東京東京<", 6), "東京東…京&lt;");
    job_free(job);
}

static void ticks_say_where_they_are_at_any_scale(void **state) {
    (void)state;
    job *job = job_new();
    random_stream random = random_seeded(1, 0, RANDOM_DATA);
    for (int trial = 0; trial < 3000; trial++) {
        double scale = pow(10, random_normal(&random) * (trial % 2 ? 4 : 50));
        double low = scale * random_normal(&random) * (trial % 5 ? 1 : 1e6);
        plot_axis side = axis_padded((plot_axis){.low = low, .high = low + scale});
        axis_ticks ticks = axis_choose_ticks(job, &side, 5);
        assert_in_range(ticks.count, 2, 7);
        for (size_t t = 0; t < ticks.count; t++)
            assert_near(strtod(ticks.labels[t], NULL) / scale, ticks.values[t] / scale, 1e-6);
    }
    job_free(job);
}

static void a_notebook_gets_one_element_with_its_own_styles(void **state) {
    (void)state;
    mc_fit *fit = mc_fit_open((const char *[]){TESTS_FOLDER "/e2e/format-1", NULL}, 0,
                              (mc_listener){0}, NULL);
    const char *markup = mc_fit_summary_html(fit, NULL);
    assert_ptr_equal(strstr(markup, "<div class=\"mcmcc\">"), markup);
    assert_contains(markup, "<th>rate[Long]</th>");
    assert_contains(markup, "Not trusted: ESS is 14");
    /* Every rule is scoped, so the page around it keeps its look. */
    for (const char *line = markup; line < strstr(markup, "</style>");
         line = strchr(line, '\n') + 1)
        assert_true(strchr("</ }", *line) || strncmp(line, ".mcmcc ", strlen(".mcmcc ")) == 0);
    mc_fit_free(fit);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_text_is_cut_between_characters),
        cmocka_unit_test(ticks_say_where_they_are_at_any_scale),
        cmocka_unit_test(a_notebook_gets_one_element_with_its_own_styles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
