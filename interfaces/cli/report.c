#include "interfaces/cli/command.h"
#include "interfaces/cli/interrupt.h"

int command_report(command *command) {
    mc_output output = command_output(command);
    mc_report_options options = command->options.report;
    options.output = &output;
    mc_failure *error = NULL;
    mc_fit *fit = mc_fit_open(command->operands, command->options.command.interval,
                              command_listener(command), &error);
    interrupt_through(command->interrupt);
    mc_result *result = fit ? mc_fit_report(fit, &options, command_flags(command), &error) : NULL;
    interrupt_through(NULL);
    int status = command_finish_result(command, result, error);
    mc_fit_free(fit);
    return status;
}
