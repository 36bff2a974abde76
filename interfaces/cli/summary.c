#include "interfaces/cli/command.h"

int command_summary(command *command) {
    double interval = command->options.command.interval;
    mc_failure *error = NULL;
    mc_fit *fit = mc_fit_open(command->operands, interval, command_listener(command), &error);
    if (fit || command->operands[1] || !mc_groups_are_at(command->operands[0], false))
        return command_finish_fit(command, fit, error);
    mc_failure_free(error);
    error = NULL;
    if (interval > 0 || command->options.command.mixing)
        return command_misuse(command,
                              "a fit made with --by keeps no draws for --interval or --mixing");
    mc_result *groups = mc_groups_open(command->operands[0], command_flags(command),
                                       command_listener(command), &error);
    return command_finish_result(command, groups, error);
}
