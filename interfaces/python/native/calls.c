#include "interfaces/python/native/native.h"

#include "base/latch.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MILLISECONDS_A_LOOK = 50 };

static const char CHANNEL[] = "mcmcc.channel";

typedef struct warning {
    struct warning *next;
    char text[];
} warning;

/* The library's threads write to it without the GIL. */
struct channel {
    PyObject *hook, *make_error;
    mc_interrupt *interrupt;
    _Atomic(warning *) newest;
    atomic_long done, planned, divergences;
    _Atomic(const char *) activity;
};

PyObject *calls_string(const char *text) {
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape")
                : Py_NewRef(Py_None);
}

static void note_warning(void *context, const char *message) {
    channel *channel = context;
    warning *added = malloc(sizeof *added + strlen(message) + 1);
    if (!added)
        return;
    memcpy(added->text, message, strlen(message) + 1);
    added->next = channel->newest;
    while (!atomic_compare_exchange_weak(&channel->newest, &added->next, added))
        continue;
}

void calls_note_progress(void *context, const mc_progress *chains, size_t count) {
    mc_progress sum = {0};
    for (size_t c = 0; c < count; c++) {
        sum.is_warming_up |= chains[c].is_warming_up;
        sum.done += chains[c].done;
        sum.planned += chains[c].planned;
        sum.divergences += chains[c].is_warming_up ? 0 : chains[c].divergences;
    }
    channel *channel = context;
    channel->activity = count && chains->counts_refits   ? "refits"
                        : count && chains->counts_groups ? "groups"
                        : sum.is_warming_up              ? "warming up"
                                                         : "sampling";
    channel->done = sum.done;
    channel->divergences = sum.divergences;
    channel->planned = sum.planned;
}

/* Takes over the reference. Returns false with an exception set. */
static bool tell(const channel *channel, PyObject *news) {
    PyObject *answer = news ? PyObject_CallFunctionObjArgs(channel->hook, news, NULL) : NULL;
    Py_XDECREF(news);
    Py_XDECREF(answer);
    return answer != NULL;
}

/* Frees the warnings, and reports them oldest first until the hook fails. */
static bool pass_on_warnings(channel *channel, bool may_tell) {
    warning *oldest = NULL, *next;
    for (warning *each = atomic_exchange(&channel->newest, NULL); each; each = next) {
        next = each->next;
        each->next = oldest;
        oldest = each;
    }
    for (; oldest; oldest = next) {
        next = oldest->next;
        may_tell = may_tell && tell(channel, calls_string(oldest->text));
        free(oldest);
    }
    return may_tell;
}

static bool pass_on_progress(channel *channel) {
    return channel->planned == 0 ||
           tell(channel, Py_BuildValue("slll", (const char *)channel->activity, (long)channel->done,
                                       (long)channel->planned, (long)channel->divergences));
}

static void free_channel(PyObject *capsule) {
    channel *channel = PyCapsule_GetPointer(capsule, CHANNEL);
    pass_on_warnings(channel, false);
    mc_interrupt_free(channel->interrupt);
    Py_DECREF(channel->hook);
    Py_DECREF(channel->make_error);
    free(channel);
}

PyObject *calls_new_channel(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *hook, *make_error;
    if (!PyArg_ParseTuple(arguments, "OO", &hook, &make_error))
        return NULL;
    channel *made = calloc(1, sizeof *made);
    mc_interrupt *interrupt = mc_interrupt_new();
    PyObject *capsule = made && interrupt ? PyCapsule_New(made, CHANNEL, free_channel) : NULL;
    if (!capsule) {
        mc_interrupt_free(interrupt);
        free(made);
        return PyErr_NoMemory();
    }
    *made = (channel){Py_NewRef(hook), Py_NewRef(make_error), .interrupt = interrupt};
    return capsule;
}

channel *calls_channel_of(PyObject *capsule) {
    while (PyCapsule_CheckExact(capsule) && PyCapsule_GetContext(capsule))
        capsule = PyCapsule_GetContext(capsule);
    return PyCapsule_GetPointer(capsule, CHANNEL);
}

mc_listener calls_listener(channel *channel) {
    return (mc_listener){.warn = note_warning, .context = channel, .interrupt = channel->interrupt};
}

bool calls_finish(channel *channel, mc_failure *error) {
    bool is_well = pass_on_warnings(channel, !PyErr_Occurred());
    PyObject *message = is_well && error ? calls_string(mc_failure_message(error)) : NULL;
    PyObject *made =
        message ? PyObject_CallFunctionObjArgs(channel->make_error, message, NULL) : NULL;
    if (made)
        PyErr_SetObject((PyObject *)Py_TYPE(made), made);
    Py_XDECREF(made);
    Py_XDECREF(message);
    mc_failure_free(error);
    return is_well && !error;
}

typedef struct {
    call_body *body;
    void *argument;
    mc_failure *error;
    latch ended;
} python_call;

static void *run_body(void *argument) {
    python_call *running = argument;
    running->body(running->argument, &running->error);
    latch_open(&running->ended);
    return NULL;
}

static bool ends_soon(python_call *running) {
    PyThreadState *state = PyEval_SaveThread();
    bool has_ended = latch_wait(&running->ended, MILLISECONDS_A_LOOK);
    PyEval_RestoreThread(state);
    return has_ended;
}

bool calls_run(channel *channel, call_body *body, void *argument) {
    python_call running = {.body = body, .argument = argument, .ended = LATCH_CLOSED};
    pthread_t worker;
    errno = pthread_create(&worker, NULL, run_body, &running);
    if (errno) {
        PyErr_SetFromErrno(PyExc_OSError);
        return false;
    }
    bool is_wanted = true;
    while (is_wanted && !ends_soon(&running))
        is_wanted = PyErr_CheckSignals() == 0 && pass_on_warnings(channel, true) &&
                    pass_on_progress(channel);
    mc_interrupt_set(channel->interrupt, !is_wanted);
    PyThreadState *state = PyEval_SaveThread();
    pthread_join(worker, NULL);
    PyEval_RestoreThread(state);
    mc_interrupt_set(channel->interrupt, false);
    channel->planned = 0;
    latch_destroy(&running.ended);
    return calls_finish(channel, running.error);
}
