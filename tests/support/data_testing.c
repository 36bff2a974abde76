#include "tests/support/data_testing.h"

#include "base/number.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int data_test_begin(void **state) {
    *state = job_new();
    return *state == NULL;
}

int data_test_end(void **state) {
    job_free(*state);
    return 0;
}

typedef struct {
    job *job;
    data_case *example;
    data_value *values;
} attempt;

static void bind_example(void *argument) {
    attempt *attempt = argument;
    const data_case *example = attempt->example;
    size_t count = 0;
    while (count < COUNT_OF(example->requests) && example->requests[count].name)
        count++;
    data_files *files = data_open(attempt->job, &example->options);
    attempt->values = data_bind(attempt->job, files, example->requests, count);
}

data_value *data_case_try(job *job, data_case *example) {
    char folder[] = "/tmp/mcmcc-data-XXXXXX";
    assert_non_null(mkdtemp(folder));
    const char **paths = JOB_ARRAY(job, const char *, COUNT_OF(example->files));
    size_t count = 0;
    for (; count < COUNT_OF(example->files) && example->files[count]; count++) {
        paths[count] = job_format(job, "%s/%zu.txt", folder, count + 1);
        FILE *file = fopen(paths[count], "w");
        assert_true(file && fputs(example->files[count], file) >= 0 && fclose(file) == 0);
    }
    example->options.paths = paths;
    example->options.path_count = count;
    example->options.assignments = &example->assignment;
    example->options.assignment_count = example->assignment != NULL;
    attempt attempt = {job, example, NULL};
    job_run(job, bind_example, &attempt);
    for (size_t i = 0; i < count; i++)
        unlink(paths[i]);
    rmdir(folder);
    return attempt.values;
}

data_value *data_case_values(job *job, data_case *example) {
    data_value *values = data_case_try(job, example);
    if (!values)
        fail_msg("%s", job_error(job));
    return values;
}

const char *data_case_error(job *job, data_case *example) {
    if (data_case_try(job, example))
        fail_msg("this was accepted:\n%s", example->files[0]);
    return job_error(job);
}

const char *data_elements_text(job *job, const data_value *value) {
    text out = {0};
    for (size_t i = 0; i < shape_size(&value->shape); i++) {
        char real[NUMBER_TEXT_SIZE];
        text_append(job, &out, "%s", i ? " " : "");
        if (value->is_integer)
            text_append(job, &out, "%" PRId64, value->integers[i]);
        else
            text_append(job, &out, "%.*s", (int)(number_write(real, value->reals[i]) - real), real);
    }
    return text_string(&out);
}

const char *data_labels_text(job *job, const label_set *labels) {
    text out = {0};
    for (size_t i = 0; i < labels->count; i++)
        text_append(job, &out, "%s%s", i ? " " : "", labels->labels[i]);
    return text_string(&out);
}
