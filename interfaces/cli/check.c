#include "interfaces/cli/command.h"

static int describe(command *command, const char *(*write)(mc_model *, unsigned, mc_failure **)) {
    mc_model_options options = command_model_options(command, MC_USE_CHECK);
    options.engine = "evaluator";
    if (*command->misuse)
        return EXIT_USAGE;
    mc_failure *error = NULL;
    mc_model *model = mc_model_open(&options, &error);
    const char *result = model ? write(model, command_flags(command), &error) : NULL;
    int status = command_finish(command, result, error);
    mc_model_free(model);
    return status;
}

int command_check(command *command) {
    return describe(command, mc_model_describe);
}

int command_emit(command *command) {
    return describe(command, mc_model_emit);
}
