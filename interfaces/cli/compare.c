#include "interfaces/cli/command.h"

int command_compare(command *command) {
    if (!command->operands[1] || command->operands[2])
        return command_misuse(command, "give two fits; a run's Stan CSV files go in one folder");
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
