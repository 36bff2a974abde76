/* Positions that are named, read from files, found at random, or drawn near a mode. */
#include "base/path.h"
#include "compiler/lower/parts.h"
#include "compiler/model/compiled.h"
#include "interfaces/api/stan_files.h"
#include "runtime/chain/derivatives.h"
#include "runtime/chain/metric_matrix.h"
#include "runtime/data/data_frame_pack.h"
#include "runtime/ensemble/start.h"

#include <string.h>

typedef struct {
    mc_model *model;
    const char *path;
    bool is_unconstrained;
    const mc_start *start;
    const double *mode;
    uint64_t seed;
    size_t count;
    const void *result;
} point_call;

static const void *run(void (*work)(void *), point_call *call, mc_failure **error) {
    return call_run_interruptibly(&call->model->session, work, call, error) ? call->result : NULL;
}

static void name_positions(void *argument) {
    point_call *call = argument;
    job *job = call->model->session.job;
    model_continuous_workspace(call->model);
    named_elements elements = lower_name_elements(call->model->compiled->plain, true);
    name_list names = {0};
    for (size_t i = 0; i < elements.count; i++)
        LIST_PUSH(job, names, elements.items[i].name);
    LIST_PUSH(job, names, NULL);
    call->result = (const void *)names.items;
}

const char *const *mc_model_position_names(mc_model *model, mc_failure **error) {
    return (const char *const *)run(name_positions, &(point_call){.model = model}, error);
}

/* An output row has the first index varying fastest, and data in memory the last. In both, the two
 * parts of a complex number are next to each other. */
static mc_data_array as_array(job *job, const model_variable *variable, const double *output) {
    const shape *shape = &variable->shape;
    size_t count = shape_size(shape), parts = variable->is_complex ? complex_parts.count : 1;
    size_t *extents = JOB_ARRAY(job, size_t, SHAPE_MAX_RANK);
    for (int d = 0; d < shape->rank; d++)
        extents[d] = shape->extents[(d + variable->is_complex) % shape->rank];
    double *values = JOB_ARRAY(job, double, count + 1);
    for (size_t from = 0; from < count; from++) {
        size_t to = 0, rest = from / parts;
        for (int d = variable->is_complex; d < shape->rank; rest /= shape->extents[d++])
            to = to * shape->extents[d] + rest % shape->extents[d];
        values[to * parts + from % parts] = output[variable->offset + from];
    }
    char *name = job_format(job, "%s", variable->name);
    for (char *colon = name; (colon = strchr(colon, ':'));)
        *colon = '.';
    return (mc_data_array){
        .name = name, .rank = (size_t)shape->rank, .shape = extents, .values = values};
}

static void unconstrain_row(job *job, mc_model *handle, const char *name, const double *output,
                            double *position) {
    const model *model = handle->model;
    LIST(mc_data_array) arrays = {0};
    for (size_t v = 0; v < model->variable_count; v++)
        if (model->variables[v].role == ROLE_PARAMETER)
            LIST_PUSH(job, arrays, as_array(job, &model->variables[v], output));
    const source *frame = data_frame_pack(job, &(mc_data){name, arrays.items, arrays.count, false});
    data_options options = {.frames = JOB_KEEP(job, frame), .frame_count = 1};
    compiled_unconstrain(job, handle->compiled, data_open(job, &options), true, position, NULL);
}

static const double *read_rows(job *job, point_call *call) {
    const model *model = call->model->model;
    parameter_rows rows = stan_files_read(job, model, call->path);
    call->count = rows.file->length;
    double *output = JOB_ARRAY(job, double, model->output_count + 1);
    double *positions = JOB_ARRAY(job, double, call->count * model->dimension + 1);
    for (size_t i = 0; i < call->count && model->dimension; i++) {
        stan_files_take_row(&rows, i, output);
        unconstrain_row(job, call->model, path_name(call->path), output,
                        positions + i * model->dimension);
    }
    return positions;
}

typedef struct {
    job *job;
    const char *path;
    data_value value;
} array_trial;

static void try_rows(void *argument) {
    array_trial *trial = argument;
    trial->value = model_read_array(trial->job, trial->path, "params_r", 2);
}

static const double *read_unconstrained(job *job, point_call *call) {
    array_trial trial = {.job = job, .path = call->path};
    if (!job_run(job, try_rows, &trial))
        trial.value = model_read_array(job, call->path, "params_r", 1);
    const shape *shape = &trial.value.shape;
    size_t given = shape->extents[shape->rank - 1], dimension = call->model->model->dimension;
    if (given != dimension)
        job_fail(job, "%s: error: params_r gives %zu values for a point, but the model has %zu",
                 call->path, given, dimension);
    call->count = shape->rank == 2 ? shape->extents[0] : 1;
    return dimension ? trial.value.reals : JOB_NEW(job, double);
}

static void read_positions(void *argument) {
    point_call *call = argument;
    job *job = call->model->session.job;
    model_continuous_workspace(call->model);
    if (call->is_unconstrained) {
        call->result = read_unconstrained(job, call);
    } else if (path_has_ending(call->path, ".csv")) {
        call->result = read_rows(job, call);
    } else {
        double *position = JOB_ARRAY(job, double, call->model->model->dimension + 1);
        model_read_point(job, call->model, call->path, position);
        call->result = position;
    }
}

const double *mc_model_read_positions(mc_model *model, const char *path, bool is_unconstrained,
                                      size_t *count, mc_failure **error) {
    point_call call = {
        .model = model, .path = path, .is_unconstrained = is_unconstrained, .count = 1};
    const double *positions = run(read_positions, &call, error);
    *count = call.count;
    return positions;
}

static chain *new_chain(const point_call *call) {
    model_continuous_workspace(call->model);
    chain *made = chain_new(call->model->session.job, call->model->model, call->seed, 0, 1);
    made->stop = call->model->session.stop;
    return made;
}

static void find_start(void *argument) {
    point_call *call = argument;
    job *job = call->model->session.job;
    chain *chain = new_chain(call);
    given_start given = {.radius = call->start->radius};
    if (call->start->init_path)
        given.initial = model_read_start(job, call->model, call->start->init_path, NULL);
    random_stream random = random_seeded(call->seed, 0, RANDOM_START);
    if (!start_find_given(chain, &random, given, NULL))
        job_fail(job, "%s\nNo starting point has a finite density and gradient.",
                 chain->model->explain(chain->work));
    call->result = chain->here->position;
}

const double *mc_model_find_start(mc_model *model, const mc_start *start, uint64_t seed,
                                  mc_failure **error) {
    return run(find_start, &(point_call){.model = model, .start = start, .seed = seed}, error);
}

static void draw_near(void *argument) {
    point_call *call = argument;
    job *job = call->model->session.job;
    chain *chain = new_chain(call);
    size_t dimension = chain->model->dimension, stride = chain->stride;
    if (dimension == 0)
        job_fail(job, "error: the model has no parameter to draw");
    memcpy(chain->here->position, call->mode, dimension * sizeof *call->mode);
    if (!chain_evaluate(chain, chain->here))
        job_fail(job, "%s", chain->model->explain(chain->work));
    double *precision = vectors_new(job, dimension, stride);
    if (!derivative_hessian(chain, -1, precision, stride))
        job_fail(job, "error: the density has no curvature at the mode that was given");
    double *hessian = JOB_ARRAY(job, double, dimension *dimension);
    bool is_curved = true;
    for (size_t i = 0; i < dimension; i++) {
        is_curved &= precision[i * stride + i] > 0;
        for (size_t j = 0; j < dimension; j++)
            hessian[i * dimension + j] = 0 - precision[i * stride + j];
    }
    const metric *spread = is_curved ? metric_of_precision(job, precision, dimension) : NULL;
    if (!spread)
        job_fail(job, "error: the density does not curve down in every direction from the mode "
                      "that was given, so no normal fits it there");
    double *positions = JOB_BLOCK(job, double, call->count *dimension + 1);
    double *log_q = JOB_BLOCK(job, double, call->count + 1);
    double *whitened = vectors_new(job, 2, stride), *move = whitened + stride;
    for (size_t k = 0; k < call->count; k++) {
        random_fill_normal(&chain->random, whitened, dimension);
        metric_colour(spread, whitened, move);
        log_q[k] = -0.5 * vector_dot(whitened, whitened, stride);
        for (size_t i = 0; i < dimension; i++)
            positions[k * dimension + i] = call->mode[i] + move[i];
    }
    call->result = JOB_KEEP(job, (mc_normal_draws){hessian, positions, log_q});
}

const mc_normal_draws *mc_model_draw_near(mc_model *model, const double *mode, size_t count,
                                          uint64_t seed, mc_failure **error) {
    return run(draw_near, &(point_call){.model = model, .mode = mode, .count = count, .seed = seed},
               error);
}
