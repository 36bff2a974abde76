#include "cli/command.h"

static int run(command *command, const void *context) {
    mc_model_options options = command_model_options(command, MC_USE_CHECK);
    options.engine = "evaluator";
    options.dumped_pass = option_string(*(const option *)context);
    if (command->is_misused)
        return EXIT_USAGE;
    mc_failure *error = NULL;
    mc_model *model = mc_model_open(&options, &error);
    const char *result = model ? mc_model_emit(model, command_flags(command), &error) : NULL;
    int status = command_finish(command, result, error);
    mc_model_free(model);
    return status;
}

int command_emit(command *command) {
    option pass = NULL;
    const struct poptOption options[] = {
        OPTION("ir", pass, "PASS", "Print the IR after this pass instead"), POPT_TABLEEND};
    return command_parse(command, options, TAKES_MODEL | TAKES_PASSES | TAKES_OUT, run,
                         (const void *)&pass);
}
