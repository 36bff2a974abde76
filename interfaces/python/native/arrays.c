/* Draws and predictions, which the library writes or reads straight in the caller's arrays. */
#include "interfaces/python/native/native.h"

static const char ARRAY[] = "mcmcc.array";

typedef struct {
    handle owner;
    int with_outcomes;
    const mc_array *arrays;
    size_t count, outcome;
    unsigned flags;
    uint64_t seed;
    double *values, *mean, *lower, *upper;
    const char *path;
    bool force;
    mc_predict_options predict;
    mc_data_options data;
    mc_prediction *prediction;
} array_call;

static PyObject *describe_array(const mc_array *array) {
    PyObject *dimensions = PyList_New(0);
    for (size_t d = 0; dimensions && d < array->rank; d++) {
        const mc_dimension *each = &array->dimensions[d];
        handles_append(&dimensions, Py_BuildValue("NnN", calls_string(each->name), each->size,
                                                  handles_labels(each->labels, each->size)));
    }
    return dimensions ? Py_BuildValue("sNiNN", array->group, calls_string(array->name), array->type,
                                      dimensions, PyCapsule_New((void *)array, ARRAY, NULL))
                      : NULL;
}

static void list_body(void *argument, mc_failure **error) {
    array_call *call = argument;
    call->arrays = mc_fit_arrays(call->owner.pointer, call->with_outcomes, &call->count, error);
}

static PyObject *list_arrays(PyObject *module, PyObject *arguments) {
    (void)module;
    array_call call = {.owner.kind = HANDLE_FIT};
    if (!PyArg_ParseTuple(arguments, "O&p", handles_find, &call.owner, &call.with_outcomes) ||
        !calls_run(call.owner.channel, list_body, &call))
        return NULL;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < call.count; i++)
        handles_append(&list, describe_array(&call.arrays[i]));
    return list;
}

static PyObject *run_with_options(array_call *call, PyObject *options, call_body *body) {
    static const struct_field fields[] = {
        FIELD(array_call, outcome, UNSIGNED), FIELD(array_call, flags, INT),
        FIELD(array_call, seed, UNSIGNED),    FIELD(array_call, values, BUFFER),
        FIELD(array_call, mean, BUFFER),      FIELD(array_call, lower, BUFFER),
        FIELD(array_call, upper, BUFFER),     FIELD(array_call, path, TEXT),
        FIELD(array_call, force, FLAG),       {0}};
    PyObject *kept = PyList_New(0);
    bool is_done = kept && arguments_fill(kept, options, fields, call) &&
                   calls_run(call->owner.channel, body, call);
    Py_XDECREF(kept);
    return is_done ? Py_NewRef(Py_None) : NULL;
}

static void copy_body(void *argument, mc_failure **error) {
    array_call *call = argument;
    mc_fit_copy_array(call->owner.pointer, call->arrays, call->seed, call->values, error);
}

static PyObject *copy_array(PyObject *module, PyObject *arguments) {
    (void)module;
    array_call call = {.owner.kind = HANDLE_FIT};
    PyObject *array, *options;
    if (!PyArg_ParseTuple(arguments, "O&OO", handles_find, &call.owner, &array, &options))
        return NULL;
    call.arrays = PyCapsule_GetPointer(array, ARRAY);
    return call.arrays ? run_with_options(&call, options, copy_body) : NULL;
}

typedef struct {
    handle channel;
    const mc_filled_array *arrays;
    size_t count;
    mc_fit *fit;
} opening_call;

static void open_body(void *argument, mc_failure **error) {
    opening_call *call = argument;
    call->fit = mc_fit_open_arrays(call->arrays, call->count, 0,
                                   calls_listener(call->channel.channel), error);
}

/* The fit points into the objects of the list, which its caller must keep. */
static PyObject *open_arrays(PyObject *module, PyObject *arguments) {
    (void)module;
    static const struct_field fields[] = {
        FIELD(opening_call, arrays, FILLED_ARRAYS), FIELD(opening_call, count, UNSIGNED), {0}};
    opening_call call = {.channel.kind = HANDLE_CHANNEL};
    PyObject *options, *kept;
    if (!PyArg_ParseTuple(arguments, "O&OO!", handles_find, &call.channel, &options, &PyList_Type,
                          &kept))
        return NULL;
    bool is_done = arguments_fill(kept, options, fields, &call) &&
                   calls_run(call.channel.channel, open_body, &call);
    return handles_wrap(&call.channel, HANDLE_FIT, call.fit, is_done);
}

static void predict_body(void *argument, mc_failure **error) {
    array_call *call = argument;
    call->prediction = mc_fit_predict(call->owner.pointer, &call->predict, error);
}

static PyObject *predict(PyObject *module, PyObject *arguments) {
    (void)module;
    static const struct_field fields[] = {
        FIELD(array_call, predict, OPTIONS), DATA_FIELDS(array_call), {0}};
    array_call call = {.owner.kind = HANDLE_FIT};
    PyObject *options, *kept;
    int has_data;
    if (!PyArg_ParseTuple(arguments, "O&Op", handles_find, &call.owner, &options, &has_data) ||
        !(kept = PyList_New(0)))
        return NULL;
    call.predict.data = has_data ? &call.data : NULL;
    bool is_done = arguments_fill(kept, options, fields, &call) &&
                   calls_run(call.owner.channel, predict_body, &call);
    Py_DECREF(kept);
    return handles_wrap(&call.owner, HANDLE_PREDICTION, call.prediction, is_done);
}

static PyObject *list_sizes(const size_t *sizes, size_t count) {
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++)
        handles_append(&list, PyLong_FromSize_t(sizes[i]));
    return list;
}

static PyObject *list_outcomes(PyObject *module, PyObject *capsule) {
    (void)module;
    handle prediction = {.kind = HANDLE_PREDICTION};
    if (!handles_find(capsule, &prediction))
        return NULL;
    size_t count;
    const mc_outcome *outcomes = mc_prediction_outcomes(prediction.pointer, &count);
    PyObject *list = PyList_New(0);
    for (const mc_outcome *each = outcomes; list && each < outcomes + count; each++)
        handles_append(&list, Py_BuildValue("NiNNN", calls_string(each->name), each->type,
                                            list_sizes(each->shape, each->rank),
                                            handles_labels(each->levels, each->level_count),
                                            each->rows ? list_sizes(each->rows, each->shape[0])
                                                       : Py_NewRef(Py_None)));
    return list;
}

/* The options say which of the three is wanted. */
static void deliver_body(void *argument, mc_failure **error) {
    array_call *call = argument;
    mc_prediction *prediction = call->owner.pointer;
    if (call->values)
        mc_prediction_copy_draws(prediction, call->outcome, call->values, error);
    else if (call->mean)
        mc_prediction_copy_summary(prediction, call->outcome, call->mean, call->lower, call->upper,
                                   error);
    else
        mc_prediction_save(prediction, call->flags, &(mc_output){call->path, .force = call->force},
                           error);
}

static PyObject *deliver_prediction(PyObject *module, PyObject *arguments) {
    (void)module;
    array_call call = {.owner.kind = HANDLE_PREDICTION};
    PyObject *options;
    if (!PyArg_ParseTuple(arguments, "O&O", handles_find, &call.owner, &options))
        return NULL;
    return run_with_options(&call, options, deliver_body);
}

const PyMethodDef arrays_functions[] = {
    {"list_arrays", list_arrays, METH_VARARGS, NULL},
    {"copy_array", copy_array, METH_VARARGS, NULL},
    {"open_arrays", open_arrays, METH_VARARGS, NULL},
    {"predict", predict, METH_VARARGS, NULL},
    {"list_outcomes", list_outcomes, METH_O, NULL},
    {"deliver_prediction", deliver_prediction, METH_VARARGS, NULL},
    {0}};
