#include "interfaces/api/entry.h"

#include "base/printable.h"
#include "base/thread.h"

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

static const mc_failure out_of_memory = {"error: out of memory"}, interrupted = {"interrupted"};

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
    return error == &interrupted;
}

void mc_failure_free(mc_failure *error) {
    if (error != &out_of_memory && error != &interrupted)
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

mc_interrupt *mc_interrupt_new(void) {
    return calloc(1, sizeof(mc_interrupt));
}

void mc_interrupt_set(mc_interrupt *interrupt, bool is_raised) {
    interrupt->is_raised = is_raised;
}

void mc_interrupt_free(mc_interrupt *interrupt) {
    free(interrupt);
}

bool call_report_interrupt(session *session, mc_failure **error) {
    if (!*session->stop)
        return false;
    if (error) {
        mc_failure_free(*error);
        *error = (mc_failure *)&interrupted;
    }
    return true;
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
    session *made = request.handle;
    *made = (session){.job = request.job, .listener = listener};
    made->stop = listener.interrupt ? &listener.interrupt->is_raised : &made->never_set;
    return made;
}

void call_show_warnings(session *session) {
    job *job = session->job;
    while (session->listener.warn && session->warnings_shown < job_warning_count(job))
        session->listener.warn(session->listener.context,
                               printable_lines(job, job_warning(job, session->warnings_shown++)));
}

typedef struct {
    session *session;
    void (*work)(void *);
    void *argument;
    const atomic_bool *watched;
    bool has_failed, is_done;
    const char *message;
} api_call;

static void finish(void *argument) {
    api_call *c = argument;
    job *job = c->session->job;
    if (c->has_failed)
        c->message = printable_lines(job, job_error(job));
    call_show_warnings(c->session);
}

static void *run_here(void *argument) {
    api_call *c = argument;
    job *job = c->session->job;
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return NULL;
    locale_t outer = uselocale(plain);
    job_watch(job, c->watched);
    c->has_failed = !job_run(job, c->work, c->argument);
    job_watch(job, NULL);
    c->is_done = job_run(job, finish, c) && !c->has_failed;
    freelocale(uselocale(outer));
    return NULL;
}

/* The compiler recurses over the model, and a host's thread may have a small stack. */
static bool run(api_call *c, mc_failure **error) {
    session *session = c->session;
    if (!pthread_equal(session->roomy_thread, pthread_self()) && thread_has_room())
        session->roomy_thread = pthread_self();
    pthread_t stand_in;
    if (pthread_equal(session->roomy_thread, pthread_self()))
        run_here(c);
    else if (thread_start(&stand_in, run_here, c))
        pthread_join(stand_in, NULL);
    if (!c->is_done)
        report(error, c->message);
    return c->is_done;
}

bool call_run(session *session, void (*work)(void *), void *argument, mc_failure **error) {
    return run(&(api_call){session, work, .argument = argument}, error);
}

/* Work that succeeds after an interrupt may have mistaken the interrupt for a fault of the
 * model. */
bool call_run_interruptibly(session *session, void (*work)(void *), void *argument,
                            mc_failure **error) {
    mc_failure *failure = NULL;
    run(&(api_call){session, work, argument, .watched = session->stop}, &failure);
    call_report_interrupt(session, &failure);
    if (failure && error)
        *error = failure;
    else
        mc_failure_free(failure);
    return !failure;
}

size_t call_list_length(const char *const *list) {
    size_t length = 0;
    while (list && list[length])
        length++;
    return length;
}
