#include "cli/command.h"

#include <stdlib.h>

static int run(command *command, const void *context) {
    (void)context;
    size_t count = 1;
    while (command->operands[count])
        count++;
    mc_failure *error = NULL;
    mc_fit **fits = (mc_fit **)calloc(count, sizeof *fits);
    mc_result *result = fits && command_open_fits(command, fits, &error)
                            ? mc_fit_loo(fits, NULL, count, command_flags(command), &error)
                            : NULL;
    int status = command_finish_result(command, result, error);
    for (size_t i = 0; fits && i < count; i++)
        mc_fit_free(fits[i]);
    free((void *)fits);
    return status;
}

int command_loo(command *command) {
    const struct poptOption options[] = {
        SWITCH("all", command->all_rows, "Show elpd and Pareto k for every row"), POPT_TABLEEND};
    return command_parse(command, options, TAKES_OUT, run, NULL);
}
