#include "api/result.h"
#include "runtime/markov/analysis.h"

#include <math.h>

#define MOST_SIMULATED_STEPS 1000000000U

/* In the order of acceptance_rule. */
static const char *const rules[] = {"metropolis", "barker", NULL};

const char *mc_markov_options_fault(const mc_markov_options *options) {
    if (!options->path)
        return "no file was given";
    if (call_choice(options->decimal, call_decimal_marks) < 0)
        return "--decimal takes point or comma";
    if (call_choice(options->accept, rules) < 0)
        return "--accept takes metropolis or barker";
    if (options->accept && !options->target_count)
        return "--accept needs --target";
    if (!options->is_edge_list && (options->is_directed || options->damping != 0))
        return "--directed and --damping need --edges";
    if (!(options->damping >= 0 && options->damping < 1))
        return "--damping must be between 0 and 1, such as 0.85";
    if (options->damping > 0 && (options->target_count || options->versus_path))
        return "--damping does not go with --target or --versus";
    if (options->start && !options->has_steps && !options->simulated_steps)
        return "--start needs --steps or --simulate";
    if (options->simulated_steps > MOST_SIMULATED_STEPS)
        return "--simulate takes at most 1,000,000,000 steps";
    for (size_t i = 0; i < options->target_count; i++)
        if (!(options->target[i] > 0 && isfinite(options->target[i])))
            return "every weight of --target must be positive and finite";
    for (size_t i = 0; i < options->function_count; i++)
        if (!isfinite(options->function[i]))
            return "every value of --function must be finite";
    return NULL;
}

static void analyse(void *argument) {
    const result_call *call = argument;
    const mc_markov_options *options = call->request;
    job *job = call->result->session.job;
    if (mc_markov_options_fault(options))
        job_fail(job, "error: %s", mc_markov_options_fault(options));
    const markov_analysis *analysis =
        markov_analyse(job, options, call_choice(options->decimal, call_decimal_marks),
                       options->accept ? call_choice(options->accept, rules) - 1 : 0);
    if (call->flags & MC_SHOW_PAGE)
        call->result->page = markov_as_page(job, analysis);
    call->result->is_trusted = analysis->equilibrium.is_found;
    call->result->text = call->flags & MC_SHOW_JSON
                             ? markov_as_json(job, analysis)
                             : markov_as_text(job, analysis, call->flags & MC_SHOW_ALL_ROWS);
}

mc_result *mc_markov_analyse(const mc_markov_options *options, unsigned flags, mc_failure **error) {
    return result_make(analyse, options, flags, options->listener, error);
}
