#include "tests/support/front.h"

#include <string.h>

typedef struct {
    job *job;
    const source *source;
    ast_program *program;
} attempt;

static void check(void *argument) {
    attempt *attempt = argument;
    attempt->program = check_program(check_new(attempt->job), attempt->source);
}

ast_program *front_try(job *job, const char *path, const char *text) {
    source file = {.path = path, .text = text, .length = strlen(text)};
    attempt attempt = {job, job_copy(job, &file, 1, sizeof file), NULL};
    (void)job_run(job, check, &attempt);
    return attempt.program;
}
