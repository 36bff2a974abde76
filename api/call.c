#include "api/call.h"

#include "runtime/printable.h"

#include <gsl/gsl_errno.h>
#include <locale.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

struct mc_failure {
    const char *message;
};

static const mc_failure out_of_memory = {"error: out of memory"}, interrupt = {"interrupted"};

const char *mc_version(void) {
    return MCMCC_VERSION;
}

/* Short enough to type, and exact in any reader of JSON. */
uint64_t mc_random_seed(void) {
    uint32_t seed = 0;
    return getentropy(&seed, sizeof seed) == 0 ? seed : (uint32_t)time(NULL);
}

const char *mc_failure_message(const mc_failure *error) {
    return error->message;
}

bool mc_failure_is_interrupt(const mc_failure *error) {
    return error == &interrupt;
}

void mc_failure_free(mc_failure *error) {
    if (error != &out_of_memory && error != &interrupt)
        free(error);
}

/* A NULL message stands for a lack of memory. */
static void report(mc_failure **error, const char *message) {
    if (!error)
        return;
    mc_failure *made = message ? malloc(sizeof *made + strlen(message) + 1) : NULL;
    if (made)
        made->message = memcpy(made + 1, message, strlen(message) + 1);
    *error = made ? made : (mc_failure *)&out_of_memory;
}

void call_report_interrupt(mc_failure **error) {
    if (!error)
        return;
    mc_failure_free(*error);
    *error = (mc_failure *)&interrupt;
}

typedef struct {
    job *job;
    size_t size;
    session *handle;
} allocation;

static void allocate_handle(void *argument) {
    allocation *request = argument;
    request->handle = job_alloc(request->job, 1, request->size);
}

/* By default GSL aborts on an error, such as a singular Jacobian. We check its statuses instead. */
static void keep_gsl_from_aborting(void) {
    gsl_set_error_handler_off();
}

void *call_new_handle(size_t size, mc_listener listener, mc_failure **error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, keep_gsl_from_aborting);
    allocation request = {job_new(), size, NULL};
    if (!request.job || !job_run(request.job, allocate_handle, &request)) {
        job_free(request.job);
        report(error, NULL);
        return NULL;
    }
    *request.handle = (session){request.job, listener, 0};
    return request.handle;
}

void call_show_warnings(session *session) {
    job *job = session->job;
    while (session->listener.warn && session->warnings_shown < job_warning_count(job))
        session->listener.warn(session->listener.context,
                               printable_lines(job, job_warning(job, session->warnings_shown++)));
}

typedef struct {
    session *session;
    bool has_failed;
    const char *message;
} outcome;

static void finish(void *argument) {
    outcome *result = argument;
    job *job = result->session->job;
    if (result->has_failed)
        result->message = printable_lines(job, job_error(job));
    call_show_warnings(result->session);
}

bool call_run(session *session, void (*work)(void *), void *argument, mc_failure **error) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain) {
        report(error, NULL);
        return false;
    }
    locale_t outer = uselocale(plain);
    outcome result = {session, !job_run(session->job, work, argument), NULL};
    bool is_done = job_run(session->job, finish, &result) && !result.has_failed;
    freelocale(uselocale(outer));
    if (!is_done)
        report(error, result.message);
    return is_done;
}

size_t call_list_length(const char *const *list) {
    size_t length = 0;
    while (list && list[length])
        length++;
    return length;
}

const char *const call_decimal_marks[] = {"point", "comma", NULL};

int call_choice(const char *word, const char *const *choices) {
    for (int i = 0; word && choices[i]; i++)
        if (strcmp(word, choices[i]) == 0)
            return i + 1;
    return word ? -1 : 0;
}

double call_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
