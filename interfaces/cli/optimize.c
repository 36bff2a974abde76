#include "interfaces/cli/command.h"

int command_optimize(command *command) {
    mc_model_options options = command_model_options(
        command, command->options.command.is_likelihood ? MC_USE_LIKELIHOOD : MC_USE_MODE);
    options.seed = command_was_given(command, "seed") ? options.seed : 1;
    if (*command->misuse)
        return EXIT_USAGE;
    mc_failure *error = NULL;
    mc_model *model = mc_model_open(&options, &error);
    mc_result *result = model ? mc_model_optimize(model, command->options.fit.init_path,
                                                  command_flags(command), &error)
                              : NULL;
    int status = command_finish_result(command, result, error);
    mc_model_free(model);
    return status;
}
