#include "cli/command.h"
#include "cli/interrupt.h"

typedef struct {
    option chains, threads, draws, seed, out;
    int force;
} simulate_request;

static int run(command *command, const void *context) {
    const simulate_request *request = context;
    mc_fit_options options = mc_fit_defaults();
    options.chains = option_int(command, "--chains", request->chains, options.chains);
    options.threads = option_int(command, "--threads", request->threads, options.threads);
    options.draws = option_int(command, "--draws", request->draws, MC_AUTOMATIC);
    options.seed = option_count(command, "--seed", request->seed, UINT64_MAX, mc_random_seed());
    options.interval = command_interval(command, options.interval);
    options.save = true;
    options.out = option_string(request->out);
    options.force = request->force;
    if (mc_fit_options_fault(&options))
        command_misuse(command, "%s", mc_fit_options_fault(&options));
    mc_model_options model_options = command_model_options(command, MC_USE_SIMULATE);
    model_options.seed = options.seed;
    if (command->is_misused)
        return EXIT_USAGE;
    mc_failure *error = NULL;
    interrupt_through(command->interrupt);
    mc_model *model = mc_model_open(&model_options, &error);
    mc_fit *fit = model ? mc_model_simulate(model, &options, &error) : NULL;
    interrupt_through(NULL);
    int status = command_finish_fit(command, fit, error);
    mc_model_free(model);
    return status;
}

int command_simulate(command *command) {
    simulate_request request = {0};
    const struct poptOption options[] = {
        OPTION("out", request.out, "DIR", "Save here (NAME-prior.fit, then NAME-prior-2.fit)"),
        SWITCH("force", request.force, "Replace an earlier fit in that place"),
        OPTION("seed", request.seed, "N", "Seed for the draws (random)"),
        OPTION("chains", request.chains, "N", "Number of chains (4)"),
        OPTION("threads", request.threads, "N", "Number of threads (the cores available)"),
        OPTION("draws", request.draws, "N", "Draws for each chain (1000)"),
        POPT_TABLEEND};
    return command_parse(command, options, TAKES_MODEL | TAKES_ENGINE | TAKES_TABLE, run, &request);
}
