/* Tables and JSON. The input is one file, or two with a form feed between. It is bound to several
 * sets of declarations, with and without the options that settle what is ambiguous, and read as a
 * Markov chain. */
#include "mcmcc.h"
#include "runtime/data/data.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>

static const char *const NAMES[] = {"1.txt", "2.txt"};
static const char *const PATTERNS[] = {"x", "q*"}, *const LEVELS[] = {"a", "b", "NA"};

enum { MOST_REQUESTS = 4 };

static const data_request DECLARATIONS[][MOST_REQUESTS] = {
    {{"x", .kind = DATA_COLUMN, .blanks = BLANKS_SKIPPED}},
    {{"g", .kind = DATA_FACTOR},
     {"n", .kind = DATA_COLUMN, .is_integer = true},
     {"day", .kind = DATA_DATE, .is_optional = true},
     {"x", .kind = DATA_COLUMN, .blanks = BLANKS_IMPUTED}},
    {{"X", .kind = DATA_MATRIX, .headers = PATTERNS, .header_count = COUNT_OF(PATTERNS)},
     {"g", .kind = DATA_FACTOR, .listed_levels = {COUNT_OF(LEVELS), LEVELS}}},
    {{"g", .kind = DATA_FACTOR, .shared_set = "team"},
     {"h", .kind = DATA_FACTOR, .shared_set = "team"},
     {"u", .kind = DATA_COLUMN, .by = "team"},
     {"k", .kind = DATA_FACTOR, .by = "g"}},
    {{"N", .is_integer = true},
     {"x", .rank = 1, .length_name = "N"},
     {"m", .rank = 3, .is_matrix = true, .is_optional = true},
     {"t.2.1", .rank = 2, .is_integer = true, .is_optional = true}},
};

typedef struct {
    job *job;
    data_options options;
    const data_request *requests;
} attempt;

static void inspect(job *job, const data_value *value) {
    size_t size = value->absence ? 0 : shape_size(&value->shape);
    for (size_t i = 0; value->levels && i < size; i++)
        assert(value->integers[i] >= 0 && (size_t)value->integers[i] <= value->levels->count);
    if (size) {
        volatile int64_t last = value->integers[size - 1];
        (void)last;
        assert(*data_locate(job, value, size - 1));
    }
}

static void bind(void *argument) {
    const attempt *a = argument;
    size_t count = 0;
    while (count < MOST_REQUESTS && a->requests[count].name)
        count++;
    const data_value *values =
        data_bind(a->job, data_open(a->job, &a->options), a->requests, count);
    for (size_t i = 0; i < count; i++)
        inspect(a->job, &values[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    data_options plain = {.paths = NAMES,
                          .path_count = fuzz_write_parts(bytes, size, NAMES, COUNT_OF(NAMES))};
    data_options settled = plain;
    settled.drop_missing = size % 2;
    settled.decimal = (decimal_mark)(size / 2 % 3);
    settled.dates = (date_order)(size / 6 % 4);
    settled.empty_rows = (empty_row_meaning)(1 + size / 3 % 2);
    settled.totals = (totals_meaning)(1 + size / 5 % 2);
    for (size_t i = 0; i < COUNT_OF(DECLARATIONS); i++) {
        attempt a = {job_new(), (size / 7 + i) % 2 ? settled : plain, DECLARATIONS[i]};
        job_run(a.job, bind, &a);
        job_free(a.job);
    }
    mc_markov_options chain = {.path = NAMES[0], .is_edge_list = size % 2};
    mc_result_free(mc_markov_analyse(&chain, size % 3 ? 0 : MC_SHOW_JSON, NULL));
    return 0;
}
