#include "compiler/forms/symmetry/symmetry.h"

#include "base/scratch.h"
#include "compiler/forms/symmetry/label_groups.h"
#include "compiler/forms/symmetry/outputs.h"
#include "compiler/ir/cost.h"

/* The proof visits every row, so it is skipped where the optimised gradient is so much cheaper that
 * the proof would be a large part of the fit. */
#define SMALL_COST 1e6
#define MOST_COST 1e8
#define MOST_GRADIENTS 100.0

typedef struct {
    job *job, *scratch;
    const symmetry_request *request;
    state_form *forms;
    const lowered *symbolic;
    const unknowns *unknowns;
    label_groups groups;
    symmetries *result;
} symmetry_finder;

static void lower_symbolically(void *argument) {
    symmetry_finder *f = argument;
    f->symbolic = lower_constrained(f->request->plain, f->forms, true);
}

static void find_groups(void *argument) {
    symmetry_finder *f = argument;
    f->unknowns = unknowns_trace(f->scratch, f->symbolic, f->forms);
    f->groups = groups_find(f->scratch, f->unknowns);
}

static void describe_state(const symmetry_finder *f) {
    symmetries *all = f->result;
    all->first_discrete = f->unknowns->first_discrete;
    all->state_size = f->unknowns->first_indicator;
    for (size_t v = 0; v < f->symbolic->variables.count; v++) {
        const model_variable *variable = &f->symbolic->variables.items[v];
        state_form form = f->forms[v];
        size_t count = form.kind == FORM_SIMPLEX ? variable->position_count / (form.size - 1) : 0;
        for (size_t i = 0; i < count; i++) {
            size_t within = i % form.stride;
            size_t position = variable->position_offset + (i - within) * (form.size - 1) + within;
            LIST_PUSH(
                f->job, all->simplexes,
                (simplex_place){position, form.stride, form.start + i * form.size, form.size});
        }
    }
}

static void find(job *scratch, void *context) {
    symmetry_finder *f = context;
    f->scratch = scratch;
    job_watch(scratch, job_watched(f->job));
    /* A model that the proof cannot handle merely has no relabelling. */
    if (!scratch_try(f->job, f->request->lowering_job, lower_symbolically, f) ||
        !scratch_try(f->job, scratch, find_groups, f) || f->groups.count == 0)
        return;
    describe_state(f);
    outputs_keep_groups(f->job, scratch, f->request, f->unknowns, f->groups, f->result);
}

const symmetries *symmetry_find(job *job, const symmetry_request *request) {
    const lowered *plain = request->plain;
    symmetry_finder f = {.job = job,
                         .request = request,
                         .forms = JOB_ARRAY(job, state_form, plain->variables.count),
                         .result = JOB_NEW(job, symmetries)};
    f.result->dimension = f.result->first_discrete = plain->dimension;
    f.result->state_size = plain->dimension + plain->discrete_count;
    double cost =
        ir_function_cost(&plain->program, plain->program.entries.items[plain->density].function);
    if (cost < SMALL_COST || (cost < MOST_COST && cost < MOST_GRADIENTS * request->gradient_cost))
        scratch_run(job, find, &f);
    return f.result;
}
