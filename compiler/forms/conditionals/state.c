#include "compiler/forms/conditionals/state.h"

#include "compiler/forms/discrete/ranges.h"

#include <math.h>

state_run state_run_of(const lowered *model, const state_form *forms, size_t variable) {
    const model_variable *declared = &model->variables.items[variable];
    if (forms[variable].kind == FORM_SIMPLEX)
        return (state_run){forms[variable].start, shape_size(&declared->shape)};
    return (state_run){declared->position_offset + (declared->is_integer ? model->dimension : 0),
                       declared->position_count};
}

interval state_range_within_bounds(const model_variable *variable) {
    double low = variable->lower, high = variable->upper;
    return (interval){isfinite(low) ? low + fmax(STATE_TINY, 0x1p-51 * fabs(low)) : -STATE_HUGE,
                      isfinite(high) ? high - fmax(STATE_TINY, 0x1p-51 * fabs(high)) : STATE_HUGE};
}

static interval range_of(const model_variable *variable, state_form form) {
    if (form.kind == FORM_SIMPLEX)
        return (interval){STATE_TINY, 1};
    if (form.kind == FORM_POSITION)
        return (interval){-STATE_HUGE, STATE_HUGE};
    if (form.kind == FORM_TRANSFORMED)
        return (interval){-STATE_LOG_HUGE, STATE_LOG_HUGE};
    return state_range_within_bounds(variable);
}

interval *state_ranges(job *job, const lowered *model, const state_form *forms,
                       const ir_function *density) {
    const interval *discrete = ranges_find(job, density);
    interval *ranges = JOB_ARRAY(job, interval, model->dimension + model->discrete_count);
    for (size_t v = 0; v < model->variables.count; v++) {
        state_run run = state_run_of(model, forms, v);
        for (size_t i = 0; i < run.count; i++)
            ranges[run.first + i] = range_of(&model->variables.items[v], forms[v]);
    }
    for (size_t i = 0; i < model->discrete_count; i++)
        ranges[model->dimension + i] = (interval){fmax(discrete[i].low, -STATE_GREATEST_INTEGER),
                                                  fmin(discrete[i].high, STATE_GREATEST_INTEGER)};
    return ranges;
}

void state_note_simplexes(graph *g, const lowered *model, const state_form *forms) {
    for (size_t v = 0; v < model->variables.count; v++) {
        state_run run = state_run_of(model, forms, v);
        for (size_t i = 0; forms[v].kind == FORM_SIMPLEX && i < run.count; i += forms[v].size)
            graph_note_simplex(g, (node_id)(run.first + i), forms[v].size);
    }
}
