#include "runtime/marginal/latent_view.h"

static run_status log_density(workspace *work, const double *whitened, double *lp,
                              double *gradient) {
    latent_view *view = (void *)work;
    laplace_colour(view->space, view->fit, whitened, view->seen.position);
    view->seen_from = whitened;
    if (!laplace_evaluate(view->space, view->fit, &view->seen))
        return RUN_REJECT;
    *lp = view->seen.lp;
    if (gradient)
        laplace_pull_back(view->space, view->fit, view->seen.gradient, gradient);
    return RUN_OK;
}

latent_view *latent_view_new(job *job, chain *base, const laplace_space *space, size_t latent_count,
                             int max_depth) {
    latent_view *made = (latent_view *)vectors_new(job, 1, sizeof *made / sizeof(double) + 1);
    double *vectors = vectors_new(job, 2, base->stride);
    *made = (latent_view){.model = {.dimension = latent_count, .log_density = log_density},
                          .base = base,
                          .space = space,
                          .seen = {.position = vectors, .gradient = vectors + base->stride},
                          .identity = metric_new(job, latent_count, 0)};
    made->chain = chain_new(job, &made->model, 0, 0, max_depth);
    made->chain->stop = base->stop;
    made->chain->kernel =
        (kernel){.metric = &made->identity, .rotates = true, .max_depth = max_depth};
    return made;
}
