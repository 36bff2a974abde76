/* The method `sample`, with its lines of progress. */
#include "interfaces/cmdstan/invocation.h"

#include "base/printable.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    const invocation *run;
    long warmup, total, refresh;
    long *shown; /* The iterations of each chain that are behind it. */
} progress_lines;

static progress_lines begin_lines(const invocation *run, long warmup) {
    return (progress_lines){run, warmup, warmup + (long)argument_number(&run->all, "num_samples"),
                            (long)argument_number(&run->all, "refresh"),
                            JOB_ARRAY(run->job, long, run->chain_count)};
}

/* Prints every line that CmdStan would have by this iteration, since clients count them. */
static void show_until(const progress_lines *lines, size_t chain, long iteration) {
    int width = snprintf(NULL, 0, "%ld", lines->total);
    for (long *done = &lines->shown[chain]; lines->refresh && *done < iteration;) {
        bool is_warmup = ++*done <= lines->warmup;
        long in_phase = is_warmup ? *done : *done - lines->warmup;
        if (in_phase != 1 && in_phase % lines->refresh != 0 && *done != lines->total)
            continue;
        if (lines->run->chain_count > 1)
            (void)printf("Chain [%ld] ", lines->run->first_id + (long)chain);
        (void)printf("Iteration: %*ld / %ld [%3ld%%]  (%s)\n", width, *done, lines->total,
                     100 * *done / lines->total, is_warmup ? "Warmup" : "Sampling");
    }
}

/* The last line waits for the files, and an attempt that is discarded takes no line back. */
static void show_progress(void *context, const mc_progress *chains, size_t count) {
    const progress_lines *lines = context;
    for (size_t c = 0; c < count; c++) {
        long done = chains[c].is_warming_up ? MIN(chains[c].done, lines->warmup)
                                            : lines->warmup + chains[c].done;
        show_until(lines, c, MIN(done, lines->total - 1));
    }
}

static void show_end(const progress_lines *lines, size_t chain, mc_chain_record record) {
    show_until(lines, chain, lines->total);
    (void)printf("\n Elapsed Time: %.3f seconds (Warm-up)\n%15s%.3f seconds (Sampling)\n"
                 "%15s%.3f seconds (Total)\n\n",
                 record.warmup_seconds, "", record.sampling_seconds, "",
                 record.warmup_seconds + record.sampling_seconds);
}

static void sample_at_rest(invocation *run) {
    tool *tool = run->tool;
    mc_model *model = invocation_open(run, MC_USE_FIT, false);
    const mc_start *starts = invocation_starts(run);
    progress_lines lines = begin_lines(run, 0);
    long thin = (long)argument_number(&run->all, "thin");
    for (size_t c = 0; c < run->chain_count; c++) {
        mc_rows rows = {.count = (size_t)((lines.total + thin - 1) / thin),
                        .is_chain_at_rest = true,
                        .names = (const char *[]){"lp__", "accept_stat__", NULL},
                        .seed = invocation_chain_seed(run, c)};
        rows.positions = mc_model_find_start(model, &starts[c], rows.seed, &tool->error);
        tool_require(tool, rows.positions);
        mc_csv csv = invocation_csv(run, c);
        tool_require(tool, mc_model_write_rows(model, &rows, &csv, &tool->error));
        show_end(&lines, c, (mc_chain_record){0});
    }
}

static mc_setup read_setup(const invocation *run) {
    const arguments *all = &run->all;
    bool is_unit = argument_is(all, "metric", "unit_e");
    mc_start *starts = invocation_starts(run);
    const char *const *metrics = invocation_inputs(run, "metric_file");
    if (is_unit && *metrics)
        job_fail(run->job, "error: metric=unit_e takes no metric_file");
    for (size_t c = 0; c < run->chain_count; c++)
        starts[c].metric_path = metrics[c];
    return (mc_setup){starts,
                      argument_is(all, "engaged", "false") ? MC_ADAPT_NOTHING
                      : is_unit                            ? MC_ADAPT_STEP
                                                           : MC_ADAPT_ALL,
                      argument_is(all, "metric", "dense_e"), argument_number(all, "stepsize"),
                      argument_number(all, "delta")};
}

/* Clients pass CmdStan's default warm-up whether or not anyone chose it, so that length is left to
 * the sampler, unless its rows are wanted. */
static mc_fit_options read_options(const invocation *run, const mc_setup *setup) {
    const arguments *all = &run->all;
    mc_fit_options options = mc_fit_defaults();
    options.setup = setup;
    options.chains = (int)run->chain_count;
    options.threads = run->threads;
    options.seed = invocation_chain_seed(run, 0);
    options.draws = MAX((long)argument_number(all, "num_samples"), 1);
    options.thin = (long)argument_number(all, "thin");
    options.max_depth = (int)argument_number(all, "max_depth");
    options.save_warmup = argument_is(all, "save_warmup", "true");
    options.save_lp = true;
    if (options.save_warmup || setup->adapts != MC_ADAPT_ALL ||
        !argument_is_usual(all, "num_warmup"))
        options.warmup = (long)argument_number(all, "num_warmup");
    if (options.warmup == 0 && setup->adapts != MC_ADAPT_NOTHING)
        job_fail(run->job, "error: num_warmup must be positive, unless 'adapt engaged=0' is given");
    /* Every kernel aims higher than this anyway, so a lower aim has to be insisted on. */
    if (setup->least_accept < 0.8)
        options.target_accept = setup->least_accept;
    return options;
}

static void write_metric(const invocation *run, size_t chain, mc_chain_record record,
                         size_t dimension) {
    job *job = run->job;
    json_object *document = document_new(job);
    /* With no parameters it is NaN, and the clients take no null for that. */
    json_object *step = json_object_new_double(record.step_size);
    job_require_memory(job, step && json_object_object_add(document, "stepsize", step) == 0);
    document_put_string(job, document, "metric_type", argument_text(&run->all, "metric"));
    if (argument_is(&run->all, "metric", "dense_e")) {
        json_object *rows = document_put_array(job, document, "inv_metric");
        for (size_t i = 0; i < dimension; i++)
            document_put_reals(job, rows, NULL, record.inverse_metric + i * dimension, dimension);
    } else {
        document_put_reals(job, document, "inv_metric", record.inverse_metric, dimension);
    }
    tool_write(run->tool, invocation_json_path(run, chain, "_metric"),
               job_format(job, "%s\n", document_text(job, document)));
}

static void print_verdict(const invocation *run, mc_fit *fit) {
    const char *verdict = run->chain_count > 1
                              ? mc_fit_summary(fit, MC_SHOW_VERDICT, &run->tool->error)
                              : "One chain is not judged alone. Give all the chains' files to "
                                "bin/diagnose.";
    tool_require(run->tool, verdict);
    (void)puts(verdict);
}

void method_sample(invocation *run) {
    tool *tool = run->tool;
    const arguments *all = &run->all;
    if (argument_is(all, "sample algorithm", "fixed_param")) {
        sample_at_rest(run);
        return;
    }
    mc_setup setup = read_setup(run);
    mc_fit_options options = read_options(run, &setup);
    progress_lines lines = begin_lines(run, (long)argument_number(all, "num_warmup"));
    options.progress = lines.refresh ? show_progress : NULL;
    options.progress_context = &lines;
    mc_model *model = invocation_open(run, MC_USE_FIT, false);
    mc_fit *fit = tool_own_fit(tool, mc_fit_run(model, &options, &tool->error));
    mc_csv csv = invocation_csv(run, 0);
    csv.omits_draws = argument_number(all, "num_samples") == 0;
    csv.has_unit_metric = argument_is(all, "metric", "unit_e");
    tool_require(tool, mc_fit_write_csv(fit, &csv, &tool->error));
    for (size_t c = 0; c < run->chain_count && argument_is(all, "save_metric", "true"); c++)
        write_metric(run, c, mc_fit_chain_record(fit, c), mc_model_dimension(model));
    /* cmdstanr shows what comes before the last iteration, and CmdStanPy what begins with "Ex". */
    for (size_t i = 0; mc_fit_doubt(fit, i); i++)
        (void)printf("Exploration: %s\n", printable_line(run->job, mc_fit_doubt(fit, i)));
    for (size_t c = 0; c < run->chain_count; c++)
        show_end(&lines, c, mc_fit_chain_record(fit, c));
    if (!csv.omits_draws)
        print_verdict(run, fit);
}
