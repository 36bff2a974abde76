#include "runtime/tempering/whitened_view.h"

#include "runtime/chain/metric_matrix.h"

void view_place(const whitened_view *view, const double *whitened, double *position) {
    metric_colour(view->metric, whitened, position);
    vector_add_scaled(position, 1, view->origin, view->base->stride);
}

void view_whiten(const whitened_view *view, const double *position, double *whitened) {
    metric_whiten(view->metric, view->origin, position, whitened);
}

double view_reference(const whitened_view *view, const double *whitened) {
    double squares = 0;
    for (size_t i = 0; i < view->model.dimension; i++)
        squares += whitened[i] * whitened[i] / (view->widths[i] * view->widths[i]);
    return -0.5 * squares;
}

static run_status log_density(workspace *work, const double *whitened, double *lp,
                              double *gradient) {
    const whitened_view *view = (void *)work;
    view_place(view, whitened, view->position);
    point seen = {.position = view->position, .gradient = view->gradient};
    if (!chain_try(view->base, &seen))
        return RUN_REJECT;
    *lp = view->power * seen.lp;
    if (view->power < 1)
        *lp += (1 - view->power) * view_reference(view, whitened);
    if (!gradient)
        return RUN_OK;
    for (size_t i = 0; i < view->model.dimension; i++)
        view->gradient[i] *= view->power * view->metric->scales[i];
    metric_stretch(view->metric, view->gradient, gradient);
    for (size_t i = 0; view->power < 1 && i < view->model.dimension; i++)
        gradient[i] -= (1 - view->power) * whitened[i] / (view->widths[i] * view->widths[i]);
    return RUN_OK;
}

whitened_view *view_new(job *job, chain *base, const metric *metric, const double *origin,
                        uint64_t seed, size_t stream) {
    whitened_view *made = JOB_NEW(job, whitened_view);
    double *vectors = vectors_new(job, 2, base->stride);
    *made =
        (whitened_view){.model = {.dimension = base->model->dimension, .log_density = log_density},
                        .base = base,
                        .metric = metric,
                        .origin = origin,
                        .power = 1,
                        .position = vectors,
                        .gradient = vectors + base->stride};
    made->chain = chain_new(job, &made->model, seed, stream, 1);
    made->chain->stop = base->stop;
    return made;
}

void view_transfer_frame(archive *archive, whitened_view *view, size_t dimension) {
    view->metric = metric_transfer(archive, view->metric, dimension);
    archive_require(archive, view->metric != NULL);
    if (archive->is_loading)
        view->origin = vectors_new(archive->job, 1, vector_stride(dimension));
    archive_reals(archive, (double *)view->origin, dimension);
}
