/* The leapfrog integrator in whitened coordinates. Each kick and drift is a shear, so a step
 * preserves volume and is reversible, which the Metropolis correction of every kernel relies on. */
#include "runtime/chain/chain.h"

#include "base/platform/platform.h"

#include <math.h>
#include <string.h>

enum { POINT_VECTORS = 6, LARGE_POINT_BYTES = 256 << 10 };

chain *chain_new(job *job, const model *model, uint64_t seed, size_t index, int max_depth) {
    size_t stride = vector_stride(model->dimension);
    /* Each level of a tree holds two ends and a proposal while its second half is built. */
    size_t point_count = 3 * (size_t)max_depth + 1 + 2;
    double *next = vectors_new(job, POINT_VECTORS * point_count + 2 + CENTRING_VECTORS, stride);
    chain *made = JOB_KEEP(job, (chain){.model = model,
                                        .work = model_workspace_in_job(job, model),
                                        .stride = stride,
                                        .random = random_seeded(seed, index, RANDOM_SAMPLER),
                                        .output_random = random_seeded(seed, index, RANDOM_OUTPUT),
                                        .points = JOB_ARRAY(job, point, point_count + 1),
                                        .scratch = {next, next + stride},
                                        .centring_scratch = next + 2 * stride,
                                        .output = vectors_new(job, 1, model->output_count)});

    next += (2 + CENTRING_VECTORS) * stride;
    for (size_t p = 0; p < point_count; p++, next += POINT_VECTORS * stride)
        made->points[p] = (point){.position = next,
                                  .gradient = next + stride,
                                  .offset = next + 2 * stride,
                                  .momentum = next + 3 * stride,
                                  .force = next + 4 * stride,
                                  .coordinates = next + 5 * stride};
    made->here = made->points;
    made->between = made->points + point_count - 2;
    return made;
}

double chain_step_cost(const model *model) {
    return model->gradient_cost + 150 + 6 * (double)model->dimension;
}

void chain_rest(chain *chain) {
    size_t bytes = POINT_VECTORS * chain->stride * sizeof(double);
    if (bytes < LARGE_POINT_BYTES)
        return;
    for (const point *spare = chain->points; spare->position; spare++)
        if (spare != chain->here)
            platform_discard_pages(spare->position, bytes);
}

void chain_set_threads(chain *chain, size_t count) {
    if (chain->model->set_threads)
        chain->model->set_threads(chain->work, count);
}

void chain_transfer_step(archive *archive, double *step) {
    archive_real(archive, step);
    archive_require(archive, isnan(*step) || !signbit(*step));
}

/* The momentum, the other points and the scratch are set afresh in every move. */
void chain_transfer(archive *archive, chain *chain) {
    point *here = chain->here;
    double *vectors[] = {here->position, here->gradient, here->coordinates, here->force};
    for (size_t v = 0; v < COUNT_OF(vectors); v++)
        archive_reals(archive, vectors[v], chain->model->dimension);
    archive_real(archive, &here->lp);
    archive_real(archive, &here->potential);
    archive_stream(archive, &chain->random);
    archive_stream(archive, &chain->output_random);
    ARCHIVE_COUNT(archive, chain->gradient_count, CHAIN_MOST_COUNT);
    chain_transfer_step(archive, &chain->kernel.step);
    if (!archive->is_first_format)
        ARCHIVE_COUNT(archive, chain->unresolved_steps, CHAIN_MOST_COUNT);
    if (chain->sweeper)
        sweeper_transfer(archive, chain->sweeper);
    if (chain->kernel.transfer_context)
        chain->kernel.transfer_context(archive, chain);
}

static inline bool evaluate(chain *chain, point *point, double *gradient) {
    if (chain->has_failed)
        return false;
    chain->gradient_count++;
    run_status status =
        chain->model->log_density(chain->work, point->position, &point->lp, gradient);
    chain->has_failed = status == RUN_FATAL;
    return status == RUN_OK && isfinite(point->lp);
}

bool chain_density(chain *chain, point *point) {
    return evaluate(chain, point, NULL);
}

VECTORISED bool chain_evaluate(chain *chain, point *point) {
    return evaluate(chain, point, point->gradient) &&
           isfinite(vector_dot(point->gradient, point->gradient, chain->stride));
}

bool chain_try(chain *chain, point *point) {
    bool had_failed = chain->has_failed, is_finite = chain_evaluate(chain, point);
    chain->has_failed = had_failed;
    return is_finite;
}

bool chain_try_density(chain *chain, point *point) {
    bool had_failed = chain->has_failed, is_finite = chain_density(chain, point);
    chain->has_failed = had_failed;
    if (!is_finite)
        point->lp = -INFINITY;
    return is_finite;
}

/* The centring's scratch must be that of this point. */
static inline void set_force(chain *chain, point *point) {
    const metric *metric = chain->kernel.metric;
    const double *gradient = point->gradient;
    if (chain->kernel.centring) {
        centring_pull_back(chain->kernel.centring, chain->centring_scratch, gradient,
                           chain->scratch[1]);
        gradient = chain->scratch[1];
    }
    double *scaled = metric->rank ? chain->scratch[0] : point->force;
    for (size_t i = 0; i < chain->stride; i += VECTOR_LANES)
        LANES(scaled, i) = LANES(metric->scales, i) * LANES(gradient, i);
    if (metric->rank)
        metric_stretch(metric, scaled, point->force);
}

void chain_settle(chain *chain) {
    point *here = chain->here;
    here->potential = -here->lp;
    if (chain->kernel.centring)
        here->potential -= centring_invert(chain->kernel.centring, here->position,
                                           here->coordinates, chain->centring_scratch);
    set_force(chain, here);
}

void chain_launch(chain *chain) {
    point *here = chain->here;
    random_fill_normal(&chain->random, here->momentum, chain->model->dimension);
    memset(here->offset, 0, chain->stride * sizeof *here->offset);
    here->energy =
        here->potential + 0.5 * vector_dot(here->momentum, here->momentum, chain->stride);
}

/* Three shears make a rotation: with these in place of step / 2 and step, a standard normal is
 * integrated exactly, whatever its centre. The step stays reversible and keeps volume. */
leapfrog_step chain_leap_of(const kernel *kernel, double step) {
    if (!kernel->rotates)
        return (leapfrog_step){.kick = step / 2, .drift = step, .time = step};
    double sine = sin(step / 2), cosine = cos(step / 2);
    return (leapfrog_step){.kick = sine / cosine, .drift = 2 * sine * cosine, .time = step};
}

VECTORISED void chain_leapfrog(chain *chain, const point *from, point *to, leapfrog_step leap) {
    const metric *metric = chain->kernel.metric;
    const centring *centring = chain->kernel.centring;
    size_t stride = chain->stride;
    double *momentum = to->momentum;
    for (size_t i = 0; i < stride; i += VECTOR_LANES) {
        lanes halfway = LANES(from->momentum, i) + leap.kick * LANES(from->force, i);
        LANES(momentum, i) = halfway;
        LANES(to->offset, i) = LANES(from->offset, i) + leap.drift * halfway;
    }
    const double *velocity = momentum;
    if (metric->rank) {
        metric_stretch(metric, momentum, chain->scratch[0]);
        velocity = chain->scratch[0];
    }
    const double *before = centring ? from->coordinates : from->position;
    double *after = centring ? to->coordinates : to->position;
    for (size_t i = 0; i < stride; i += VECTOR_LANES)
        LANES(after, i) =
            LANES(before, i) + leap.drift * LANES(metric->scales, i) * LANES(velocity, i);

    double log_jacobian =
        centring ? centring_apply(centring, after, to->position, chain->centring_scratch) : 0;
    to->energy = INFINITY;
    if (!isfinite(log_jacobian) || !evaluate(chain, to, to->gradient))
        return;
    set_force(chain, to);

    lanes squares = {0};
    for (size_t i = 0; i < stride; i += VECTOR_LANES) {
        lanes full = LANES(momentum, i) + leap.kick * LANES(to->force, i);
        LANES(momentum, i) = full;
        squares += full * full;
    }
    to->potential = -to->lp - log_jacobian;
    double energy = to->potential + 0.5 * LANES_SUM(squares);
    if (!isnan(energy))
        to->energy = energy;
}

void chain_arrive(chain *chain, point *chosen, double accept, int depth, long leapfrogs,
                  bool is_divergent) {
    chain->here = chosen;
    chain->stats[STAT_LP] = chosen->lp;
    chain->stats[STAT_ACCEPT] = accept;
    chain->stats[STAT_STEP_SIZE] = chain->kernel.step;
    chain->stats[STAT_TREE_DEPTH] = depth;
    chain->stats[STAT_LEAPFROGS] = (double)leapfrogs;
    chain->stats[STAT_DIVERGENT] = is_divergent;
    chain->stats[STAT_ENERGY] = chosen->energy;
}
