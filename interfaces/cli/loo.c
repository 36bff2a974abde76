#include "interfaces/cli/command.h"

#include <stdlib.h>

int command_loo(command *command) {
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
