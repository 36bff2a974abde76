/* mcmcc._native: the C API for Python, function for function. Handles are capsules. */
#pragma once

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "interfaces/api/option_table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* arguments.c. What is converted points into objects that are added to the list `kept`. */

typedef enum {
    FIELD_FLAG = OPTION_SWITCH,
    FIELD_TEXT = OPTION_TEXT,
    FIELD_TEXTS = OPTION_TEXTS,
    FIELD_INT = OPTION_INT,
    FIELD_LONG = OPTION_LONG,
    FIELD_UNSIGNED = OPTION_UNSIGNED,
    FIELD_REAL = OPTION_REAL,
    FIELD_BUFFER,
    FIELD_CAPSULE,
    FIELD_DATA,
    FIELD_ARRAYS,
    FIELD_FILLED_ARRAYS,
    FIELD_DIMENSIONS,
    FIELD_OPTIONS /* A dict of keywords, for the part of option_values that has the field's name. */
} field_kind;

typedef struct {
    const char *name;
    size_t offset;
    field_kind kind;
} struct_field;

#define FIELD(type, member, kind)                                                                  \
    { #member, offsetof(type, member), FIELD_##kind }

/* Sets a structure's members from a dict. None leaves one as it is. The fields end with no name.
 * Returns false with an exception set. */
bool arguments_fill(PyObject *kept, PyObject *values, const struct_field *fields, void *structure);

/* calls.c */

/* A model and its fits share one, as does the C API's listener. */
typedef struct channel channel;

/* Takes the hook, which is called with each warning, and with None or a tuple for progress, and a
 * function that makes an error of a message. */
PyObject *calls_new_channel(PyObject *module, PyObject *arguments);
/* Of a channel's capsule or a handle's. */
channel *calls_channel_of(PyObject *capsule);
mc_listener calls_listener(channel *channel);
void calls_note_progress(void *context, const mc_progress *chains, size_t count);

typedef void call_body(void *argument, mc_failure **error);

/* Runs the body on another thread, while this one passes on warnings and watches for Ctrl-C.
 * Returns false with an exception set; the body may have succeeded even so. */
bool calls_run(channel *channel, call_body *body, void *argument);
/* After a call made directly: passes on its warnings, and raises and frees its error, if any. */
bool calls_finish(channel *channel, mc_failure *error);

/* Text from the C API, or None. */
PyObject *calls_string(const char *text);

/* handles.c */

typedef enum { HANDLE_CHANNEL, HANDLE_MODEL, HANDLE_FIT, HANDLE_PREDICTION } handle_kind;

typedef struct {
    handle_kind kind;
    PyObject *capsule;
    void *pointer;
    channel *channel;
} handle;

/* A converter for PyArg_ParseTuple, which fills in a handle whose kind is set. */
int handles_find(PyObject *capsule, void *wanted);
/* The capsule keeps its parent alive. If that fails, or the call did, the pointer is freed. */
PyObject *handles_wrap(const handle *parent, handle_kind kind, void *pointer, bool is_done);
/* The tuple (text, JSON, is trusted), or NULL if the call failed. Frees the result. */
PyObject *handles_unwrap_result(mc_result *result, bool is_done);
/* Takes over the item, which may be NULL. On failure, the list becomes NULL. */
void handles_append(PyObject **list, PyObject *item);
/* A list of texts, or None for no labels. */
PyObject *handles_labels(const char *const *labels, size_t count);

/* The module's functions. */

extern const PyMethodDef threaded_functions[], queries_functions[];
