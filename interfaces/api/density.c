#include "interfaces/api/model.h"

#include "base/clock.h"
#include "base/path.h"
#include "base/printable.h"

#include <math.h>
#include <string.h>

#define BATCH_SECONDS 0.005
#define TIMING_SECONDS 0.1

typedef struct {
    mc_model *model;
    const char *path;
    double *position;
} point_reading;

typedef struct {
    mc_model *model;
    const double *position;
    double lp, lp_jacobian, *gradient;
    bool is_timed;
    const char *report;
} timed_evaluation;

workspace *model_workspace(mc_model *model) {
    job *job = model->session.job;
    model_require_compiled(job, model);
    if (model->options.use == MC_USE_GENERATE)
        job_fail(job, "%s: error: the model was opened only to generate quantities",
                 model->options.path);
    if (!model->work)
        model->work = model_workspace_in_job(job, model->model);
    return model->work;
}

static void read_unconstrained(job *job, const model *model, const char *path, json_object *array,
                               double *position) {
    if (model->discrete_count)
        job_fail(job, "%s: error: the model has discrete parameters, so give every value by name",
                 path);
    if (document_length(array) != model->dimension)
        job_fail(job, "%s: error: the point has %s, but the model has %s", path,
                 printable_amount(job, document_length(array), "value"),
                 printable_amount(job, model->dimension, "unconstrained value"));
    for (size_t i = 0; i < model->dimension; i++) {
        position[i] = document_real(json_object_array_get_idx(array, i));
        if (!isfinite(position[i]))
            job_fail(job, "%s: error: value %zu of the point is not a finite number", path, i + 1);
    }
}

static void check_names(job *job, const model *model, const char *path, json_object *object) {
    name_list known = {0};
    for (size_t v = 0; v < model->variable_count; v++) {
        const char *name = model->variables[v].name;
        LIST_PUSH(job, known, job_string(job, name, strcspn(name, ":")));
    }
    json_object_object_foreach(object, name, value) {
        (void)value;
        if (!text_is_among(name, known))
            job_warn(job, "%s: warning: the model has no parameter '%s'%s", path, name,
                     text_suggestion(job, name, known.items, known.count));
    }
}

static data_files *open_file(job *job, const char *path) {
    data_options options = {.paths = JOB_KEEP(job, path), .path_count = 1};
    return data_open(job, JOB_KEEP(job, options));
}

data_value model_read_array(job *job, const char *path, const char *name, int rank) {
    data_files *file = open_file(job, path);
    if (!data_has(file, name))
        job_fail(job, "%s: error: the file has no '%s'", path, name);
    return *data_bind(job, file, &(data_request){.name = name, .rank = rank}, 1);
}

static void read_by_name(job *job, mc_model *model, const char *path, bool requires_all,
                         double *position, int64_t *discrete) {
    compiled_unconstrain(job, model->compiled, open_file(job, path), requires_all, position,
                         discrete);
}

static void read_values(job *job, mc_model *model, const char *path, bool requires_all,
                        double *position, int64_t *discrete) {
    if (path_has_ending(path, ".R") || path_has_ending(path, ".rdump")) {
        read_by_name(job, model, path, requires_all, position, discrete);
        return;
    }
    json_object *point = document_read(job, path);
    if (json_object_is_type(point, json_type_array)) {
        read_unconstrained(job, model->model, path, point, position);
        return;
    }
    if (!json_object_is_type(point, json_type_object))
        job_fail(job,
                 "%s: error: a point is an array of unconstrained values, or an object of values "
                 "by name",
                 path);
    check_names(job, model->model, path, point);
    read_by_name(job, model, path, requires_all, position, discrete);
}

double *model_read_start(job *job, mc_model *model, const char *path, int64_t *discrete) {
    double *position = JOB_ARRAY(job, double, model->model->dimension);
    for (size_t i = 0; i < model->model->dimension; i++)
        position[i] = NAN;
    read_values(job, model, path, false, position, discrete);
    return position;
}

void model_read_point(job *job, mc_model *model, const char *path, double *position) {
    workspace *work = model_workspace(model);
    int64_t *discrete = JOB_ARRAY(job, int64_t, model->model->discrete_count);
    read_values(job, model, path, true, position, discrete);
    compiled_set_discrete(work, discrete);
}

static void read_point(void *argument) {
    const point_reading *call = argument;
    model_read_point(call->model->session.job, call->model, call->path, call->position);
}

bool mc_model_read_point(mc_model *model, const char *path, double *position, mc_failure **error) {
    return call_run_interruptibly(&model->session, read_point,
                                  &(point_reading){model, path, position}, error);
}

static void evaluate(void *argument) {
    timed_evaluation *call = argument;
    workspace *work = model_workspace(call->model);
    if (compiled_log_density(work, call->position, &call->lp, &call->lp_jacobian, call->gradient) !=
        RUN_OK)
        job_fail(call->model->session.job, "%s", call->model->model->explain(work));
}

bool mc_model_log_density(mc_model *model, const double *position, double *lp, double *lp_jacobian,
                          double *gradient, mc_failure **error) {
    timed_evaluation call = {.model = model, .position = position, .gradient = gradient};
    if (!call_run_interruptibly(&model->session, evaluate, &call, error))
        return false;
    *lp = call.lp;
    *lp_jacobian = call.lp_jacobian;
    return true;
}

static double time_batch(const timed_evaluation *call, long count) {
    const model *model = call->model->model;
    double start = clock_seconds(), lp;
    for (long i = 0; i < count; i++)
        model->log_density(call->model->work, call->position, &lp, call->gradient);
    return clock_seconds() - start;
}

/* Calibrating the batch size also warms the caches. The fastest batch had the least
 * interference. */
static double seconds_per_gradient(const timed_evaluation *call) {
    double start = clock_seconds();
    long count = 1;
    while (time_batch(call, count) < BATCH_SECONDS)
        count *= 2;
    double best = time_batch(call, count);
    while (clock_seconds() - start < TIMING_SECONDS)
        best = fmin(best, time_batch(call, count));
    return best / (double)count;
}

/* The explanation is worded as an error, but here it only adds to a result. */
static void warn_not_finite(job *job, const mc_model *model, double lp) {
    const char *cause = model->model->explain(model->work), *word = strstr(cause, "error:");
    if (word)
        cause = job_format(job, "%.*snote:%s", (int)(word - cause), cause, word + strlen("error:"));
    job_warn(job, "warning: the log density is %g at this point, which JSON shows as null\n%s", lp,
             cause);
}

static void report_density(void *argument) {
    timed_evaluation *call = argument;
    mc_model *model = call->model;
    job *job = model->session.job;
    call->gradient = JOB_ARRAY(job, double, mc_model_dimension(model));
    evaluate(call);
    json_object *document = document_new(job);
    document_put_real(job, document, "lp", call->lp);
    document_put_real(job, document, "lp_jacobian", call->lp_jacobian);
    document_put_reals(job, document, "gradient", call->gradient, mc_model_dimension(model));
    if (!isfinite(call->lp_jacobian))
        warn_not_finite(job, model, call->lp_jacobian);
    if (call->is_timed)
        document_put_real(job, document, "ns_per_gradient",
                          round(1e10 * seconds_per_gradient(call)) / 10);
    call->report = document_text(job, document);
}

const char *mc_model_report_density(mc_model *model, const double *position, bool is_timed,
                                    mc_failure **error) {
    timed_evaluation call = {.model = model, .position = position, .is_timed = is_timed};
    return call_run_interruptibly(&model->session, report_density, &call, error) ? call.report
                                                                                 : NULL;
}
