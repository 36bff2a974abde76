#include "cli/command.h"

static int run(command *command, const void *context) {
    const int *lists_updates = context;
    mc_model_options options = command_model_options(command, MC_USE_CHECK);
    options.engine = "evaluator";
    if (command->is_misused)
        return EXIT_USAGE;
    mc_failure *error = NULL;
    mc_model *model = mc_model_open(&options, &error);
    unsigned flags = command_flags(command) | (*lists_updates ? MC_SHOW_UPDATES : 0);
    const char *result = model ? mc_model_describe(model, flags, &error) : NULL;
    int status = command_finish(command, result, error);
    mc_model_free(model);
    return status;
}

int command_check(command *command) {
    int lists_updates = 0;
    const struct poptOption options[] = {
        SWITCH("updates", lists_updates, "List the Gibbs updates of a large model too"),
        POPT_TABLEEND};
    return command_parse(command, options, TAKES_MODEL | TAKES_PASSES | TAKES_OUT, run,
                         &lists_updates);
}
