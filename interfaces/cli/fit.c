#include "interfaces/cli/command.h"
#include "interfaces/cli/interrupt.h"
#include "interfaces/cli/progress.h"

#include <unistd.h>

int command_fit(command *command) {
    mc_fit_options options = command->options.fit;
    if (command->team && !command_was_given(command, "threads"))
        options.threads = 1;
    options.save = true;
    options.progress = command_is_terminal(STDERR_FILENO) ? progress_show : NULL;
    mc_model_options model_options = command_model_options(command, MC_USE_FIT);
    model_options.seed = options.seed;
    if (command_refuses(command, mc_fit_options_fault(&options)))
        return EXIT_USAGE;
    mc_failure *error = NULL;
    mc_model *model = mc_model_open(&model_options, &error);
    interrupt_through(command->interrupt);
    mc_fit *fit = model && !model_options.by ? mc_fit_run(model, &options, &error) : NULL;
    mc_result *groups = model && model_options.by
                            ? mc_model_fit_groups(model, &options, command_flags(command), &error)
                            : NULL;
    interrupt_through(NULL);
    int status = groups ? command_finish_result(command, groups, error)
                        : command_finish_fit(command, fit, error);
    mc_model_free(model);
    return status;
}
