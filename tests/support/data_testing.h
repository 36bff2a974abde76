/* Binds declarations to data files that are given as strings. */
#pragma once

#include "runtime/data/data.h"
#include "tests/support/testing.h"

typedef struct {
    const char *files[4]; /* Saved as 1.txt, 2.txt and so on. */
    data_request requests[6];
    const char *assignment;
    data_options options; /* The paths and the assignment are filled in. */
} data_case;

/* The job that holds the values lasts until the test ends. */
#define DATA_TEST(test) cmocka_unit_test_setup_teardown(test, data_test_begin, data_test_end)
int data_test_begin(void **state);
int data_test_end(void **state);

/* Returns NULL on failure, and leaves the message in the job. */
data_value *data_case_try(job *job, data_case *example);
/* Each fails the test unless the binding ends that way. */
data_value *data_case_values(job *job, data_case *example);
const char *data_case_error(job *job, data_case *example);

/* The arguments are the files, the requests, and then any other members by name. */
#define BIND(...) data_case_values(*state, &(data_case){.files = __VA_ARGS__})
#define REFUSAL(...) data_case_error(*state, &(data_case){.files = __VA_ARGS__})
#define STRINGS(...) ((const char *const[]){__VA_ARGS__})
#define FROM(...) .headers = STRINGS(__VA_ARGS__), .header_count = COUNT_OF(STRINGS(__VA_ARGS__))
#define LEVELS(...) .listed_levels = {COUNT_OF(STRINGS(__VA_ARGS__)), STRINGS(__VA_ARGS__)}
#define REAL_COLUMN(label) .name = (label), .kind = DATA_COLUMN
#define INT_COLUMN(label) REAL_COLUMN(label), .is_integer = true
#define DATE_COLUMN(label) .name = (label), .kind = DATA_DATE
#define FACTOR(label) .name = (label), .kind = DATA_FACTOR

/* Elements or labels with spaces between, to compare with what is expected. */
const char *data_elements_text(job *job, const data_value *value);
const char *data_labels_text(job *job, const label_set *labels);
#define assert_elements(value, want) assert_string_equal(data_elements_text(*state, &(value)), want)
#define assert_labels(labels, want) assert_string_equal(data_labels_text(*state, labels), want)
