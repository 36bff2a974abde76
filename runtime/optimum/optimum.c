#include "runtime/optimum/optimum.h"

#include "base/printable.h"
#include "base/text.h"
#include "runtime/chain/climb.h"
#include "runtime/optimum/corner.h"
#include "runtime/optimum/estimation.h"
#include "runtime/optimum/newton.h"
#include "runtime/sampling/sampling.h"

#include <math.h>
#include <string.h>

enum { MOST_STEPS = 10000, PATIENCE = 5, MOST_LENGTHENINGS = 15 };

/* Changes in the log density: one that ends a climb, one that is none, and one that is real. */
#define SMALL_GAIN 1e-11
#define NO_CHANGE 1e-6
#define REAL_CHANGE 1e-3
/* Across a level top, only rounding changes it. */
#define NO_DROP 1e-10
#define FAR_AWAY 1e30
#define AT_BOUND 1e-5

typedef struct {
    job *job;
    const model *model;
    const optimum_options *options;
    newton_state newton;
    const draws *layout;
    double *values, *moved; /* Output rows: at the best point, and somewhere near. */
    bool *is_marked;        /* The outputs that a message is to name. */
    bool is_on_boundary;
    optimum result;
} optimum_search;

static const char *objective_name(const optimum_search *s) {
    return s->options->is_likelihood ? "likelihood" : "posterior density";
}

static void extend_path(const optimum_search *s, climb_path *path) {
    const point *here = s->newton.chain->here;
    LIST_PUSH_ALL(s->job, path->positions, here->position, s->model->dimension);
    LIST_PUSH(s->job, path->lp, here->lp);
}

/* Returns whether the climb ended by itself. */
static bool climb_to_top(optimum_search *s, double *scratch, climb_path *path) {
    long most_steps = s->options->most_steps ? s->options->most_steps : MOST_STEPS;
    chain *chain = s->newton.chain;
    climb climb = climb_begin(chain, NULL, scratch);
    for (long step = 0, idle = 0; step < most_steps; step++) {
        if (s->options->keeps_path)
            extend_path(s, path);
        double before = chain->here->lp;
        if (!climb_step(&climb) || chain->here->lp > FAR_AWAY)
            return true;
        /* The first steps are short because the scales are unknown, not because the top is near. */
        idle = climb.count && chain->here->lp - before < SMALL_GAIN ? idle + 1 : 0;
        if (idle == PATIENCE)
            return true;
    }
    return false;
}

/* Leaves the chain at the best of several tops. */
static void climb_from_starts(optimum_search *s, double *lowest_top) {
    chain *chain = s->newton.chain;
    size_t bytes = chain->stride * sizeof(double);
    double *best = vectors_new(s->job, CLIMB_SCRATCH_VECTORS + 1, chain->stride);
    double best_lp = -INFINITY;
    random_stream random = random_seeded(s->options->seed, 0, RANDOM_START);
    for (int start = 0; estimation_start(s->job, chain, &random, s->options, start); start++) {
        climb_path path = {0};
        bool ends = climb_to_top(s, best + chain->stride, &path);
        estimation_check(s->job, chain);
        *lowest_top = fmin(*lowest_top, ends ? chain->here->lp : INFINITY);
        if (chain->here->lp > best_lp) {
            best_lp = chain->here->lp;
            s->result.path = path;
            s->result.is_cut_short = !ends && s->options->most_steps;
            memcpy(best, chain->here->position, bytes);
        }
    }
    memcpy(chain->here->position, best, bytes);
    chain_evaluate(chain, chain->here);
}

/* The output row so far along a direction, or NaN where the model refuses. */
static void write_row(optimum_search *s, const double *direction, double length, double *row) {
    chain *chain = s->newton.chain;
    double *position = chain->scratch[0];
    for (size_t i = 0; i < s->model->dimension; i++)
        position[i] = chain->here->position[i] + length * direction[i];
    random_stream random = chain->output_random;
    if (s->model->write_output(chain->work, position, &random, row) != RUN_OK)
        vector_fill(row, s->model->output_count, NAN);
}

/* The length that moves the direction's leading coordinate by one more than its own size. */
static double long_way(const optimum_search *s, const double *direction, size_t *leading) {
    *leading = 0;
    for (size_t i = 0; i < s->model->dimension; i++)
        if (fabs(direction[i]) > fabs(direction[*leading]))
            *leading = i;
    return (1 + fabs(s->newton.chain->here->position[*leading])) / fabs(direction[*leading]);
}

static const char *take_marked(optimum_search *s) {
    return estimation_take_marked(s->job, s->model, s->layout, s->is_marked);
}

static _Noreturn void fail_at_edge(const optimum_search *s, const char *names) {
    job_fail(
        s->job,
        "error: no finite optimum: the %s keeps rising towards the edge of the support of "
        "%s\nThat edge may hold little probability, however high its density. Use 'mcmcc fit'%s, "
        "or --init to look for a local optimum.",
        objective_name(s), names, s->options->is_likelihood ? "" : ", a prior that vanishes there");
}

/* Deep in a funnel, rounding stops the climb while the density is still rising. */
static void refuse_funnel(optimum_search *s) {
    for (size_t v = 0; v < s->model->variable_count; v++) {
        const model_variable *variable = &s->model->variables[v];
        for (size_t j = variable->offset; j < variable->offset + shape_size(&variable->shape); j++)
            s->is_marked[j] =
                fmin(s->values[j] - variable->lower, variable->upper - s->values[j]) < AT_BOUND;
    }
    const char *names = take_marked(s);
    if (names)
        fail_at_edge(s, names);
}

static bool has_likelihood(const model *model) {
    for (size_t t = 0; t < model->term_count; t++)
        if (model->terms[t].is_observed)
            return true;
    return false;
}

/* A level top, as of a median, ends somewhere. So does a rise that a corner hid from the climb. */
static bool falls_farther(optimum_search *s, const double *direction, double length, double drop) {
    for (int power = 1; power <= MOST_LENGTHENINGS; power++) {
        double farther = newton_drop(&s->newton, direction, ldexp(length, 2 * power));
        if (farther > drop - REAL_CHANGE)
            return farther > drop + REAL_CHANGE && isfinite(farther);
        drop = farther;
    }
    return false;
}

/* Where the density falls on one side and never on the other, the best point is at an infinite
 * position. That is a finite optimum only if the parameters and the density both have limits. */
static bool follow_to_limit(optimum_search *s, const double *direction) {
    size_t leading;
    double length = long_way(s, direction, &leading);
    length = copysign(length, direction[leading] * s->newton.chain->here->position[leading]);
    if (!isfinite(length))
        return false;
    double beyond = newton_drop(&s->newton, direction, length / 4);
    if (beyond > NO_CHANGE || newton_drop(&s->newton, direction, -length) < REAL_CHANGE)
        return false;
    if (beyond < -REAL_CHANGE)
        refuse_funnel(s);
    if (falls_farther(s, direction, length, beyond))
        return false;
    write_row(s, direction, length / 4, s->moved);
    for (size_t j = 0; j < s->model->output_count; j++)
        s->is_marked[j] = fabs(s->moved[j] - s->values[j]) > 0.01 * (1 + fabs(s->values[j]));
    const char *names = take_marked(s);
    if (names)
        job_fail(s->job,
                 "error: no finite optimum: the %s keeps rising as %s go%s off to infinity\n%s%s",
                 objective_name(s), names, strchr(names, ',') ? "" : "es",
                 has_likelihood(s->model)
                     ? "This is usual when the model can fit some observations perfectly. "
                     : "",
                 s->options->is_likelihood ? "With proper priors, drop --likelihood for the mode."
                                           : "A proper prior would keep the estimate finite.");
    if (beyond < -REAL_CHANGE)
        fail_at_edge(s, variable_holding(s->model->variables, leading)->name);
    s->is_on_boundary = true;
    return true;
}

/* The delta method: each curved axis adds its share to the variance of each output. */
static void add_variances(optimum_search *s, double *variances) {
    for (const principal_axis *each = s->newton.axes; each < s->newton.axes + s->model->dimension;
         each++) {
        if (each->kind != AXIS_CURVED)
            continue;
        double step = 1e-4, *behind = s->newton.chain->output;
        write_row(s, each->direction, step, s->moved);
        write_row(s, each->direction, -step, behind);
        for (size_t j = 0; j < s->model->output_count; j++)
            variances[j] += pow((s->moved[j] - behind[j]) / (2 * step), 2);
    }
}

/* Returns whether there is a top, and then marks the outputs that can move along it. */
static bool settle_at_corner(optimum_search *s, bool *is_undetermined) {
    bool is_top = corner_climb(&s->newton);
    write_row(s, s->newton.chain->here->position, 0, s->values);
    refuse_funnel(s);
    memset(is_undetermined, 0, s->model->output_count * sizeof(bool));
    for (const principal_axis *each = s->newton.axes;
         is_top && each < s->newton.axes + s->model->dimension; each++) {
        if (each->kind == AXIS_CURVED)
            continue;
        size_t leading;
        double length = 1e-3 * long_way(s, each->direction, &leading);
        double drop = fmin(newton_drop(&s->newton, each->direction, length),
                           newton_drop(&s->newton, each->direction, -length));
        is_top = drop > -NO_CHANGE;
        write_row(s, each->direction, length, s->moved);
        for (size_t j = 0; drop < NO_DROP && j < s->model->output_count; j++)
            is_undetermined[j] |= s->moved[j] != s->values[j];
    }
    if (is_top)
        LIST_PUSH(s->job, s->result.notes,
                  "The optimum is at a corner of the density, so it has no standard errors.");
    return is_top;
}

static void examine_axes(optimum_search *s, bool has_converged, double *variances) {
    size_t output_count = s->model->output_count;
    bool *is_undetermined = JOB_ARRAY(s->job, bool, output_count);
    bool *is_withheld = JOB_ARRAY(s->job, bool, output_count);
    add_variances(s, variances);
    for (const principal_axis *each = s->newton.axes; each < s->newton.axes + s->model->dimension;
         each++) {
        if (each->kind == AXIS_CURVED)
            continue;
        bool has_limit = follow_to_limit(s, each->direction);
        has_converged &= has_limit || each->kind == AXIS_LEVEL;
        size_t leading;
        write_row(s, each->direction, 1e-3 * long_way(s, each->direction, &leading), s->moved);
        for (size_t j = 0; j < output_count; j++) {
            bool moves = !(fabs(s->moved[j] - s->values[j]) <= 1e-5 * sqrt(variances[j]));
            is_withheld[j] |= moves || variances[j] == 0;
            is_undetermined[j] |= moves && !has_limit;
        }
    }
    for (size_t j = 0; j < output_count; j++)
        variances[j] = is_withheld[j] || !has_converged ? NAN : variances[j];
    if (!has_converged) {
        refuse_funnel(s);
        if (!settle_at_corner(s, is_undetermined)) {
            LIST_PUSH(s->job, s->result.problems, ESTIMATION_NOT_SMOOTH);
            return;
        }
    }
    s->is_marked = is_undetermined;
    const char *names = take_marked(s);
    if (names)
        text_push(s->job, &s->result.problems,
                  "The optimum is not unique: the %s does not determine %s.", objective_name(s),
                  names);
}

static void add_remarks(optimum_search *s, double lowest_top) {
    job *job = s->job;
    if (!s->newton.axes)
        text_push(job, &s->result.problems,
                  "With more than %s dimensions the Hessian is not computed, so the "
                  "optimum is unchecked and has no standard errors.",
                  printable_count(job, MOST_HESSIAN_DIMENSIONS));
    estimation_add_notes(job, s->model, s->is_on_boundary,
                         s->result.lp - lowest_top > 100 * REAL_CHANGE, &s->result);
}

optimum optimum_find(job *job, const model *model, const optimum_options *options) {
    model = estimation_continuous_form(job, model);
    chain *chain = chain_new(job, model, options->seed, 0, 1);
    chain->stop = options->stop;
    chain_set_threads(chain, (size_t)sampling_defaults().threads);
    optimum_search s = {.job = job,
                        .model = model,
                        .options = options,
                        .newton = {.job = job, .chain = chain, .dimension = model->dimension},
                        .layout = draws_new(job, model, 1, NULL),
                        .values = JOB_ARRAY(job, double, model->output_count),
                        .moved = JOB_ARRAY(job, double, model->output_count),
                        .is_marked = JOB_ARRAY(job, bool, model->output_count),
                        .result.objective =
                            options->is_likelihood ? OBJECTIVE_LIKELIHOOD : OBJECTIVE_POSTERIOR};
    double lowest_top = INFINITY, *variances = NULL;
    climb_from_starts(&s, &lowest_top);
    if (options->reached)
        extend_path(&s, options->reached);
    if (s.result.is_cut_short) {
        extend_path(&s, &s.result.path);
        return s.result;
    }
    bool has_hessian = model->dimension <= MOST_HESSIAN_DIMENSIONS;
    bool has_converged = has_hessian && newton_polish(&s.newton);
    write_row(&s, chain->here->position, 0, s.values);
    follow_to_limit(&s, chain->here->position);
    if (has_hessian)
        examine_axes(&s, has_converged, variances = JOB_ARRAY(job, double, model->output_count));
    s.result.lp = chain->here->lp;
    extend_path(&s, &s.result.path);
    s.result.gradient_count = chain->gradient_count;
    estimation_list_estimates(job, model, s.layout, &(output_estimates){s.values, variances, NULL},
                              &s.result);
    add_remarks(&s, lowest_top);
    return s.result;
}
