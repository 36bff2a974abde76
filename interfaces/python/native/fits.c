/* What can be asked of a fit, or of several, that gives text. */
#include "interfaces/python/native/native.h"

typedef struct {
    handle fit;
    mc_fit **fits;
    size_t count;
    unsigned flags;
    const char *const *paths, *const *names;
    const char *path;
    bool force;
    double interval;
    mc_resume_options resume;
    mc_export_options export;
    mc_report_options report;
    void *made;
} fit_call;

static const struct_field fields[] = {
    FIELD(fit_call, flags, INT),      FIELD(fit_call, paths, TEXTS),
    FIELD(fit_call, names, TEXTS),    FIELD(fit_call, path, TEXT),
    FIELD(fit_call, force, FLAG),     FIELD(fit_call, interval, REAL),
    FIELD(fit_call, resume, OPTIONS), FIELD(fit_call, export, OPTIONS),
    FIELD(fit_call, report, OPTIONS), {0}};

/* The arguments are a list of handles, of which the first gives the channel, and a dict. */
static bool run(fit_call *call, handle_kind kind, PyObject *arguments, call_body *body) {
    PyObject *capsules, *options;
    if (!PyArg_ParseTuple(arguments, "O!O", &PyList_Type, &capsules, &options))
        return false;
    call->count = (size_t)PyList_Size(capsules);
    call->fits = PyMem_Calloc(call->count, sizeof(mc_fit *));
    PyObject *kept = call->fits ? PyList_New(0) : PyErr_NoMemory();
    bool is_done = kept != NULL;
    for (size_t i = call->count; is_done && i-- > 0;) {
        call->fit.kind = kind;
        is_done = handles_find(PyList_GetItem(capsules, (Py_ssize_t)i), &call->fit);
        call->fits[i] = call->fit.pointer;
    }
    is_done = is_done && arguments_fill(kept, options, fields, call) &&
              calls_run(call->fit.channel, body, call);
    Py_XDECREF(kept);
    PyMem_Free((void *)call->fits);
    return is_done;
}

static PyObject *run_for_result(PyObject *arguments, call_body *body) {
    fit_call call = {0};
    bool is_done = run(&call, HANDLE_FIT, arguments, body);
    return handles_unwrap_result(call.made, is_done);
}

static PyObject *run_for_groups(PyObject *arguments, call_body *body) {
    fit_call call = {0};
    bool is_done = run(&call, HANDLE_CHANNEL, arguments, body);
    return handles_unwrap_result(call.made, is_done);
}

static PyObject *run_for_text(PyObject *arguments, call_body *body) {
    fit_call call = {0};
    return run(&call, HANDLE_FIT, arguments, body) ? calls_string(call.made) : NULL;
}

static PyObject *run_for_fit(PyObject *arguments, call_body *body) {
    fit_call call = {0};
    bool is_done = run(&call, HANDLE_CHANNEL, arguments, body);
    return handles_wrap(&call.fit, HANDLE_FIT, call.made, is_done);
}

/* Defines a function of the module, whose expression runs on the other thread. */
#define FUNCTION(name, runner, expression)                                                         \
    static void name##_body(void *argument, mc_failure **error) {                                  \
        fit_call *call = argument;                                                                 \
        call->made = (void *)(expression);                                                         \
    }                                                                                              \
    static PyObject *name(PyObject *module, PyObject *arguments) {                                 \
        (void)module;                                                                              \
        return runner(arguments, name##_body);                                                     \
    }

static const mc_resume_options *resuming(fit_call *call) {
    call->resume.path = call->path;
    call->resume.progress = calls_note_progress;
    call->resume.progress_context = call->fit.channel;
    call->resume.listener = calls_listener(call->fit.channel);
    return &call->resume;
}

/* The file that a report or an export makes. */
static fit_call *with_output(fit_call *call) {
    call->export.output = (mc_output){call->path, .force = call->force};
    call->report.output = &call->export.output;
    return call;
}

FUNCTION(open_fit, run_for_fit,
         mc_fit_open(call->paths, call->interval, calls_listener(call->fit.channel), error))
FUNCTION(resume, run_for_fit, mc_fit_resume(resuming(call), error))
FUNCTION(open_groups, run_for_groups,
         mc_groups_open(call->path, call->flags, calls_listener(call->fit.channel), error))
FUNCTION(resume_groups, run_for_groups, mc_groups_resume(resuming(call), call->flags, error))
FUNCTION(save, run_for_text, mc_fit_save(call->fits[0], call->path, call->force, error))
FUNCTION(save_copy, run_for_text, mc_fit_save_copy(call->fits[0], call->path, error))
FUNCTION(summary, run_for_text, mc_fit_summary(call->fits[0], call->flags, error))
FUNCTION(summary_html, run_for_text, mc_fit_summary_html(call->fits[0], error))
FUNCTION(verdict_record, run_for_text, mc_fit_verdict_record(call->fits[0], error))
FUNCTION(report, run_for_result,
         mc_fit_report(call->fits[0], &with_output(call)->report, call->flags, error))
FUNCTION(loo, run_for_result, mc_fit_loo(call->fits, call->names, call->count, call->flags, error))
FUNCTION(compare, run_for_result, mc_fit_compare(call->fits[0], call->fits[1], call->flags, error))
FUNCTION(export_fit, run_for_result,
         mc_fit_export(call->fits[0], &with_output(call)->export, call->flags, error))

static PyObject *is_trusted(PyObject *module, PyObject *capsule) {
    (void)module;
    handle fit = {.kind = HANDLE_FIT};
    return handles_find(capsule, &fit) ? PyBool_FromLong(mc_fit_is_trusted(fit.pointer)) : NULL;
}

static PyObject *count_draws(PyObject *module, PyObject *capsule) {
    (void)module;
    handle fit = {.kind = HANDLE_FIT};
    if (!handles_find(capsule, &fit))
        return NULL;
    return Py_BuildValue("nn", mc_fit_chain_count(fit.pointer), mc_fit_draw_count(fit.pointer));
}

const PyMethodDef fits_functions[] = {{"open_fit", open_fit, METH_VARARGS, NULL},
                                      {"resume", resume, METH_VARARGS, NULL},
                                      {"open_groups", open_groups, METH_VARARGS, NULL},
                                      {"resume_groups", resume_groups, METH_VARARGS, NULL},
                                      {"save", save, METH_VARARGS, NULL},
                                      {"save_copy", save_copy, METH_VARARGS, NULL},
                                      {"summary", summary, METH_VARARGS, NULL},
                                      {"summary_html", summary_html, METH_VARARGS, NULL},
                                      {"verdict_record", verdict_record, METH_VARARGS, NULL},
                                      {"report", report, METH_VARARGS, NULL},
                                      {"loo", loo, METH_VARARGS, NULL},
                                      {"compare", compare, METH_VARARGS, NULL},
                                      {"export_fit", export_fit, METH_VARARGS, NULL},
                                      {"is_trusted", is_trusted, METH_O, NULL},
                                      {"count_draws", count_draws, METH_O, NULL},
                                      {0}};
