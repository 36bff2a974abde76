/* The module's functions that are quick enough to run on the caller's thread. */
#include "interfaces/python/native/native.h"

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

const PyMethodDef queries_functions[] = {
    {"dimension", dimension, METH_O, NULL},
    {"log_density_gradient", log_density_gradient, METH_VARARGS, NULL},
    {"is_trusted", is_trusted, METH_O, NULL},
    {"count_draws", count_draws, METH_O, NULL},
    {"list_outcomes", list_outcomes, METH_O, NULL},
    {0}};
