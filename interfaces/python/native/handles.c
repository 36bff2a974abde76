#include "interfaces/python/native/native.h"

static const char *const NAMES[] = {[HANDLE_MODEL] = "mcmcc.model",
                                    [HANDLE_FIT] = "mcmcc.fit",
                                    [HANDLE_PREDICTION] = "mcmcc.prediction"};

int handles_find(PyObject *capsule, void *wanted) {
    handle *found = wanted;
    found->capsule = capsule;
    found->channel = calls_channel_of(capsule);
    if (found->channel && found->kind != HANDLE_CHANNEL)
        found->pointer = PyCapsule_GetPointer(capsule, NAMES[found->kind]);
    return !PyErr_Occurred();
}

static void free_pointer(const char *name, void *pointer) {
    if (name == NAMES[HANDLE_MODEL])
        mc_model_free(pointer);
    else if (name == NAMES[HANDLE_FIT])
        mc_fit_free(pointer);
    else
        mc_prediction_free(pointer);
}

static void free_handle(PyObject *capsule) {
    const char *name = PyCapsule_GetName(capsule);
    free_pointer(name, PyCapsule_GetPointer(capsule, name));
    Py_DecRef(PyCapsule_GetContext(capsule));
}

PyObject *handles_wrap(const handle *parent, handle_kind kind, void *pointer, bool is_done) {
    PyObject *capsule = is_done ? PyCapsule_New(pointer, NAMES[kind], free_handle) : NULL;
    if (capsule)
        PyCapsule_SetContext(capsule, Py_NewRef(parent->capsule));
    else if (pointer)
        free_pointer(NAMES[kind], pointer);
    return capsule;
}

PyObject *handles_unwrap_result(mc_result *result, bool is_done) {
    PyObject *parts = is_done ? Py_BuildValue("NNN", calls_string(mc_result_text(result)),
                                              calls_string(mc_result_json(result)),
                                              PyBool_FromLong(mc_result_is_trusted(result)))
                              : NULL;
    mc_result_free(result);
    return parts;
}

PyObject *handles_labels(const char *const *labels, size_t count) {
    PyObject *list = labels ? PyList_New((Py_ssize_t)count) : Py_NewRef(Py_None);
    for (size_t i = 0; labels && list && i < count; i++) {
        PyObject *label = calls_string(labels[i]);
        if (!label || PyList_SetItem(list, (Py_ssize_t)i, label) != 0)
            Py_CLEAR(list);
    }
    return list;
}

void handles_append(PyObject **list, PyObject *item) {
    if (!item || PyList_Append(*list, item) != 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}
