#include "interfaces/cli/command.h"
#include "interfaces/cli/interrupt.h"
#include "interfaces/cli/progress.h"

#include <unistd.h>

int command_resume(command *command) {
    mc_resume_options options = command->options.resume;
    options.path = command->operands[0];
    options.progress = command_is_terminal(STDERR_FILENO) ? progress_show : NULL;
    options.listener = command_listener(command);
    options.team = command->team;
    if (command->team && !options.threads)
        options.threads = 1;
    if (command->operands[1])
        command_misuse(command, "give one fit; it holds its own model and data");
    if (command_refuses(command, mc_resume_options_fault(&options)))
        return EXIT_USAGE;
    mc_failure *error = NULL;
    interrupt_through(command->interrupt);
    bool is_grouped = mc_groups_are_at(options.path, true);
    mc_fit *fit = !is_grouped ? mc_fit_resume(&options, &error) : NULL;
    mc_result *groups =
        is_grouped ? mc_groups_resume(&options, command_flags(command), &error) : NULL;
    interrupt_through(NULL);
    return groups ? command_finish_result(command, groups, error)
                  : command_finish_fit(command, fit, error);
}
