#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/progress.h"

#include <unistd.h>

typedef struct {
    option chains, threads, draws, warmup, thin, seed, sampler, step_size, target_accept, max_depth;
    option steps, proposal, blocks, init, keep, drop, by, checkpoint, out;
    int save_warmup, force;
} fit_request;

static mc_fit_options read_options(command *command, const fit_request *request) {
    mc_fit_options options = mc_fit_defaults();
    options.chains = option_int(command, "--chains", request->chains, options.chains);
    options.threads =
        option_int(command, "--threads", request->threads, command->team ? 1 : options.threads);
    options.draws = option_int(command, "--draws", request->draws, MC_AUTOMATIC);
    options.warmup = option_int(command, "--warmup", request->warmup, MC_AUTOMATIC);
    options.thin = option_int(command, "--thin", request->thin, 1);
    options.max_depth = option_int(command, "--max-depth", request->max_depth, options.max_depth);
    options.seed = option_count(command, "--seed", request->seed, UINT64_MAX, mc_random_seed());
    options.sampler = option_string(request->sampler);
    options.steps = option_int_from_one(command, "--steps", request->steps);
    options.proposal = option_string(request->proposal);
    options.blocks = option_string(request->blocks);
    options.step_size = option_positive(command, "--step-size", request->step_size, 0);
    options.target_accept = option_positive(command, "--target-accept", request->target_accept, 0);
    options.interval = command_interval(command, options.interval);
    options.init_path = option_string(request->init);
    options.keep = option_names(command, "--keep", request->keep);
    options.drop = option_names(command, "--drop", request->drop);
    options.save_warmup = request->save_warmup;
    options.save = true;
    options.checkpoint_seconds = option_positive(command, "--checkpoint", request->checkpoint, 0);
    options.out = option_string(request->out);
    options.force = request->force;
    options.progress = command_is_terminal(STDERR_FILENO) ? progress_show : NULL;
    if (mc_fit_options_fault(&options))
        command_misuse(command, "%s", mc_fit_options_fault(&options));
    return options;
}

static int run(command *command, const void *context) {
    const fit_request *request = context;
    mc_fit_options options = read_options(command, request);
    mc_model_options model_options = command_model_options(command, MC_USE_FIT);
    model_options.seed = options.seed;
    model_options.by = option_string(request->by);
    if (request->by && request->by[1])
        command_misuse(command, "give --by once; to group by two columns, join them into one");
    if (mc_model_options_fault(&model_options))
        command_misuse(command, "%s", mc_model_options_fault(&model_options));
    if (command->is_misused)
        return EXIT_USAGE;
    mc_failure *error = NULL;
    mc_model *model = mc_model_open(&model_options, &error);
    interrupt_through(command->interrupt);
    mc_fit *fit = model && !request->by ? mc_fit_run(model, &options, &error) : NULL;
    mc_result *groups = model && request->by
                            ? mc_model_fit_groups(model, &options, command_flags(command), &error)
                            : NULL;
    interrupt_through(NULL);
    int status = groups ? command_finish_result(command, groups, error)
                        : command_finish_fit(command, fit, error);
    mc_model_free(model);
    return status;
}

int command_fit(command *command) {
    fit_request request = {0};
    const struct poptOption options[] = {
        OPTION("out", request.out, "DIR", "Save here (NAME.fit, then NAME-2.fit)"),
        SWITCH("force", request.force, "Replace an earlier fit in that place"),
        OPTION("seed", request.seed, "N", "Seed for the draws (random)"),
        OPTION("chains", request.chains, "N", "Number of chains (4)"),
        OPTION("threads", request.threads, "N", "Number of threads (the cores available)"),
        OPTION("draws", request.draws, "N", "Draws for each chain (1000, and more if needed)"),
        OPTION("warmup", request.warmup, "N", "Warm-up iterations (as many as needed)"),
        OPTION("thin", request.thin, "N", "Keep every Nth draw (1)"),
        OPTION("sampler", request.sampler, "NAME",
               "auto, nuts, hmc, metropolis, barker, gibbs or tempering (auto)"),
        OPTION("steps", request.steps, "N", "Leapfrog steps of hmc (adapted)"),
        OPTION("proposal", request.proposal, "SCALE",
               "unconstrained, constrained or multiplicative steps of a walk"),
        OPTION("blocks", request.blocks, "WHICH", "auto, or none to update one element at a time"),
        OPTION("step-size", request.step_size, "X", "Fix the step size (adapted)"),
        OPTION("target-accept", request.target_accept, "P", "Acceptance rate to adapt towards"),
        OPTION("max-depth", request.max_depth, "N", "Greatest tree depth (10)"),
        OPTION("init", request.init, "FILE", "Starting values by name, in JSON"),
        OPTION("keep", request.keep, "A,B", "Save only these variables"),
        OPTION("drop", request.drop, "A,B", "Do not save these variables"),
        OPTION("by", request.by, "COLUMN", "Fit each group of rows by itself, and save one table"),
        SWITCH("save-warmup", request.save_warmup, "Save the warm-up draws too"),
        OPTION("checkpoint", request.checkpoint, "SECONDS", "Time between checkpoints (adapted)"),
        POPT_TABLEEND};
    return command_parse(command, options,
                         TAKES_MODEL | TAKES_ENGINE | TAKES_TABLE | TAKES_SHARD | TAKES_RANKS, run,
                         &request);
}
