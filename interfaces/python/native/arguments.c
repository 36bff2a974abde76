#include "interfaces/python/native/native.h"

_Static_assert(sizeof(size_t) == sizeof(uint64_t), "sizes and seeds are converted alike");

static const struct_field data_fields[] = {FIELD(mc_data, name, TEXT),
                                           FIELD(mc_data, arrays, ARRAYS),
                                           FIELD(mc_data, array_count, UNSIGNED),
                                           FIELD(mc_data, is_table, FLAG),
                                           {0}};

static const struct_field array_fields[] = {FIELD(mc_data_array, name, TEXT),
                                            FIELD(mc_data_array, type, INT),
                                            FIELD(mc_data_array, rank, UNSIGNED),
                                            FIELD(mc_data_array, shape, BUFFER),
                                            FIELD(mc_data_array, values, BUFFER),
                                            FIELD(mc_data_array, missing, BUFFER),
                                            FIELD(mc_data_array, labels, TEXTS),
                                            FIELD(mc_data_array, label_count, UNSIGNED),
                                            FIELD(mc_data_array, labels_are_ordered, FLAG),
                                            {0}};

static const struct_field filled_fields[] = {FIELD(mc_filled_array, array.group, TEXT),
                                             FIELD(mc_filled_array, array.name, TEXT),
                                             FIELD(mc_filled_array, array.rank, UNSIGNED),
                                             FIELD(mc_filled_array, array.dimensions, DIMENSIONS),
                                             FIELD(mc_filled_array, values, BUFFER),
                                             FIELD(mc_filled_array, verdict_record, TEXT),
                                             {0}};

static const struct_field dimension_fields[] = {FIELD(mc_dimension, name, TEXT),
                                                FIELD(mc_dimension, size, UNSIGNED),
                                                FIELD(mc_dimension, labels, TEXTS),
                                                {0}};

/* Takes over a new reference, which may be NULL. */
static PyObject *keep(PyObject *kept, PyObject *object) {
    bool is_kept = object && PyList_Append(kept, object) == 0;
    Py_XDECREF(object);
    return is_kept ? object : NULL;
}

static bool convert_text(PyObject *kept, PyObject *value, const char **text) {
    PyObject *bytes = NULL;
    if (!PyUnicode_FSConverter(value, &bytes) || !keep(kept, bytes))
        return false;
    *text = PyBytes_AsString(bytes);
    return true;
}

/* The view that is kept holds the memory in place. */
static bool convert_buffer(PyObject *kept, PyObject *value, const void **bytes) {
    PyObject *view = keep(kept, PyMemoryView_FromObject(value));
    Py_buffer buffer;
    if (!view || PyObject_GetBuffer(view, &buffer, PyBUF_SIMPLE) != 0)
        return false;
    *bytes = buffer.buf;
    PyBuffer_Release(&buffer);
    return true;
}

/* With no fields, the items are texts. A zeroed item follows the last. */
static bool convert_list(PyObject *kept, PyObject *list, const struct_field *fields, size_t size,
                         const void **items) {
    Py_ssize_t count = PyList_Size(list), length = (count + 1) * (Py_ssize_t)size;
    PyObject *room = count < 0 ? NULL : keep(kept, PyByteArray_FromStringAndSize(NULL, length));
    if (!room)
        return false;
    char *item = memset(PyByteArray_AsString(room), 0, (size_t)length);
    *items = item;
    for (Py_ssize_t i = 0; i < count; i++, item += size)
        if (fields ? !arguments_fill(kept, PyList_GetItem(list, i), fields, item)
                   : !convert_text(kept, PyList_GetItem(list, i), (const char **)item))
            return false;
    return true;
}

static void convert_number(PyObject *kept, PyObject *value, field_kind kind, void *member) {
    if (kind == FIELD_FLAG) {
        *(bool *)member = PyObject_IsTrue(value);
    } else if (kind == FIELD_REAL) {
        *(double *)member = PyFloat_AsDouble(value);
    } else if (kind == FIELD_LONG) {
        *(long *)member = PyLong_AsLong(value);
    } else if (kind == FIELD_INT) {
        PyArg_Parse(value, "i", member);
    } else {
        PyObject *whole = keep(kept, PyNumber_Index(value));
        *(uint64_t *)member = whole ? PyLong_AsUnsignedLongLong(whole) : 0;
    }
}

static bool convert(PyObject *kept, PyObject *value, field_kind kind, void *member) {
    switch (kind) {
    case FIELD_TEXT: return convert_text(kept, value, member);
    case FIELD_TEXTS: return convert_list(kept, value, NULL, sizeof(char *), member);
    case FIELD_BUFFER: return convert_buffer(kept, value, member);
    case FIELD_CAPSULE: return (*(void **)member = PyCapsule_GetPointer(value, NULL)) != NULL;
    case FIELD_DATA: return convert_list(kept, value, data_fields, sizeof(mc_data), member);
    case FIELD_ARRAYS:
        return convert_list(kept, value, array_fields, sizeof(mc_data_array), member);
    case FIELD_FILLED_ARRAYS:
        return convert_list(kept, value, filled_fields, sizeof(mc_filled_array), member);
    case FIELD_DIMENSIONS:
        return convert_list(kept, value, dimension_fields, sizeof(mc_dimension), member);
    default: convert_number(kept, value, kind, member); return !PyErr_Occurred();
    }
}

static void name_the_option(PyObject *name) {
    PyObject *type, *cause, *trace;
    PyErr_Fetch(&type, &cause, &trace);
    PyErr_Format(type == PyExc_TypeError || type == PyExc_MemoryError ? type : PyExc_ValueError,
                 "%U: %S", name, cause ? cause : type);
    Py_XDECREF(type);
    Py_XDECREF(cause);
    Py_XDECREF(trace);
}

/* These two give a field with no name if there is none. */
static struct_field find_field(const struct_field *fields, PyObject *name) {
    while (fields->name && PyUnicode_CompareWithASCIIString(name, fields->name) != 0)
        fields++;
    return *fields;
}

static struct_field find_option(const char *part, PyObject *name) {
    char keyword[OPTION_KEYWORD_SIZE];
    const option *row = option_table;
    while (row->name && (strcmp(row->part, part) != 0 ||
                         PyUnicode_CompareWithASCIIString(name, option_keyword(row, keyword)) != 0))
        row++;
    return (struct_field){row->name, row->offset, (field_kind)row->type};
}

/* The names are those of the fields or, with none, the keywords of the part. */
static bool fill(PyObject *kept, PyObject *values, const struct_field *fields, const char *part,
                 char *structure) {
    PyObject *name, *value;
    for (Py_ssize_t place = 0; PyDict_Next(values, &place, &name, &value);) {
        struct_field match = fields ? find_field(fields, name) : find_option(part, name);
        if (!match.name) {
            PyErr_Format(PyExc_TypeError, "%R is not an option", name);
            return false;
        }
        if (match.kind == FIELD_OPTIONS) {
            if (!fill(kept, value, NULL, match.name, structure + match.offset))
                return false;
        } else if (value != Py_None &&
                   !convert(kept, value, match.kind, structure + match.offset)) {
            name_the_option(name);
            return false;
        }
    }
    return true;
}

bool arguments_fill(PyObject *kept, PyObject *values, const struct_field *fields, void *structure) {
    return fill(kept, values, fields, NULL, structure);
}
