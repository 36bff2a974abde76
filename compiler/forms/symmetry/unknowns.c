#include "compiler/forms/symmetry/unknowns.h"

#include "compiler/forms/conditionals/state.h"
#include "compiler/forms/conditionals/trace.h"
#include "compiler/forms/symmetry/discrete_cases.h"
#include "compiler/pipeline/passes.h"
#include "runtime/model/symmetries.h"

static void describe_continuous(unknown *u, const model_variable *variable, state_form form,
                                size_t index) {
    if (form.kind == FORM_SIMPLEX) {
        u->kind = UNKNOWN_SHARE;
        u->block = form.start + index / form.size * form.size;
        u->block_size = form.size;
    } else if (form.kind == FORM_POSITION || variable->lower == -variable->upper) {
        u->kind = UNKNOWN_SIGNED;
    } else if (variable->lower == 0 && variable->upper == 1) {
        /* The same guards must be settled for a probability and for its complement. */
        u->range.low = 1 - u->range.high;
        u->kind = UNKNOWN_SIGNED;
        u->centre = 0.5;
    } else {
        u->kind = UNKNOWN_PLAIN;
    }
}

static size_t count_indicators(interval range) {
    double count = range.high - range.low + 1;
    return count >= 2 && count <= SYMMETRY_MOST_LABELS ? (size_t)count : 0;
}

static unknowns *describe(job *job, const lowered *model, const state_form *forms,
                          const interval *ranges) {
    unknowns *all = JOB_NEW(job, unknowns);
    all->first_discrete = model->dimension;
    all->count = all->first_indicator = model->dimension + model->discrete_count;
    for (size_t i = all->first_discrete; i < all->first_indicator; i++)
        all->count += count_indicators(ranges[i]);
    all->items = JOB_ARRAY(job, unknown, all->count);
    for (size_t i = 0; i < all->first_indicator; i++)
        all->items[i].range = ranges[i];
    for (size_t v = 0; v < model->variables.count; v++) {
        const model_variable *variable = &model->variables.items[v];
        state_run run = state_run_of(model, forms, v);
        for (size_t i = 0; !variable->is_integer && i < run.count; i++)
            describe_continuous(&all->items[run.first + i], variable, forms[v], i);
    }
    for (size_t i = all->first_discrete, next = all->first_indicator; i < all->first_indicator;
         i++) {
        size_t block = all->items[i].block = next;
        size_t size = all->items[i].block_size = count_indicators(ranges[i]);
        for (; next < block + size; next++)
            all->items[next] = (unknown){UNKNOWN_INDICATOR, ranges[i], 0, block, size, i};
    }
    return all;
}

const unknowns *unknowns_trace(job *job, const lowered *model, const state_form *forms) {
    const ir_function *density =
        passes_stage(job, model->program.entries.items[model->density].function);
    unknowns *all = describe(job, model, forms, state_ranges(job, model, forms, density));
    interval *ranges = JOB_ARRAY(job, interval, all->count);
    for (size_t i = 0; i < all->count; i++)
        ranges[i] = i < all->first_indicator ? all->items[i].range : (interval){0, 1};
    all->g = graph_new(job, ranges, all->count, all->first_discrete);
    all->g->names_kernels = true;
    state_note_simplexes(all->g, model, forms);
    trace_density(all->g, density, model->dimension);
    if (all->count > all->first_indicator)
        indicators_substitute(all);
    return all;
}
