#include "compiler/forms/symmetry/trials.h"

#include "base/vector.h"
#include "compiler/ir/usage.h"

#include <math.h>
#include <string.h>

enum { LEAST_NEAR_COUNT = 8, DENSITY_COUNT = 4, MOST_HALVINGS = 30 };
/* Standard deviations around the position. A bounded value's position is a log or a logit. */
static const double near_spreads[] = {0.003, 0.03, 0.3, 1}, far_spreads[] = {3, 10, 100, 1e4};
#define MOST_BOUNDED_SPREAD 3.0
/* A relative change to the point, and how many times its effect we allow for rounding. */
#define NUDGE 1e-11
#define NUDGE_ALLOWANCE 100.0
#define DENSITY_TOLERANCE 1e-7
/* In log density: a point no lower than this is one that a chain might visit. */
#define PLAUSIBLE_DROP 20.0

static void place(trials *t, const double *state, const involution *change) {
    const symmetries *all = t->all;
    memmove(t->state, state, all->state_size * sizeof *state);
    if (change)
        involution_apply(change, t->state);
    symmetries_project(all, t->state, t->position);
    for (size_t i = all->first_discrete; i < all->state_size; i++)
        t->discrete[i - all->first_discrete] = (int64_t)t->state[i];
    t->model->set_discrete(t->work, t->discrete);
}

static bool write_row(const trials *t, uint64_t seed, double *row) {
    job_poll(t->job);
    random_stream random = random_seeded(seed, 0, RANDOM_OUTPUT);
    return t->model->write_output(t->work, t->position, &random, row) == RUN_OK;
}

static double log_density(const trials *t) {
    double lp;
    t->all->evaluations++;
    return t->model->log_density(t->work, t->position, &lp, NULL) == RUN_OK ? lp : -INFINITY;
}

/* A solver, or a loop that draws until it succeeds, may never end far from the posterior. */
static bool may_run_long(const ir_node *node) {
    return node->op == IR_WHILE || (node->op == IR_FOR && !node->operands[0]->is_known) ||
           (node->op == IR_KERNEL && strchr(node->detail.kernel->signature, 'f'));
}

typedef struct {
    trials *t;
    const unknowns *unknowns;
    label_groups groups;
    const int64_t *discrete_start;
    random_stream random;
    double *centre, *steps;
    bool *is_unbounded;
    bool stays_near;
} scatterer;

/* Each discrete element takes all its values in turn, and then random ones. */
static void choose_discrete(scatterer *s, size_t trial, double *state) {
    for (size_t i = s->unknowns->first_discrete; i < s->unknowns->first_indicator; i++) {
        const unknown *u = &s->unknowns->items[i];
        uint64_t turn = trial < u->block_size ? trial + i : random_bits(&s->random);
        state[i] = u->block_size ? u->range.low + (double)(turn % u->block_size)
                                 : (double)s->discrete_start[i - s->unknowns->first_discrete];
    }
}

static void step_out(scatterer *s, double spread, double *state) {
    size_t count = s->unknowns->first_discrete;
    for (size_t i = 0; i < count; i++)
        state[i] = s->centre[i] +
                   s->steps[i] * (s->is_unbounded[i] ? spread : fmin(spread, MOST_BOUNDED_SPREAD));
    place(s->t, state, NULL);
}

static void choose_point(scatterer *s, size_t trial, double *state) {
    double spread = trial < TRIAL_NEAR_COUNT ? near_spreads[trial % COUNT_OF(near_spreads)]
                                             : far_spreads[trial % COUNT_OF(far_spreads)];
    choose_discrete(s, trial, state);
    for (size_t i = 0; i < s->unknowns->first_discrete; i++)
        s->steps[i] = random_normal(&s->random);
    if (s->stays_near) {
        step_out(s, 0, state);
        double least = log_density(s->t) - PLAUSIBLE_DROP - (double)s->t->all->dimension;
        step_out(s, spread, state);
        for (int k = 0; k < MOST_HALVINGS && !(log_density(s->t) >= least); k++)
            step_out(s, spread /= 4, state);
    }
    step_out(s, spread, state);
    for (size_t g = 0; g < s->groups.count; g++) {
        const label_group *group = &s->groups.items[g];
        size_t size = label_group_size(group);
        for (size_t k = 0; k < size * group->label_count; k++)
            if (random_below(&s->random, 2))
                involution_apply(&group->generators[k % size], state);
    }
}

static bool are_same(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

/* Returns false if the model refuses the point. */
static bool measure(scatterer *s, const double *state) {
    trials *t = s->t;
    size_t width = t->model->output_count;
    double *row = t->rows + t->count * width, *errors = t->errors + t->count * width;
    place(t, state, NULL);
    if (!write_row(t, t->count, row) || !write_row(t, TRIAL_COUNT + t->count, errors))
        return false;
    for (size_t k = 0; k < width; k++)
        t->is_random[k] |= !are_same(row[k], errors[k]);
    for (size_t i = 0; i < t->all->dimension; i++)
        t->position[i] *= 1 + NUDGE * random_normal(&s->random);
    if (!write_row(t, t->count, errors))
        return false;
    for (size_t k = 0; k < width; k++)
        errors[k] = are_same(row[k], errors[k]) ? 0 : NUDGE_ALLOWANCE * fabs(errors[k] - row[k]);
    return true;
}

static trials *allocate(job *job, const model *model, symmetries *all) {
    size_t values = TRIAL_COUNT * model->output_count;
    trials *t = JOB_NEW(job, trials);
    *t = (trials){.job = job,
                  .model = model,
                  .all = all,
                  .states = JOB_ARRAY(job, double, TRIAL_COUNT * all->state_size),
                  .rows = JOB_BLOCK(job, double, values),
                  .errors = JOB_BLOCK(job, double, values),
                  .images = JOB_BLOCK(job, double, values),
                  .is_random = JOB_ARRAY(job, bool, model->output_count),
                  .state = JOB_ARRAY(job, double, all->state_size),
                  .position = JOB_ARRAY(job, double, all->dimension),
                  .discrete = JOB_ARRAY(job, int64_t, model->discrete_count + 1)};
    t->work = model_workspace_in_job(job, model);
    return t;
}

trials *trials_new(job *job, const symmetry_request *request, const unknowns *unknowns,
                   label_groups groups, symmetries *all) {
    const model *model = request->model;
    trials *t = allocate(job, model, all);
    request->mute(t->work);
    const ir_function *output =
        request->plain->program.entries.items[request->plain->output].function;
    scatterer s = {.t = t,
                   .unknowns = unknowns,
                   .groups = groups,
                   .discrete_start = request->plain->discrete_start,
                   .random = random_seeded(0, 0, RANDOM_START),
                   .centre = JOB_ARRAY(job, double, all->state_size),
                   .steps = JOB_ARRAY(job, double, all->state_size),
                   .is_unbounded = JOB_ARRAY(job, bool, all->state_size),
                   .stays_near = ir_block_has(output->body, may_run_long)};
    symmetries_expand(all, request->position, s.centre);
    for (size_t v = 0; v < model->variable_count; v++) {
        const model_variable *variable = &model->variables[v];
        if (variable->role == ROLE_PARAMETER && strcmp(variable->support, "real") == 0)
            memset(s.is_unbounded + variable->position_offset, true, variable->position_count);
    }
    for (size_t trial = 0; trial < (s.stays_near ? TRIAL_NEAR_COUNT : TRIAL_COUNT); trial++) {
        double *state = t->states + t->count * all->state_size;
        choose_point(&s, trial, state);
        t->count += measure(&s, state);
        if (trial < TRIAL_NEAR_COUNT)
            t->near_count = t->count;
    }
    return t->near_count >= LEAST_NEAR_COUNT ? t : NULL;
}

/* The proof is of real arithmetic, so a few densities are compared as the machine works them out.
 */
static bool keeps_density(trials *t, const double *state, const involution *change) {
    place(t, state, NULL);
    double before = log_density(t);
    place(t, state, change);
    double after = log_density(t);
    if (!isfinite(before) || !isfinite(after))
        return isfinite(before) == isfinite(after);
    return fabs(after - before) <= DENSITY_TOLERANCE * (1 + fabs(before));
}

bool trials_move(trials *t, const involution *change) {
    size_t width = t->model->output_count;
    for (size_t i = 0; i < t->count; i++) {
        const double *state = t->states + i * t->all->state_size;
        double *image = t->images + i * width;
        if (i < DENSITY_COUNT && !keeps_density(t, state, change))
            return false;
        place(t, state, change);
        if (write_row(t, i, image))
            continue;
        if (i < t->near_count)
            return false;
        vector_fill(image, width, NAN);
    }
    return true;
}

bool trials_redraw(trials *t, const involution *change, uint64_t seed, double *row) {
    place(t, t->states, change);
    return write_row(t, seed, row);
}
