#include "cli/command.h"
#include "cli/interrupt.h"

static int run(command *command, const void *context) {
    const option *keep = context;
    const char *names = option_names(command, "--keep", *keep);
    double interval = command_interval(command, 0);
    if (command->is_misused)
        return EXIT_USAGE;
    mc_output output = command_output(command);
    mc_report_options options = {names, &output};
    mc_failure *error = NULL;
    mc_fit *fit = mc_fit_open(command->operands, interval, command_listener(command), &error);
    interrupt_through(command->interrupt);
    mc_result *result = fit ? mc_fit_report(fit, &options, command_flags(command), &error) : NULL;
    interrupt_through(NULL);
    int status = command_finish_result(command, result, error);
    mc_fit_free(fit);
    return status;
}

int command_report(command *command) {
    option keep = NULL;
    const struct poptOption options[] = {
        OPTION("keep", keep, "A,B", "Show only these variables"),
        OPTION("interval", command->interval, "P", "Probability within the interval (0.89)"),
        POPT_TABLEEND};
    return command_parse(command, options, TAKES_FILE, run, (const void *)&keep);
}
