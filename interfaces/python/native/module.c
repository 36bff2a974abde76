#include "interfaces/python/native/native.h"

#define CONSTANT(name)                                                                             \
    { #name, MC_##name }

static const struct {
    const char *name;
    long value;
} constants[] = {CONSTANT(DATA_REAL),        CONSTANT(DATA_INTEGER),   CONSTANT(DATA_BOOLEAN),
                 CONSTANT(DATA_DATE),        CONSTANT(DATA_LABEL),     CONSTANT(VALUE_REAL),
                 CONSTANT(VALUE_INTEGER),    CONSTANT(VALUE_BOOLEAN),  CONSTANT(USE_FIT),
                 CONSTANT(USE_MODE),         CONSTANT(USE_LIKELIHOOD), CONSTANT(USE_SIMULATE),
                 CONSTANT(SHOW_JSON),        CONSTANT(SHOW_ALL_ROWS),  CONSTANT(SHOW_MIXING),
                 CONSTANT(SHOW_DRAWS),       CONSTANT(SHOW_BOTH),      CONSTANT(SHOW_UPDATES),
                 CONSTANT(READ_AS_DECLARED), CONSTANT(READ_AS_LABELS), CONSTANT(READ_AS_TABLE)};

static PyObject *random_seed(PyObject *module, PyObject *nothing) {
    (void)module, (void)nothing;
    return PyLong_FromUnsignedLongLong(mc_random_seed());
}

/* The rows that Python has keywords for, as the tuples of mcmcc._options.Row. */
static PyObject *list_options(PyObject *module, PyObject *nothing) {
    (void)module, (void)nothing;
    static const char *const kinds[] = {
        [OPTION_SWITCH] = "bool", [OPTION_TEXT] = "str", [OPTION_TEXTS] = "list[str]",
        [OPTION_INT] = "int",     [OPTION_LONG] = "int", [OPTION_UNSIGNED] = "int",
        [OPTION_REAL] = "float"};
    char keyword[OPTION_KEYWORD_SIZE];
    PyObject *list = PyList_New(0);
    for (const option *row = option_table; list && row->name; row++)
        if (!row->is_command_only)
            handles_append(&list, Py_BuildValue("sssszzz", row->name, option_keyword(row, keyword),
                                                row->part, kinds[row->type], row->placeholder,
                                                row->commands, row->choices));
    return list;
}

static const PyMethodDef own_functions[] = {{"new_channel", calls_new_channel, METH_VARARGS, NULL},
                                            {"random_seed", random_seed, METH_NOARGS, NULL},
                                            {"list_options", list_options, METH_NOARGS, NULL},
                                            {0}};

/* Python finds it by this name, and writes to its definition. */
PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "mcmcc._native"};
    const PyMethodDef *tables[] = {own_functions, threaded_functions, queries_functions, NULL};
    PyObject *module = PyModule_Create(&definition);
    bool is_made = module && PyModule_AddStringConstant(module, "VERSION", mc_version()) == 0;
    for (const PyMethodDef **table = tables; is_made && *table; table++)
        is_made = PyModule_AddFunctions(module, (PyMethodDef *)*table) == 0;
    for (size_t i = 0; is_made && i < sizeof constants / sizeof *constants; i++)
        is_made = PyModule_AddIntConstant(module, constants[i].name, constants[i].value) == 0;
    if (!is_made)
        Py_CLEAR(module);
    return module;
}
