#include "cli/command.h"

static int run(command *command, const void *context) {
    (void)context;
    double interval = command_interval(command, 0);
    if (command->is_misused)
        return EXIT_USAGE;
    mc_failure *error = NULL;
    mc_fit *fit = mc_fit_open(command->operands, interval, command_listener(), &error);
    return command_finish_fit(command, fit, error);
}

int command_summary(command *command) {
    const struct poptOption options[] = {POPT_TABLEEND};
    return command_parse(command, options, TAKES_TABLE | TAKES_OUT, run, NULL);
}
