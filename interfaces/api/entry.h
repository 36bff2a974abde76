/* What every function of the public API does around its work. */
#pragma once

#include "base/job.h"
#include "mcmcc.h"

#include <pthread.h>

struct mc_interrupt {
    atomic_bool is_raised;
};

/* The part that all handles share. The handle itself lives in the job. */
typedef struct {
    job *job;
    mc_listener listener;
    size_t warnings_shown;
    atomic_bool *stop; /* The listener's interrupt or, with none, the next member. */
    atomic_bool never_set;
    pthread_t roomy_thread; /* The last one whose stack was found large enough. */
} session;

/* Makes a job, and in it a zeroed handle that starts with a session. */
void *call_new_handle(size_t size, mc_listener listener, mc_failure **error);

/* Runs work in the job and the C locale, passes on new warnings, and turns a failure into an
 * error. */
bool call_run(session *session, void (*work)(void *), void *argument, mc_failure **error);
/* The same, for work that may be dropped at any point: the job watches the session's interrupt. */
bool call_run_interruptibly(session *session, void (*work)(void *), void *argument,
                            mc_failure **error);
/* Passes on new warnings now, from inside call_run. */
void call_show_warnings(session *session);

/* If the session was interrupted, replaces any error with that of an interrupt and returns true. */
bool call_report_interrupt(session *session, mc_failure **error);

/* Of a list that ends with NULL, or is NULL. */
size_t call_list_length(const char *const *list);
