/* The methods `optimize` and `laplace`. One model has the density that they work on, and another
 * writes their rows, with the generated quantities. */
#include "interfaces/cmdstan/invocation.h"

#include "base/path.h"
#include "base/source.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* CmdStan's codes for converged__. */
enum { NO_MODE = -1, STILL_CLIMBING = 0, NO_MORE_GAIN = 20, TOO_MANY_ITERATIONS = 40 };

static void write_rows(invocation *run, mc_rows rows, const mc_csv *csv) {
    rows.seed = invocation_chain_seed(run, 0);
    mc_model *model = invocation_open(run, MC_USE_FIT, false);
    tool_require(run->tool, mc_model_write_rows(model, &rows, csv, &run->tool->error));
}

/* With no `init`, the optimiser tries several starts of its own. */
static const mc_climb *climb(invocation *run, mc_model *model) {
    tool *tool = run->tool;
    const arguments *all = &run->all;
    const double *start = NULL;
    if (!argument_is_usual(all, "init")) {
        start = mc_model_find_start(model, invocation_starts(run), run->seed, &tool->error);
        tool_require(tool, start);
    }
    long most_steps = argument_is_usual(all, "iter") ? 0 : (long)argument_number(all, "iter");
    const mc_climb *found = mc_model_climb(
        model, start, most_steps, argument_is(all, "save_iterations", "true"), &tool->error);
    tool_require(tool, found);
    return found;
}

void method_optimize(invocation *run) {
    job *job = run->job;
    bool has_jacobian = argument_is(&run->all, "optimize jacobian", "true");
    const mc_climb *found = climb(run, invocation_open_density(run, has_jacobian));
    double *values = JOB_ARRAY(job, double, 2 * found->count);
    for (size_t i = 0; i < found->count; i++) {
        values[2 * i] = found->lp[i];
        values[2 * i + 1] = i + 1 < found->count  ? STILL_CLIMBING
                            : found->failure      ? NO_MODE
                            : found->is_cut_short ? TOO_MANY_ITERATIONS
                                                  : NO_MORE_GAIN;
    }
    /* A mode is often read back, and a rounded simplex would be refused then. */
    mc_csv csv = invocation_csv(run, 0);
    csv.digits = argument_is_given(&run->all, "sig_figs") ? csv.digits : 0;
    write_rows(run,
               (mc_rows){found->count, found->positions,
                         .names = (const char *[]){"lp__", "converged__", NULL}, .values = values},
               &csv);
    /* The clients know these words, and can be told to take the point all the same. */
    if (found->failure) {
        (void)puts("Optimization terminated with error: \n  Line search failed to reach a mode");
        job_fail(job, "%s", found->failure);
    }
    (void)printf("Log joint probability = %g\nOptimization terminated normally: \n  %s\n",
                 found->lp[found->count - 1],
                 found->is_cut_short
                     ? "Maximum number of iterations reached, so this may not be the mode"
                     : "Convergence detected: the density rises no further");
    for (const char *const *problem = found->problems; *problem; problem++)
        (void)printf("Not trusted. %s\n", *problem);
}

static void write_hessian(const invocation *run, mc_model *model, const double *mode,
                          const double *hessian) {
    job *job = run->job;
    size_t dimension = mc_model_dimension(model);
    double lp, *gradient = JOB_ARRAY(job, double, dimension);
    tool_require(run->tool,
                 mc_model_log_density_gradient(model, mode, &lp, gradient, &run->tool->error));
    json_object *document = document_new(job);
    document_put_real(job, document, "lp_mode", lp);
    document_put_reals(job, document, "gradient", gradient, dimension);
    json_object *rows = document_put_array(job, document, "Hessian");
    for (size_t i = 0; i < dimension; i++)
        document_put_reals(job, rows, NULL, hessian + i * dimension, dimension);
    tool_write(run->tool, argument_text(&run->all, "diagnostic_file"),
               job_format(job, "%s\n", document_text(job, document)));
}

/* The last draw of a chain would otherwise pass for a mode. */
static void require_mode(job *job, const char *path) {
    if (!*path || (path_has_ending(path, ".csv") &&
                   !strstr(source_read(job, path)->text, "# method = optimize")))
        job_fail(job, "error: laplace needs a mode: the output of optimize, or values in JSON");
}

void method_laplace(invocation *run) {
    tool *tool = run->tool;
    const arguments *all = &run->all;
    require_mode(run->job, argument_text(all, "mode"));
    mc_model *model = invocation_open_density(run, argument_is(all, "laplace jacobian", "true"));
    size_t dimension = mc_model_dimension(model), given,
           count = (size_t)argument_number(all, "draws");
    const double *mode =
        mc_model_read_positions(model, argument_text(all, "mode"), false, &given, &tool->error);
    tool_require(tool, mode);
    mode += (given - 1) * dimension;
    const mc_normal_draws *drawn =
        mc_model_draw_near(model, mode, count, invocation_chain_seed(run, 0), &tool->error);
    tool_require(tool, drawn);
    if (!argument_is_usual(all, "diagnostic_file"))
        write_hessian(run, model, mode, drawn->hessian);
    double *values = JOB_BLOCK(run->job, double, 2 * count);
    double *gradient = JOB_ARRAY(run->job, double, dimension);
    bool wants_lp = argument_is(all, "calculate_lp", "true");
    for (size_t i = 0; i < count; i++) {
        values[2 * i] = NAN;
        values[2 * i + 1] = drawn->log_q[i];
        if (wants_lp)
            tool_require(tool,
                         mc_model_log_density_gradient(model, drawn->positions + i * dimension,
                                                       &values[2 * i], gradient, &tool->error));
    }
    mc_csv csv = invocation_csv(run, 0);
    write_rows(run,
               (mc_rows){count, drawn->positions,
                         .names = (const char *[]){"log_p__", "log_q__", NULL}, .values = values},
               &csv);
}
