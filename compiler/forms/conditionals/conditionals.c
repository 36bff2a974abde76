#include "compiler/forms/conditionals/conditionals.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    conditionals shown;
    const update_plan *plan;
    const model *whole;
} planned;

struct conditional_space {
    const planned *all;
    double *registers, *coefficients, *lows;
    wide *wide_coefficients;
    workspace *work;
    int64_t *discrete;
};

static void space_free(conditional_space *space) {
    if (!space)
        return;
    if (space->work)
        space->all->whole->workspace_free(space->work);
    free(space->registers);
    free(space->lows);
    free(space->wide_coefficients);
    free(space->discrete);
    free(space);
}

static conditional_space *space_new(const conditionals *shown) {
    conditional_space *space = calloc(1, sizeof *space);
    if (!space)
        return NULL;
    const planned *all = space->all = (const planned *)shown;
    size_t count = all->plan->register_count;
    space->registers =
        calloc(1, (count + all->plan->most_outputs) * sizeof(double) + JOB_BLOCK_SLACK);
    space->lows = calloc(count + 1, sizeof(double));
    space->wide_coefficients = calloc(all->plan->most_outputs + 1, sizeof(wide));
    space->discrete = calloc(shown->state_size - shown->first_discrete + 1, sizeof(int64_t));
    space->work = all->whole ? all->whole->workspace_new(all->whole) : NULL;
    if (!space->registers || !space->lows || !space->wide_coefficients || !space->discrete ||
        (all->whole && !space->work)) {
        space_free(space);
        return NULL;
    }
    if (count > 0)
        memcpy(space->registers, all->plan->registers, count * sizeof(double));
    for (size_t i = 0; i < all->plan->lows.count; i++)
        space->lows[all->plan->lows.items[i].place] = all->plan->lows.items[i].value;
    space->coefficients = space->registers + count;
    return space;
}

static double *state(conditional_space *space) {
    return space->registers;
}

static double *prepare(conditional_space *space, size_t update) {
    const tape *t = &space->all->plan->tapes.items[update];
    if (t->output_count > 0)
        tape_run(t->code, t->fixed_count, space->registers);
    for (size_t i = 0; i < t->output_count; i++)
        space->coefficients[i] = space->registers[t->outputs[i]];
    return space->coefficients;
}

static wide *prepare_wide(conditional_space *space, size_t update) {
    tape_run_wide(&space->all->plan->tapes.items[update], space->registers, space->lows,
                  space->wide_coefficients);
    return space->wide_coefficients;
}

static double whole_density(conditional_space *space) {
    const model *whole = space->all->whole;
    for (size_t i = 0; i < whole->discrete_count; i++)
        space->discrete[i] = (int64_t)space->registers[whole->dimension + i];
    whole->set_discrete(space->work, space->discrete);
    double lp;
    run_status status = whole->log_density(space->work, space->registers, &lp, NULL);
    return status == RUN_OK ? lp : status == RUN_FATAL ? INFINITY : -INFINITY;
}

static double log_conditional(conditional_space *space, size_t update) {
    const tape *t = &space->all->plan->tapes.items[update];
    if (t->output_count == 0)
        return whole_density(space);
    tape_run(t->code + t->fixed_count, t->count - t->fixed_count, space->registers);
    return space->registers[t->outputs[0]];
}

const conditionals *conditionals_new(job *job, const plan_request *request, const update_plan *plan,
                                     const model *whole) {
    size_t dimension = request->model->dimension;
    planned *made = JOB_KEEP(job, (planned){.plan = plan, .whole = whole});
    made->shown = (conditionals){.updates = plan->updates.items,
                                 .update_count = plan->updates.count,
                                 .state_size = dimension + request->model->discrete_count,
                                 .first_discrete = dimension,
                                 .forms = request->forms,
                                 .descriptions = plan->descriptions,
                                 .discrete_ranges = plan->ranges + dimension,
                                 .space_new = space_new,
                                 .space_free = space_free,
                                 .state = state,
                                 .prepare = prepare,
                                 .prepare_wide = prepare_wide,
                                 .log_conditional = log_conditional};
    return &made->shown;
}
