#include "interfaces/cli/command.h"
#include "interfaces/cli/interrupt.h"

int command_export(command *command) {
    mc_export_options options = command->options.export;
    options.output = command_output(command);
    if (command_refuses(command, mc_export_options_fault(&options)))
        return EXIT_USAGE;
    mc_failure *error = NULL;
    mc_fit *fit = mc_fit_open(command->operands, 0, command_listener(command), &error);
    interrupt_through(command->interrupt);
    mc_result *result = fit ? mc_fit_export(fit, &options, command_flags(command), &error) : NULL;
    interrupt_through(NULL);
    int status = command_finish_result(command, result, error);
    mc_fit_free(fit);
    return status;
}
