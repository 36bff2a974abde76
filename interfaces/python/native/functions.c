/* The module's functions that run on another thread. Each takes a list of handles, of which the
 * first gives the channel, and a dict of the members of a request. */
#include "interfaces/python/native/native.h"

typedef struct {
    handle owner;
    mc_fit **fits;
    size_t count, outcome;
    unsigned flags, *readings;
    const char *const *paths, *const *names, *path, *text;
    bool force, with_outcomes, has_data;
    uint64_t seed;
    double interval, *values, *mean, *lower, *upper;
    const mc_array *array;
    const mc_filled_array *arrays;
    mc_data_options data;
    mc_model_options model;
    mc_fit_options fit;
    mc_calibrate_options calibrate;
    mc_resume_options resume;
    mc_predict_options predict;
    mc_loo_options loo;
    mc_export_options export;
    mc_report_options report;
    mc_draft_options draft;
    mc_listener listener;
    mc_output output;
    void *made;
} request;

#define MEMBER(member, kind) FIELD(request, member, kind)
static const struct_field fields[] = {MEMBER(count, UNSIGNED),
                                      MEMBER(outcome, UNSIGNED),
                                      MEMBER(flags, INT),
                                      MEMBER(readings, BUFFER),
                                      MEMBER(paths, TEXTS),
                                      MEMBER(names, TEXTS),
                                      MEMBER(path, TEXT),
                                      MEMBER(force, FLAG),
                                      MEMBER(with_outcomes, FLAG),
                                      MEMBER(has_data, FLAG),
                                      MEMBER(seed, UNSIGNED),
                                      MEMBER(interval, REAL),
                                      MEMBER(values, BUFFER),
                                      MEMBER(mean, BUFFER),
                                      MEMBER(lower, BUFFER),
                                      MEMBER(upper, BUFFER),
                                      MEMBER(array, CAPSULE),
                                      MEMBER(arrays, FILLED_ARRAYS),
                                      MEMBER(data, OPTIONS),
                                      MEMBER(data.paths, TEXTS),
                                      MEMBER(data.in_memory, DATA),
                                      MEMBER(data.in_memory_count, UNSIGNED),
                                      MEMBER(model, OPTIONS),
                                      MEMBER(model.text, TEXT),
                                      MEMBER(model.use, INT),
                                      MEMBER(fit, OPTIONS),
                                      MEMBER(calibrate, OPTIONS),
                                      MEMBER(fit.save, FLAG),
                                      MEMBER(resume, OPTIONS),
                                      MEMBER(predict, OPTIONS),
                                      MEMBER(export, OPTIONS),
                                      MEMBER(report, OPTIONS),
                                      MEMBER(draft, OPTIONS),
                                      MEMBER(draft.formula, TEXT),
                                      MEMBER(text, TEXT),
                                      MEMBER(loo, OPTIONS),
                                      {0}};

/* Gives each of the C API's options the members that they share. */
static void share_members(request *r) {
    r->listener = r->model.listener = r->draft.listener = r->resume.listener =
        calls_listener(r->owner.channel);
    r->fit.progress = r->resume.progress = r->loo.progress = calls_note_progress;
    r->fit.progress_context = r->resume.progress_context = r->loo.progress_context =
        r->owner.channel;
    r->model.path = r->resume.path = r->path;
    r->model.data = r->draft.data = r->data;
    r->model.data.threads = r->fit.threads;
    r->predict.data = r->loo.data = r->has_data ? &r->data : NULL;
    r->output = r->export.output = (mc_output){r->path, .force = r->force, .inputs = r->paths};
    r->report.output = &r->output;
    r->calibrate.report = r->path ? &r->output : NULL;
}

/* A third argument is a list that keeps the converted values, for a result that points into them.
 */
static bool run(request *r, PyObject *arguments, call_body *body) {
    PyObject *capsules, *options, *kept = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O|O!", &PyList_Type, &capsules, &options, &PyList_Type,
                          &kept))
        return false;
    r->count = (size_t)PyList_Size(capsules);
    r->fits = PyMem_Calloc(r->count, sizeof(mc_fit *));
    kept = !r->fits ? PyErr_NoMemory() : kept ? Py_NewRef(kept) : PyList_New(0);
    bool is_done = kept != NULL;
    for (size_t i = r->count; is_done && i-- > 0;) {
        is_done = handles_find(PyList_GetItem(capsules, (Py_ssize_t)i), &r->owner);
        r->fits[i] = r->owner.pointer;
    }
    is_done = is_done && arguments_fill(kept, options, fields, r);
    if (is_done)
        share_members(r);
    is_done = is_done && calls_run(r->owner.channel, body, r);
    Py_XDECREF(kept);
    PyMem_Free((void *)r->fits);
    return is_done;
}

static PyObject *describe_array(const mc_array *array) {
    PyObject *dimensions = PyList_New(0);
    for (size_t d = 0; dimensions && d < array->rank; d++) {
        const mc_dimension *each = &array->dimensions[d];
        handles_append(&dimensions, Py_BuildValue("NnN", calls_string(each->name), each->size,
                                                  handles_labels(each->labels, each->size)));
    }
    return dimensions ? Py_BuildValue("sNiNN", array->group, calls_string(array->name), array->type,
                                      dimensions, PyCapsule_New((void *)array, NULL, NULL))
                      : NULL;
}

static PyObject *describe_arrays(const mc_array *arrays, size_t count) {
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++)
        handles_append(&list, describe_array(&arrays[i]));
    return list;
}

static const mc_input *find_inputs(mc_prediction *prediction, size_t *count, mc_failure **error) {
    const mc_input *inputs = NULL;
    mc_prediction_inputs(prediction, &inputs, count, error);
    return inputs;
}

static PyObject *describe_inputs(const mc_prediction *prediction, const mc_input *inputs,
                                 size_t count) {
    const mc_outcome *first = mc_prediction_outcomes(prediction, &(size_t){0});
    size_t rows = first->rank ? first->shape[0] : 1;
    PyObject *list = PyList_New(0);
    for (const mc_input *each = inputs; list && each < inputs + count; each++) {
        PyObject *cells = each->labels
                              ? handles_labels(each->labels, rows)
                              : PyBytes_FromStringAndSize((const char *)each->values,
                                                          (Py_ssize_t)(rows * sizeof(double)));
        handles_append(&list, Py_BuildValue("NNN", calls_string(each->name), cells,
                                            PyBool_FromLong(each->is_replaced)));
    }
    return list;
}

#define GIVES_HANDLE(kind) handles_wrap(&r.owner, HANDLE_##kind, r.made, is_done)
#define GIVES_RESULT handles_unwrap_result(r.made, is_done)
#define GIVES_TEXT is_done ? calls_string(r.made) : NULL
#define GIVES_ARRAYS is_done ? describe_arrays(r.made, r.count) : NULL
#define GIVES_INPUTS is_done ? describe_inputs(r.owner.pointer, r.made, r.count) : NULL
#define GIVES_NOTHING is_done ? Py_NewRef(Py_None) : NULL
#define OWNER r->owner.pointer
#define UNUSED(call) ((void)(call), NULL)

/* Each row has a name, the kind of its handles, what it gives, and its call of the C API. */
#define FUNCTIONS(F)                                                                               \
    F(open_model, CHANNEL, HANDLE(MODEL), mc_model_open(&r->model, error))                         \
    F(model_readings, CHANNEL, NOTHING,                                                            \
      UNUSED(mc_model_find_readings(&r->model, r->names, r->readings, error)))                     \
    F(draft, CHANNEL, RESULT, mc_draft(&r->draft, r->flags, error))                                \
    F(save_text, CHANNEL, NOTHING, UNUSED(mc_output_save(&r->output, r->text, error)))             \
    F(open_fit, CHANNEL, HANDLE(FIT), mc_fit_open(r->paths, r->interval, r->listener, error))      \
    F(open_arrays, CHANNEL, HANDLE(FIT),                                                           \
      mc_fit_open_arrays(r->arrays, r->count, 0, r->listener, error))                              \
    F(resume, CHANNEL, HANDLE(FIT), mc_fit_resume(&r->resume, error))                              \
    F(open_groups, CHANNEL, RESULT, mc_groups_open(r->path, r->flags, r->listener, error))         \
    F(resume_groups, CHANNEL, RESULT, mc_groups_resume(&r->resume, r->flags, error))               \
    F(describe, MODEL, TEXT, mc_model_describe(OWNER, r->flags, error))                            \
    F(run_fit, MODEL, HANDLE(FIT), mc_fit_run(OWNER, &r->fit, error))                              \
    F(simulate, MODEL, HANDLE(FIT), mc_model_simulate(OWNER, &r->fit, error))                      \
    F(calibrate, MODEL, RESULT,                                                                    \
      mc_model_calibrate(OWNER, &r->fit, &r->calibrate, r->flags, error))                          \
    F(adopt, MODEL, HANDLE(FIT), mc_fit_adopt(OWNER, r->values, &r->fit, error))                   \
    F(optimize, MODEL, RESULT, mc_model_optimize(OWNER, r->fit.init_path, r->flags, error))        \
    F(fit_groups, MODEL, RESULT, mc_model_fit_groups(OWNER, &r->fit, r->flags, error))             \
    F(save, FIT, TEXT, mc_fit_save(OWNER, r->path, r->force, error))                               \
    F(save_copy, FIT, TEXT, mc_fit_save_copy(OWNER, r->path, error))                               \
    F(summary, FIT, TEXT, mc_fit_summary_of(OWNER, r->report.keep, r->flags, error))               \
    F(summary_html, FIT, TEXT, mc_fit_summary_html(OWNER, error))                                  \
    F(verdict_record, FIT, TEXT, mc_fit_verdict_record(OWNER, error))                              \
    F(report, FIT, RESULT, mc_fit_report(OWNER, &r->report, r->flags, error))                      \
    F(loo, FIT, RESULT,                                                                            \
      mc_fit_cross_validate(r->fits, r->names, r->count, &r->loo, r->flags, error))                \
    F(compare, FIT, RESULT, mc_fit_compare(r->fits[0], r->fits[1], r->flags, error))               \
    F(export_fit, FIT, RESULT, mc_fit_export(OWNER, &r->export, r->flags, error))                  \
    F(list_arrays, FIT, ARRAYS, mc_fit_arrays(OWNER, r->with_outcomes, &r->count, error))          \
    F(copy_array, FIT, NOTHING,                                                                    \
      UNUSED(mc_fit_copy_array(OWNER, r->array, r->seed, r->values, error)))                       \
    F(fit_readings, FIT, NOTHING,                                                                  \
      UNUSED(mc_fit_find_readings(OWNER, r->names, r->readings, error)))                           \
    F(predict, FIT, HANDLE(PREDICTION), mc_fit_predict(OWNER, &r->predict, error))                 \
    F(predicted_draws, PREDICTION, NOTHING,                                                        \
      UNUSED(mc_prediction_copy_draws(OWNER, r->outcome, r->values, error)))                       \
    F(predicted_summary, PREDICTION, NOTHING,                                                      \
      UNUSED(mc_prediction_copy_summary(OWNER, r->outcome, r->mean, r->lower, r->upper, error)))   \
    F(predicted_inputs, PREDICTION, INPUTS, find_inputs(OWNER, &r->count, error))                  \
    F(report_prediction, PREDICTION, NOTHING,                                                      \
      UNUSED(mc_prediction_report(OWNER, &r->output, error)))                                      \
    F(save_prediction, PREDICTION, NOTHING,                                                        \
      UNUSED(mc_prediction_save(OWNER, r->flags, &r->output, error)))

#define DEFINE(name, owner_kind, gives, expression)                                                \
    static void name##_body(void *argument, mc_failure **error) {                                  \
        request *r = argument;                                                                     \
        r->made = (void *)(expression);                                                            \
    }                                                                                              \
    static PyObject *name(PyObject *module, PyObject *arguments) {                                 \
        (void)module;                                                                              \
        request r = {.owner.kind = HANDLE_##owner_kind,                                            \
                     .fit = mc_fit_defaults(),                                                     \
                     .loo = mc_loo_defaults()};                                                    \
        bool is_done = run(&r, arguments, name##_body);                                            \
        return GIVES_##gives;                                                                      \
    }
FUNCTIONS(DEFINE)

#define ENTRY(name, ...) {#name, name, METH_VARARGS, NULL},
const PyMethodDef threaded_functions[] = {FUNCTIONS(ENTRY){0}};
