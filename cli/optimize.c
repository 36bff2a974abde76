#include "cli/command.h"

typedef struct {
    option init, seed;
    int is_likelihood;
} optimize_request;

static int run(command *command, const void *context) {
    const optimize_request *request = context;
    mc_model_options options =
        command_model_options(command, request->is_likelihood ? MC_USE_LIKELIHOOD : MC_USE_MODE);
    options.seed = option_count(command, "--seed", request->seed, UINT64_MAX, 1);
    if (command->is_misused)
        return EXIT_USAGE;
    mc_failure *error = NULL;
    mc_model *model = mc_model_open(&options, &error);
    mc_result *result = model ? mc_model_optimize(model, option_string(request->init),
                                                  command_flags(command), &error)
                              : NULL;
    int status = command_finish_result(command, result, error);
    mc_model_free(model);
    return status;
}

int command_optimize(command *command) {
    optimize_request request = {0};
    const struct poptOption options[] = {
        SWITCH("likelihood", request.is_likelihood, "Leave out the priors: maximum likelihood"),
        OPTION("init", request.init, "FILE", "Starting values by name, in JSON"),
        OPTION("seed", request.seed, "N", "Seed for the starting points (1)"),
        SWITCH("all", command->all_rows, "Show every row of a long variable"), POPT_TABLEEND};
    return command_parse(command, options, TAKES_MODEL | TAKES_ENGINE | TAKES_OUT, run, &request);
}
