/* Stan's users save a run's step and metric, and start later runs of plain NUTS from them. Those of
 * our own kernels would not serve: they belong to other coordinates and another integrator. So the
 * metric that is reported is the covariance of the positions that were drawn, and the step is tuned
 * for it after the last draw. */
#include "runtime/ensemble/setup.h"

#include "runtime/chain/metric_matrix.h"
#include "runtime/chain/transitions.h"

#include <math.h>
#include <string.h>

/* The energy error of a few leapfrog steps is already near that of a long trajectory. */
enum { REPORT_ITERATIONS = 24, REPORT_DEPTH = 3, LEAST_POSITIONS = 10 };
#define STAN_ACCEPT 0.8
#define TUNER_GAIN 3.0
/* A given metric need not have the posterior's scale. */
#define LONGEST_STEP 1e7

/* Welford's sums. The squares are a diagonal, or padded rows of which the lower half is kept. */
typedef struct {
    double count, *means, *changes, *squares;
} chain_moments;

struct position_moments {
    const ensemble *ensemble;
    chain_moments *chains;
    size_t square_count;
};

bool setup_fixes_kernel(const ensemble *ensemble) {
    const sampling_setup *setup = ensemble->options->setup;
    const model *model = ensemble->model;
    return setup &&
           (setup->adapts != MC_ADAPT_ALL || model->dimension + model->discrete_count == 0);
}

position_moments *setup_begin(ensemble *ensemble) {
    const sampling_setup *setup = ensemble->options->setup;
    if (!setup)
        return NULL;
    job *job = ensemble->job;
    size_t dimension = ensemble->model->dimension, stride = vector_stride(dimension);
    size_t rows = setup->is_dense ? dimension : 1;
    chain_moments *chains = JOB_ARRAY(job, chain_moments, ensemble->count);
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        if (setup->starts[m->index].metric)
            metric_widths(setup->starts[m->index].metric, m->own_metric.scales);
        m->chain->kernel.step = setup->first_step;
        chains[m->index] =
            (chain_moments){0, vectors_new(job, 1, stride), vectors_new(job, 1, stride),
                            vectors_new(job, rows, stride)};
    }
    return JOB_KEEP(job, (position_moments){ensemble, chains, rows * stride});
}

static void use_plain_nuts(chain *chain, const metric *metric, double step, int max_depth) {
    chain->kernel =
        (kernel){.move = nuts_move, .metric = metric, .step = step, .max_depth = max_depth};
    chain_evaluate(chain, chain->here);
    chain_settle(chain);
}

static step_tuner start_tuner(chain *chain, const sampling_options *options) {
    step_size_search(chain);
    double accept =
        options->target_accept > 0 ? options->target_accept : sampling_accept(options, STAN_ACCEPT);
    step_tuner tuner = step_tuner_new(&chain->kernel, accept, TUNER_GAIN);
    tuner.log_limit = log(LONGEST_STEP);
    return tuner;
}

static void begin_tuning(member *member, const void *context) {
    const warmup *warmup = context;
    member->tuner = start_tuner(member->chain, warmup->ensemble->options);
}

static bool tune(member *member, const void *context) {
    member->chain->kernel.step =
        step_tuner_update(&member->tuner, member->chain->stats[STAT_ACCEPT]);
    return warmup_save(member, context);
}

bool setup_warm_up(warmup *warmup) {
    enum { USUAL_LENGTH = 1000 };
    ensemble *ensemble = warmup->ensemble;
    const sampling_options *options = ensemble->options;
    const sampling_setup *setup = options->setup;
    size_t dimension = ensemble->model->dimension;
    metric unit = metric_new(ensemble->job, dimension, 0);
    for (member *m = ensemble->members; dimension && m < ensemble->members + ensemble->count; m++) {
        const metric *given = setup->starts[m->index].metric;
        use_plain_nuts(m->chain, given ? given : JOB_KEEP(ensemble->job, unit), setup->first_step,
                       options->max_depth);
    }
    long length = options->warmup != SAMPLING_AUTOMATIC ? options->warmup
                  : dimension                           ? USUAL_LENGTH
                                                        : 0;
    round_steps steps = {.after_move = warmup_save};
    if (setup->adapts == MC_ADAPT_STEP && dimension > 0)
        steps = (round_steps){begin_tuning, tune, warmup_end_tuning};
    warmup_plan_round(warmup, STAGE_CLOSE, length, length);
    if (!warmup_round(warmup, &steps))
        return false;
    warmup->stage = STAGE_TUNED;
    return true;
}

void setup_note_position(position_moments *moments, const member *member) {
    const ensemble *ensemble = moments->ensemble;
    chain_moments *own = &moments->chains[member->index];
    size_t dimension = ensemble->model->dimension, stride = member->chain->stride;
    const double *position = member->chain->here->position;
    if (member->iterations == 1 && ensemble->round.before == 0) {
        own->count = 0;
        memset(own->squares, 0, moments->square_count * sizeof *own->squares);
    }
    double share = 1 / ++own->count;
    for (size_t i = 0; i < dimension; i++) {
        own->changes[i] = position[i] - own->means[i];
        own->means[i] += share * own->changes[i];
        if (ensemble->options->setup->is_dense)
            for (size_t j = 0; j <= i; j++)
                own->squares[i * stride + j] += (1 - share) * own->changes[i] * own->changes[j];
        else
            own->squares[i] += (1 - share) * own->changes[i] * own->changes[i];
    }
}

/* Correlations shrink a little, so that few draws still give a positive definite matrix. Returns
 * NULL if some element never moved. */
static const metric *metric_of_moments(job *job, chain_moments *own, size_t dimension,
                                       bool is_dense) {
    metric diagonal = metric_new(job, dimension, 0);
    size_t stride = diagonal.stride;
    for (size_t i = 0; i < dimension; i++) {
        diagonal.scales[i] = sqrt(own->squares[is_dense ? i * stride + i : i] / own->count);
        if (!(diagonal.scales[i] > 0 && isfinite(diagonal.scales[i])))
            return NULL;
    }
    if (!is_dense)
        return JOB_KEEP(job, diagonal);
    for (size_t i = 0; i < dimension; i++) {
        own->squares[i * stride + i] /= own->count;
        for (size_t j = 0; j < i; j++)
            own->squares[j * stride + i] = own->squares[i * stride + j] /=
                own->count + (double)dimension;
    }
    return metric_of_covariance(job, own->squares, dimension);
}

static void tune_for_report(position_moments *moments, member *member) {
    const ensemble *ensemble = moments->ensemble;
    const sampling_options *options = ensemble->options;
    chain *chain = member->chain;
    chain_moments *own = &moments->chains[member->index];
    const metric *drawn = own->count < LEAST_POSITIONS
                              ? NULL
                              : metric_of_moments(ensemble->job, own, ensemble->model->dimension,
                                                  options->setup->is_dense);
    use_plain_nuts(chain, drawn ? drawn : &member->own_metric, 1,
                   MIN(options->max_depth, REPORT_DEPTH));
    step_tuner tuner = start_tuner(chain, options);
    for (int i = 0; i < REPORT_ITERATIONS && !chain_must_stop(chain); i++) {
        nuts_move(chain);
        chain->kernel.step = step_tuner_update(&tuner, chain->stats[STAT_ACCEPT]);
    }
    chain->kernel.step = step_tuner_result(&tuner);
}

/* It is S R R S, for the scales S and the symmetric stretch R. */
static double *covariance_of(job *job, const metric *metric) {
    size_t dimension = metric->dimension, stride = metric->stride;
    double *matrix = JOB_ARRAY(job, double, dimension *dimension + 1);
    double *column = vectors_new(job, 2, stride), *stretched = column + stride;
    for (size_t j = 0; j < dimension; j++) {
        memset(column, 0, stride * sizeof *column);
        column[j] = metric->scales[j];
        metric_stretch(metric, column, stretched);
        metric_colour(metric, stretched, column);
        for (size_t i = j; i < dimension; i++)
            matrix[i * dimension + j] = matrix[j * dimension + i] = column[i];
    }
    return matrix;
}

void setup_describe(position_moments *moments, member *member, draws_chain *described) {
    const ensemble *ensemble = moments->ensemble;
    if (!setup_fixes_kernel(ensemble) && ensemble->model->dimension > 0)
        tune_for_report(moments, member);
    if (ensemble->model->dimension == 0)
        member->chain->kernel.step = NAN;
    if (ensemble->options->setup->is_dense)
        described->inverse_matrix = covariance_of(ensemble->job, member->chain->kernel.metric);
}
