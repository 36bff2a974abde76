/* Opening a model, and what can be done with one. */
#include "interfaces/python/native/native.h"

static const struct_field model_fields[] = {
    {"model", 0, FIELD_OPTIONS},         FIELD(mc_model_options, path, TEXT),
    FIELD(mc_model_options, text, TEXT), FIELD(mc_model_options, use, INT),
    DATA_FIELDS(mc_model_options),       {0}};

static const struct_field fit_fields[] = {
    {"fit", 0, FIELD_OPTIONS}, FIELD(mc_fit_options, save, FLAG), {0}};

typedef struct {
    handle model;
    mc_model_options model_options;
    mc_fit_options fit_options;
    unsigned flags;
    int is_simulation;
    const double *positions;
    const char *const *names;
    unsigned *readings;
    void *made;
} model_call;

static void open_body(void *argument, mc_failure **error) {
    model_call *call = argument;
    call->made = mc_model_open(&call->model_options, error);
}

static PyObject *open_model(PyObject *module, PyObject *arguments) {
    (void)module;
    handle channel = {.kind = HANDLE_CHANNEL};
    PyObject *options, *kept;
    if (!PyArg_ParseTuple(arguments, "O&O", handles_find, &channel, &options) ||
        !(kept = PyList_New(0)))
        return NULL;
    model_call call = {.model_options.listener = calls_listener(channel.channel)};
    bool is_done = arguments_fill(kept, options, model_fields, &call.model_options) &&
                   calls_run(channel.channel, open_body, &call);
    Py_DECREF(kept);
    return handles_wrap(&channel, HANDLE_MODEL, call.made, is_done);
}

static void readings_body(void *argument, mc_failure **error) {
    model_call *call = argument;
    if (call->model.kind == HANDLE_FIT)
        mc_fit_find_readings(call->model.pointer, call->names, call->readings, error);
    else
        mc_model_find_readings(&call->model_options, call->names, call->readings, error);
}

/* Takes a channel and a model's options, or a fit and None. */
static PyObject *find_readings(PyObject *module, PyObject *arguments) {
    (void)module;
    static const struct_field fields[] = {
        FIELD(model_call, names, TEXTS), FIELD(model_call, readings, BUFFER), {0}};
    PyObject *capsule, *options, *lists, *kept;
    if (!PyArg_ParseTuple(arguments, "OOO", &capsule, &options, &lists) || !(kept = PyList_New(0)))
        return NULL;
    model_call call = {.model.kind = options == Py_None ? HANDLE_FIT : HANDLE_CHANNEL};
    bool is_done =
        handles_find(capsule, &call.model) && arguments_fill(kept, lists, fields, &call) &&
        (options == Py_None || arguments_fill(kept, options, model_fields, &call.model_options)) &&
        calls_run(call.model.channel, readings_body, &call);
    Py_DECREF(kept);
    return is_done ? Py_NewRef(Py_None) : NULL;
}

/* Runs the body with the options of a fit. */
static bool run_with_options(model_call *call, PyObject *options, call_body *body) {
    call->fit_options = mc_fit_defaults();
    call->fit_options.progress = calls_note_progress;
    call->fit_options.progress_context = call->model.channel;
    PyObject *kept = PyList_New(0);
    bool is_done = kept && arguments_fill(kept, options, fit_fields, &call->fit_options) &&
                   calls_run(call->model.channel, body, call);
    Py_XDECREF(kept);
    return is_done;
}

static void fit_body(void *argument, mc_failure **error) {
    model_call *call = argument;
    call->made = (call->is_simulation ? mc_model_simulate : mc_fit_run)(call->model.pointer,
                                                                        &call->fit_options, error);
}

static PyObject *run_fit(PyObject *module, PyObject *arguments) {
    (void)module;
    model_call call = {.model.kind = HANDLE_MODEL};
    PyObject *options;
    if (!PyArg_ParseTuple(arguments, "O&Op", handles_find, &call.model, &options,
                          &call.is_simulation))
        return NULL;
    bool is_done = run_with_options(&call, options, fit_body);
    return handles_wrap(&call.model, HANDLE_FIT, call.made, is_done);
}

static void adopt_body(void *argument, mc_failure **error) {
    model_call *call = argument;
    call->made = mc_fit_adopt(call->model.pointer, call->positions, &call->fit_options, error);
}

static PyObject *adopt(PyObject *module, PyObject *arguments) {
    (void)module;
    model_call call = {.model.kind = HANDLE_MODEL};
    PyObject *options;
    Py_buffer positions;
    if (!PyArg_ParseTuple(arguments, "O&Oy*", handles_find, &call.model, &options, &positions))
        return NULL;
    call.positions = positions.buf;
    bool is_done = run_with_options(&call, options, adopt_body);
    PyBuffer_Release(&positions);
    return handles_wrap(&call.model, HANDLE_FIT, call.made, is_done);
}

static void optimize_body(void *argument, mc_failure **error) {
    model_call *call = argument;
    call->made =
        mc_model_optimize(call->model.pointer, call->fit_options.init_path, call->flags, error);
}

static PyObject *run_for_result(PyObject *arguments, call_body *body) {
    model_call call = {.model.kind = HANDLE_MODEL};
    PyObject *options;
    if (!PyArg_ParseTuple(arguments, "O&OI", handles_find, &call.model, &options, &call.flags))
        return NULL;
    bool is_done = run_with_options(&call, options, body);
    return handles_unwrap_result(call.made, is_done);
}

static PyObject *optimize(PyObject *module, PyObject *arguments) {
    (void)module;
    return run_for_result(arguments, optimize_body);
}

static void groups_body(void *argument, mc_failure **error) {
    model_call *call = argument;
    call->made = mc_model_fit_groups(call->model.pointer, &call->fit_options, call->flags, error);
}

static PyObject *fit_groups(PyObject *module, PyObject *arguments) {
    (void)module;
    return run_for_result(arguments, groups_body);
}

static void describe_body(void *argument, mc_failure **error) {
    model_call *call = argument;
    call->made = (void *)mc_model_describe(call->model.pointer, call->flags, error);
}

static PyObject *describe(PyObject *module, PyObject *arguments) {
    (void)module;
    model_call call = {.model.kind = HANDLE_MODEL};
    if (!PyArg_ParseTuple(arguments, "O&I", handles_find, &call.model, &call.flags) ||
        !calls_run(call.model.channel, describe_body, &call))
        return NULL;
    return calls_string(call.made);
}

static PyObject *dimension(PyObject *module, PyObject *capsule) {
    (void)module;
    handle model = {.kind = HANDLE_MODEL};
    return handles_find(capsule, &model) ? PyLong_FromSize_t(mc_model_dimension(model.pointer))
                                         : NULL;
}

/* It runs on the caller's thread, since starting another would cost more than most gradients. */
static PyObject *log_density_gradient(PyObject *module, PyObject *arguments) {
    (void)module;
    handle model = {.kind = HANDLE_MODEL};
    Py_buffer position, gradient;
    if (!PyArg_ParseTuple(arguments, "O&y*w*", handles_find, &model, &position, &gradient))
        return NULL;
    double lp = 0;
    mc_failure *error = NULL;
    PyThreadState *state = PyEval_SaveThread();
    mc_model_log_density_gradient(model.pointer, position.buf, &lp, gradient.buf, &error);
    PyEval_RestoreThread(state);
    PyBuffer_Release(&position);
    PyBuffer_Release(&gradient);
    return calls_finish(model.channel, error) ? PyFloat_FromDouble(lp) : NULL;
}

const PyMethodDef models_functions[] = {
    {"open_model", open_model, METH_VARARGS, NULL},
    {"find_readings", find_readings, METH_VARARGS, NULL},
    {"run_fit", run_fit, METH_VARARGS, NULL},
    {"adopt", adopt, METH_VARARGS, NULL},
    {"optimize", optimize, METH_VARARGS, NULL},
    {"fit_groups", fit_groups, METH_VARARGS, NULL},
    {"describe", describe, METH_VARARGS, NULL},
    {"dimension", dimension, METH_O, NULL},
    {"log_density_gradient", log_density_gradient, METH_VARARGS, NULL},
    {0}};
