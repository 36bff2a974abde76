#include "interfaces/cli/command.h"
#include "interfaces/cli/interrupt.h"

int command_simulate(command *command) {
    mc_fit_options options = command->options.fit;
    options.save = true;
    mc_model_options model_options = command_model_options(command, MC_USE_SIMULATE);
    model_options.seed = options.seed;
    if (command_refuses(command, mc_fit_options_fault(&options)))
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
