/* The estimates at the marginal mode. Both kinds of spread come from the delta method: each of a
 * set of independent moves, one standard deviation long, adds the square of its effect to the
 * variance of each output. An output that no latent value moves has a standard error, from the axes
 * of the marginal density. Any other has a standard deviation given the hyperparameters, from the
 * whitened axes of Laplace's approximation. */
#include "base/printable.h"
#include "runtime/optimum/estimation.h"
#include "runtime/optimum/marginal_newton.h"

#include <string.h>

/* Taking every whitened axis costs the square of the model's size. Past this many values read and
 * written, random sums of the axes stand in for them. The variances are then unbiased, and their
 * roots have a relative error of at most 1 / sqrt(2 * RANDOM_MOVES). */
#define MOST_EXACT_WORK 1e9
enum { RANDOM_MOVES = 2500 };
/* In standard deviations. */
#define DELTA_STEP 1e-4
/* A position so many times further out is near its bound; and on it, which the model may refuse. */
#define NEAR_END 10.0
#define VERY_END 1e6

typedef struct {
    job *job;
    const model *model;
    marginal_density density;
    marginal_top top;
    const draws *layout;
    double *position;       /* Somewhere near the mode. */
    double *values, *moved; /* Output rows: at the mode, and at that position. */
    double *variances, *conditional_variances;
    bool *is_marked; /* The outputs that a message is to name. */
    optimum result;
} marginal_report;

/* The row is NaN where the model refuses. */
static void write_row(marginal_report *r, const double *position, double *row) {
    chain *chain = r->density.climber.chain;
    random_stream random = chain->output_random;
    run_status status = r->model->write_output(chain->work, position, &random, row);
    chain->has_failed |= status == RUN_FATAL && position == r->density.climber.here->mode.position;
    if (status != RUN_OK)
        vector_fill(row, r->model->output_count, NAN);
    estimation_check(r->job, chain);
}

static void add_squares(marginal_report *r, double weight, double *variances) {
    for (size_t j = 0; j < r->model->output_count; j++) {
        double slope = (r->moved[j] - r->values[j]) / DELTA_STEP;
        variances[j] += weight * slope * slope;
    }
}

static void add_conditional_variances(marginal_report *r, uint64_t seed) {
    const marginal_density *d = &r->density;
    size_t count = d->climber.partition->latent_count;
    double work = (double)count * (double)(r->model->dimension + r->model->output_count);
    bool is_exact = count <= RANDOM_MOVES || work <= MOST_EXACT_WORK;
    double *whitened = vectors_new(r->job, 1, vector_stride(count));
    random_stream random = random_seeded(seed, 2, RANDOM_SEARCH);
    for (size_t move = 0; move < (is_exact ? count : RANDOM_MOVES); move++) {
        uint64_t signs = 0;
        for (size_t k = 0; k < count && !is_exact; k++) {
            signs = k % 64 ? signs >> 1 : random_bits(&random);
            whitened[k] = signs & 1 ? DELTA_STEP : -DELTA_STEP;
        }
        if (is_exact)
            whitened[move] = DELTA_STEP;
        laplace_colour(d->climber.space, d->climber.here, whitened, r->position);
        whitened[move] = 0;
        write_row(r, r->position, r->moved);
        add_squares(r, is_exact ? 1 : 1.0 / RANDOM_MOVES, r->conditional_variances);
    }
    if (!is_exact)
        text_push(r->job, &r->result.notes,
                  "The conditional sds come from %s random draws, so each is out by about %.1f%%.",
                  printable_count(r->job, RANDOM_MOVES), 100 / sqrt(2 * RANDOM_MOVES));
}

static bool is_latent(const marginal_report *r, size_t output) {
    return r->conditional_variances[output] != 0;
}

/* Writes the moved row, with the latent values held. */
static void move_hypers(marginal_report *r, const double *direction, double length) {
    const marginal_density *d = &r->density;
    memcpy(r->position, d->climber.here->mode.position, d->climber.chain->stride * sizeof(double));
    for (size_t j = 0; j < d->climber.partition->hyper_count; j++)
        r->position[d->climber.partition->hypers[j]] += length * direction[j];
    write_row(r, r->position, r->moved);
}

/* Withholds the standard errors of the outputs that depend on a hyperparameter in this state, and
 * names those that are parameters. */
static const char *withhold(marginal_report *r, hyper_state state) {
    for (size_t j = 0; j < r->density.climber.partition->hyper_count; j++) {
        if (r->top.states[j] != state)
            continue;
        hyper_vector direction = {0};
        direction[j] = -copysign(1 + fabs(r->density.climber.here->hypers[j]),
                                 r->density.climber.here->hypers[j]);
        move_hypers(r, direction, 0.5);
        for (size_t k = 0; k < r->model->output_count; k++)
            if (!is_latent(r, k) && r->moved[k] != r->values[k]) {
                r->is_marked[k] = true;
                r->variances[k] = NAN;
            }
    }
    return estimation_take_marked(r->job, r->model, r->layout, r->is_marked);
}

static void take_moved_hypers(marginal_report *r) {
    for (size_t k = 0; k < r->model->output_count; k++)
        if (!is_latent(r, k) && !isnan(r->moved[k]))
            r->values[k] = r->moved[k];
}

/* The climb stops just short of a bound, so the hyperparameters are reported at their limits. */
static void go_to_ends(marginal_report *r) {
    hyper_vector direction = {0};
    for (size_t j = 0; j < r->density.climber.partition->hyper_count; j++) {
        int sign = (r->top.states[j] == HYPER_AT_HIGH_END) - (r->top.states[j] == HYPER_AT_LOW_END);
        direction[j] = sign * (1 + fabs(r->density.climber.here->hypers[j]));
    }
    move_hypers(r, direction, NEAR_END);
    for (size_t k = 0; k < r->model->output_count; k++)
        r->is_marked[k] = !is_latent(r, k) && fabs(r->moved[k]) > 5 * (1 + fabs(r->values[k]));
    const char *names = estimation_take_marked(r->job, r->model, r->layout, r->is_marked);
    if (names)
        job_fail(r->job,
                 "error: no finite optimum: the marginal density keeps rising as %s go%s off to "
                 "infinity\nA proper prior would keep the estimate finite.",
                 names, strchr(names, ',') ? "" : "es");
    take_moved_hypers(r);
    move_hypers(r, direction, VERY_END);
    take_moved_hypers(r);
}

static void add_standard_errors(marginal_report *r) {
    size_t count = r->density.climber.partition->hyper_count;
    for (const marginal_axis *axis = r->top.axes; axis < r->top.axes + count; axis++)
        if (axis->kind == AXIS_CURVED) {
            move_hypers(r, axis->direction, DELTA_STEP);
            add_squares(r, 1 / axis->curvature, r->variances);
        }
    const char *names = withhold(r, HYPER_RUNNING_AWAY);
    if (names)
        job_fail(r->job,
                 "error: no finite optimum: the marginal density keeps rising towards the edge of "
                 "the support of %s\nUse a prior whose density is finite there, or 'mcmcc fit'.",
                 names);
    if ((names = withhold(r, HYPER_UNDETERMINED)))
        text_push(r->job, &r->result.problems,
                  "The optimum is not unique: the marginal density does not determine %s.", names);
    if (!r->top.has_converged) {
        vector_fill(r->variances, r->model->output_count, NAN);
        LIST_PUSH(r->job, r->result.problems, ESTIMATION_NOT_SMOOTH);
    }
}

static const char *method_note(const partition *partition) {
    if (partition->hyper_count == 0)
        return "The model has no hyperparameters, so every parameter was integrated out.";
    if (partition->latent_count == 0)
        return "Every parameter is a hyperparameter, so nothing was integrated out.";
    return partition->is_normal
               ? "The latent values were integrated out exactly."
               : "The latent values were integrated out by Laplace's approximation.";
}

optimum optimum_find_marginal(job *job, const model *model, const optimum_options *options) {
    model = estimation_continuous_form(job, model);
    size_t count = model->output_count;
    marginal_report r = {.job = job,
                         .model = model,
                         .density = marginal_density_new(job, model, options),
                         .layout = draws_new(job, model, 1, NULL),
                         .position = vectors_new(job, 1, vector_stride(model->dimension)),
                         .values = JOB_ARRAY(job, double, count),
                         .moved = JOB_ARRAY(job, double, count),
                         .variances = JOB_ARRAY(job, double, count),
                         .conditional_variances = JOB_ARRAY(job, double, count),
                         .is_marked = JOB_ARRAY(job, bool, count),
                         .result.objective = OBJECTIVE_MARGINAL};
    marginal_density_check(&r.density, options->seed);
    r.top = marginal_newton(&r.density);
    LIST_PUSH(job, r.result.notes, method_note(r.density.climber.partition));
    write_row(&r, r.density.climber.here->mode.position, r.values);
    add_conditional_variances(&r, options->seed);
    add_standard_errors(&r);
    bool is_on_boundary = withhold(&r, HYPER_AT_LOW_END);
    is_on_boundary |= withhold(&r, HYPER_AT_HIGH_END) != NULL;
    if (is_on_boundary)
        go_to_ends(&r);
    for (size_t k = 0; k < count; k++)
        *(is_latent(&r, k) ? &r.variances[k] : &r.conditional_variances[k]) = NAN;
    r.result.lp = r.density.level;
    r.result.gradient_count = r.density.climber.chain->gradient_count;
    estimation_list_estimates(job, model, r.layout,
                              &(output_estimates){r.values, r.variances, r.conditional_variances},
                              &r.result);
    estimation_add_notes(job, model, is_on_boundary, r.density.has_rivals, &r.result);
    return r.result;
}
