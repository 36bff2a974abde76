/* The methods that only evaluate a model: `generate_quantities`, `log_prob` and `diagnose`. */
#include "interfaces/cmdstan/invocation.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

void method_generate_quantities(invocation *run) {
    tool *tool = run->tool;
    const char *const *fitted = invocation_inputs(run, "fitted_params");
    if (!*fitted)
        job_fail(run->job, "error: generate_quantities needs fitted_params, a Stan CSV file");
    mc_model *model = invocation_open(run, MC_USE_GENERATE, false);
    for (size_t c = 0; c < run->chain_count; c++) {
        mc_csv csv = invocation_csv(run, c);
        tool_require(tool, mc_model_generate(model, fitted[c], invocation_chain_seed(run, c), &csv,
                                             &tool->error));
    }
}

/* A point that the model rejects is an error. */
static double evaluate(const invocation *run, mc_model *model, const double *position,
                       double *gradient) {
    double without_jacobian, lp;
    tool_require(run->tool, mc_model_log_density(model, position, &without_jacobian, &lp, gradient,
                                                 &run->tool->error));
    return lp;
}

void method_log_prob(invocation *run) {
    tool *tool = run->tool;
    job *job = run->job;
    const arguments *all = &run->all;
    bool is_unconstrained = argument_is_usual(all, "constrained_params");
    if (is_unconstrained == argument_is_usual(all, "unconstrained_params"))
        job_fail(job, "error: log_prob needs either constrained_params or unconstrained_params");
    mc_model *model = invocation_open_density(run, argument_is(all, "log_prob jacobian", "true"));
    size_t dimension = mc_model_dimension(model), count;
    const double *positions = mc_model_read_positions(
        model, argument_text(all, is_unconstrained ? "unconstrained_params" : "constrained_params"),
        is_unconstrained, &count, &tool->error);
    tool_require(tool, positions);
    const char *const *names = mc_model_position_names(model, &tool->error);
    tool_require(tool, names);
    text out = {0};
    text_append(job, &out, "%slp__", invocation_preamble(run, 0));
    for (; *names; names++)
        text_append(job, &out, ",g_%s", *names);
    double *gradient = JOB_ARRAY(job, double, dimension + 1);
    for (size_t k = 0; k < count; k++) {
        double lp = evaluate(run, model, positions + k * dimension, gradient);
        text_append(job, &out, "\n%s", tool_figure(job, lp, run->digits));
        for (size_t i = 0; i < dimension; i++)
            text_append(job, &out, ",%s", tool_figure(job, gradient[i], run->digits));
    }
    text_append(job, &out, "\n");
    tool_write(tool, run->outputs.items[0], out.characters);
}

static double central_difference(const invocation *run, mc_model *model, double *position,
                                 size_t element, double *scratch) {
    double step = argument_number(&run->all, "epsilon"), centre = position[element], lp[2];
    for (int side = 0; side < 2; side++) {
        position[element] = centre + (side ? step : -step);
        tool_require(run->tool, mc_model_log_density_gradient(model, position, &lp[side], scratch,
                                                              &run->tool->error));
    }
    position[element] = centre;
    return (lp[1] - lp[0]) / (2 * step);
}

/* As in CmdStan, the exit status tells whether any difference is too large. */
void method_diagnose(invocation *run) {
    tool *tool = run->tool;
    job *job = run->job;
    mc_model *model = invocation_open_density(run, true);
    size_t dimension = mc_model_dimension(model);
    const double *start = mc_model_find_start(model, invocation_starts(run),
                                              invocation_chain_seed(run, 0), &tool->error);
    tool_require(tool, start);
    double *position = job_copy(job, start, dimension, sizeof *start);
    double *gradient = JOB_ARRAY(job, double, 2 * dimension + 1);
    name_list lines = text_list_of(job, "");
    text_push(job, &lines, " Log probability=%g", evaluate(run, model, position, gradient));
    text_push(job, &lines, "%s", "");
    text_push(job, &lines, "%10s%16s%16s%16s%16s", "param idx", "value", "model", "finite diff",
              "error");
    int digits = argument_is_given(&run->all, "sig_figs") ? run->digits : 6;
    for (size_t i = 0; i < dimension; i++) {
        double slope = central_difference(run, model, position, i, gradient + dimension);
        text_push(job, &lines, "%10zu %15.*g %15.*g %15.*g %15.*g", i, digits, position[i], digits,
                  gradient[i], digits, slope, digits, gradient[i] - slope);
        if (!(fabs(gradient[i] - slope) <= argument_number(&run->all, "error")))
            tool->status = EXIT_FAILURE;
    }
    text out = {0};
    text_append(job, &out, "%s", invocation_preamble(run, 0));
    (void)puts("TEST GRADIENT MODE");
    for (size_t i = 0; i < lines.count; i++) {
        text_append(job, &out, "# %s\n", lines.items[i]);
        (void)puts(lines.items[i]);
    }
    tool_write(tool, run->outputs.items[0], out.characters);
}
