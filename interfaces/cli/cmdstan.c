#include "interfaces/cmdstan/cmdstan.h"
#include "interfaces/cli/command.h"

int command_cmdstan(command *command) {
    if (command->operands[1])
        return command_misuse(command, "name one folder");
    return cmdstan_install(command->operands[0], command->options.command.json);
}
