#include "cli/command.h"

static int run(command *command, const void *context) {
    (void)context;
    if (!command->operands[1] || command->operands[2]) {
        command_misuse(command, "give two fits; a run's Stan CSV files go in one folder");
        return EXIT_USAGE;
    }
    mc_failure *error = NULL;
    mc_fit *fits[2] = {NULL, NULL};
    mc_result *result = command_open_fits(command, fits, &error)
                            ? mc_fit_compare(fits[0], fits[1], command_flags(command), &error)
                            : NULL;
    int status = command_finish_result(command, result, error);
    mc_fit_free(fits[0]);
    mc_fit_free(fits[1]);
    return status;
}

int command_compare(command *command) {
    const struct poptOption options[] = {
        SWITCH("all", command->all_rows, "Show every row, not only the largest differences"),
        REPORT_OPTION(command), POPT_TABLEEND};
    return command_parse(command, options, TAKES_OUT, run, NULL);
}
