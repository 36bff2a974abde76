#include "interfaces/api/option_table.h"
#include "interfaces/api/result.h"
#include "runtime/markov/analysis.h"

#include <math.h>

const char *mc_markov_options_fault(const mc_markov_options *options) {
    if (!options->path)
        return "no file was given";
    if (option_part_fault("markov", options))
        return option_part_fault("markov", options);
    if (options->accept && !options->target_count)
        return "--accept needs --target";
    if (!options->is_edge_list && (options->is_directed || options->damping != 0))
        return "--directed and --damping need --edges";
    if (options->damping > 0 && (options->target_count || options->versus_path))
        return "--damping does not go with --target or --versus";
    if (options->start && !options->has_steps && !options->simulated_steps)
        return "--start needs --steps or --simulate";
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
    data_options reading = {.decimal = option_choice("decimal", options->decimal),
                            .encoding = options->encoding,
                            .exact_labels = options->exact_labels,
                            .missing = {call_list_length(options->missing), options->missing}};
    const markov_analysis *analysis = markov_analyse(
        job, options, &reading, options->accept ? option_choice("accept", options->accept) - 1 : 0);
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
