#include "interfaces/cli/command.h"

#include <stdlib.h>
#include <string.h>

static int report(const command *command, mc_model *model) {
    const command_options *own = &command->options.command;
    double *position = calloc(mc_model_dimension(model) + 1, sizeof *position);
    mc_failure *error = NULL;
    const char *result = NULL;
    if (position && mc_model_read_point(model, own->point, position, &error))
        result = mc_model_report_density(model, position, own->is_timed, &error);
    free(position);
    return command_finish(command, result, error);
}

int command_logp(command *command) {
    mc_model_options options = command_model_options(command, MC_USE_DENSITY);
    /* A long fit would run on native code, and the time must not mix two engines. */
    if (command->options.command.is_timed &&
        (!options.engine || strcmp(options.engine, "auto") == 0))
        options.engine = "native";
    if (!command->options.command.point)
        command_misuse(command, "--at must name a JSON file that holds the point");
    if (*command->misuse)
        return EXIT_USAGE;
    mc_failure *error = NULL;
    mc_model *model = mc_model_open(&options, &error);
    int status = model ? report(command, model) : command_finish(command, NULL, error);
    mc_model_free(model);
    return status;
}
