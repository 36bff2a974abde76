#include "interfaces/cli/command.h"

int command_emit(command *command) {
    mc_model_options options = command_model_options(command, MC_USE_CHECK);
    options.engine = "evaluator";
    if (*command->misuse)
        return EXIT_USAGE;
    mc_failure *error = NULL;
    mc_model *model = mc_model_open(&options, &error);
    const char *result = model ? mc_model_emit(model, command_flags(command), &error) : NULL;
    int status = command_finish(command, result, error);
    mc_model_free(model);
    return status;
}
